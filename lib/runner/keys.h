/*
 * The terminals of Debian's gVisor send no signals, and tell only a member of their session which
 * group is in front. So a process in that session sends those that are written to it, a byte each.
 */
#pragma once

#include <stddef.h>

/* In a new session's leader, whose standard input is the terminal. Fails with errno set. */
int abx_fork_signalman(int orders);

void abx_order_signal(int orders, int signal);

/* Takes the keys that stand for signals out of what was typed, and returns how much is left. */
size_t abx_take_keys(int terminal, int orders, char *typed, size_t length);
