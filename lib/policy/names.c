/* The one spelling of each failure, level, layer, reason and limit. */
#include <agentbox.h>

#include "base/cleanup.h"

static const char *name_of_bit(uint64_t bit, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (bit == UINT64_C(1) << i)
            return names[i];
    return NULL;
}

const char *sandbox_status_name(int status)
{
    static const char *const names[] = {"policy", "unavailable", "capacity", "budget",
                                        "lost",   "file",        "again"};
    return status < 0 && status >= -(int)ABX_COUNT(names) ? names[-status - 1] : NULL;
}

const char *sandbox_isolation_name(uint64_t isolation)
{
    static const char *const names[] = {NULL,     "namespaces", "landlock", "auto",
                                        "gvisor", "microvm",    "emulated", "wasm"};
    return isolation < ABX_COUNT(names) ? names[isolation] : NULL;
}

const char *sandbox_layer_name(uint64_t layer)
{
    static const char *const names[] = {
        "namespaces",  "read_only_root", "no_capabilities", "no_new_privs",   "seccomp",
        "rlimits",     "landlock",       "cgroup_memory",   "cgroup_swap",    "cgroup_cpu",
        "cgroup_pids", "watchdog",       "own_user",        "closed_sockets", "own_proc",
        "not_root",    "own_kernel",
    };
    return name_of_bit(layer, names, ABX_COUNT(names));
}

const char *sandbox_limit_name(uint64_t limit)
{
    static const char *const names[] = {
        "memory",   "pids",          "scratch_size", "tmp_size",          "max_output",
        "lifetime", "tenant_memory", "tenant_pids",  "tenant_cpu_budget",
    };
    return name_of_bit(limit, names, ABX_COUNT(names));
}

const char *sandbox_reason_name(uint32_t reason)
{
    static const char *const names[] = {
        [SANDBOX_REASON_EXITED] = "exited",           [SANDBOX_REASON_SIGNALED] = "signaled",
        [SANDBOX_REASON_EXEC_FAILED] = "exec_failed", [SANDBOX_REASON_TIMEOUT] = "timeout",
        [SANDBOX_REASON_CPU_TIME] = "cpu_time",       [SANDBOX_REASON_MEMORY] = "memory",
        [SANDBOX_REASON_CANCELLED] = "cancelled",
    };
    return reason < ABX_COUNT(names) ? names[reason] : NULL;
}

const char *sandbox_version(void)
{
    return SANDBOX_VERSION;
}
