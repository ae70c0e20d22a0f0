/*
 * The system call filter, in two forms. Helpers load one and commands inherit it. A supervised
 * command loads the other on top, which hands some calls to its runner (lib/broker).
 */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>

struct abx_filter {
    bool in_place;      /* the landlock level: no namespace stands between guest and host */
    bool host_writable; /* the guest can write to something of the host's */
    bool explain;       /* refusals go to the runner too, to be noted */
    bool renames;       /* so do renames, for which a cow mount's folders have to be made ready */
    bool sentry;        /* not for a guest at all, but for the proxy or the tracer */
};

static inline bool abx_is_supervised(const struct abx_filter *filter)
{
    return filter->in_place || filter->explain || filter->renames;
}

/* Failure is -1 with errno set. The second returns the descriptor on which calls arrive. */
int abx_load_helper_filter(const struct abx_filter *filter);
int abx_load_command_filter(const struct abx_filter *filter);

/* The kernel allows one listener among all of a process's filters, inherited ones included. */
bool abx_listener_is_taken(void);

/* For a call that arrived: the errno that the tables refuse it with, or 0 if it is brokered. */
int abx_refusal_of(const struct abx_filter *filter, const struct seccomp_data *call);
