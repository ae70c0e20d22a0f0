/* A sandbox's labels. */
#pragma once

#include "base/error.h"

int abx_check_label(const char *label, sandbox_error *err);

/* The value that counts, which is the last, or NULL. */
const char *abx_find_label(const char *const *labels, const char *name);

/* As a JSON object, with the tenant's name. */
int abx_write_labels(struct abx_tag *tag, const sandbox_options *options, sandbox_error *err);
