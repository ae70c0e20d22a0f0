#include "policy/environment.h"

#include <string.h>

#include "base/error.h"
#include "wire/messages.h"
#include "wire/strings.h"

enum {
    MAX_CHANGES = 4096
};

/* The guest's own folder comes last, so that it can't stand in for a system program. */
#define USUAL_PATH                                                                                 \
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/go/"                  \
    "bin:" ABX_GUEST_HOME "/.local/bin"

size_t abx_longest_string(void)
{
    return (size_t)getpagesize() * 32;
}

static bool is_changed(const char *variable, const char *const *changes)
{
    size_t length = strcspn(variable, "=");
    for (; changes && *changes; changes++)
        if (strncmp(*changes, variable, length) == 0 &&
            ((*changes)[length] == '=' || (*changes)[length] == '\0'))
            return true;
    return false;
}

/* Messages give names only: values are often secrets. */
static int check(const char *const *changes, sandbox_error *err)
{
    for (size_t i = 0; changes && changes[i]; i++) {
        int name_length = (int)ABX_MIN(strcspn(changes[i], "="), 100);
        if (i == MAX_CHANGES)
            return abx_refuse(err, "env", "env has more than %d entries", MAX_CHANGES);
        if (name_length == 0)
            return abx_refuse(err, "env", "env: entry %zu has no name; write NAME=VALUE", i + 1);
        if (strlen(changes[i]) >= abx_longest_string())
            return abx_fail(err, SANDBOX_ERR_POLICY, E2BIG, "env",
                            "env: %.*s is too long; the kernel takes %zu bytes in one variable",
                            name_length, changes[i], abx_longest_string() - 1);
    }
    return 0;
}

int abx_merge_environment(struct abx_buffer *out, const struct abx_buffer *base,
                          const char *const *changes, sandbox_error *err)
{
    ABX_TRY(check(changes, err));
    for (size_t at = 0; at < base->length; at += strlen(base->data + at) + 1)
        if (!is_changed(base->data + at, changes) && !abx_strings_add(out, base->data + at))
            return abx_no_memory(err);
    for (; changes && *changes; changes++)
        if (strchr(*changes, '=') && !is_changed(*changes, changes + 1) &&
            !abx_strings_add(out, *changes))
            return abx_no_memory(err);
    return 0;
}

int abx_default_environment(struct abx_buffer *out, const char *first, sandbox_error *err)
{
    static const char rest[] = USUAL_PATH "\0HOME=" ABX_GUEST_HOME "\0USER=" ABX_GUEST_USER
                                          "\0LOGNAME=" ABX_GUEST_USER "\0LANG=C.UTF-8";
    bool added = abx_buffer_add(out, "PATH=", strlen("PATH=")) &&
                 abx_buffer_add(out, first, strlen(first)) &&
                 abx_buffer_add(out, rest, sizeof rest);
    return added ? 0 : abx_no_memory(err);
}
