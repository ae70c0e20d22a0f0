/* What the names in a policy file mean. */
#include <limits.h>
#include <string.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "policy/environment.h"
#include "policy/labels.h"
#include "policy/mounts.h"
#include "policy/nearest.h"
#include "policy/network.h"
#include "policy/options.h"
#include "policy/settings.h"
#include "policy/textfile.h"
#include "wire/messages.h"

enum {
    MAX_NAMES = 64
};

struct loaded {
    sandbox_policy public;
    sandbox_options options;
    sandbox_command command;
    sandbox_mount mounts[ABX_MAX_MOUNTS];
    sandbox_host hosts[ABX_MAX_HOSTS];
    struct abx_buffer env, labels, hide, read_only, volumes; /* of pointers */
    struct abx_buffer strings; /* of pointers: all that is to be freed */
};

struct name {
    const char *text;
    bool of_sandbox, of_command;
    unsigned line; /* where it was set, or 0 */
};

struct loader {
    struct loaded *policy;
    char folder[PATH_MAX]; /* empty for the root */
    struct name names[MAX_NAMES];
    unsigned mount_lines[ABX_MAX_MOUNTS];
};

/* Returns a string that lasts as long as the policy, or NULL. */
static char *keep(struct loaded *policy, const char *first, const char *middle, const char *last)
{
    size_t size = strlen(first) + strlen(middle) + strlen(last) + 1;
    char *kept = malloc(size);
    if (!kept || !abx_buffer_add(&policy->strings, (const void *)&kept, sizeof kept)) {
        free(kept);
        return NULL;
    }
    (void)snprintf(kept, size, "%s%s%s", first, middle, last);
    return kept;
}

static int unwrap(char *value, const char *name, sandbox_error *err)
{
    if (value[0] == '[')
        return abx_refuse(err, name, "%s: there are no [lists]; %s", name,
                          strcmp(name, "require") == 0 ? "write a, b" : "give one value a line");
    ABX_TRY(abx_unwrap_value(value, name, err));
    return value[0] ? 0 : abx_refuse(err, name, "%s has no value", name);
}

static int keep_path(struct loader *loader, const char *name, const char *value, char **path,
                     sandbox_error *err)
{
    if (value[0] == '~' || value[0] == '$')
        return abx_refuse(err, name, "%s %s: ~ and $ aren't expanded here; write the path out",
                          name, value);
    *path = value[0] == '/' ? keep(loader->policy, "", "", value)
                            : keep(loader->policy, loader->folder, "/", value);
    return *path ? 0 : abx_no_memory(err);
}

/* The shorthand can't hold a colon in the file's own folder, so that is hidden while it is read. */
static int read_mount(struct loader *loader, const char *value, struct abx_mount *mount,
                      sandbox_error *err)
{
    char *spec = NULL;
    size_t added = value[0] == '/' ? 0 : strlen(loader->folder);
    if (value[0] == ':')
        return abx_refuse(err, "mount", "mount %s: the host's path is empty", value);
    ABX_TRY(keep_path(loader, "mount", value, &spec, err));
    for (char *colon; (colon = memchr(spec, ':', added));)
        *colon = '_';
    ABX_TRY(abx_read_mount(mount, &(sandbox_mount){sizeof(sandbox_mount), .spec = spec}, err));
    memcpy(mount->host, loader->folder, added);
    if (strncmp(value + strcspn(value, ":"), ":/", 2) != 0) {
        memcpy(mount->guest, mount->host, sizeof mount->guest);
        abx_normalise_path(mount->guest);
    }
    return 0;
}

static int add_mount(struct loader *loader, const struct abx_setting *setting, sandbox_error *err)
{
    struct loaded *policy = loader->policy;
    size_t count = policy->options.mount_count;
    struct abx_mount mount;
    ABX_TRY(unwrap(setting->value, "mount", err));
    ABX_TRY(read_mount(loader, setting->value, &mount, err));
    for (size_t i = 0; i < count; i++)
        if (strcmp(policy->mounts[i].guest, mount.guest) == 0)
            return abx_refuse(err, "mount", "mount: line %u already mounts something at %s",
                              loader->mount_lines[i], mount.guest);
    if (count == ABX_MAX_MOUNTS)
        return abx_refuse(err, "mount", "a sandbox takes at most %d mounts", ABX_MAX_MOUNTS);

    sandbox_mount made = {sizeof made, keep(policy, mount.host, "", ""),
                          keep(policy, mount.guest, "", ""), mount.mode};
    if (!made.host || !made.guest)
        return abx_no_memory(err);
    loader->mount_lines[count] = setting->line;
    policy->mounts[policy->options.mount_count++] = made;
    return 0;
}

static int keep_variable(struct loaded *policy, const char *name, const char *sign,
                         const char *value, sandbox_error *err)
{
    if (strlen(name) + strlen(sign) + strlen(value) >= abx_longest_string())
        return abx_refuse(err, "env", "env: the kernel takes %zu bytes in one variable",
                          abx_longest_string() - 1);
    const char *kept = keep(policy, name, sign, value);
    return kept && abx_buffer_add(&policy->env, (const void *)&kept, sizeof kept)
               ? 0
               : abx_no_memory(err);
}

/* Quotes may stand around the whole, as in TOML, or around the value, as in a shell. */
static int split_pair(char *name, const char *option, char **rest, sandbox_error *err)
{
    bool quoted = abx_is_quote(name[0]);
    if (quoted)
        ABX_TRY(unwrap(name, option, err));
    size_t length = strcspn(name, "= \t\"'[{#\xe2");
    char *value = name + length + strspn(name + length, " \t");
    if (length == 0 || *value++ != '=')
        return abx_refuse(err, option, "%s: write %s = NAME=VALUE, one a line", option, option);
    name[length] = '\0';
    if (!quoted && value[0] == '#')
        return abx_refuse(err, option, "%s: put a value that starts with # in quotes", option);
    *rest = value + (quoted ? 0 : strspn(value, " \t"));
    return quoted ? 0 : abx_unwrap_value(*rest, option, err);
}

static int set_variable(struct loader *loader, const struct abx_setting *setting,
                        sandbox_error *err)
{
    char *value = NULL;
    ABX_TRY(split_pair(setting->value, "env", &value, err));
    return keep_variable(loader->policy, setting->value, "=", value, err);
}

static int add_label(struct loader *loader, const struct abx_setting *setting, sandbox_error *err)
{
    char *value = NULL;
    ABX_TRY(split_pair(setting->value, "label", &value, err));
    const char *kept = keep(loader->policy, setting->value, "=", value);
    if (!kept || !abx_buffer_add(&loader->policy->labels, (const void *)&kept, sizeof kept))
        return abx_no_memory(err);
    return abx_check_label(kept, err);
}

static int add_host(struct loader *loader, const struct abx_setting *setting, sandbox_error *err)
{
    struct loaded *policy = loader->policy;
    struct abx_host checked;
    ABX_TRY(abx_unwrap_value(setting->value, "allow_host", err));
    if (strpbrk(setting->value, ", \"'"))
        return abx_refuse(err, "allow_hosts", "allow_host: give one host a line");
    if (policy->options.allow_host_count == ABX_MAX_HOSTS)
        return abx_refuse(err, "allow_hosts", "a sandbox takes at most %d hosts", ABX_MAX_HOSTS);
    sandbox_host made = {sizeof made, keep(policy, setting->value, "", "")};
    if (!made.name)
        return abx_no_memory(err);
    policy->hosts[policy->options.allow_host_count++] = made;
    return abx_read_host(&checked, &made, err);
}

static int unset_variable(struct loader *loader, const struct abx_setting *setting,
                          sandbox_error *err)
{
    ABX_TRY(unwrap(setting->value, "unset-env", err));
    if (setting->value[strcspn(setting->value, "=, \t")])
        return abx_refuse(err, "unset-env", "unset-env takes one name alone");
    return keep_variable(loader->policy, setting->value, "", "", err);
}

static int add_word(struct loaded *policy, struct abx_buffer *list, const char *option, char *value,
                    sandbox_error *err)
{
    ABX_TRY(unwrap(value, option, err));
    const char *kept = keep(policy, value, "", "");
    return kept && abx_buffer_add(list, (const void *)&kept, sizeof kept) ? 0 : abx_no_memory(err);
}

static int add_hidden(struct loader *loader, const struct abx_setting *setting, sandbox_error *err)
{
    return add_word(loader->policy, &loader->policy->hide, "hide", setting->value, err);
}

static int add_read_only(struct loader *loader, const struct abx_setting *setting,
                         sandbox_error *err)
{
    return add_word(loader->policy, &loader->policy->read_only, "read_only", setting->value, err);
}

static int add_volume(struct loader *loader, const struct abx_setting *setting, sandbox_error *err)
{
    struct abx_mount checked;
    ABX_TRY(add_word(loader->policy, &loader->policy->volumes, "volume", setting->value, err));
    return abx_read_volume(&checked, setting->value, err);
}

static const struct list {
    const char *name;
    int (*add)(struct loader *loader, const struct abx_setting *setting, sandbox_error *err);
} lists[] = {{"mount", add_mount},         {"env", set_variable}, {"unset_env", unset_variable},
             {"allow_host", add_host},     {"label", add_label},  {"hide", add_hidden},
             {"read_only", add_read_only}, {"volume", add_volume}};

static bool takes_path(const char *name, const char *value)
{
    static const char *const names[] = {"python", "audit", "state_folder", "data_folder",
                                        "changes"};
    for (size_t i = 0; i < ABX_COUNT(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return strcmp(name, "image") == 0 && strchr(".~$", value[0]);
}

static int set_scalar(struct loader *loader, struct name *name, const struct abx_setting *setting,
                      sandbox_error *err)
{
    struct loaded *policy = loader->policy;
    char *value = NULL;
    if (name->line)
        return abx_refuse(err, name->text, "%s is already set on line %u", name->text, name->line);
    name->line = setting->line;
    ABX_TRY(unwrap(setting->value, name->text, err));
    if (strcmp(name->text, "cgroup_parent") == 0 && setting->value[0] != '/')
        return abx_refuse(err, name->text, "cgroup_parent: '%s' must be an absolute path",
                          setting->value);
    if (takes_path(name->text, setting->value))
        ABX_TRY(keep_path(loader, name->text, setting->value, &value, err));
    else
        value = keep(policy, setting->value, "", "");
    if (!value)
        return abx_no_memory(err);
    if (name->of_sandbox)
        ABX_TRY(sandbox_options_set(&policy->options, name->text, value, err));
    return name->of_command ? sandbox_command_set(&policy->command, name->text, value, err) : 0;
}

static bool is_name(const char *typed, const char *name)
{
    for (; *name; typed++, name++)
        if (abx_plain_letter(*typed) != *name)
            return false;
    return *typed == '\0';
}

/* What follows a name's first word may be a secret, as in `env KEY secret=`. */
static int refuse_name(const struct loader *loader, const char *typed, sandbox_error *err)
{
    static const char *const flags_only[] = {"result", "publish", "policy", "json", "audit_fd"};
    struct abx_nearest nearest = {typed + strspn(typed, "-")};
    int shown = (int)ABX_MIN(strcspn(typed, " \t"), 40);
    for (size_t i = 0; i < ABX_COUNT(flags_only); i++)
        if (is_name(typed, flags_only[i]))
            return abx_refuse(err, "policy", "%s can't be set in a file; give the flag --%s",
                              flags_only[i],
                              strchr(flags_only[i], '_') ? "audit-fd" : flags_only[i]);
    for (const struct name *name = loader->names; name->text; name++)
        abx_offer_name(&nearest, name->text);
    for (size_t i = 0; i < ABX_COUNT(lists); i++)
        abx_offer_name(&nearest, lists[i].name);
    return abx_refuse(err, "policy", "there is no option '%.*s%s'; the nearest is %s", shown, typed,
                      typed[shown] ? " ..." : "", nearest.name);
}

static int apply(void *context, const struct abx_setting *setting, sandbox_error *err)
{
    struct loader *loader = context;
    for (size_t i = 0; i < ABX_COUNT(lists); i++)
        if (is_name(setting->name, lists[i].name))
            return lists[i].add(loader, setting, err);
    for (struct name *name = loader->names; name->text; name++)
        if (is_name(setting->name, name->text))
            return set_scalar(loader, name, setting, err);
    return refuse_name(loader, setting->name, err);
}

static struct name *enter_name(struct name *names, const char *text)
{
    while (names->text && strcmp(names->text, text) != 0)
        names++;
    names->text = text;
    return names;
}

/* A path such as /dev/stdin or /dev/fd/63 has no folder of its own, and gets the working one. */
static int find_folder(char folder[PATH_MAX], const char *path, sandbox_error *err)
{
    char written[PATH_MAX];
    const char *slash = strrchr(path, '/');
    (void)snprintf(written, sizeof written, "%.*s.", slash ? (int)(slash - path) + 1 : 0, path);
    if (!realpath(written, folder) ||
        ((strcmp(folder, "/dev") == 0 || abx_path_within(folder, "/proc")) &&
         !realpath(".", folder)))
        return abx_refuse_text_file(path, err);
    abx_normalise_path(folder);
    return 0;
}

static bool end_list(struct abx_buffer *list, const char *const **option)
{
    const char *end = NULL;
    bool ended = abx_buffer_add(list, (const void *)&end, sizeof end);
    *option = (const char *const *)(void *)list->data;
    return ended;
}

static int load(struct loaded *policy, const char *path, sandbox_error *err)
{
    struct loader loader = {policy};
    for (size_t i = 0; abx_option_name(i); i++)
        if (strcmp(abx_option_name(i), "audit_fd") != 0)
            enter_name(loader.names, abx_option_name(i))->of_sandbox = true;
    for (size_t i = 0; abx_command_option_name(i); i++)
        enter_name(loader.names, abx_command_option_name(i))->of_command = true;
    ABX_TRY(find_folder(loader.folder, path, err));
    ABX_TRY(abx_read_settings(path, apply, &loader, err));

    sandbox_options *options = &policy->options;
    if (!end_list(&policy->env, &options->env) || !end_list(&policy->labels, &options->labels) ||
        !end_list(&policy->hide, &options->hide) ||
        !end_list(&policy->read_only, &options->read_only) ||
        !end_list(&policy->volumes, &options->volumes))
        return abx_no_memory(err);
    if (policy->options.exec_timeout == 0 && policy->command.timeout != 0)
        policy->options.exec_timeout = ABX_MAX(policy->command.timeout, ABX_LEAST_EXEC_TIMEOUT);
    return 0;
}

int sandbox_policy_load(const char *path, sandbox_policy **policy, sandbox_error *err)
{
    if (policy)
        *policy = NULL;
    if (!path || !policy)
        return abx_refuse(err, "policy", "the path or the place for the policy is NULL");
    struct loaded *made = calloc(1, sizeof *made);
    if (!made)
        return abx_no_memory(err);
    made->public = (sandbox_policy){&made->options, &made->command};
    made->options = (sandbox_options){
        .size = sizeof made->options, .mounts = made->mounts, .allow_hosts = made->hosts};
    made->command.size = sizeof made->command;

    int status = load(made, path, err);
    if (status < 0)
        sandbox_policy_free(&made->public);
    else
        *policy = &made->public;
    return status;
}

void sandbox_policy_free(sandbox_policy *policy)
{
    struct loaded *loaded = (struct loaded *)policy;
    if (!loaded)
        return;
    char **strings = (char **)(void *)loaded->strings.data;
    for (size_t i = 0; i < loaded->strings.length / sizeof *strings; i++)
        free(strings[i]);
    abx_buffer_free(&loaded->strings);
    abx_buffer_free(&loaded->env);
    abx_buffer_free(&loaded->labels);
    abx_buffer_free(&loaded->hide);
    abx_buffer_free(&loaded->read_only);
    abx_buffer_free(&loaded->volumes);
    free(loaded);
}
