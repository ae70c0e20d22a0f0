/*
 * A runner does one job at a time, inside the sandbox and with the guest's rights. It is a
 * subreaper: whatever a command starts stays beneath it, in any session, and so can be found.
 */
#pragma once

#include "broker/broker.h"
#include "confine/confine.h"

struct abx_regime;

/* What init does besides, under a kernel of the guest's own. There it keeps its own rights. */
struct abx_deputy {
    pid_t bridge;                                   /* a child that is no runner and no orphan */
    int (*become_guest)(const struct abx_regime *); /* in each new runner */
    void (*answer)(int channel, const struct abx_inquiry *inquiry);
};

/* What every runner gets from init. */
struct abx_regime {
    const struct abx_limits *limits;
    struct abx_broker broker;
    struct abx_ruleset for_runners, for_commands; /* further walls, where `fd` isn't -1 */
    /* In a fork of a template: a command calls this, which doesn't return, in place of exec. */
    void (*resume)(void);
    const struct abx_deputy *deputy; /* or NULL */
};

/* Returns when the keeper has no more use for it. */
void abx_runner_main(int channel, const struct abx_regime *regime);
