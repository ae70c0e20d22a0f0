#include "policy/sized.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"

enum {
    LARGEST = 4096
};

/* No struct has grown yet. When one does, its `least` stays the size at which it was released. */
static int read_size(const void *theirs, size_t least, size_t *size, const char *type,
                     sandbox_error *err)
{
    if (!theirs)
        return abx_refuse(err, type, "the %s is NULL", type);
    memcpy(size, theirs, sizeof *size);
    if (*size < least || *size > LARGEST || *size % sizeof *size != 0)
        return abx_refuse(err, type, "%s.size is %zu; set it to sizeof(%s)", type, *size, type);
    return 0;
}

int abx_read_sized(void *ours, size_t size, const void *theirs, const char *type,
                   sandbox_error *err)
{
    size_t given = 0;
    memset(ours, 0, size);
    if (!theirs)
        return 0;
    ABX_TRY(read_size(theirs, size, &given, type, err));
    for (size_t at = size; at < given; at++)
        if (((const char *)theirs)[at] != 0)
            return abx_refuse(err, type,
                              "%s sets a field that libagentbox " SANDBOX_VERSION
                              " doesn't have; link a newer library",
                              type);
    memcpy(ours, theirs, ABX_MIN(size, given));
    return 0;
}

int abx_write_sized(void *theirs, const void *ours, size_t size, const char *type,
                    sandbox_error *err)
{
    size_t given = 0;
    ABX_TRY(read_size(theirs, size, &given, type, err));
    memset(theirs, 0, given);
    memcpy(theirs, ours, ABX_MIN(size, given));
    memcpy(theirs, &given, sizeof given);
    return 0;
}
