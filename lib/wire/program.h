/* Starting one of the library's own programs: the helper, or a sentry. */
#pragma once

#include <sys/types.h>

struct abx_program {
    const char *name;
    const char *image, *end; /* its bytes */
};

/*
 * Runs the file at `path`, or with NULL the image, with no environment and `link` as ABX_LINK_FD.
 * Returns the child, or -1 with errno set.
 */
pid_t abx_start_program(const struct abx_program *program, const char *path, int link);
