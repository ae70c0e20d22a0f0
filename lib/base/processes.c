#include "base/processes.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"

/* Field numbers as in proc(5). */
enum {
    PARENT = 4,
    USER_TIME = 14,
    SYSTEM_TIME,
    REAPED_USER_TIME,
    REAPED_SYSTEM_TIME,
    THREADS = 20,
    RESIDENT = 24
};

bool abx_process_parse(const char *line, struct abx_process *process)
{
    /* The name may hold anything, so count from the last bracket. */
    const char *name_end = strrchr(line, ')');
    if (!name_end || strlen(name_end) < 4)
        return false;
    char state = name_end[2];
    const char *at = name_end + 3;
    uint64_t field[RESIDENT + 1];
    for (int i = PARENT; i <= RESIDENT; i++) {
        char *end = NULL;
        field[i] = strtoull(at, &end, 10);
        if (end == at)
            return false;
        at = end;
    }

    uint64_t tick = (uint64_t)(ABX_SECOND / sysconf(_SC_CLK_TCK));
    *process = (struct abx_process){
        .pid = (int)strtol(line, NULL, 10),
        .parent = (int)field[PARENT],
        /* A main thread that has exited looks like a zombie while its other threads run on. */
        .alive = (state != 'Z' && state != 'X') || field[THREADS] > 1,
        .threads = field[THREADS],
        .resident = field[RESIDENT] * (uint64_t)getpagesize(),
        .cpu = (int64_t)((field[USER_TIME] + field[SYSTEM_TIME]) * tick),
        .reaped_cpu = (int64_t)((field[REAPED_USER_TIME] + field[REAPED_SYSTEM_TIME]) * tick),
    };
    return true;
}

static int by_pid(const void *left, const void *right)
{
    return ((const struct abx_process *)left)->pid - ((const struct abx_process *)right)->pid;
}

static int branch_of(const struct abx_processes *all, const struct abx_process *process)
{
    /* The count bounds the climb, since reused pids could make a snapshot circular. */
    for (size_t steps = 0; process && steps <= all->count; steps++) {
        if (process->branch)
            return process->branch;
        if (process->parent == 1)
            return process->pid;
        struct abx_process key = {.pid = process->parent};
        process = bsearch(&key, all->list, all->count, sizeof key, by_pid);
    }
    return 0;
}

/* A process that has gone is left out. One that couldn't be looked at mustn't pass for gone. */
static int add_process(struct abx_buffer *found, int proc, long pid)
{
    char path[32];
    char line[1024];
    struct abx_process process;
    (void)snprintf(path, sizeof path, "%ld/stat", pid);
    if (abx_read_text_at(proc, path, line, sizeof line) < 0)
        return abx_is_shortage(errno) ? -1 : 0;
    if (!abx_process_parse(line, &process))
        return 0;
    return abx_buffer_add(found, &process, sizeof process) ? 0 : -1;
}

static int add_processes(struct abx_buffer *found, int proc)
{
    ABX_AUTO_DIR *listing = abx_open_dir_at(proc, ".", 0);
    if (!listing)
        return -1;
    for (struct dirent *entry; (entry = abx_next_entry(listing));) {
        long pid = strtol(entry->d_name, NULL, 10);
        if (pid > 1)
            ABX_TRY(add_process(found, proc, pid));
    }
    return abx_is_shortage(errno) ? -1 : 0;
}

int abx_processes_read(int proc, struct abx_processes *processes)
{
    struct abx_buffer found = {0};
    *processes = (struct abx_processes){0};
    if (add_processes(&found, proc) < 0) {
        abx_buffer_free(&found);
        return -1;
    }

    processes->list = (struct abx_process *)(void *)found.data;
    processes->count = found.length / sizeof *processes->list;
    for (size_t i = 0; i < processes->count; i++)
        processes->list[i].branch = branch_of(processes, &processes->list[i]);
    return 0;
}

void abx_processes_free(struct abx_processes *processes)
{
    free(processes->list);
    *processes = (struct abx_processes){0};
}

void abx_process_kill(int proc, int pid)
{
    char path[16];
    (void)snprintf(path, sizeof path, "%d", pid);
    ABX_AUTO_FD process = openat(proc, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (process >= 0)
        abx_pidfd_kill(process, SIGKILL);
}

int abx_kill_descendants(int proc, int branch)
{
    ABX_AUTO_PROCESSES all = {0};
    int alive = 0;
    if (abx_processes_read(proc, &all) < 0)
        return -1;
    for (size_t i = 0; i < all.count; i++) {
        if (abx_descends_from(&all.list[i], branch) && all.list[i].alive) {
            abx_process_kill(proc, all.list[i].pid);
            alive++;
        }
    }
    return alive;
}
