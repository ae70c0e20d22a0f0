/* The system call policy, as tables. compile_filters.c turns them into BPF at build time. */
#pragma once

#include <seccomp.h>

#include "confine/answers.h"

/* `errnum` is what a matching call gets, or 0 if it is allowed. A name of NULL ends a table. */
struct abx_rule {
    const char *names; /* separated by spaces */
    int errnum;
    struct scmp_arg_cmp when[2]; /* all that have an `op` must hold */
};

/* What may be called at all. Any other call gets ENOSYS, so that programs fall back. */
extern const struct abx_rule abx_allowed_calls[];

/* Checked first. */
extern const struct abx_rule abx_refused_calls[];

/* Checked first too, when the guest can write to something of the host's. */
extern const struct abx_rule abx_refused_setuid_calls[];

/* Checked next: one at the namespaces level, the other at the landlock level. */
extern const struct abx_rule abx_refused_in_namespaces[];
extern const struct abx_rule abx_refused_in_place[];

/* Checked after that, at the landlock level. */
extern const struct abx_rule abx_brokered_calls[];

/* All that the proxy and the tracer may call. */
extern const struct abx_rule abx_sentry_calls[];
