/* Many life cycles, after which the host and its lasting helpers hold no more than at first. */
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
    STEWARD_DESCRIPTORS,
    STEWARD_MEMORY,
    STEWARD_CHILDREN,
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
    [STEWARD_DESCRIPTORS] = {"steward descriptors", THREADS},
    [STEWARD_MEMORY] = {"steward private memory, KiB", 64},
    [STEWARD_CHILDREN] = {"steward children", THREADS},
    [CGROUPS] = {"cgroups", 4 * THREADS},
};

static pid_t steward;

/* Counts the children of `parent`, the dead included, and finds one whose status has `mark`. */
static long count_children(pid_t parent, const char *mark, pid_t *found)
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
        if (mark && status_of(pid, mark) >= 0)
            *found = pid;
    }
    closedir(listing);
    return count;
}

/* It isn't the host's child, so the host's parent has adopted it. */
static pid_t find_spawner(void)
{
    pid_t spawner = 0;
    count_children(getppid(), "Name:\tagentbox-spawn", &spawner);
    if (spawner == 0)
        fail("there is no spawner");
    return spawner;
}

void watch_steward(void)
{
    count_children(find_spawner(), "Name:\tagentbox-pool", &steward);
    if (steward == 0)
        fail("there is no steward");
}

static void measure_steward(long values[FIGURES])
{
    values[STEWARD_DESCRIPTORS] = (long)count_descriptors(steward);
    values[STEWARD_CHILDREN] = count_children(steward, NULL, NULL);
#ifndef ABX_SANITIZED
    values[STEWARD_MEMORY] = status_of(steward, "RssAnon:");
#endif
}

static void measure(pid_t spawner, long values[FIGURES])
{
    if (find_spawner() != spawner)
        fail("the spawner was replaced");
    values[HOST_DESCRIPTORS] = (long)count_descriptors(getpid());
    values[SPAWNER_DESCRIPTORS] = (long)count_descriptors(spawner);
    values[SPAWNER_CHILDREN] = count_children(spawner, NULL, NULL);
    if (steward)
        measure_steward(values);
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
        if (seconds() > deadline || is_control())
            fail("%s grew from %ld to %ld", figures[grown].name, first[grown], last[grown]);
    }
}

size_t repeat_without_growth(size_t count, void (*cycle)(size_t number))
{
    long first[FIGURES] = {0};
    long last[FIGURES] = {0};
    size_t each = (count + ROUNDS - 1) / ROUNDS;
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
        if (last[figure] > 0)
            printf("  %-28s %6ld after the first %zu, %6ld at the end\n", figures[figure].name,
                   first[figure], each, last[figure]);
    return each * ROUNDS;
}
