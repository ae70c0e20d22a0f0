/* The public option structs as tables, by which they are checked and set. */
#pragma once

#include <agentbox.h>

#include "policy/quantity.h"

#define ABX_NO_LIMIT ((double)SANDBOX_UNLIMITED)
#define ABX_NO_MAXIMUM 1e18

/* What a field holds: an enum abx_quantity, or one of these. */
enum {
    ABX_HOLDS_STRING = 100,
    ABX_HOLDS_LAYERS,
    ABX_HOLDS_SWITCH,
    ABX_HOLDS_ISOLATION,
    ABX_HOLDS_PULL
};

struct abx_field {
    const char *name;
    size_t offset;
    int holds;
    double least, most, fallback;
};

/* Each ends with a NULL name. */
extern const struct abx_field abx_option_fields[], abx_command_fields[], abx_import_fields[];

void abx_put_field(void *base, const struct abx_field *field, double value);
int abx_check_range(const struct abx_field *field, double value, sandbox_error *err);

/* Gives each quantity that is zero its default, and checks the others. */
int abx_settle_fields(void *base, const struct abx_field *fields, sandbox_error *err);
