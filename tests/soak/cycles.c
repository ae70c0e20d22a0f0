/* Many life cycles, after which the host and its spawner hold no more than after the first few. */
#include <dirent.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "soak.h"

enum {
    ROUNDS = 10, /* the first warms up */
    SETTLING_TIME = 10
};

enum figure {
    HOST_DESCRIPTORS,
    HOST_HEAP,
    HOST_MEMORY,
    SPAWNER_DESCRIPTORS,
    SPAWNER_MEMORY,
    SPAWNER_CHILDREN,
    CGROUPS,
    FIGURES
};

/* The slack doesn't grow with the count. It covers allocators' caches, and spares kept ready. */
static const struct {
    const char *name;
    long slack;
} figures[FIGURES] = {
    [HOST_DESCRIPTORS] = {"host descriptors", 0},
    [HOST_HEAP] = {"host heap in use, KiB", 16},
    [HOST_MEMORY] = {"host private memory, KiB", 4096},
    [SPAWNER_DESCRIPTORS] = {"spawner descriptors", THREADS},
    [SPAWNER_MEMORY] = {"spawner private memory, KiB", 16},
    [SPAWNER_CHILDREN] = {"spawner children", THREADS},
    [CGROUPS] = {"cgroups", 4 * THREADS},
};

/* Some sandboxes are destroyed idle, some with a command running, some before they are used. */
static void cycle(size_t number)
{
    sandbox_job *job = NULL;
    sandbox *box = new_box((sandbox_options){0});
    if (number % 8 == 1)
        OK(sandbox_spawn(box, ARGV("sleep", "60"), NULL, &job, &err));
    if (number % 8 != 2) {
        write_number(box, number);
        expect_number(box, number);
    }
    OK(sandbox_destroy(box, &err));
    sandbox_job_free(job);
}

/* Counts the children of `parent`, the dead included, and finds the spawner if it is one. */
static long count_children(pid_t parent, pid_t *spawner)
{
    long count = 0;
    DIR *listing = opendir("/proc");
    if (!listing)
        give_up("/proc");
    for (const struct dirent *entry; (entry = readdir(listing));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid <= 0 || status_of(pid, "PPid:") != parent)
            continue;
        count++;
        if (spawner && status_of(pid, "Name:\tagentbox-spawn") >= 0)
            *spawner = pid;
    }
    closedir(listing);
    return count;
}

/* It isn't the host's child, so the host's parent has adopted it. */
static pid_t find_spawner(void)
{
    pid_t spawner = 0;
    count_children(getppid(), &spawner);
    if (spawner == 0)
        fail("there is no spawner");
    return spawner;
}

static void measure(pid_t spawner, long values[FIGURES])
{
    if (find_spawner() != spawner)
        fail("the spawner was replaced");
    values[HOST_DESCRIPTORS] = (long)count_descriptors(getpid());
    values[SPAWNER_DESCRIPTORS] = (long)count_descriptors(spawner);
    values[SPAWNER_CHILDREN] = count_children(spawner, NULL);
    values[CGROUPS] = (long)visit_cgroups(NULL, NULL);
#ifndef ABX_SANITIZED /* whose allocator holds back what is freed */
    values[SPAWNER_MEMORY] = status_of(spawner, "RssAnon:");
#ifndef ABX_THREAD_SANITIZED
    struct mallinfo2 heap = mallinfo2();
    values[HOST_HEAP] = (long)(heap.uordblks + heap.hblkhd) / 1024;
    values[HOST_MEMORY] = status_of(getpid(), "RssAnon:");
#endif
#endif
}

static enum figure first_to_grow(const long first[FIGURES], const long last[FIGURES])
{
    enum figure figure = 0;
    while (figure < FIGURES && last[figure] <= first[figure] + figures[figure].slack)
        figure++;
    return figure;
}

/* Helpers may still be tidying up, and nothing announces that they have finished. */
static void expect_flat(pid_t spawner, const long first[FIGURES], long last[FIGURES])
{
    for (double deadline = seconds() + SETTLING_TIME;; usleep(100000)) {
        measure(spawner, last);
        enum figure grown = first_to_grow(first, last);
        if (grown == FIGURES)
            return;
        if (seconds() > deadline)
            fail("%s grew from %ld to %ld", figures[grown].name, first[grown], last[grown]);
    }
}

void run_cycles(const struct plan *plan)
{
    long first[FIGURES] = {0};
    long last[FIGURES] = {0};
    size_t each = (plan->cycles + ROUNDS - 1) / ROUNDS;
    double began = seconds();
    share_out(each, cycle);
    pid_t spawner = find_spawner();
    measure(spawner, first);
    for (int round = 1; round < ROUNDS; round++) {
        share_out(each, cycle);
        expect_flat(spawner, first, last);
    }

    printf("%zu life cycles from %d threads in %.1f s\n", each * ROUNDS, THREADS,
           seconds() - began);
    for (enum figure figure = 0; figure < FIGURES; figure++)
        printf("  %-28s %6ld after the first %zu, %6ld at the end\n", figures[figure].name,
               first[figure], each, last[figure]);
}
