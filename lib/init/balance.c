#include "init/balance.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "base/file.h"
#include "base/processes.h"
#include "runner/cpus.h"

/* The share of its time, in percent, that a CPU spent idle. */
enum {
    CROWDED_BELOW = 10,
    FREE_ABOVE = 70
};

struct load {
    cpu_set_t crowded, free;
    size_t first; /* where the search for a free CPU starts */
};

/* A line reads: cpuN user nice system idle iowait irq softirq */
static void classify(struct load *load, char *line)
{
    static struct {
        uint32_t idle, all;
    } before[CPU_SETSIZE];
    uint32_t idle = 0;
    uint32_t all = 0;
    size_t cpu = strtoul(line + strlen("cpu"), &line, 10);
    for (int column = 0; column < 7; column++) {
        uint32_t ticks = (uint32_t)strtoull(line, &line, 10);
        idle += column == 3 || column == 4 ? ticks : 0;
        all += ticks;
    }
    if (cpu >= CPU_SETSIZE || all == before[cpu].all)
        return;
    uint64_t share = (uint64_t)(idle - before[cpu].idle) * 100 / (all - before[cpu].all);
    if (share < CROWDED_BELOW)
        CPU_SET(cpu, &load->crowded);
    if (share > FREE_ABOVE)
        CPU_SET(cpu, &load->free);
    before[cpu].idle = idle;
    before[cpu].all = all;
}

static void measure(struct load *load)
{
    char line[256];
    cpu_set_t allowed;
    FILE *statistics = fopen("/proc/stat", "re");
    if (!statistics)
        return;
    while (fgets(line, sizeof line, statistics) && strncmp(line, "cpu", 3) == 0)
        if (line[3] != ' ')
            classify(load, line);
    (void)fclose(statistics);
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        CPU_AND(&load->free, &load->free, &allowed);
}

/* Trades each crowded CPU for a free one. Threads that were together stay together. */
static void move_thread(pid_t thread, const struct load *load, int count)
{
    cpu_set_t old;
    if (sched_getaffinity(thread, sizeof old, &old) < 0 || CPU_COUNT(&old) != count)
        return; /* the guest chose for itself */
    cpu_set_t new = old;
    size_t tried = 0;
    for (size_t from = 0; from < CPU_SETSIZE; from++) {
        while (CPU_ISSET(from, &new) && CPU_ISSET(from, &load->crowded) && tried < CPU_SETSIZE) {
            size_t to = (load->first + tried++) % CPU_SETSIZE;
            if (CPU_ISSET(to, &load->free) && !CPU_ISSET(to, &new)) {
                CPU_SET(to, &new);
                CPU_CLR(from, &new);
            }
        }
    }
    if (!CPU_EQUAL(&old, &new))
        sched_setaffinity(thread, sizeof new, &new);
}

void abx_balance(const struct abx_limits *limits, const struct abx_view *view)
{
    struct load load = {0};
    cpu_set_t allowed;
    int count = abx_cpu_count(limits);
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0 || CPU_COUNT(&allowed) <= count)
        return;
    if (view->init != getpid()) /* this /proc numbers threads differently */
        return;
    measure(&load);
    uint16_t chance = 0;
    if (getrandom(&chance, sizeof chance, GRND_NONBLOCK) < 0)
        return;
    /* By the toss of a coin, or sandboxes that share a CPU would all leave it together. */
    if (CPU_COUNT(&load.crowded) == 0 || CPU_COUNT(&load.free) == 0 || chance % 2)
        return;
    load.first = (size_t)(chance / 2 % CPU_COUNT(&allowed));

    ABX_AUTO_PROCESSES all = {0};
    abx_processes_read(view, &all);
    for (size_t i = 0; i < all.count; i++) {
        char path[32];
        (void)snprintf(path, sizeof path, "%d/task", all.list[i].pid);
        ABX_AUTO_DIR *threads = abx_open_dir_at(view->proc, path, 0);
        for (struct dirent *entry; threads && (entry = abx_next_entry(threads));)
            move_thread((pid_t)strtol(entry->d_name, NULL, 10), &load, count);
    }
}
