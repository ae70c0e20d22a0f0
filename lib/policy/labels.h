/* A sandbox's id and labels. */
#pragma once

#include "base/error.h"

/* `options` needn't have been checked. */
int abx_make_tag(struct abx_tag *tag, const sandbox_options *options, sandbox_error *err);

int abx_check_label(const char *label, sandbox_error *err);

/* The value that counts, which is the last, or NULL. */
const char *abx_find_label(const char *const *labels, const char *name);
