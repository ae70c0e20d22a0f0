/* Judging a run against one that had no fault. */
#pragma once

#include "tracer.h"

/* Returns what was wrong, until the next call, or NULL. */
const char *judge(const struct run *run, const struct run *sound, struct fault fault);

/* Runs without a fault, and ends the test if that goes wrong. */
void make_sound_run(const struct scenario *scenario, struct run *sound);
