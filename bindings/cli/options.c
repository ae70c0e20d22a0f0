/* A sandbox's options, from the flags and beneath them a policy file. The library checks them. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

/* Ends with NULL, unless `words` is NULL. */
struct list {
    const char **words;
    size_t count;
};

static void append(struct list *list, const char *word)
{
    list->words = (const char **)reallocarray((void *)list->words, list->count + 2, sizeof word);
    if (!list->words)
        fail_errno("memory", "allocate");
    list->words[list->count] = word;
    list->count += word != NULL;
    list->words[list->count] = NULL;
}

static void add_word(struct list *list, const struct setting *setting)
{
    append(list, setting->value);
}

static void add_variable(struct list *list, const struct setting *setting)
{
    const char *value = setting->value;
    if (is_flag(setting, "env") && !strchr(value, '='))
        fail("--env %s: write NAME=VALUE; to pass on your own, --env %s=\"$%s\"", value, value,
             value);
    if (!is_flag(setting, "env") && strchr(value, '='))
        fail("--unset-env takes a name alone");
    append(list, value);
}

/* With no name it still makes a list, which for allow_imports allows none. */
static void add_modules(struct list *list, const struct setting *setting)
{
    append(list, NULL);
    for (const char *at = setting->value; *(at += strspn(at, ", \t"));) {
        size_t length = strcspn(at, ", \t");
        append(list, memcpy(allocate(length + 1, 1), at, length));
        at += length;
    }
}

/* The file's words come first, since the last variable or label of a name wins. */
static void extend(const char *const **option, const struct order *order, const char *name,
                   void (*add)(struct list *list, const struct setting *setting))
{
    struct list list = {0};
    if (!value_of(order, name) && !(add == add_variable && value_of(order, "unset-env")))
        return;
    for (const char *const *word = *option; word && *word; word++)
        append(&list, *word);
    for (const struct setting *setting = order->settings; setting->flag; setting++)
        if (is_flag(setting, name) || (add == add_variable && is_flag(setting, "unset-env")))
            add(&list, setting);
    *option = list.words;
}

static size_t count_of(const struct order *order, const char *name)
{
    size_t count = 0;
    for (const struct setting *setting = order->settings; setting->flag; setting++)
        count += is_flag(setting, name);
    return count;
}

static bool is_replaced(const sandbox_mount *mount, const struct order *order)
{
    for (const struct setting *setting = order->settings; setting->flag; setting++)
        if (is_flag(setting, "mount") && is_mounted_at(setting->value, mount->guest))
            return true;
    return false;
}

static void add_mounts(sandbox_options *options, const struct order *order)
{
    sandbox_mount *all = allocate(options->mount_count + count_of(order, "mount") + 1, sizeof *all);
    size_t count = 0;
    for (size_t i = 0; i < options->mount_count; i++)
        if (!is_replaced(&options->mounts[i], order))
            all[count++] = options->mounts[i];
    for (const struct setting *setting = order->settings; setting->flag; setting++)
        if (is_flag(setting, "mount"))
            all[count++] = (sandbox_mount){sizeof *all, .spec = setting->value};
    options->mounts = all;
    options->mount_count = count;
}

static void add_hosts(sandbox_options *options, const struct order *order)
{
    size_t count = options->allow_host_count;
    sandbox_host *all = allocate(count + count_of(order, "allow-host") + 1, sizeof *all);
    for (size_t i = 0; i < count; i++)
        all[i] = options->allow_hosts[i];
    for (const struct setting *setting = order->settings; setting->flag; setting++)
        if (is_flag(setting, "allow-host"))
            all[count++] = (sandbox_host){sizeof *all, .name = setting->value};
    options->allow_hosts = all;
    options->allow_host_count = count;
}

char *option_name(const struct flag *flag)
{
    char *name = join(flag->name, "");
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

static void set_options(sandbox_options *options, const struct order *order)
{
    sandbox_error err;
    for (const struct setting *setting = order->settings; setting->flag; setting++) {
        if (setting->flag->route != TO_OPTIONS && !is_flag(setting, "require"))
            continue;
        char *name = option_name(setting->flag);
        if (sandbox_options_set(options, name, setting->value, &err) < 0)
            fail_with(&err);
        free(name);
    }
    /* Later, a descriptor of this program's own could have that number, and get the records. */
    if (options->audit_fd > INT32_MAX ||
        (options->audit_fd && fcntl((int)options->audit_fd, F_GETFD) < 0))
        fail("--audit-fd %s isn't open; open it as in: --audit-fd 3 3>>FILE",
             value_of(order, "audit-fd"));
}

static void load_policy(sandbox_options *options, const struct order *order)
{
    static sandbox_policy *policy;
    sandbox_error err;
    const char *path = value_of(order, "policy");
    if (count_of(order, "policy") > 1)
        fail("--policy is given twice; one run takes one file");
    /* The package reads it for mcp, and a pipe can be read only once. */
    if (!path || order->verb->bit == MCP)
        return;
    if (sandbox_policy_load(path, options, &policy, &err) < 0)
        fail_with(&err);
    if (value_of(order, "audit-fd"))
        options->audit = NULL;
    if (value_of(order, "exec-timeout")) /* or the file's `timeout` would win over it in a run */
        options->spawn_timeout = 0;
}

void read_options(const struct order *order, sandbox_options *options)
{
    *options = (sandbox_options){.size = sizeof *options};
    load_policy(options, order);
    set_options(options, order);
    add_mounts(options, order);
    add_hosts(options, order);
    extend(&options->env, order, "env", add_variable);
    extend(&options->labels, order, "label", add_word);
    extend(&options->hide, order, "hide", add_word);
    extend(&options->read_only, order, "read-only", add_word);
    extend(&options->volumes, order, "volume", add_word);
    extend(&options->block_imports, order, "block-imports", add_modules);
    if (value_of(order, "allow-imports")) /* adding to the file's list could never narrow it */
        options->allow_imports = NULL;
    extend(&options->allow_imports, order, "allow-imports", add_modules);
    (void)read_timeout(order);
}

double read_timeout(const struct order *order)
{
    sandbox_error err;
    sandbox_command command = {.size = sizeof command};
    for (const struct setting *setting = order->settings; setting->flag; setting++)
        if (is_flag(setting, "timeout") &&
            sandbox_command_set(&command, "timeout", setting->value, &err) < 0)
            fail_with(&err);
    return command.timeout;
}
