/* The syntax of a policy file: lines of `name = value`. */
#pragma once

#include <agentbox.h>
#include <stdbool.h>

struct abx_setting {
    const char *name;
    char *value; /* as written, comment included; it may be changed in place */
    unsigned line;
};

typedef int abx_setting_handler(void *context, const struct abx_setting *setting,
                                sandbox_error *err);

/* Calls `handle` for each setting until it fails, and puts the file and line before its message. */
int abx_read_settings(const char *path, abx_setting_handler *handle, void *context,
                      sandbox_error *err);

/* Takes the quotes and the comment off `value`, in place. Errors never show the value. */
int abx_unwrap_value(char *value, const char *name, sandbox_error *err);

bool abx_is_quote(char letter);
