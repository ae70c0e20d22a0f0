/* What the names in a policy file mean. */
#include <limits.h>
#include <string.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/sized.h"
#include "base/text.h"
#include "policy/environment.h"
#include "policy/file/settings.h"
#include "policy/file/textfile.h"
#include "policy/optional/labels.h"
#include "policy/optional/modules.h"
#include "policy/optional/mounts.h"
#include "policy/optional/nearest.h"
#include "policy/optional/network.h"
#include "policy/options.h"
#include "wire/messages.h"
#include "wire/sentry.h"

enum {
    MAX_NAMES = 64
};

struct sandbox_policy {
    sandbox_options options;
    sandbox_mount mounts[ABX_MAX_MOUNTS];
    sandbox_host hosts[ABX_MAX_HOSTS];
    struct abx_buffer env, labels, hide, read_only, volumes, allow_imports,
        block_imports;         /* of pointers */
    struct abx_buffer strings; /* of pointers: all that is to be freed */
};

struct name {
    const char *text;
    unsigned line; /* where it was set, or 0 */
};

struct loader {
    sandbox_policy *policy;
    char folder[PATH_MAX]; /* empty for the root */
    struct name names[MAX_NAMES];
    unsigned mount_lines[ABX_MAX_MOUNTS];
    sandbox_command command; /* for `timeout` */
    bool limits_imports;
};

/* Returns a string that lasts as long as the policy, or NULL. */
static char *keep(sandbox_policy *policy, const char *first, const char *middle, const char *last)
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
    sandbox_policy *policy = loader->policy;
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

static int keep_variable(sandbox_policy *policy, const char *name, const char *sign,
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
    sandbox_policy *policy = loader->policy;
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

static int add_word(sandbox_policy *policy, struct abx_buffer *list, const char *option,
                    char *value, sandbox_error *err)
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

/* Several may share a line, and a line may have none. */
static int add_modules(struct loader *loader, const struct abx_setting *setting, sandbox_error *err)
{
    sandbox_policy *policy = loader->policy;
    bool allows = abx_plain_letter(setting->name[0]) == 'a';
    const char *option = allows ? "allow_imports" : "block_imports";
    struct abx_buffer *list = allows ? &policy->allow_imports : &policy->block_imports;
    if (setting->value[0] == '[')
        return abx_refuse(err, option, "%s: there are no [lists]; write a, b", option);
    ABX_TRY(abx_unwrap_value(setting->value, option, err));
    loader->limits_imports |= allows;
    char *rest = NULL;
    for (char *name = strtok_r(setting->value, ", \t", &rest); name;
         name = strtok_r(NULL, ", \t", &rest)) {
        ABX_TRY(abx_check_module(option, name, err));
        ABX_TRY(add_word(policy, list, option, name, err));
    }
    return 0;
}

static const struct list {
    const char *name;
    int (*add)(struct loader *loader, const struct abx_setting *setting, sandbox_error *err);
} lists[] = {{"mount", add_mount},          {"env", set_variable},  {"unset_env", unset_variable},
             {"allow_host", add_host},      {"label", add_label},   {"hide", add_hidden},
             {"read_only", add_read_only},  {"volume", add_volume}, {"allow_imports", add_modules},
             {"block_imports", add_modules}};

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
    sandbox_policy *policy = loader->policy;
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
    return strcmp(name->text, "timeout") == 0
               ? sandbox_command_set(&loader->command, name->text, value, err)
               : sandbox_options_set(&policy->options, name->text, value, err);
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

static bool end_list(struct abx_buffer *list, bool given, const char *const **option)
{
    const char *end = NULL;
    if (!given && list->length == 0)
        return true;
    bool ended = abx_buffer_add(list, (const void *)&end, sizeof end);
    *option = (const char *const *)(void *)list->data;
    return ended;
}

static bool end_lists(sandbox_policy *policy, bool limits_imports)
{
    sandbox_options *options = &policy->options;
    options->mounts = options->mount_count ? policy->mounts : NULL;
    options->allow_hosts = options->allow_host_count ? policy->hosts : NULL;
    return end_list(&policy->env, false, &options->env) &&
           end_list(&policy->labels, false, &options->labels) &&
           end_list(&policy->hide, false, &options->hide) &&
           end_list(&policy->read_only, false, &options->read_only) &&
           end_list(&policy->volumes, false, &options->volumes) &&
           end_list(&policy->allow_imports, limits_imports, &options->allow_imports) &&
           end_list(&policy->block_imports, false, &options->block_imports);
}

static int load(sandbox_policy *policy, const char *path, sandbox_error *err)
{
    struct loader loader = {policy, .names = {{"timeout"}}, .command.size = sizeof loader.command};
    for (size_t i = 0, count = 1; abx_option_name(i); i++)
        if (strcmp(abx_option_name(i), "audit_fd") != 0)
            loader.names[count++].text = abx_option_name(i);
    ABX_TRY(find_folder(loader.folder, path, err));
    ABX_TRY(abx_read_settings(path, apply, &loader, err));

    sandbox_options *options = &policy->options;
    double timeout = loader.command.timeout > 0 ? ABX_MAX(loader.command.timeout, 0.001) : 0;
    options->exec_timeout = options->exec_timeout > 0 ? options->exec_timeout : timeout;
    options->spawn_timeout = options->spawn_timeout > 0 ? options->spawn_timeout : timeout;
    return end_lists(policy, loader.limits_imports) ? 0 : abx_no_memory(err);
}

int sandbox_policy_load(const char *path, sandbox_options *options, sandbox_policy **policy,
                        sandbox_error *err)
{
    if (policy)
        *policy = NULL;
    if (!path || !policy)
        return abx_refuse(err, "policy", "the path or the place for the policy is NULL");
    sandbox_policy *made = calloc(1, sizeof *made);
    if (!made)
        return abx_no_memory(err);
    made->options.size = sizeof made->options;

    int status = load(made, path, err);
    if (status == 0)
        status =
            abx_write_whole(options, &made->options, sizeof made->options, "sandbox_options", err);
    if (status < 0)
        sandbox_policy_free(made);
    else
        *policy = made;
    return status;
}

void sandbox_policy_free(sandbox_policy *policy)
{
    if (!policy)
        return;
    char **strings = (char **)(void *)policy->strings.data;
    for (size_t i = 0; i < policy->strings.length / sizeof *strings; i++)
        free(strings[i]);
    struct abx_buffer *owned[] = {&policy->strings,       &policy->env,          &policy->labels,
                                  &policy->hide,          &policy->read_only,    &policy->volumes,
                                  &policy->allow_imports, &policy->block_imports};
    for (size_t i = 0; i < ABX_COUNT(owned); i++)
        abx_buffer_free(owned[i]);
    free(policy);
}
