#include "policy/options.h"

#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/sized.h"
#include "policy/optional/nearest.h"
#include "policy/quantity.h"

#define UNLIMITED ((double)SANDBOX_UNLIMITED)
#define NO_MAXIMUM 1e18

/* What a field holds: an enum abx_quantity, or one of these. */
enum {
    STRING = 100,
    LAYERS,
    SWITCH,
    ISOLATION,
    PULL
};

struct field {
    const char *name;
    size_t offset;
    int holds;
    double least, most, fallback;
};

#define OPTION(name) #name, offsetof(sandbox_options, name)
#define COMMAND(name) #name, offsetof(sandbox_command, name)

static const struct field option_fields[] = {
    {OPTION(memory), ABX_SIZE, 4 * ABX_MIB, NO_MAXIMUM, 512 * ABX_MIB},
    {OPTION(cpus), ABX_CPUS, 0.01, 8192, 1},
    {OPTION(pids), ABX_COUNT_OF, 1, 4000000, 256},
    {OPTION(open_files), ABX_COUNT_OF, 8, 1 << 30, 1024},
    {OPTION(scratch_size), ABX_SIZE, 4 * ABX_KIB, NO_MAXIMUM, 0},
    {OPTION(tmp_size), ABX_SIZE, 4 * ABX_KIB, NO_MAXIMUM, 0},
    {OPTION(lifetime), ABX_TIME, 0.001, NO_MAXIMUM, UNLIMITED},
    {OPTION(exec_timeout), ABX_TIME, 0.001, NO_MAXIMUM, 30},
    {OPTION(spawn_timeout), ABX_TIME, 0.001, NO_MAXIMUM, UNLIMITED},
    {OPTION(cpu_time), ABX_TIME, 0.001, NO_MAXIMUM, UNLIMITED},
    {OPTION(max_output), ABX_SIZE, 1, NO_MAXIMUM, 8 * ABX_MIB},
    {OPTION(cwd), STRING, 0, 0, 0},
    {OPTION(isolation), ISOLATION, 0, 0, 0},
    {OPTION(require), LAYERS, 0, 0, 0},
    {OPTION(cgroup_parent), STRING, 0, 0, 0},
    {OPTION(python), STRING, 0, 0, 0},
    {OPTION(explain), SWITCH, 0, 0, 0},
    {OPTION(max_connections), ABX_COUNT_OF, 1, NO_MAXIMUM, 10000},
    {OPTION(max_traffic), ABX_SIZE, 1, NO_MAXIMUM, 4 * ABX_GIB},
    {OPTION(upstream_proxy), STRING, 0, 0, 0},
    {OPTION(upstream_resolves), SWITCH, 0, 0, 0},
    {OPTION(trace_network), SWITCH, 0, 0, 0},
    {OPTION(audit), STRING, 0, 0, 0},
    {OPTION(audit_fd), ABX_COUNT_OF, 1, INT32_MAX, 0},
    {OPTION(tenant), STRING, 0, 0, 0},
    {OPTION(tenant_memory), ABX_SIZE, 4 * ABX_MIB, NO_MAXIMUM, 0},
    {OPTION(tenant_cpus), ABX_CPUS, 0.01, 8192, 0},
    {OPTION(tenant_pids), ABX_COUNT_OF, 3, 4000000, 0},
    {OPTION(tenant_sandboxes), ABX_COUNT_OF, 1, 4000000, 0},
    {OPTION(tenant_cpu_weight), ABX_COUNT_OF, 1, 10000, 0},
    {OPTION(tenant_memory_reservation), ABX_SIZE, ABX_MIB, NO_MAXIMUM, 0},
    {OPTION(tenant_cpu_budget), ABX_TIME, 0.001, NO_MAXIMUM, 0},
    {OPTION(tenant_exec_budget), ABX_COUNT_OF, 1, NO_MAXIMUM, 0},
    {OPTION(state_folder), STRING, 0, 0, 0},
    {OPTION(restrict_builtins), SWITCH, 0, 0, 0},
    {OPTION(changes), STRING, 0, 0, 0},
    {OPTION(image), STRING, 0, 0, 0},
    {OPTION(data_folder), STRING, 0, 0, 0},
    {OPTION(pull), PULL, 0, 0, 0},
    {OPTION(workspace_link), STRING, 0, 0, 0},
    {0},
};

static const struct field command_fields[] = {
    {COMMAND(timeout), ABX_TIME, 1e-9, NO_MAXIMUM, 0},
    {COMMAND(cpu_time), ABX_TIME, 0.001, NO_MAXIMUM, 0},
    {COMMAND(max_output), ABX_SIZE, 1, NO_MAXIMUM, 0},
    {COMMAND(cwd), STRING, 0, 0, 0},
    {0},
};

#define CODE(name) #name, offsetof(sandbox_code_options, name)

static const struct field code_fields[] = {
    {CODE(timeout), ABX_TIME, 1e-9, NO_MAXIMUM, 0},
    {CODE(cpu_time), ABX_TIME, 0.001, NO_MAXIMUM, 0},
    {CODE(max_output), ABX_SIZE, 1, NO_MAXIMUM, 0},
    {0},
};

#define IMPORT(name) #name, offsetof(sandbox_image_options, name)

static const struct field import_fields[] = {
    {IMPORT(name), STRING, 0, 0, 0},
    {IMPORT(max_size), ABX_SIZE, 4 * ABX_KIB, NO_MAXIMUM, 16 * ABX_GIB},
    {IMPORT(max_files), ABX_COUNT_OF, 1, NO_MAXIMUM, 2000000},
    {IMPORT(timeout), ABX_TIME, 0.001, NO_MAXIMUM, 3600},
    {IMPORT(progress_fd), ABX_COUNT_OF, 1, INT32_MAX, 0},
    {IMPORT(insecure), SWITCH, 0, 0, 0},
    {0},
};

static bool is_real(const struct field *field)
{
    return field->holds == ABX_TIME || field->holds == ABX_CPUS;
}

static double get(const void *base, const struct field *field)
{
    const void *at = (const char *)base + field->offset;
    return is_real(field) ? *(const double *)at : (double)*(const uint64_t *)at;
}

static void put(void *base, const struct field *field, double value)
{
    void *at = (char *)base + field->offset;
    if (is_real(field))
        *(double *)at = value;
    else
        *(uint64_t *)at = (uint64_t)value;
}

static int check_range(const struct field *field, double value, sandbox_error *err)
{
    const char *name = field->name;
    enum abx_quantity quantity = (enum abx_quantity)field->holds;
    if (value >= UNLIMITED || (value >= field->least && value <= field->most))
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

static int settle(void *base, const struct field *fields, sandbox_error *err)
{
    for (const struct field *field = fields; field->name; field++) {
        if (field->holds >= STRING)
            continue;
        double value = get(base, field);
        if (value == 0)
            put(base, field, field->fallback);
        else if (value >= UNLIMITED)
            put(base, field, UNLIMITED);
        else
            ABX_TRY(check_range(field, value, err));
    }
    return 0;
}

int abx_check_time(const char *name, double seconds, sandbox_error *err)
{
    return seconds >= 0 ? 0 : abx_refuse(err, name, "%s is negative or not a number", name);
}

int abx_read_options(sandbox_options *options, const sandbox_options *given, sandbox_error *err)
{
    ABX_TRY(abx_read_sized(options, sizeof *options, given, "sandbox_options", err));
    ABX_TRY(settle(options, option_fields, err));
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
    return settle(command, command_fields, err);
}

int abx_read_code(sandbox_code_options *code, const sandbox_code_options *given, sandbox_error *err)
{
    ABX_TRY(abx_read_sized(code, sizeof *code, given, "sandbox_code_options", err));
    return settle(code, code_fields, err);
}

int abx_read_import(sandbox_image_options *how, const sandbox_image_options *given,
                    sandbox_error *err)
{
    ABX_TRY(abx_read_sized(how, sizeof *how, given, "sandbox_image_options", err));
    return settle(how, import_fields, err);
}

static void add_name(char *list, size_t size, const char *name)
{
    size_t used = strlen(list);
    (void)snprintf(list + used, size - used, "%s%s", used ? ", " : "", name);
}

static int refuse_layer(const char *word, sandbox_error *err)
{
    char known[256] = "";
    struct abx_nearest nearest = {word + strspn(word, " ")};
    for (uint64_t layer = 1; sandbox_layer_name(layer); layer <<= 1) {
        add_name(known, sizeof known, sandbox_layer_name(layer));
        abx_offer_name(&nearest, sandbox_layer_name(layer));
    }
    return abx_refuse(err, "require", "require: '%s' is not one of %s; the nearest is %s", word,
                      known, nearest.name);
}

static int parse_layers(const char *text, uint64_t *layers, sandbox_error *err)
{
    uint64_t found = 0;
    do {
        char word[64];
        int length = (int)ABX_MIN(strcspn(text, ","), sizeof word - 1);
        (void)snprintf(word, sizeof word, "%.*s", length, text);
        uint64_t layer = 1;
        while (sandbox_layer_name(layer) && !abx_is_word(word, sandbox_layer_name(layer)))
            layer <<= 1;
        if (!sandbox_layer_name(layer))
            return refuse_layer(word, err);
        found |= layer;
        text += strcspn(text, ",");
    } while (*text++ == ',');
    *layers |= found;
    return 0;
}

static const char *pull_name(uint64_t pull)
{
    static const char *const names[] = {
        [SANDBOX_PULL_MISSING] = "missing", [SANDBOX_PULL_NEVER] = "never"};
    return pull < ABX_COUNT(names) ? names[pull] : NULL;
}

static int parse_choice(const char *name, const char *(*name_of)(uint64_t), const char *text,
                        uint64_t *choice, sandbox_error *err)
{
    char known[128] = "";
    struct abx_nearest nearest = {text};
    for (uint64_t each = 1; name_of(each); each++) {
        add_name(known, sizeof known, name_of(each));
        abx_offer_name(&nearest, name_of(each));
        if (abx_is_word(text, name_of(each))) {
            *choice = each;
            return 0;
        }
    }
    return abx_refuse(err, name, "%s: '%s' is not one of %s; the nearest is %s", name, text, known,
                      nearest.name);
}

static int parse_switch(const char *name, const char *text, uint64_t *on, sandbox_error *err)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < ABX_COUNT(words); i++) {
        if (abx_is_word(text, words[i])) {
            *on = i % 2;
            return 0;
        }
    }
    return abx_refuse(err, name, "%s: '%s' is neither yes nor no", name, text);
}

static int set_field(void *base, const struct field *field, const char *text, sandbox_error *err)
{
    const char *name = field->name;
    void *at = (char *)base + field->offset;
    double value = UNLIMITED;
    switch (field->holds) {
    case STRING:
        *(const char **)at = text;
        return 0;
    case LAYERS:
        return parse_layers(text, at, err);
    case ISOLATION:
        return parse_choice(name, sandbox_isolation_name, text, at, err);
    case PULL:
        return parse_choice(name, pull_name, text, at, err);
    case SWITCH:
        return parse_switch(name, text, at, err);
    default:
        if (!abx_is_word(text, "unlimited") &&
            !abx_parse_quantity((enum abx_quantity)field->holds, text, &value))
            return abx_refuse(err, name, "%s: '%s' is not %s, or 'unlimited'", name, text,
                              abx_quantity_examples((enum abx_quantity)field->holds));
        ABX_TRY(check_range(field, value, err));
        put(base, field, value);
        return 0;
    }
}

static int set(void *base, const char *type, const struct field *fields, const char *name,
               const char *text, sandbox_error *err)
{
    struct abx_nearest nearest = {name};
    if (!base || !name || !text)
        return abx_refuse(err, type, "%s: the struct, the name or the value is NULL", type);
    for (const struct field *field = fields; field->name; field++) {
        abx_offer_name(&nearest, field->name);
        if (strcmp(field->name, name) != 0)
            continue;
        if (*(const size_t *)base < field->offset + sizeof(uint64_t))
            return abx_refuse(err, type, "%s.size is too small; set it to sizeof(%s)", type, type);
        return set_field(base, field, text, err);
    }
    if (fields == option_fields && strcmp(name, "timeout") == 0)
        return abx_refuse(err, name,
                          "timeout belongs to a command. A sandbox takes exec_timeout and "
                          "spawn_timeout, for its commands, and lifetime, for itself");
    return abx_refuse(err, name, "there is no option '%s'; the nearest is %s", name, nearest.name);
}

int sandbox_options_set(sandbox_options *options, const char *name, const char *value,
                        sandbox_error *err)
{
    return set(options, "sandbox_options", option_fields, name, value, err);
}

int sandbox_command_set(sandbox_command *command, const char *name, const char *value,
                        sandbox_error *err)
{
    return set(command, "sandbox_command", command_fields, name, value, err);
}

int sandbox_image_options_set(sandbox_image_options *options, const char *name, const char *value,
                              sandbox_error *err)
{
    return set(options, "sandbox_image_options", import_fields, name, value, err);
}

const char *abx_option_name(size_t index)
{
    return index < ABX_COUNT(option_fields) ? option_fields[index].name : NULL;
}
