#include "ids/ids.h"

#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "wire/messages.h"

/* Above the ranges of accounts, subordinate ids and containers. The keeper's pid is added, and an
 * offset that keeps containers apart. */
#define FIRST_GUEST_ID 0x70000000U
#define NOBODY 65534U

const struct abx_ids abx_inner_ids = {ABX_GUEST_ID, ABX_GUEST_ID, false};

/* What `id` is in the parent of this process's user namespace, or -1 if it isn't mapped. */
static int64_t outer_id(char *map, uint64_t id)
{
    for (char *at = map;;) {
        uint64_t inner = strtoull(at, &at, 10);
        uint64_t outer = strtoull(at, &at, 10);
        uint64_t count = strtoull(at, &at, 10);
        if (count == 0)
            return -1;
        if (id >= inner && id - inner < count)
            return (int64_t)(outer + id - inner);
    }
}

static bool is_usable(struct abx_maps *maps, uint32_t id)
{
    return outer_id(maps->users, id) > 0 && outer_id(maps->groups, id) > 0;
}

int abx_choose_ids(struct abx_ids *ids, sandbox_error *err)
{
    const uint64_t needed = 1U << CAP_SETUID | 1U << CAP_SETGID;

    *ids = (struct abx_ids){geteuid(), getegid(), false};
    if (ids->uid != 0)
        return 0;

    struct abx_maps maps;
    if (abx_read_text_at(AT_FDCWD, "/proc/self/uid_map", maps.users, sizeof maps.users) < 0 ||
        abx_read_text_at(AT_FDCWD, "/proc/self/gid_map", maps.groups, sizeof maps.groups) < 0)
        return abx_fail_errno(
            err, "namespaces",
            "read this process's id maps, which need a kernel with user namespaces");
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) < 0)
        return abx_fail_errno(err, "namespaces", "find this process's PID namespace");
    uint32_t own =
        FIRST_GUEST_ID + ((uint32_t) namespace.st_ino * 0x9e3779b1U >> 5) + (uint32_t)getpid();
    bool able = (abx_capabilities() & needed) == needed;
    if (able && is_usable(&maps, own))
        *ids = (struct abx_ids){own, own, true};
    else if (able && is_usable(&maps, NOBODY))
        *ids = (struct abx_ids){NOBODY, NOBODY, false};
    else if (outer_id(maps.users, 0) <= 0) /* else it is root in name only */
        return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, EPERM, "namespaces",
                        "the guest would be root on the host: a root caller needs CAP_SETUID and "
                        "CAP_SETGID, or else run as an ordinary user");
    return 0;
}

void abx_look_as(const struct abx_ids *ids)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {{0}};
    const uint32_t kept = 1U << CAP_SETUID | 1U << CAP_SETGID | 1U << CAP_KILL;
    if (geteuid() != 0)
        return;
    setfsgid(ids ? ids->gid : getegid());
    setfsuid(ids ? ids->uid : 0);
    syscall(SYS_capget, &header, sets);
    sets[0].effective = ids ? sets[0].permitted & kept : sets[0].permitted;
    sets[1].effective = ids ? 0 : sets[1].permitted;
    syscall(SYS_capset, &header, sets);
    prctl(PR_SET_DUMPABLE, 1, 0, 0, 0); /* which a change of ids clears */
}

int abx_write_maps(int proc, const char *name, const struct abx_maps *maps)
{
    ABX_AUTO_FD process = openat(proc, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    ABX_TRY(process);
    ABX_TRY(abx_write_text_at(process, "setgroups", "deny"));
    ABX_TRY(abx_write_text_at(process, "uid_map", "%s", maps->users));
    return abx_write_text_at(process, "gid_map", "%s", maps->groups);
}

void abx_add_range(struct abx_maps *maps, const struct abx_ids *inside,
                   const struct abx_ids *outside, uint32_t count)
{
    const size_t line = 40;
    (void)snprintf(strchr(maps->users, 0), line, "%u %u %u\n", inside->uid, outside->uid, count);
    (void)snprintf(strchr(maps->groups, 0), line, "%u %u %u\n", inside->gid, outside->gid, count);
}

int abx_map_ids(int proc, const char *name, const struct abx_ids *inside,
                const struct abx_ids *outside)
{
    struct abx_maps maps = {0};
    abx_add_range(&maps, inside, outside, 1);
    return abx_write_maps(proc, name, &maps);
}
