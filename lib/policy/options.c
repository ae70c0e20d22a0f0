#include "policy/options.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/sized.h"
#include "policy/fields.h"
#include "policy/quantity.h"

#define OPTION(name) #name, offsetof(sandbox_options, name)
#define COMMAND(name) #name, offsetof(sandbox_command, name)

const struct abx_field abx_option_fields[] = {
    {OPTION(memory), ABX_SIZE, 4 * ABX_MIB, ABX_NO_MAXIMUM, 512 * ABX_MIB},
    {OPTION(cpus), ABX_CPUS, 0.01, 8192, 1},
    {OPTION(pids), ABX_COUNT_OF, 1, 4000000, 256},
    {OPTION(open_files), ABX_COUNT_OF, 8, 1 << 30, 1024},
    {OPTION(scratch_size), ABX_SIZE, 4 * ABX_KIB, ABX_NO_MAXIMUM, 0},
    {OPTION(tmp_size), ABX_SIZE, 4 * ABX_KIB, ABX_NO_MAXIMUM, 0},
    {OPTION(lifetime), ABX_TIME, 0.001, ABX_NO_MAXIMUM, ABX_NO_LIMIT},
    {OPTION(exec_timeout), ABX_TIME, 0.001, ABX_NO_MAXIMUM, 30},
    {OPTION(spawn_timeout), ABX_TIME, 0.001, ABX_NO_MAXIMUM, ABX_NO_LIMIT},
    {OPTION(cpu_time), ABX_TIME, 0.001, ABX_NO_MAXIMUM, ABX_NO_LIMIT},
    {OPTION(max_output), ABX_SIZE, 1, ABX_NO_MAXIMUM, 8 * ABX_MIB},
    {OPTION(cwd), ABX_HOLDS_STRING, 0, 0, 0},
    {OPTION(isolation), ABX_HOLDS_ISOLATION, 0, 0, 0},
    {OPTION(require), ABX_HOLDS_LAYERS, 0, 0, 0},
    {OPTION(cgroup_parent), ABX_HOLDS_STRING, 0, 0, 0},
    {OPTION(python), ABX_HOLDS_STRING, 0, 0, 0},
    {OPTION(explain), ABX_HOLDS_SWITCH, 0, 0, 0},
    {OPTION(max_connections), ABX_COUNT_OF, 1, ABX_NO_MAXIMUM, 10000},
    {OPTION(max_traffic), ABX_SIZE, 1, ABX_NO_MAXIMUM, 4 * ABX_GIB},
    {OPTION(upstream_proxy), ABX_HOLDS_STRING, 0, 0, 0},
    {OPTION(upstream_resolves), ABX_HOLDS_SWITCH, 0, 0, 0},
    {OPTION(trace_network), ABX_HOLDS_SWITCH, 0, 0, 0},
    {OPTION(audit), ABX_HOLDS_STRING, 0, 0, 0},
    {OPTION(audit_fd), ABX_COUNT_OF, 1, INT32_MAX, 0},
    {OPTION(tenant), ABX_HOLDS_STRING, 0, 0, 0},
    {OPTION(tenant_memory), ABX_SIZE, 4 * ABX_MIB, ABX_NO_MAXIMUM, 0},
    {OPTION(tenant_cpus), ABX_CPUS, 0.01, 8192, 0},
    {OPTION(tenant_pids), ABX_COUNT_OF, 3, 4000000, 0},
    {OPTION(tenant_sandboxes), ABX_COUNT_OF, 1, 4000000, 0},
    {OPTION(tenant_cpu_weight), ABX_COUNT_OF, 1, 10000, 0},
    {OPTION(tenant_memory_reservation), ABX_SIZE, ABX_MIB, ABX_NO_MAXIMUM, 0},
    {OPTION(tenant_cpu_budget), ABX_TIME, 0.001, ABX_NO_MAXIMUM, 0},
    {OPTION(tenant_exec_budget), ABX_COUNT_OF, 1, ABX_NO_MAXIMUM, 0},
    {OPTION(state_folder), ABX_HOLDS_STRING, 0, 0, 0},
    {OPTION(restrict_builtins), ABX_HOLDS_SWITCH, 0, 0, 0},
    {OPTION(changes), ABX_HOLDS_STRING, 0, 0, 0},
    {OPTION(image), ABX_HOLDS_STRING, 0, 0, 0},
    {OPTION(data_folder), ABX_HOLDS_STRING, 0, 0, 0},
    {OPTION(pull), ABX_HOLDS_PULL, 0, 0, 0},
    {OPTION(workspace_link), ABX_HOLDS_STRING, 0, 0, 0},
    {0},
};

const struct abx_field abx_command_fields[] = {
    {COMMAND(timeout), ABX_TIME, 1e-9, ABX_NO_MAXIMUM, 0},
    {COMMAND(cpu_time), ABX_TIME, 0.001, ABX_NO_MAXIMUM, 0},
    {COMMAND(max_output), ABX_SIZE, 1, ABX_NO_MAXIMUM, 0},
    {COMMAND(cwd), ABX_HOLDS_STRING, 0, 0, 0},
    {0},
};

static bool is_real(const struct abx_field *field)
{
    return field->holds == ABX_TIME || field->holds == ABX_CPUS;
}

static double get(const void *base, const struct abx_field *field)
{
    const void *at = (const char *)base + field->offset;
    return is_real(field) ? *(const double *)at : (double)*(const uint64_t *)at;
}

void abx_put_field(void *base, const struct abx_field *field, double value)
{
    void *at = (char *)base + field->offset;
    if (is_real(field))
        *(double *)at = value;
    else
        *(uint64_t *)at = (uint64_t)value;
}

int abx_check_range(const struct abx_field *field, double value, sandbox_error *err)
{
    const char *name = field->name;
    enum abx_quantity quantity = (enum abx_quantity)field->holds;
    if (value >= ABX_NO_LIMIT || (value >= field->least && value <= field->most))
        return 0;
    if (!(value >= 0))
        return abx_refuse(err, name, "%s is negative or not a number", name);
    if (value == 0)
        return abx_refuse(err, name, "%s can't be zero%s", name,
                          strstr(name, "_fd") ? "" : "; for no limit, write 'unlimited'");

    struct abx_shown shown = abx_show_quantity(quantity, value);
    if (value > field->most)
        return abx_refuse(err, name, "%s: %s is more than the most, %s", name, shown.text,
                          abx_show_quantity(quantity, field->most).text);
    struct abx_shown least = abx_show_quantity(quantity, field->least);
    if (quantity == ABX_SIZE && value <= 64 * ABX_KIB)
        return abx_refuse(err, name,
                          "%s: %.0f bytes is less than the least, %s; did you mean %.0fm?", name,
                          value, least.text, value);
    return abx_refuse(err, name, "%s: %s is less than the least, %s", name, shown.text, least.text);
}

int abx_settle_fields(void *base, const struct abx_field *fields, sandbox_error *err)
{
    for (const struct abx_field *field = fields; field->name; field++) {
        if (field->holds >= ABX_HOLDS_STRING)
            continue;
        double value = get(base, field);
        if (value == 0)
            abx_put_field(base, field, field->fallback);
        else if (value >= ABX_NO_LIMIT)
            abx_put_field(base, field, ABX_NO_LIMIT);
        else
            ABX_TRY(abx_check_range(field, value, err));
    }
    return 0;
}

int abx_read_options(sandbox_options *options, const sandbox_options *given, sandbox_error *err)
{
    ABX_TRY(abx_read_sized(options, sizeof *options, given, "sandbox_options", err));
    ABX_TRY(abx_settle_fields(options, abx_option_fields, err));
    if (options->scratch_size == 0)
        options->scratch_size =
            options->memory == SANDBOX_UNLIMITED ? SANDBOX_UNLIMITED : options->memory / 2;
    /* Files alone must never use up the memory, or not even `rm` could run. */
    uint64_t most =
        options->memory == SANDBOX_UNLIMITED ? SANDBOX_UNLIMITED : options->memory / 4 * 3;
    options->scratch_size = ABX_MIN(options->scratch_size, most);
    options->tmp_size = ABX_MIN(options->tmp_size, most);
    options->isolation = options->isolation ?: SANDBOX_ISOLATION_NAMESPACES;
    if (!sandbox_isolation_name(options->isolation))
        return abx_refuse(err, "isolation", "isolation: there is no level %llu",
                          (unsigned long long)options->isolation);
    if (options->pull > SANDBOX_PULL_NEVER)
        return abx_refuse(err, "pull", "pull can't be %llu", (unsigned long long)options->pull);
    for (uint64_t layer = 1; layer != 0; layer <<= 1)
        if ((options->require & layer) && !sandbox_layer_name(layer))
            return abx_refuse(err, "require", "require: there is no layer %#llx",
                              (unsigned long long)layer);
    return 0;
}

int abx_read_command(sandbox_command *command, const sandbox_command *given, sandbox_error *err)
{
    ABX_TRY(abx_read_sized(command, sizeof *command, given, "sandbox_command", err));
    return abx_settle_fields(command, abx_command_fields, err);
}
