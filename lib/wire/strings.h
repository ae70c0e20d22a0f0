/*
 * A job's strings travel in a sealed file, one after another with their NULs, so that any size
 * crosses at once and the keeper never reads them. A command's are its working folder, arguments
 * and environment. A request's are its path and target. Failure is -1 with errno set.
 */
#pragma once

#include <stddef.h>

#include "base/buffer.h"

#define ABX_MAX_STRINGS_SIZE ((size_t)4 << 20)
#define ABX_AUTO_STRINGS ABX_CLEANUP(abx_strings_free) struct abx_strings

struct abx_strings {
    char *text;
    char **list; /* ends with NULL, and has room for one more */
    size_t count;
};

static inline bool abx_strings_add(struct abx_buffer *packed, const char *string)
{
    return abx_buffer_add(packed, string, __builtin_strlen(string) + 1);
}

/* Returns an empty memory file, which can be sealed against every change. */
int abx_memory_file(const char *name, bool executable);
int abx_seal(int file);
bool abx_is_sealed(int file);

/* Returns a memory file that holds `data` and that nobody can change. */
int abx_sealed_file(const char *name, const void *data, size_t length, bool executable);

int abx_strings_read(int file, struct abx_strings *strings);
void abx_strings_free(struct abx_strings *strings);
