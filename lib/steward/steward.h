/*
 * The steward: one trusted process for each pool. It forks keepers ahead of need, and puts each
 * ready sandbox in the stock, a socket from which the host takes one with no help from anyone. A
 * host that finds it empty sends a claim, and is given the next.
 */
#pragma once

#include "keeper/keeper.h"

/* `link` leads to the host. Returns non-zero if some keeper crashed. */
int abx_steward_main(int link, const struct abx_create *kind, struct abx_heritage *heritage);
