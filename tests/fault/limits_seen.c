#include "limits_seen.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "machine.h"

struct inspection {
    pid_t guest;
    bool roughly;
    char *limits;
    size_t size;
};

static bool holds(const char *cgroup, pid_t pid)
{
    char path[PATH_MAX];
    char members[4096] = "\n";
    char wanted[16];
    (void)snprintf(path, sizeof path, "%s/cgroup.procs", cgroup);
    (void)snprintf(wanted, sizeof wanted, "\n%d\n", (int)pid);
    read_text(path, members + 1, sizeof members - 1);
    return strstr(members, wanted);
}

static void add_limits(const char *cgroup, const struct inspection *inspection)
{
    static const char *const files[] = {"memory.limit_in_bytes",
                                        "memory.memsw.limit_in_bytes",
                                        "cpu.cfs_quota_us",
                                        "pids.max",
                                        "memory.max",
                                        "memory.swap.max",
                                        "cpu.max"};
    for (size_t i = 0; i < COUNT(files); i++) {
        char path[PATH_MAX];
        char text[64];
        size_t used = strlen(inspection->limits);
        (void)snprintf(path, sizeof path, "%s/%s", cgroup, files[i]);
        read_text(path, text, sizeof text);
        long long limit = strtoll(text, NULL, 10);
        if (text[0]) /* rounded, since each runner adds one to the tasks */
            (void)snprintf(
                inspection->limits + used, inspection->size - used, "%s %lld\n", files[i],
                inspection->roughly ? limit > 0 && limit < LLONG_MAX / 2 : limit / 16 * 16);
    }
}

static void inspect_cgroup(const char *cgroup, void *context)
{
    const struct inspection *inspection = context;
    char parent[PATH_MAX];
    if (!holds(cgroup, inspection->guest))
        return;
    add_limits(cgroup, inspection);
    (void)snprintf(parent, sizeof parent, "%.*s", (int)(strrchr(cgroup, '/') - cgroup), cgroup);
    if (strstr(parent, "tenant"))
        add_limits(parent, inspection);
}

void read_cgroup_limits(pid_t guest, bool roughly, char *limits, size_t size)
{
    limits[0] = '\0';
    visit_cgroups(inspect_cgroup, &(struct inspection){guest, roughly, limits, size});
}
