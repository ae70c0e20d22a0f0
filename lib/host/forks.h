/*
 * Another thread's fork would copy the far end of a socket that is about to be sent away, and that
 * socket would then never reach its end. So forks wait for the moment that this takes.
 */
#pragma once

#include "base/cleanup.h"

/* Declare it before the descriptors, so that they are closed first. It doesn't nest. */
#define ABX_HOLD_FORKS                                                                             \
    __attribute__((unused)) ABX_CLEANUP(abx_release_forks) const int forks_held = abx_hold_forks()

int abx_hold_forks(void);
void abx_release_forks(const int *held);
