/* Ready sandboxes, and the hosts that are waiting for one. */
#pragma once

#include "wire/messages.h"

#define ABX_MAX_CLAIMS 4096

struct abx_stock {
    int in, out; /* the host has a copy of `out` */
    size_t claim_count;
    struct abx_claim {
        int control; /* the keeper's end */
        int64_t since;
    } claims[ABX_MAX_CLAIMS]; /* the oldest first */
};

/* These two return 0, or -1 with errno set. `fds` ends with the control socket. */
int abx_stock_open(struct abx_stock *stock);
int abx_stock_add(struct abx_stock *stock, const struct abx_ready *ready,
                  const struct abx_fds *fds);

size_t abx_stock_count(const struct abx_stock *stock);

/* Takes `control`. There must be room for it. */
void abx_stock_claim(struct abx_stock *stock, int control);
void abx_refuse_claim(struct abx_stock *stock, const sandbox_error *why); /* the oldest */

/* Takes one out, and returns its control socket, or -1. */
int abx_stock_withdraw(const struct abx_stock *stock);

/* Only closes the descriptors. */
void abx_stock_close(struct abx_stock *stock);
