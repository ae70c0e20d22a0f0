/* Filling in a sandbox_error. Every macro here evaluates to the negative status to return. */
#pragma once

#include <agentbox.h>
#include <errno.h>
#include <stdbool.h>

#include "base/cleanup.h"

#define ABX_TRY(call)                                                                              \
    do {                                                                                           \
        int abx_status = (int)(call);                                                              \
        if (abx_status < 0)                                                                        \
            return abx_status;                                                                     \
    } while (0)

#define abx_fail(err, kind, errnum, step, ...)                                                     \
    (abx_describe(err, kind, errnum, step, __VA_ARGS__), kind)

/* The caller asked for something that makes no sense. */
#define abx_refuse(err, step, ...) abx_fail(err, SANDBOX_ERR_POLICY, EINVAL, step, __VA_ARGS__)

/* A system call failed. errno picks the kind, and its text is added to the message. */
#define abx_fail_errno(err, step, ...)                                                             \
    (abx_describe_errno(err, 0, step, __VA_ARGS__) == SANDBOX_ERR_CAPACITY                         \
         ? SANDBOX_ERR_CAPACITY                                                                    \
         : SANDBOX_ERR_UNAVAILABLE)

/* The same for a file that the caller named. */
#define abx_fail_file(err, step, ...)                                                              \
    (abx_describe_errno(err, SANDBOX_ERR_FILE, step, __VA_ARGS__), SANDBOX_ERR_FILE)

#define abx_no_memory(err) abx_fail(err, SANDBOX_ERR_CAPACITY, ENOMEM, "allocate", "out of memory")

__attribute__((format(printf, 5, 6))) void abx_describe(sandbox_error *err, int kind, int errnum,
                                                        const char *step, const char *format, ...);

__attribute__((format(printf, 4, 5))) int
abx_describe_errno(sandbox_error *err, int kind, const char *step, const char *format, ...);

/* Such a failure may pass, so it never shows that a facility or a file is absent. */
bool abx_is_shortage(int errnum);

/* Hands on an error that another process wrote, without trusting it to be well formed. */
int abx_relay_error(sandbox_error *err, const sandbox_error *received);

/* strerror, safe from any thread and in any locale. */
const char *abx_errno_text(int errnum);

/* Whose a sandbox is, as errors and audit records say it. */
struct abx_tag {
    char id[sizeof((sandbox_error *)0)->sandbox_id];
    char labels[sizeof((sandbox_error *)0)->labels];
};

/* Every error that this thread describes until the scope ends carries `tag`, which may be NULL. */
#define ABX_TAG_ERRORS(tag)                                                                        \
    __attribute__((unused)) ABX_CLEANUP(abx_restore_tag) const struct abx_tag *outer_tag =         \
        abx_swap_tag(tag)

const struct abx_tag *abx_swap_tag(const struct abx_tag *tag);
void abx_restore_tag(const struct abx_tag **outer);
