/* Starting and ending skopeo, in a host that may ignore SIGCHLD or reap children itself. */
#pragma once

#include <stdbool.h>

#include "base/cleanup.h"

#define ABX_AUTO_SKOPEO ABX_CLEANUP(abx_stop_skopeo) struct abx_skopeo

struct abx_skopeo {
    int process;  /* a pidfd; -1 if it was gone at once */
    int out, err; /* sockets */
};

/* Returns an errno, which is ENOENT if it isn't installed. */
int abx_start_skopeo(struct abx_skopeo *skopeo, const char *reference, int layout, bool insecure,
                     double timeout);

/* Once it has ended: whether it is known to have failed. */
bool abx_reap_skopeo(struct abx_skopeo *skopeo);

/* Kills it, if need be. */
void abx_stop_skopeo(struct abx_skopeo *skopeo);
