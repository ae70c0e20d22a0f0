/* The public structs that start with their own size, and so can grow between versions. */
#pragma once

#include <agentbox.h>

/* Copies the caller's struct, which may be NULL or longer, into one of this version. */
int abx_read_sized(void *ours, size_t size, const void *theirs, const char *type,
                   sandbox_error *err);

/* Copies as much of ours as fits into the caller's. */
int abx_write_sized(void *theirs, const void *ours, size_t size, const char *type,
                    sandbox_error *err);

/* The same, but it refuses to leave out a field that is set. */
int abx_write_whole(void *theirs, const void *ours, size_t size, const char *type,
                    sandbox_error *err);
