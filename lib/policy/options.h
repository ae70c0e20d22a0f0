/* The options of a sandbox and of a command: their ranges and defaults. */
#pragma once

#include <agentbox.h>

/* Copy the caller's struct, which may be NULL, and check it. Options also get their defaults. */
int abx_read_options(sandbox_options *options, const sandbox_options *given, sandbox_error *err);
int abx_read_command(sandbox_command *command, const sandbox_command *given, sandbox_error *err);
int abx_read_code(sandbox_code_options *code, const sandbox_code_options *given,
                  sandbox_error *err);
int abx_read_import(sandbox_image_options *how, const sandbox_image_options *given,
                    sandbox_error *err);

/* Checks a time that has no range of its own. */
int abx_check_time(const char *name, double seconds, sandbox_error *err);

/* The names that sandbox_options_set takes, and then NULL. */
const char *abx_option_name(size_t index);

/* A checked option in smaller units. No limit stays no limit. */
static inline uint64_t abx_scaled(double value, double scale)
{
    return value * scale >= SANDBOX_FOREVER ? SANDBOX_UNLIMITED : (uint64_t)(value * scale + 0.5);
}
