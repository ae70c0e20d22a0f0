/*
 * The rigged helper: the shipped one's own object files, with some of their calls diverted here by
 * the linker's --wrap. It exists only in the test build. $AGENTBOX_TEST_RIG names what to break.
 */
#pragma once

#include <stdbool.h>

#define RIG_VARIABLE "AGENTBOX_TEST_RIG"

/* Declares the real function, and begins the one that stands in for it. */
#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

/* The name of a layer to leave out, or "init:" and a way for init to behave. */
bool is_rigged(const char *how);
bool is_taken_over(void);
