/* --policy: the file's settings, beneath those of the flags. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

/* By its text alone, as the library does it: `path` is absolute, and `normal` as long. */
static void normalise(char *path, char *normal)
{
    char *end = normal;
    *end = '\0';
    for (const char *part; (part = strsep(&path, "/"));) {
        if (strcmp(part, "..") == 0)
            *(end = strrchr(normal, '/') ?: normal) = '\0';
        else if (part[0] && strcmp(part, ".") != 0)
            end = stpcpy(stpcpy(end, "/"), part);
    }
}

/* `spec` is HOST[:GUEST][:MODE]. The library judges it later. */
static bool is_mounted_at(const char *spec, const char *guest)
{
    char folder[PATH_MAX] = "";
    char path[2 * PATH_MAX];
    char normal[2 * PATH_MAX];
    const char *colon = strchr(spec, ':');
    const char *place = colon && colon[1] == '/' ? colon + 1 : spec;
    if (place[0] != '/' && !getcwd(folder, sizeof folder))
        return false;
    (void)snprintf(path, sizeof path, "%s/%.*s", folder, (int)strcspn(place, ":"), place);
    normalise(path, normal);
    return strcmp(normal, guest) == 0;
}

static bool is_replaced(const sandbox_mount *mount, const sandbox_options *flags)
{
    for (size_t i = 0; i < flags->mount_count; i++)
        if (is_mounted_at(flags->mounts[i].spec, mount->guest))
            return true;
    return false;
}

static void add_mounts(struct arguments *arguments, const sandbox_options *file)
{
    sandbox_options *options = &arguments->options;
    sandbox_mount *all = allocate(options->mount_count + file->mount_count + 1, sizeof *all);
    size_t count = 0;
    for (size_t i = 0; i < file->mount_count; i++)
        if (!is_replaced(&file->mounts[i], options))
            all[count++] = file->mounts[i];
    memcpy(all + count, arguments->mounts, options->mount_count * sizeof *all);
    free(arguments->mounts);
    options->mounts = arguments->mounts = all;
    options->mount_count += count;
}

static void add_hosts(struct arguments *arguments, const sandbox_options *file)
{
    sandbox_options *options = &arguments->options;
    size_t count = file->allow_host_count;
    sandbox_host *all = allocate(count + options->allow_host_count + 1, sizeof *all);
    for (size_t i = 0; i < count; i++)
        all[i] = file->allow_hosts[i];
    memcpy(all + count, arguments->hosts, options->allow_host_count * sizeof *all);
    free(arguments->hosts);
    options->allow_hosts = arguments->hosts = all;
    options->allow_host_count += count;
}

/* The file's come first, since the last variable or label of a name wins. */
static const char **join(const char *const *file, struct word_list *flags)
{
    size_t count = 0;
    while (file && file[count])
        count++;
    const char **all = (const char **)allocate(count + flags->count + 1, sizeof *all);
    for (size_t i = 0; i < count; i++)
        all[i] = file[i];
    memcpy((void *)(all + count), (const void *)flags->words, flags->count * sizeof *all);
    free((void *)flags->words);
    *flags = (struct word_list){all, count + flags->count};
    return all;
}

static void start_over(struct arguments *arguments, const sandbox_options *file,
                       sandbox_policy *policy)
{
    bool has_audit_fd = arguments->options.audit_fd != 0;
    free((void *)arguments->env.words);
    free((void *)arguments->labels.words);
    free((void *)arguments->hide.words);
    free((void *)arguments->read_only.words);
    free((void *)arguments->volumes.words);
    free(arguments->mounts);
    free(arguments->hosts);
    free(arguments->ports);
    *arguments = (struct arguments){*file,
                                    {sizeof(sandbox_command), .max_output = file->max_output},
                                    .policy = policy,
                                    .doctor = arguments->doctor};
    arguments->options.mount_count = arguments->options.allow_host_count = 0;
    if (has_audit_fd)
        arguments->options.audit = NULL;
}

/* The flags are read a second time, over the file's values, so their order doesn't matter. */
void apply_policy(struct arguments *arguments, int argc, char **argv)
{
    sandbox_error err;
    sandbox_policy *policy = NULL;
    sandbox_options file = {sizeof file};
    if (sandbox_policy_load(arguments->policy_path, &file, &policy, &err) < 0)
        fail_with(&err);
    start_over(arguments, &file, policy);
    parse_arguments(arguments, argc, argv);
    add_mounts(arguments, &file);
    add_hosts(arguments, &file);
    arguments->options.env = join(file.env, &arguments->env);
    arguments->options.labels = join(file.labels, &arguments->labels);
    arguments->options.hide = join(file.hide, &arguments->hide);
    arguments->options.read_only = join(file.read_only, &arguments->read_only);
    arguments->options.volumes = join(file.volumes, &arguments->volumes);
}
