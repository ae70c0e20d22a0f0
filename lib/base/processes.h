/* A snapshot of the processes in one sandbox, read from /proc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"

#define ABX_AUTO_PROCESSES ABX_CLEANUP(abx_processes_free) struct abx_processes

/* A /proc, and init's number there. If that isn't 1, the host's processes are there too. */
struct abx_view {
    int proc, init;
    bool groups; /* Landlock keeps this process's signals inside, so it may kill whole groups */
    bool marks;  /* a branch is known by a mark, and not by descent */
};

/*
 * Debian's gVisor has no subreapers, so an orphan falls to init. There each runner joins the group
 * of this number plus its pid, which nothing beneath it has the right to leave.
 */
#define ABX_FIRST_MARK 100000

struct abx_process {
    int pid, parent, group;
    uint64_t started;
    int branch;     /* the child of init that it is or descends from; 0 if a race hid the line */
    bool alive;     /* not merely waiting to be reaped */
    bool of_kernel; /* a virtual machine's /proc shows such threads too */
    uint64_t threads;
    uint64_t resident;  /* bytes, shared pages included */
    uint64_t weight;    /* 0; the watchdog adds up its share of memory here */
    int64_t cpu;        /* nanoseconds of its own */
    int64_t reaped_cpu; /* and of the children that it has waited for */
};

struct abx_processes {
    struct abx_process *list; /* by pid; init and the kernel's threads are left out */
    size_t count;
};

/* Returns 0, or -1 with errno set. */
int abx_processes_read(const struct abx_view *view, struct abx_processes *processes);
void abx_processes_free(struct abx_processes *processes);

/* 1 if it is there, 0 if it has gone, and -1 if it couldn't be looked at, which mustn't pass for
 * gone. */
int abx_process_read(int proc, long pid, struct abx_process *process);

/* Reads one line of /proc/PID/stat. The command name in it is the guest's to choose. */
bool abx_process_parse(const char *line, struct abx_process *process);

/* Such a runner is a fork of a pool's template, and heads a branch as init's children do. */
static inline bool abx_came_from_outside(const struct abx_process *process, int init)
{
    return init == 1 && process->parent == 0;
}

/* Alive, and no helper. */
static inline bool abx_is_guest(const struct abx_process *process)
{
    return process->alive && process->pid != process->branch;
}

static inline bool abx_descends_from(const struct abx_process *process, int branch)
{
    return branch != 0 && process->branch == branch && process->pid != branch;
}

/* Sends SIGKILL, and returns whether it did. Unlike kill(2) it also works from outside the
 * sandbox's PID namespace. */
bool abx_process_kill(const struct abx_view *view, const struct abx_process *process);

/* The same, and its group too where the view allows. Returns whether it was alive. */
int abx_process_stamp_out(const struct abx_view *view, const struct abx_process *process);

/* Kills the descendants of `branch`, and returns how many were still alive, or -1. */
int abx_kill_descendants(const struct abx_view *view, int branch);

/* The branch that its mark names, or 0 if it has gone. */
int abx_marked_branch(const struct abx_view *view, int pid);

/* A first, quick pass at killing those with its mark. */
void abx_thin_out_marked(const struct abx_view *view, int branch);

/* Whether any process with its mark is alive, or may be. */
bool abx_has_marked(const struct abx_view *view, int branch);

/* Kills and reaps every descendant of this subreaper, which is the view's init. False if some won't
 * die. */
bool abx_kill_children(const struct abx_view *view, int64_t deadline);

/* The number that /proc has for a process of this PID namespace, or -1. */
int abx_number_in_proc(pid_t pid);
