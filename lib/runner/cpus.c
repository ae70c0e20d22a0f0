#include "runner/cpus.h"

static int count_within(const struct abx_limits *limits, const cpu_set_t *allowed)
{
    return (int)ABX_MIN((limits->millicpus + 999) / 1000, (uint64_t)CPU_COUNT(allowed));
}

int abx_cpu_count(const struct abx_limits *limits)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) < 0 ? 1 : count_within(limits, &allowed);
}

bool abx_choose_cpus(const struct abx_limits *limits, cpu_set_t *chosen)
{
    cpu_set_t allowed;
    int first = sched_getcpu();
    if (first < 0 || sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return false;
    CPU_ZERO(chosen);
    int wanted = count_within(limits, &allowed);
    for (size_t cpu = (size_t)first % CPU_SETSIZE; wanted > 0; cpu = (cpu + 1) % CPU_SETSIZE) {
        if (CPU_ISSET(cpu, &allowed)) {
            CPU_SET(cpu, chosen);
            wanted--;
        }
    }
    return !CPU_EQUAL(chosen, &allowed);
}
