/* Which system calls can fail, and how. */
#pragma once

#include <stdint.h>

enum {
    ALLOCATION = 1023, /* counted like a system call with this number */
    CALLS
};

const char *name_of_call(int call);
int call_named(const char *name);

/* The number under which a call is counted, or -1 if it can't fail with these arguments. */
int classify_call(uint64_t number, const uint64_t arguments[6]);

/* What a machine that is short of something would answer. */
int errno_for_call(int call);
