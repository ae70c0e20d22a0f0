/* What a module is given: arguments, environment, streams and folders. */
#pragma once

#include <stddef.h>

struct abx_words {
    char **list;
    size_t count;
};

struct abx_world {
    struct abx_words folders, arguments, environment;
};

/* Returns a wasi_config_t. It cuts up the environment's strings. */
void *abx_describe_world(const struct abx_world *world);
