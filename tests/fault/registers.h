/* Changing a stopped process's system call, on x86-64 and arm64. */
#pragma once

#include <sys/types.h>

/* At the call's entry, and at its exit. They do nothing to a process that was killed meanwhile. */
void replace_call(pid_t pid, int number);
void replace_result(pid_t pid, long result);
