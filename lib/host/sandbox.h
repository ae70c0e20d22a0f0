/* The host's handle on one sandbox. */
#pragma once

#include <agentbox.h>
#include <pthread.h>
#include <stdatomic.h>

#include "policy/policy.h"
#include "wire/messages.h"

struct sandbox {
    pid_t owner;
    int control; /* to the keeper */
    atomic_bool answered, stopping;
    pthread_mutex_t answer_lock;
    struct abx_ready answer; /* constant once `answered` */

    struct abx_tag tag;
    bool audited;
    struct abx_limits limits;
    struct abx_outlook outlook;
    double exec_timeout, cpu_time;
    uint64_t max_output;
};

/* At the top of each public call. `handle` is a sandbox or a job, or NULL. */
#define ABX_ERRORS_OF(handle) ABX_TAG_ERRORS((handle) ? &(handle)->tag : NULL)

/* These are for a sandbox that is ready. */
static inline bool abx_is_in_place(const sandbox *box)
{
    return box->answer.isolation == SANDBOX_ISOLATION_LANDLOCK;
}

static inline const char *abx_workspace_of(const sandbox *box)
{
    return abx_is_in_place(box) ? box->outlook.workspace_in_place : ABX_WORKSPACE;
}

/* Refuses a handle that was inherited through fork. */
int abx_check_owner(pid_t owner, const char *what, sandbox_error *err);

/* Checks the handle, and waits for the sandbox if it is still being made. */
int abx_sandbox_check(sandbox *box, sandbox_error *err);

/* Sends to the keeper. If it is gone, the error says why. */
int abx_sandbox_send(sandbox *box, const void *message, size_t length, const struct abx_fds *fds,
                     sandbox_error *err);
