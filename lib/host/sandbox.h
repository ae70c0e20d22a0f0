/* The host's handle on one sandbox. */
#pragma once

#include <agentbox.h>
#include <pthread.h>
#include <stdatomic.h>

#include "policy/policy.h"
#include "wire/messages.h"

/* See host/cells/interpreter.h. */
struct abx_interpreter {
    pthread_mutex_t lock; /* over `cells`. The rest belongs to the first of them */
    sandbox_cell *cells;
    sandbox_job *job;
    struct abx_buffer outbox, inbox;
    size_t sent;
    bool listening; /* it has spoken, so a signal no longer kills it */
    bool has_state, lost_state;
};

/* A pool's link to its steward is one too. */
struct sandbox {
    pid_t owner;
    atomic_uint holders; /* the caller, and each cell */
    int control;         /* to the keeper */
    atomic_bool answered, stopping;
    pthread_mutex_t answer_lock;
    struct abx_ready answer;      /* constant once `answered` */
    int brought[1 + ABX_STREAMS]; /* with it, or -1 */
    struct abx_interpreter interpreter;

    struct abx_tag tag;
    bool audited;
    bool watched; /* the keeper has to hear of every cell */
    bool has_lasting_effects, quick_destroy;
    struct abx_limits limits;
    struct abx_outlook outlook;
    bool has_cow;
    struct abx_journal *journal; /* made under `answer_lock`, when changes are first taken */
    struct {
        double exec_timeout, spawn_timeout, cpu_time;
        uint64_t max_output;
    } usual; /* for commands that give none */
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

static inline const char *abx_start_folder_of(const sandbox *box, bool in_place)
{
    return box->outlook.cwd.data ?: in_place ? box->outlook.workspace_in_place : ABX_WORKSPACE;
}

/* Makes a handle with no socket yet. The second drops a holder, and frees it after the last. */
sandbox *abx_sandbox_new(void);
void abx_sandbox_release(sandbox *box);

/* sandbox_begin, for a pool too. `pool` has been checked, or is NULL. */
int abx_sandbox_begin(const sandbox_options *options, const sandbox_pool_options *pool,
                      sandbox **box, sandbox_error *err);

/* Takes the keeper's READY, with the descriptors that it brought. */
void abx_sandbox_answer(sandbox *box, const struct abx_ready *ready, struct abx_fds *brought);

/* Refuses a handle that was inherited through fork. */
int abx_check_owner(pid_t owner, const char *what, sandbox_error *err);

/* Checks the handle, and waits for the sandbox if it is still being made. */
int abx_sandbox_check(sandbox *box, sandbox_error *err);

/*
 * Sends to the keeper, while forks are held. Pass the status to the second once they are released:
 * it says why a sandbox is lost, for which it waits until the keeper has cleared up.
 */
int abx_sandbox_send(sandbox *box, const void *message, size_t length, const struct abx_fds *fds,
                     sandbox_error *err);
int abx_sandbox_sent(sandbox *box, int status, sandbox_error *err);

/* Sends a note that brings a socket, and receives the answer of the same or another type there. */
struct abx_question {
    uint32_t type, answer_type;
    const char *step;
    void *answer;
    size_t size;
    struct abx_fds *brought; /* may be NULL */
};
int abx_sandbox_ask(sandbox *box, const struct abx_question *question, sandbox_error *err);
