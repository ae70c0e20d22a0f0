#include "cgroup/cgroup.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"

enum {
    CPU_PERIOD_MICROSECONDS = 100000,
    KERNEL_MAX_TASKS = 4194304,
    REMOVAL_TRIES = 50
};

static const struct gauge {
    enum abx_controller controller;
    struct {
        const char *file, *key;
        uint64_t scale;
    } on[2]; /* v1, v2 */
} gauges[ABX_GAUGES] = {
    [ABX_GAUGE_CPU] = {ABX_CG_CPUACCT,
                       {{"cpuacct.usage", "", 1}, {"cpu.stat", "usage_usec ", 1000}}},
    [ABX_GAUGE_MEMORY] = {ABX_CG_MEMORY,
                          {{"memory.usage_in_bytes", "", 1}, {"memory.current", "", 1}}},
    [ABX_GAUGE_PEAK_MEMORY] = {ABX_CG_MEMORY,
                               {{"memory.max_usage_in_bytes", "", 1}, {"memory.peak", "", 1}}},
    [ABX_GAUGE_OOM_KILLS] = {ABX_CG_MEMORY,
                             {{"memory.oom_control", "oom_kill ", 1},
                              {"memory.events", "oom_kill ", 1}}},
    [ABX_GAUGE_REFUSED_FORKS] = {ABX_CG_PIDS,
                                 {{"pids.events", "max ", 1}, {"pids.events", "max ", 1}}},
};

static int folder_of(const struct abx_cgroup *cgroup, enum abx_controller controller)
{
    int index = cgroup->home.folder_of[controller];
    return index < 0 ? -1 : cgroup->folders[index];
}

static int set(int folder, const char *file, uint64_t value)
{
    return abx_write_text_at(folder, file, "%llu", (unsigned long long)value);
}

void abx_cgroup_init(struct abx_cgroup *cgroup, const struct abx_cgroup_home *home)
{
    *cgroup = (struct abx_cgroup){.home = *home, .folders = {-1, -1, -1, -1}};
    for (int i = 0; i < ABX_GAUGES; i++)
        cgroup->gauges[i] = -1;
    (void)snprintf(cgroup->name, sizeof cgroup->name, "%s%d", home->prefix, (int)getpid());
}

static int make_folders(struct abx_cgroup *cgroup)
{
    while (cgroup->made < cgroup->home.count) {
        int parent = cgroup->home.folders[cgroup->made];
        /* One that exists was left by a killed keeper that had this pid. */
        if (mkdirat(parent, cgroup->name, 0755) < 0 &&
            (errno != EEXIST || unlinkat(parent, cgroup->name, AT_REMOVEDIR) < 0 ||
             mkdirat(parent, cgroup->name, 0755) < 0))
            return -1;
        int folder = openat(parent, cgroup->name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        cgroup->folders[cgroup->made++] = folder;
        ABX_TRY(folder);
    }
    return 0;
}

static int open_gauges(struct abx_cgroup *cgroup)
{
    for (int i = 0; i < ABX_GAUGES; i++) {
        int folder = folder_of(cgroup, gauges[i].controller);
        if (folder < 0)
            continue;
        const char *file = gauges[i].on[cgroup->home.version - 1].file;
        cgroup->gauges[i] = openat(folder, file, O_RDONLY | O_CLOEXEC);
        ABX_TRY(cgroup->gauges[i]);
    }
    return 0;
}

/* On v1 a parent can switch the OOM killer off for its children, and a hog then hangs. */
static int wake_oom_killer(const struct abx_cgroup *cgroup, int folder)
{
    char text[128];
    ABX_TRY(abx_read_text(cgroup->gauges[ABX_GAUGE_OOM_KILLS], text, sizeof text));
    return abx_number_after(text, "oom_kill_disable ") ? set(folder, "memory.oom_control", 0) : 0;
}

static int limit_memory(struct abx_cgroup *cgroup, uint64_t memory)
{
    int folder = folder_of(cgroup, ABX_CG_MEMORY);
    bool v1 = cgroup->home.version == 1;
    if (folder < 0)
        return 0;
    cgroup->layers |= SANDBOX_LAYER_CGROUP_MEMORY;
    if (memory != SANDBOX_UNLIMITED)
        ABX_TRY(set(folder, v1 ? "memory.limit_in_bytes" : "memory.max", memory));
    else if (v1) /* which can only bound swap together with memory */
        return 0;
    if (v1)
        ABX_TRY(wake_oom_killer(cgroup, folder));

    /* The file is missing where the kernel doesn't account for swap. */
    if (set(folder, v1 ? "memory.memsw.limit_in_bytes" : "memory.swap.max", v1 ? memory : 0) == 0)
        cgroup->layers |= SANDBOX_LAYER_CGROUP_SWAP;
    else if (errno != ENOENT)
        return -1;
    else if (v1)
        return set(folder, "memory.swappiness", 0);
    return 0;
}

static int limit_cpu(struct abx_cgroup *cgroup, uint64_t millicpus)
{
    int folder = folder_of(cgroup, ABX_CG_CPU);
    bool v1 = cgroup->home.version == 1;
    if (folder < 0)
        return 0;
    if (millicpus != SANDBOX_UNLIMITED && set(folder, v1 ? "cpu.cfs_quota_us" : "cpu.max",
                                              millicpus * CPU_PERIOD_MICROSECONDS / 1000) < 0) {
        if (errno == ENOENT) /* a kernel without bandwidth control */
            return 0;
        if (!v1 || errno != EINVAL) /* v1 says EINVAL when a parent's quota is the tighter one */
            return -1;
    }
    cgroup->layers |= SANDBOX_LAYER_CGROUP_CPU;
    return 0;
}

static int limit_tasks(struct abx_cgroup *cgroup, uint64_t tasks)
{
    int folder = folder_of(cgroup, ABX_CG_PIDS);
    tasks = ABX_MIN(tasks, KERNEL_MAX_TASKS);
    if (folder < 0 || tasks == cgroup->max_tasks)
        return 0;
    ABX_TRY(set(folder, "pids.max", tasks));
    cgroup->max_tasks = tasks;
    cgroup->layers |= SANDBOX_LAYER_CGROUP_PIDS;
    return 0;
}

int abx_cgroup_make(struct abx_cgroup *cgroup, sandbox_error *err)
{
    if (make_folders(cgroup) < 0 || open_gauges(cgroup) < 0)
        return abx_fail_errno(err, "cgroup", "make the cgroup %s", cgroup->name);
    return 0;
}

int abx_cgroup_limit(struct abx_cgroup *cgroup, const struct abx_limits *limits, uint64_t tasks,
                     sandbox_error *err)
{
    if (limit_memory(cgroup, limits->memory) < 0)
        return abx_fail_errno(err, "memory", "set the cgroup's memory limit");
    if (limit_cpu(cgroup, limits->millicpus) < 0)
        return abx_fail_errno(err, "cpus", "set the cgroup's CPU limit");
    if (limit_tasks(cgroup, tasks) < 0)
        return abx_fail_errno(err, "pids", "set the cgroup's task limit");
    return 0;
}

int abx_cgroup_open_doors(const struct abx_cgroup *cgroup, struct abx_fds *doors,
                          sandbox_error *err)
{
    /* v1's "tasks" moves one thread, and so skips a global lock that can take milliseconds. */
    const char *file = cgroup->home.version == 1 ? "tasks" : "cgroup.procs";
    for (int i = 0; i < cgroup->made; i++) {
        int door = openat(cgroup->folders[i], file, O_WRONLY | O_CLOEXEC);
        if (door < 0)
            return abx_fail_errno(err, "cgroup", "open %s of the cgroup %s", file, cgroup->name);
        abx_fds_add(doors, door);
    }
    return 0;
}

int abx_cgroup_open_v2(struct abx_cgroup *cgroup, pid_t init)
{
    if (cgroup->home.version == 2)
        return fcntl(cgroup->folders[0], F_DUPFD_CLOEXEC, 0);
    errno = EACCES;
    if (!cgroup->home.has_unified ||
        (mkdirat(cgroup->home.unified, cgroup->name, 0755) < 0 && errno != EEXIST))
        return -1;
    cgroup->made_unified = true;
    ABX_AUTO_FD folder =
        openat(cgroup->home.unified, cgroup->name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 || set(folder, "cgroup.procs", (uint64_t)init) < 0 ? -1
                                                                         : abx_take_fd(&folder);
}

bool abx_cgroup_was_full(const struct abx_cgroup *cgroup)
{
    char text[32];
    return abx_read_text_at(folder_of(cgroup, ABX_CG_PIDS), "pids.peak", text, sizeof text) < 0 ||
           abx_number_after(text, "") >= cgroup->max_tasks;
}

bool abx_cgroup_has(const struct abx_cgroup *cgroup, enum abx_gauge gauge)
{
    return cgroup->gauges[gauge] >= 0;
}

uint64_t abx_cgroup_read(const struct abx_cgroup *cgroup, enum abx_gauge gauge)
{
    char text[512];
    if (!abx_cgroup_has(cgroup, gauge) ||
        abx_read_text(cgroup->gauges[gauge], text, sizeof text) < 0)
        return 0;
    uint32_t version = cgroup->home.version - 1;
    return abx_number_after(text, gauges[gauge].on[version].key) * gauges[gauge].on[version].scale;
}

void abx_cgroup_limit_tasks(struct abx_cgroup *cgroup, uint64_t tasks)
{
    /* A failure leaves the earlier bound, which is off by a helper or two. */
    (void)limit_tasks(cgroup, tasks);
}

void abx_cgroup_release_cpu(const struct abx_cgroup *cgroup)
{
    bool v1 = cgroup->home.version == 1;
    if (cgroup->layers & SANDBOX_LAYER_CGROUP_CPU)
        abx_write_text_at(folder_of(cgroup, ABX_CG_CPU), v1 ? "cpu.cfs_quota_us" : "cpu.max", "%s",
                          v1 ? "-1" : "max");
}

/* Nobody else would look for it until the next host starts, so a shortage is waited out. */
void abx_cgroup_remove_folder(int parent, const char *name)
{
    for (int tries = 0; tries < REMOVAL_TRIES; tries++) {
        if (unlinkat(parent, name, AT_REMOVEDIR) == 0 || !abx_is_shortage(errno))
            return;
        abx_poll(NULL, 0, abx_after(ABX_MILLISECOND));
    }
}

void abx_cgroup_remove(struct abx_cgroup *cgroup)
{
    for (int i = 0; i < ABX_GAUGES; i++)
        abx_close(&cgroup->gauges[i]);
    if (cgroup->made_unified)
        abx_cgroup_remove_folder(cgroup->home.unified, cgroup->name);
    cgroup->made_unified = false;
    while (cgroup->made > 0) {
        abx_close(&cgroup->folders[--cgroup->made]);
        abx_cgroup_remove_folder(cgroup->home.folders[cgroup->made], cgroup->name);
    }
}
