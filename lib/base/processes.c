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
    GROUP,
    FLAGS = 9,
    USER_TIME = 14,
    SYSTEM_TIME,
    REAPED_USER_TIME,
    REAPED_SYSTEM_TIME,
    THREADS = 20,
    STARTED = 22,
    RESIDENT = 24
};

#define KERNEL_THREAD 0x00200000 /* PF_KTHREAD */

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
        .group = (int)field[GROUP],
        .started = field[STARTED],
        /* A main thread that has exited looks like a zombie while its other threads run on. */
        .alive = (state != 'Z' && state != 'X') || field[THREADS] > 1,
        .of_kernel = field[FLAGS] & KERNEL_THREAD,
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

static int branch_of(const struct abx_processes *all, const struct abx_process *process, int init)
{
    /* The count bounds the climb, since reused pids could make a snapshot circular. */
    for (size_t steps = 0; process && steps <= all->count; steps++) {
        if (process->branch)
            return process->branch;
        if (process->parent == init || abx_came_from_outside(process, init))
            return process->pid;
        struct abx_process key = {.pid = process->parent};
        process = bsearch(&key, all->list, all->count, sizeof key, by_pid);
    }
    return 0;
}

int abx_process_read(int proc, long pid, struct abx_process *process)
{
    char path[32];
    char line[1024];
    (void)snprintf(path, sizeof path, "%ld/stat", pid);
    if (abx_read_text_at(proc, path, line, sizeof line) < 0)
        return abx_is_shortage(errno) ? -1 : 0;
    return abx_process_parse(line, process) && !process->of_kernel;
}

static int add_process(struct abx_buffer *found, int proc, long pid)
{
    struct abx_process process;
    int there = abx_process_read(proc, pid, &process);
    return there <= 0 ? there : abx_buffer_add(found, &process, sizeof process) ? 0 : -1;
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

static struct abx_process *list_of(const struct abx_buffer *found, size_t *count)
{
    *count = found->length / sizeof(struct abx_process);
    return (struct abx_process *)(void *)found->data;
}

/* The last one found is dropped if its number has gone to a stranger, or if it moved and was met
 * twice. */
static void keep_if_kin(struct abx_buffer *found, int init)
{
    size_t count = 0;
    const struct abx_process *list = list_of(found, &count);
    bool kin = list[count - 1].parent == init;
    bool known = false;
    for (size_t i = 0; i + 1 < count; i++) {
        kin |= list[i].pid == list[count - 1].parent;
        known |= list[i].pid == list[count - 1].pid;
    }
    found->length -= kin && !known ? 0 : sizeof *list;
}

static int add_children_of_thread(struct abx_buffer *found, const struct abx_view *view,
                                  int threads, const char *thread)
{
    char path[NAME_MAX + 16];
    ABX_AUTO_FREE char *word = NULL;
    size_t size = 0;
    (void)snprintf(path, sizeof path, "%s/children", thread);
    ABX_AUTO_FD file = openat(threads, path, O_RDONLY | O_CLOEXEC);
    ABX_AUTO_FILE *children = file < 0 ? NULL : fdopen(file, "r");
    if (!children)
        return abx_is_shortage(errno) ? -1 : 0;
    abx_take_fd(&file);
    while (getdelim(&word, &size, ' ', children) > 0) {
        size_t before = found->length;
        ABX_TRY(add_process(found, view->proc, strtol(word, NULL, 10)));
        if (found->length > before)
            keep_if_kin(found, view->init);
    }
    return !feof(children) && abx_is_shortage(errno) ? -1 : 0;
}

static int add_children(struct abx_buffer *found, const struct abx_view *view, int parent)
{
    char path[32];
    (void)snprintf(path, sizeof path, "%d/task", parent);
    ABX_AUTO_DIR *threads = abx_open_dir_at(view->proc, path, 0);
    for (struct dirent *entry; threads && (entry = abx_next_entry(threads));)
        ABX_TRY(add_children_of_thread(found, view, dirfd(threads), entry->d_name));
    return abx_is_shortage(errno) ? -1 : 0;
}

static int add_descendants(struct abx_buffer *found, const struct abx_view *view)
{
    size_t count = 0;
    ABX_TRY(add_children(found, view, view->init));
    for (size_t i = 0; list_of(found, &count) && i < count; i++)
        ABX_TRY(add_children(found, view, list_of(found, &count)[i].pid));
    if (found->data)
        qsort(found->data, count, sizeof(struct abx_process), by_pid);
    return 0;
}

int abx_processes_read(const struct abx_view *view, struct abx_processes *processes)
{
    struct abx_buffer found = {0};
    *processes = (struct abx_processes){0};
    if ((view->init == 1 ? add_processes(&found, view->proc) : add_descendants(&found, view)) < 0) {
        abx_buffer_free(&found);
        return -1;
    }
    processes->list = list_of(&found, &processes->count);
    for (size_t i = 0; i < processes->count; i++)
        processes->list[i].branch = view->marks
                                        ? abx_marked_branch(view, processes->list[i].pid)
                                        : branch_of(processes, &processes->list[i], view->init);
    return 0;
}

void abx_processes_free(struct abx_processes *processes)
{
    free(processes->list);
    *processes = (struct abx_processes){0};
}

bool abx_process_kill(const struct abx_view *view, const struct abx_process *process)
{
    char text[1024];
    struct abx_process now;
    if (view->marks) /* gVisor signals through no descriptor */
        return kill(process->pid, SIGKILL) == 0;
    (void)snprintf(text, sizeof text, "%d", process->pid);
    ABX_AUTO_FD handle = openat(view->proc, text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* In the host's /proc, the number may by now be a stranger's. */
    bool same =
        view->init == 1 || (abx_read_text_at(handle, "stat", text, sizeof text) == 0 &&
                            abx_process_parse(text, &now) && now.started == process->started);
    return handle >= 0 && same && abx_pidfd_kill(handle, SIGKILL) == 0;
}

/* A group dies as one, so a process that keeps forking can't stay a step ahead. Its dead tell which
 * it is. */
int abx_process_stamp_out(const struct abx_view *view, const struct abx_process *process)
{
    if (view->groups && process->group > 1 && process->group != getpgrp() &&
        process->group != view->init)
        kill(-process->group, SIGKILL);
    if (process->alive)
        abx_process_kill(view, process);
    return process->alive;
}

int abx_kill_descendants(const struct abx_view *view, int branch)
{
    ABX_AUTO_PROCESSES all = {0};
    int alive = 0;
    ABX_TRY(abx_processes_read(view, &all));
    for (size_t i = 0; i < all.count; i++)
        if (abx_descends_from(&all.list[i], branch))
            alive += abx_process_stamp_out(view, &all.list[i]);
    return alive;
}

int abx_number_in_proc(pid_t pid)
{
    ABX_AUTO_FD process = abx_pidfd_open(pid);
    return process < 0 ? -1 : abx_number_of_fd(process, "Pid:");
}
