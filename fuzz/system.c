/*
 * The kernel's text: mountinfo, cgroup files, id maps, and the files of /proc. Each parser gets raw
 * text, and where it yields numbers, also sound text whose numbers must come back. No file of the
 * machine's is opened.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/kernel.h"
#include "target.h"

static int fake_read(int dir, const char *path, char *text, size_t size);
static int fake_write(int dir, const char *path, const char *format, ...);
static FILE *fake_fopen(const char *path, const char *mode);
static int fake_open(const char *path, int flags);
static int fake_close(int fd);
static DIR *fake_open_dir(const char *path);
static struct dirent *fake_next_entry(void);
static int open_children(const char *path);
static FILE *read_children(int fd);

static int forbidden(long first, ...)
{
    (void)first;
    abort();
}

#define abx_read_text_at fake_read
#define abx_write_text_at fake_write
#define fopen fake_fopen
#define open fake_open
#define close fake_close
#define abx_open_dir_at(dir, path, flags) ((void)(dir), fake_open_dir(path))
#define abx_next_entry(listing) fake_next_entry()
#define dirfd(listing) (-1)
#define closedir(listing) ((void)0)
#define access(path, rights) (strstr(path, "locked") ? -1 : 0)
#define faccessat(...) 0
#define geteuid() 0
#define abx_capabilities() UINT64_MAX
#define abx_pidfd_kill forbidden
#define kill forbidden
#define syscall forbidden
#define setfsuid forbidden
#define setfsgid forbidden
#define sched_setaffinity forbidden
#define openat(dir, path, flags) ((void)(dir), open_children(path))
#define fdopen(fd, mode) read_children(fd)
#include "base/processes.c"
#undef fdopen
#include "cgroup/home.c"
#include "ids/ids.c"
#include "init/balance.c"
#include "keeper/memory.c"
#undef close

#include "wire/strings.h"

enum {
    FIRST_FAKE_FD = 1 << 20,
    PIDS = 16,
    INIT = 2
};

/* What any stream and any small file hold, but for those of a cgroup's folder. */
static struct world {
    char *stream;
    const char *file, *cgroup_file;
    int opened, closed;
} world;

/* The host's /proc. Each process has two threads, and a parent of 0 means that it has gone. */
static struct machine {
    int parents[PIDS];
    int listed, threads_seen;
    const char *noise; /* in the children files of those in `noisy`, as after a race */
    uint64_t noisy;
    int until_shortage; /* calls, of which the last fails */
    bool ran_short;
} machine;

static bool can_read(long pid)
{
    bool short_now = --machine.until_shortage == 0;
    machine.ran_short |= short_now;
    errno = short_now ? EMFILE : ENOENT;
    return !short_now && pid > 0 && pid < PIDS && machine.parents[pid] != 0;
}

static DIR *fake_open_dir(const char *path)
{
    machine.listed = (int)strtol(path, NULL, 10);
    machine.threads_seen = 0;
    return can_read(machine.listed) ? (DIR *)&machine : NULL;
}

static struct dirent *fake_next_entry(void)
{
    static struct dirent thread = {.d_name = "9"};
    errno = 0;
    return machine.threads_seen++ < 2 ? &thread : NULL;
}

static int open_children(const char *path)
{
    MUST(strcmp(path, "9/children") == 0);
    return can_read(machine.listed) ? FIRST_FAKE_FD + world.opened++ : -1;
}

static FILE *read_children(int fd)
{
    static char text[512];
    int length = 0;
    if (!can_read(machine.listed))
        return NULL;
    for (int pid = PIDS - machine.threads_seen; pid > 0; pid -= 2)
        if (machine.parents[pid] == machine.listed)
            length += snprintf(text + length, 8, "%d ", pid);
    (void)snprintf(text + length, sizeof text - (size_t)length, "%s",
                   machine.noisy >> machine.listed & 1 ? machine.noise : "");
    fake_close(fd);
    return fmemopen(text, strlen(text), "r");
}

static int read_stat(long pid, char *text, size_t size)
{
    if (!can_read(pid))
        return -1;
    (void)snprintf(text, size, "%ld (a) S %d 7 7 0 -1 0 0 0 0 0 1 2 3 6 20 0 2 0 9 9 10 0\n", pid,
                   machine.parents[pid]);
    return 0;
}

static int fake_read(int dir, const char *path, char *text, size_t size)
{
    if (machine.noise)
        return read_stat(strtol(path, NULL, 10), text, size);
    (void)snprintf(text, size, "%s", dir >= FIRST_FAKE_FD ? world.cgroup_file : world.file);
    return 0;
}

static int fake_write(int dir, const char *path, const char *format, ...)
{
    MUST(dir >= FIRST_FAKE_FD && strcmp(path, "cgroup.subtree_control") == 0 && format[0] == '+');
    return 0;
}

static FILE *fake_fopen(const char *path, const char *mode)
{
    MUST(path[0] == '/' && mode[0] == 'r');
    return world.stream[0] ? fmemopen(world.stream, strlen(world.stream), "r") : NULL;
}

static int fake_open(const char *path, int flags)
{
    /* A cgroup outside this process's namespace shows with "..", and must not be climbed to. */
    MUST((flags & O_DIRECTORY) && (!strstr(path, "/../") || strstr(world.stream, "..")));
    return FIRST_FAKE_FD + world.opened++;
}

static int fake_close(int fd)
{
    world.closed += fd >= FIRST_FAKE_FD;
    return fd >= FIRST_FAKE_FD ? 0 : close(fd);
}

/* The real ones would look at this machine's cgroups, and talk to its systemd. */
int abx_open_delegated_unit(const char *own)
{
    MUST(strlen(own) < PATH_MAX);
    errno = ENOTSUP;
    return -1;
}

int abx_enter_new_scope(const char *own)
{
    return abx_open_delegated_unit(own);
}

int abx_cpu_count(const struct abx_limits *limits)
{
    return limits != NULL;
}

uint64_t abx_scratch_used(const struct abx_guest *guest)
{
    (void)guest;
    return 0;
}

static void find_cgroups(struct input *input)
{
    ABX_AUTO_FREE char *mountinfo = take_long_text(input);
    ABX_AUTO_FREE char *membership = take_long_text(input);
    ABX_AUTO_FREE char *controllers = take_text(input);
    struct abx_cgroup_home home;
    world = (struct world){mountinfo, membership, controllers};
    errno = ENOENT; /* as the fakes fail */
    MUST(abx_cgroup_find_home(&home) == 0);
    MUST(home.count <= ABX_CONTROLLERS &&
         home.count + home.has_unified == world.opened - world.closed);
    MUST((home.version == 0) == (home.count == 0));
    MUST(world.opened == 0 || strstr(membership, ":/"));
    MUST(home.version != 2 || (home.count == 1 && strstr(controllers, "memory")));
    for (int i = 0; i < ABX_CONTROLLERS && home.version != 0; i++) {
        MUST(home.folder_of[i] >= -1 && home.folder_of[i] < home.count);
        if (home.version == 1 && home.folder_of[i] >= 0)
            MUST(strstr(mountinfo, controller_names[i]));
    }
}

static void map_ids(struct input *input)
{
    uint32_t inner = (uint32_t)take_number(input);
    uint32_t outer = (uint32_t)take_number(input);
    uint32_t count = (uint32_t)take_number(input);
    uint64_t id = (uint32_t)take_number(input);
    char line[64];
    (void)snprintf(line, sizeof line, "%10u %10u %10u\n", inner, outer, count);
    bool mapped = id >= inner && id < (uint64_t)inner + count;
    MUST(outer_id(line, id) == (mapped ? (int64_t)(id - inner + outer) : -1));

    ABX_AUTO_FREE char *map = take_text(input);
    struct abx_ids ids;
    sandbox_error err;
    world = (struct world){.file = map};
    int status = abx_choose_ids(&ids, &err);
    if (status < 0)
        check_error(status, &err);
    else /* the guest is never the host's root */
        MUST(outer_id(map, ids.uid) > 0);
}

/* The guest chooses the name, and so may make it look like the fields that follow. */
static void read_process(struct input *input)
{
    int parent = (int)(take_number(input) % 4194304);
    unsigned threads = take_byte(input);
    ABX_AUTO_FREE char *name = take_text(input);
    struct abx_process process;
    char line[256];
    abx_process_parse(name, &process);
    (void)snprintf(line, sizeof line,
                   "7 (%.64s) Z %d 7 7 0 -1 0 0 0 0 0 1 2 3 6 20 0 %u 0 9 9 10 0\n", name, parent,
                   threads);
    MUST(abx_process_parse(line, &process) && process.pid == 7 && process.parent == parent);
    MUST(process.threads == threads && process.alive == (threads > 1));
    MUST(process.resident == 10 * (uint64_t)getpagesize() && process.reaped_cpu == 3 * process.cpu);
}

/* Reused pids can give a snapshot any shape, circles too. */
static void trace_branches(struct input *input)
{
    struct abx_process list[16];
    struct abx_processes all = {list, ABX_COUNT(list)};
    for (int i = 0; i < 16; i++)
        list[i] = (struct abx_process){.pid = i + 2, .parent = take_byte(input) % 20};
    for (int i = 0; i < 16; i++)
        list[i].branch = branch_of(&all, &list[i], 1);
    for (int i = 0; i < 16; i++) {
        int parent = list[i].parent;
        int inherited = parent >= 2 && parent < 18 ? list[parent - 2].branch : 0;
        MUST(list[i].branch == (parent == 1 || parent == 0 ? list[i].pid : inherited));
        MUST(list[i].branch == 0 || list[list[i].branch - 2].parent <= 1);
    }
}

static int true_branch(int pid)
{
    for (int steps = 0; steps < PIDS; steps++, pid = machine.parents[pid])
        if (machine.parents[pid] == INIT)
            return pid;
    return 0;
}

/* Whoever is in a census may be killed, and whoever is missing may outlive the sandbox. */
static void check_census(const struct abx_processes *all)
{
    size_t at = 0;
    for (int pid = 1; pid < PIDS; pid++) {
        if (true_branch(pid) == 0)
            continue;
        MUST(at < all->count && all->list[at].pid == pid);
        MUST(all->list[at++].branch == true_branch(pid));
    }
    MUST(at == all->count);
}

static void take_census(struct input *input)
{
    ABX_AUTO_PROCESSES all = {0};
    world = (struct world){0};
    machine = (struct machine){.parents[INIT] = 1, .until_shortage = take_byte(input)};
    for (int pid = INIT + 1; pid < PIDS; pid++)
        machine.parents[pid] = take_byte(input) % PIDS;
    machine.noisy = take_number(input);
    ABX_AUTO_FREE char *noise = take_text(input);
    machine.noise = noise;
    int status = abx_processes_read(&(struct abx_view){.proc = -1, .init = INIT}, &all);
    MUST((status < 0) == machine.ran_short && world.opened == world.closed);
    if (status == 0)
        check_census(&all);
    machine.noise = NULL;
}

static bool classify_ticks(struct load *load, size_t cpu, uint64_t busy, uint64_t idle)
{
    char line[128];
    (void)snprintf(line, sizeof line, "cpu%zu %llu 0 0 %llu 0 0 0 0\n", cpu,
                   (unsigned long long)busy, (unsigned long long)idle);
    *load = (struct load){0};
    classify(load, line);
    return CPU_ISSET(cpu, &load->crowded);
}

static void measure_cpus(struct input *input)
{
    size_t cpu = take_number(input) % CPU_SETSIZE;
    uint64_t start = take_number(input) / 2;
    unsigned busy = take_byte(input);
    unsigned idle = 1U + take_byte(input);
    ABX_AUTO_FREE char *text = take_text(input);
    struct load load = {0};
    world = (struct world){.stream = text};
    measure(&load);

    classify_ticks(&load, cpu, start + 1, start); /* whatever came before, the next is a change */
    classify_ticks(&load, cpu, start, start);
    unsigned share = idle * 100 / (idle + busy);
    MUST(classify_ticks(&load, cpu, start + busy, start + idle) == (share < CROWDED_BELOW));
    MUST(!!CPU_ISSET(cpu, &load.free) == (share > FREE_ABOVE));
}

static uint64_t weigh(const char *segments, const char *rollup)
{
    static const struct abx_limits limits;
    struct abx_process process = {.pid = 3, .branch = 2, .alive = true, .resident = 1};
    struct abx_guest guest = {.limits = &limits};
    ABX_AUTO_FD list = abx_sealed_file("fuzz", segments, strlen(segments), false);
    MUST(list >= 0);
    memset(guest.windows, -1, sizeof guest.windows);
    guest.windows[ABX_WINDOW_SHARED_MEMORY] = list;
    world = (struct world){.file = rollup};
    errno = 0;
    return abx_memory_used(&guest, &(struct abx_processes){&process, 1}, 0, 0);
}

/* The guest chooses a segment's key, which is signed, and its size. */
static void weigh_memory(struct input *input)
{
    int key = (int)take_number(input);
    unsigned long long size = take_number(input);
    uint64_t resident = (uint32_t)take_number(input);
    uint64_t private = (uint32_t)take_number(input);
    uint64_t shared = (uint32_t)take_number(input);
    char segments[256];
    char rollup[128];
    (void)snprintf(segments, sizeof segments,
                   "  key shmid perms\n%10d 1  600 %21llu 3 3 0 9 9 9 9 0 0 5 %21u %21u\n", key,
                   size, (unsigned)resident, 7U);
    (void)snprintf(rollup, sizeof rollup, "Pss: 1 kB\nPss_Anon: %8u kB\nPss_Shmem: %8u kB\n",
                   (unsigned)private, (unsigned)shared);
    MUST(weigh(segments, rollup) == private * 1024 + ABX_MAX(shared * 1024, resident + 7));

    ABX_AUTO_FREE char *raw_segments = take_text(input);
    ABX_AUTO_FREE char *raw_rollup = take_text(input);
    weigh(raw_segments, raw_rollup);
}

/* As in a cgroup's gauges, where one key may end another. */
static void find_number(struct input *input)
{
    ABX_AUTO_FREE char *key = take_text(input);
    ABX_AUTO_FREE char *text = take_text(input);
    const char *found = strstr(text, key);
    while (found && found != text && found[-1] != '\n')
        found = strstr(found + 1, key);
    if (text[0] != '\n' && !strchr(key, '\n'))
        MUST(abx_number_after(text, key) == (found ? strtoull(found + strlen(key), NULL, 10) : 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const parts[])(struct input *) = {find_cgroups,   map_ids,      read_process,
                                                    trace_branches, measure_cpus, weigh_memory,
                                                    find_number,    take_census};
    struct input input = {data, size};
    parts[take_byte(&input) % ABX_COUNT(parts)](&input);
    return 0;
}
