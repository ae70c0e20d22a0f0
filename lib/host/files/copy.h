/* What copying a tree in and copying one out have in common: the bounds, and the place reached. */
#pragma once

#include <agentbox.h>
#include <limits.h>

#include "base/cleanup.h"

#define ABX_COPY_CHUNK (128 << 10)
#define ABX_AUTO_COPIER ABX_CLEANUP(abx_copier_free) struct abx_copier

struct abx_copier {
    sandbox *box;
    const char *step;
    sandbox_copy tally;
    int64_t deadline;
    int depth;
    char guest[PATH_MAX], host[PATH_MAX]; /* the host's path is only for messages */
    char *chunk;
};

/* `usual` has the bounds for those that `given` leaves unset. */
int abx_copier_begin(struct abx_copier *copier, const char *guest, const char *host,
                     const sandbox_copy *given, sandbox_copy usual, sandbox_error *err);
/* Fills in `given`, and returns the copy's status. */
int abx_copier_end(const struct abx_copier *copier, int status, sandbox_copy *given,
                   sandbox_error *err);
void abx_copier_free(struct abx_copier *copier);

/* Step down to one entry of the current folder, and back. */
int abx_copier_enter(struct abx_copier *copier, const char *name, sandbox_error *err);
void abx_copier_leave(struct abx_copier *copier);

/* Checks that `bytes` more would fit. */
int abx_copier_afford(const struct abx_copier *copier, uint64_t bytes, sandbox_error *err);

/* A request on the current guest path that ends by the copy's deadline. */
sandbox_request abx_copier_request(const struct abx_copier *copier, uint32_t action,
                                   uint32_t flags);

/* Reports errno against the current host path. */
int abx_copier_host_failed(const struct abx_copier *copier, sandbox_error *err);
