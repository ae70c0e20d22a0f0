/*
 * A runner does one job at a time, inside the sandbox and with the guest's rights. It is a
 * subreaper: whatever a command starts stays beneath it, in any session, and so can be found.
 */
#pragma once

#include "broker/broker.h"
#include "confine/confine.h"

/* What every runner gets from init. */
struct abx_regime {
    const struct abx_limits *limits;
    struct abx_broker broker;
    struct abx_ruleset for_runners, for_commands; /* further walls, where `fd` isn't -1 */
    /* In a fork of a template: a command calls this, which doesn't return, in place of exec. */
    void (*resume)(void);
};

/* Returns when the keeper has no more use for it. */
void abx_runner_main(int channel, const struct abx_regime *regime);
