/* How many commands in a row have failed in a session, across sandboxes and processes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns the table's descriptor, or -1 with errno set. */
int abx_open_streaks(const char *folder);

/* Notes one command, and returns the streak. It takes no lock, so at worst it comes out short. */
uint32_t abx_extend_streak(int table, uint64_t session, bool failed);
