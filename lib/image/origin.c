#include "image/origin.h"

#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/text.h"
#include "policy/optional/digest.h"

int abx_origin_in_registry(struct abx_origin *origin, const char *given, sandbox_error *err)
{
    origin->path[0] = '\0';
    origin->wanted = "";
    origin->stamp = 0;
    origin->plain = false;
    return abx_read_reference(origin->name, given, err);
}

/* Paths and names may both have colons, so the longest path that exists is taken. */
static int resolve(struct abx_origin *origin, const char *given)
{
    char path[PATH_MAX];
    errno = ENAMETOOLONG;
    if (snprintf(path, sizeof path, "%s", given) >= PATH_MAX)
        return -1;
    origin->wanted = "";
    while (!realpath(path, origin->path)) {
        char *colon = strrchr(path, ':');
        if (errno != ENOENT || !colon)
            return -1;
        *colon = '\0';
        origin->wanted = given + (colon - path) + 1;
    }
    return 0;
}

static int stat_within(const char *folder, const char *name, struct stat *status)
{
    char path[PATH_MAX + 16];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    return stat(path, status);
}

/* ctime shows a rewrite that kept the size and put the mtime back. */
static uint64_t stamp_of(const struct stat *status)
{
    const int64_t facts[] = {(int64_t)status->st_ino, status->st_size,
                             status->st_mtim.tv_sec,  status->st_mtim.tv_nsec,
                             status->st_ctim.tv_sec,  status->st_ctim.tv_nsec};
    struct abx_hasher hasher;
    uint64_t stamp = 0;
    abx_hasher_start(&hasher);
    abx_hasher_add(&hasher, facts, sizeof facts);
    struct abx_digest digest = abx_digest_so_far(hasher);
    memcpy(&stamp, digest.bytes, sizeof stamp);
    return stamp;
}

static bool name_after_path(struct abx_origin *origin)
{
    char text[2 * PATH_MAX];
    size_t taken = 0;
    (void)snprintf(text, sizeof text, "%s%s%s", origin->path, origin->wanted[0] ? ":" : "",
                   origin->wanted);
    abx_escape(origin->name, sizeof origin->name, text, strlen(text), ABX_ONE_LINE, &taken);
    return !text[taken];
}

int abx_origin_at_path(struct abx_origin *origin, const char *given, sandbox_error *err)
{
    struct stat status;
    if (resolve(origin, given) < 0 || stat(origin->path, &status) < 0)
        return abx_fail_file(err, ABX_IMAGE_STEP, "image %s", given);
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return abx_refuse(err, ABX_IMAGE_STEP,
                          "image %s is neither a folder nor a regular file; save it to one", given);
    /* A layout's index names all else by digest, so it stands for the whole. */
    origin->plain =
        S_ISDIR(status.st_mode) && (stat_within(origin->path, "oci-layout", &status) < 0 ||
                                    stat_within(origin->path, "index.json", &status) < 0);
    origin->stamp = stamp_of(&status);
    if (!name_after_path(origin) && !origin->plain)
        return abx_refuse(err, ABX_IMAGE_STEP, "image %s: its path is over %d bytes; move it",
                          given, ABX_IMAGE_NAME_SIZE - 1);
    return 0;
}
