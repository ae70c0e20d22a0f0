/* Shedding what the spawner inherited from its host. */
#pragma once

#include <stdint.h>

/*
 * Returns in a new process that isn't the host's child, or with -1. `*kept` is a descriptor that
 * must survive, and may be renumbered. `capabilities` are those that the host had in effect.
 */
int abx_detach(int *kept, uint64_t capabilities);
