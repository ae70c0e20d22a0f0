/* The `python` option: what an interpreter needs of the host, worked out from its layout alone. */
#pragma once

#include <agentbox.h>
#include <limits.h>

#include "base/buffer.h"

struct abx_python {
    struct abx_buffer
        mounts; /* pairs of strings: a host path with no link in it, and where the guest needs it */
    char folder[PATH_MAX];    /* goes first on PATH */
    char program[PATH_MAX];   /* set if `python3` in that folder is some other interpreter */
    char user_base[PATH_MAX]; /* set if the caller's own packages are among the mounts */
};

/* `given` is an interpreter, or the folder of an environment. It is never run. */
int abx_find_python(struct abx_python *python, const char *given, sandbox_error *err);

static inline void abx_python_free(struct abx_python *python)
{
    abx_buffer_free(&python->mounts);
}
