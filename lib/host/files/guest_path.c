/* Where the guest sees a path of the host's. */
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "host/sandbox.h"

/* Resolves as much of the path as exists, and takes the rest by its text. */
static int make_real(const char *given, char real[2 * PATH_MAX])
{
    char known[PATH_MAX];
    size_t length = strlen(given);
    errno = ENAMETOOLONG;
    if (length >= PATH_MAX)
        return -1;
    for (;;) {
        (void)snprintf(known, sizeof known, "%.*s", (int)length, given);
        if (realpath(length ? known : ".", real))
            break;
        if (errno != ENOENT || length == 0)
            return -1;
        for (length--; length > 0 && given[length - 1] != '/';)
            length--;
    }
    (void)snprintf(real + strlen(real), PATH_MAX + 1, "/%s", given + length);
    abx_normalise_path(real);
    return 0;
}

/* The closest mount wins, since it may be the writable one. */
static const char *find_mount(const struct abx_buffer *mounts, const char *path)
{
    const char *best = NULL;
    for (size_t at = 0, string = 0; at < mounts->length;
         at += strlen(mounts->data + at) + 1, string++)
        if (string % 2 == 0 && abx_path_within(path, mounts->data + at) &&
            (!best || strlen(mounts->data + at) > strlen(best)))
            best = mounts->data + at;
    return best;
}

int sandbox_guest_path(sandbox *box, const char *host_path, char *path, size_t size,
                       sandbox_error *err)
{
    ABX_ERRORS_OF(box);
    const char *step = "guest_path";
    char real[2 * PATH_MAX];
    ABX_TRY(abx_sandbox_check(box, err));
    if (!host_path || !host_path[0] || !path)
        return abx_refuse(err, step, "guest_path: a path is NULL or empty");
    if (make_real(host_path, real) < 0)
        return abx_fail_file(err, step, "guest_path %s", host_path);
    const char *mount = find_mount(&box->outlook.mounts, real);
    if (!mount)
        return abx_fail(err, SANDBOX_ERR_FILE, ENOENT, step,
                        "guest_path %s: it isn't in any of the sandbox's mounts", host_path);

    const char *seen_at = abx_is_in_place(box) ? mount : mount + strlen(mount) + 1;
    int length = snprintf(path, size, "%s%s", seen_at, real + strlen(mount));
    errno = ENAMETOOLONG;
    return (size_t)length < ABX_MIN(size, PATH_MAX)
               ? length
               : abx_fail_file(err, step, "guest_path %s", host_path);
}
