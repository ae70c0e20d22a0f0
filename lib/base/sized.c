#include "base/sized.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"

enum {
    LARGEST = 4096
};

/* What each was when first released, and so what the oldest program gives. These never change. */
static size_t first_size(const char *type)
{
    static const struct {
        const char *type;
        size_t size;
    } released[] = {
        {"sandbox_options", 416},      {"sandbox_mount", 40},   {"sandbox_host", 24},
        {"sandbox_info", 80},          {"sandbox_usage", 56},   {"sandbox_store", 32},
        {"sandbox_tenant_usage", 32},  {"sandbox_command", 88}, {"sandbox_code_options", 48},
        {"sandbox_pool_options", 24},  {"sandbox_lease", 24},   {"sandbox_pool_info", 24},
        {"sandbox_request", 80},       {"sandbox_copy", 56},    {"sandbox_selection", 32},
        {"sandbox_image_options", 56},
    };
    for (size_t i = 0; i < ABX_COUNT(released); i++)
        if (strcmp(released[i].type, type) == 0)
            return released[i].size;
    return SIZE_MAX;
}

static int read_size(const void *theirs, size_t *size, const char *type, sandbox_error *err)
{
    if (!theirs)
        return abx_refuse(err, type, "the %s is NULL", type);
    memcpy(size, theirs, sizeof *size);
    if (*size < first_size(type) || *size > LARGEST || *size % sizeof *size != 0)
        return abx_refuse(err, type, "%s.size is %zu; set it to sizeof(%s)", type, *size, type);
    return 0;
}

static bool sets_past(const void *fields, size_t size, size_t known)
{
    for (size_t at = known; at < size; at++)
        if (((const char *)fields)[at] != 0)
            return true;
    return false;
}

int abx_read_sized(void *ours, size_t size, const void *theirs, const char *type,
                   sandbox_error *err)
{
    size_t given = 0;
    memset(ours, 0, size);
    if (!theirs)
        return 0;
    ABX_TRY(read_size(theirs, &given, type, err));
    if (sets_past(theirs, given, size))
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
    ABX_TRY(read_size(theirs, &given, type, err));
    memset(theirs, 0, given);
    memcpy(theirs, ours, ABX_MIN(size, given));
    memcpy(theirs, &given, sizeof given);
    return 0;
}

int abx_write_whole(void *theirs, const void *ours, size_t size, const char *type,
                    sandbox_error *err)
{
    size_t given = 0;
    ABX_TRY(read_size(theirs, &given, type, err));
    if (sets_past(ours, size, given))
        return abx_refuse(err, type,
                          "an option is set that this program's %s lacks; build it with a newer "
                          "agentbox.h",
                          type);
    return abx_write_sized(theirs, ours, size, type, err);
}
