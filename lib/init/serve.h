/* init's life after lockdown: it forks runners, and cleans up after those that the guest kills. */
#pragma once

#include "runner/runner.h"

/* `score` is init's own oom_score_adj, or -1 for a deputy. Returns when the keeper is gone. */
void abx_serve(int channel, int score, const struct abx_regime *regime);
