/* Carrying one stream between the host's socket and the guest's pipe or terminal, never blocking.
 */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct abx_relay {
    int from, to; /* with `to` closed, what comes is dropped; with both closed, it is finished */
    bool inbound; /* from the host */
    bool terminal;
    int signalman; /* as in keys.h, or -1 */
    bool blocked;  /* waiting for room in `to` */
    bool flushing; /* the command is over, and the host is owed at most `allowance` */
    bool widened;
    uint64_t allowance;
    uint64_t taken; /* from `from`, in all */
    size_t held, sent;
    char buffer[4096]; /* a terminal can't be spliced */
};

#define ABX_FINISHED_RELAY ((struct abx_relay){.from = -1, .to = -1, .signalman = -1})

/* What to wait for. The descriptor is -1 once the relay is finished. */
struct pollfd abx_relay_wants(const struct abx_relay *relay);
void abx_relay_step(struct abx_relay *relay);

/* All that has been written to an outbound pipe so far. */
uint64_t abx_relay_written(const struct abx_relay *relay);

/* Like a step, but one that stops when `taken` has reached `end`. */
void abx_relay_step_to(struct abx_relay *relay, uint64_t end);

/*
 * The main process has ended. Input stops, and output stops after what has been written so far.
 * Returns the total of that.
 */
uint64_t abx_relay_wind_up(struct abx_relay *relay);

void abx_relay_close(struct abx_relay *relay);
