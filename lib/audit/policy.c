#include "audit/policy.h"

#include <string.h>

#include "base/clock.h"

/* What the brackets that end a record take, and the keys of one entry. */
enum {
    MARGIN = 128
};

struct cursor {
    size_t mounts, hosts;
    size_t shields[2]; /* by `hidden` */
    const char *host;
};

static void add_scaled(struct abx_record *record, const char *key, uint64_t value, int64_t scale)
{
    abx_record_billionths(record, key,
                          value >= SANDBOX_UNLIMITED ? ABX_NEVER : (int64_t)value * scale);
}

static void add_limits(struct abx_record *record, const struct abx_policy *policy)
{
    const struct abx_limits *limits = &policy->limits;
    abx_record_string(record, "isolation", sandbox_isolation_name(policy->isolation));
    abx_record_number(record, "memory", limits->memory);
    add_scaled(record, "cpus", limits->millicpus, ABX_MILLISECOND);
    abx_record_number(record, "pids", limits->pids);
    abx_record_number(record, "open_files", limits->open_files);
    abx_record_number(record, "scratch_size", limits->scratch_size);
    abx_record_number(record, "tmp_size", limits->tmp_size ?: SANDBOX_UNLIMITED);
    abx_record_billionths(record, "lifetime", limits->lifetime);
    abx_record_names(record, "require", policy->require, sandbox_layer_name);
    abx_record_number(record, "max_connections", policy->max_connections);
    abx_record_number(record, "max_traffic", policy->max_traffic);
    abx_record_string(record, "upstream_proxy",
                      policy->upstream ? policy->text + policy->upstream : NULL);
    abx_record_flag(record, "upstream_resolves", policy->upstream_resolves);
    abx_record_flag(record, "trace_network", policy->traced);
}

static void add_terms(struct abx_record *record, const uint64_t *terms)
{
    static const struct {
        const char *name;
        int64_t scale;
    } forms[ABX_TERMS] = {
        [ABX_TERM_MEMORY] = {"tenant_memory"},
        [ABX_TERM_MILLICPUS] = {"tenant_cpus", ABX_MILLISECOND},
        [ABX_TERM_PIDS] = {"tenant_pids"},
        [ABX_TERM_CPU_WEIGHT] = {"tenant_cpu_weight"},
        [ABX_TERM_RESERVATION] = {"tenant_memory_reservation"},
        [ABX_TERM_SANDBOXES] = {"tenant_sandboxes"},
        [ABX_TERM_CPU_BUDGET] = {"tenant_cpu_budget", 1},
        [ABX_TERM_EXEC_BUDGET] = {"tenant_exec_budget"},
    };
    for (size_t i = 0; i < ABX_TERMS; i++) {
        if (terms[i] != 0 && forms[i].scale)
            add_scaled(record, forms[i].name, terms[i], forms[i].scale);
        else if (terms[i] != 0)
            abx_record_number(record, forms[i].name, terms[i]);
    }
}

/* This and the next return whether all were added. */
static bool add_shields(struct abx_record *record, const struct abx_policy *policy, bool hidden,
                        size_t *at)
{
    abx_record_open(record, hidden ? "hide" : "read_only", "[");
    for (; *at < policy->shield_count && abx_record_room(record) > ABX_LONGEST_STRING + MARGIN;
         ++*at)
        if ((policy->shields[*at].hidden != 0) == hidden)
            abx_record_string(record, NULL, policy->text + policy->shields[*at].path);
    abx_record_close(record, "]");
    return *at == policy->shield_count;
}

static bool add_lists(struct abx_record *record, const struct abx_policy *policy, struct cursor *at)
{
    abx_record_open(record, "mounts", "[");
    for (; at->mounts < policy->mount_count &&
           abx_record_room(record) > 2 * ABX_LONGEST_STRING + MARGIN;
         at->mounts++) {
        const struct abx_mount_rule *mount = &policy->mounts[at->mounts];
        abx_record_open(record, NULL, "{");
        abx_record_string(record, "host", policy->text + mount->host);
        abx_record_string(record, "guest", mount->guest ? policy->text + mount->guest : "/");
        abx_record_string(record, "mode", mount->writable ? "rw" : mount->cow ? "cow" : "ro");
        abx_record_close(record, "}");
    }
    abx_record_close(record, "]");
    bool hidden = add_shields(record, policy, true, &at->shields[true]);
    bool read_only = add_shields(record, policy, false, &at->shields[false]);
    abx_record_open(record, "allow_hosts", "[");
    for (; at->hosts < policy->host_count && abx_record_room(record) > strlen(at->host) + MARGIN;
         at->hosts++) {
        abx_record_string(record, NULL, at->host);
        at->host += strlen(at->host) + 1;
    }
    abx_record_close(record, "]");
    return at->mounts == policy->mount_count && hidden && read_only &&
           at->hosts == policy->host_count;
}

bool abx_log_policy(struct abx_log *log, struct abx_record *record, const struct abx_policy *policy,
                    const uint64_t *terms)
{
    struct cursor at = {.host = policy->text + policy->hosts};
    abx_record_open(record, "policy", "{");
    add_limits(record, policy);
    if (policy->image_id)
        abx_record_string(record, "image_id", policy->text + policy->image_id);
    if (policy->workspace_link)
        abx_record_string(record, "workspace_link", policy->text + policy->workspace_link);
    if (terms) {
        abx_record_string(record, "tenant", policy->text + policy->tenant);
        add_terms(record, terms);
    }
    for (;;) {
        bool whole = add_lists(record, policy, &at);
        abx_record_close(record, "}");
        bool kept = abx_log_add(log, record);
        if (whole || !kept)
            return kept;
        abx_record_begin(record, &policy->tag, "policy");
        abx_record_open(record, "policy", "{");
    }
}
