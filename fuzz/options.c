/* What a caller writes: option values, mounts, paths, variables, and structs with a size. */
#include "policy/options.h"
#include "base/sized.h"
#include "base/text.h"
#include "policy/environment.h"
#include "policy/optional/mounts.h"
#include "policy/quantity.h"
#include "target.h"

static void check_settled(const sandbox_options *options)
{
    MUST(options->memory >= 4 * ABX_MIB && options->memory <= SANDBOX_UNLIMITED);
    MUST(options->cpus >= 0.01 && options->pids >= 1 && options->open_files >= 8);
    MUST(options->lifetime > 0 && options->exec_timeout > 0 && options->cpu_time > 0);
    MUST(sandbox_isolation_name(options->isolation));
    MUST(options->max_output > 0 && options->scratch_size > 0);
    MUST(options->memory == SANDBOX_UNLIMITED ||
         (options->scratch_size < options->memory && options->tmp_size < options->memory));
}

static void set_option(const char *name, const char *text)
{
    sandbox_options options = {.size = sizeof options};
    sandbox_options settled;
    sandbox_error err;
    int status = sandbox_options_set(&options, name, text, &err);
    if (status < 0) {
        check_error(status, &err);
        return;
    }
    MUST(abx_read_options(&settled, &options, &err) == 0);
    check_settled(&settled);
    MUST(options.explain <= 1 &&
         (!options.explain || strpbrk(text, "yYtT1") || strcasestr(text, "on")));
    MUST(!options.isolation || strcasestr(text, sandbox_isolation_name(options.isolation)));
    for (uint64_t layer = 1; layer <= options.require; layer <<= 1)
        MUST(!(options.require & layer) || strcasestr(text, sandbox_layer_name(layer)));
}

static void set_command_option(const char *name, const char *text)
{
    sandbox_command command = {.size = sizeof command};
    sandbox_command settled;
    sandbox_error err;
    int status = sandbox_command_set(&command, name, text, &err);
    if (status < 0)
        check_error(status, &err);
    else
        MUST(abx_read_command(&settled, &command, &err) == 0);
}

/* What a message shows can be typed back, to its three decimals. */
static void show_and_read_back(enum abx_quantity quantity, const char *text)
{
    double value = 0;
    double again = 0;
    if (!abx_parse_quantity(quantity, text, &value))
        return;
    MUST(value >= 0 && value < 1e18);
    if (value < 1 || value > 1e15)
        return;
    MUST(abx_parse_quantity(quantity, abx_show_quantity(quantity, value).text, &again));
    MUST(again > value * 0.999 && again < value * 1.001);
}

static void read_values(struct input *input)
{
    ABX_AUTO_FREE char *text = take_text(input);
    for (size_t i = 0; abx_option_name(i); i++)
        set_option(abx_option_name(i), text);
    for (const char **name = (const char *[]){"timeout", "cpu_time", "max_output", "cwd", NULL};
         *name; name++)
        set_command_option(*name, text);
    set_option(text, "1");
    for (enum abx_quantity quantity = ABX_SIZE; quantity <= ABX_CPUS; quantity++)
        show_and_read_back(quantity, text);
}

static void read_mount(struct input *input)
{
    ABX_AUTO_FREE char *text = take_long_text(input);
    ABX_AUTO_FREE char *guest = input->size > 0 ? take_long_text(input) : NULL;
    sandbox_mount given = {sizeof given, guest ? text : NULL, guest, take_byte(input),
                           guest ? NULL : text};
    struct abx_mount mount;
    sandbox_error err;
    int status = abx_read_mount(&mount, &given, &err);
    if (status < 0) {
        check_error(status, &err);
        return;
    }
    MUST(mount.host[0] && strncmp(text, mount.host, strlen(mount.host)) == 0);
    MUST(is_normal_path(mount.guest) && strcmp(mount.guest, "/dev") != 0);
    MUST(strcmp(mount.guest, "/proc") != 0 && strncmp(mount.guest, "/proc/", 6) != 0);
    MUST(mount.mode != SANDBOX_MOUNT_RW ||
         (guest ? given.mode == SANDBOX_MOUNT_RW : !!strcasestr(text, "rw")));
}

static void normalise_by_parts(char *path, char *out)
{
    for (char *part; (part = strsep(&path, "/"));) {
        char *end = strchr(out, '\0');
        if (strcmp(part, "..") == 0)
            *(strrchr(out, '/') ?: out) = '\0';
        else if (part[0] && strcmp(part, ".") != 0)
            stpcpy(stpcpy(end, "/"), part);
    }
}

static void normalise(struct input *input)
{
    ABX_AUTO_FREE char *path = take_text(input);
    ABX_AUTO_FREE char *copy = strdup(path);
    ABX_AUTO_FREE char *expected = calloc(strlen(path) + 1, 1);
    MUST(copy && expected);
    if (path[0] != '/')
        return;
    normalise_by_parts(copy, expected);
    abx_normalise_path(path);
    MUST(strcmp(path, expected) == 0 && (!path[0] || is_normal_path(path)));
}

static bool same_name(const char *left, const char *right)
{
    size_t length = strcspn(left, "=");
    return length == strcspn(right, "=") && memcmp(left, right, length) == 0;
}

/* Also checks that no name comes twice. */
static const char *look_up(const struct abx_buffer *packed, const char *name)
{
    const char *found = NULL;
    for (size_t at = 0; at < packed->length; at += strlen(packed->data + at) + 1) {
        bool same = same_name(packed->data + at, name);
        MUST(strchr(packed->data + at, '=') && !(same && found));
        found = same ? packed->data + at : found;
    }
    return found;
}

static void check_variable(const struct abx_buffer *merged, const struct abx_buffer *base,
                           char *const *changes, const char *name)
{
    const char *expected = look_up(base, name);
    for (; *changes; changes++)
        if (same_name(*changes, name))
            expected = strchr(*changes, '=') ? *changes : NULL;
    MUST(strcmp(look_up(merged, name) ?: "", expected ?: "") == 0);
}

static void merge_environment(struct input *input)
{
    static const struct abx_python no_python;
    char *changes[9] = {0};
    ABX_AUTO_BUFFER base = {0};
    ABX_AUTO_BUFFER merged = {0};
    sandbox_error err;
    for (size_t i = 0; i + 1 < ABX_COUNT(changes) && input->size > 0; i++)
        changes[i] = take_text(input);
    MUST(abx_make_environment(&base, &no_python, NULL, NULL, &err) == 0);
    int status = abx_merge_environment(&merged, &base, (const char *const *)changes, &err);
    if (status < 0)
        check_error(status, &err);
    for (size_t at = 0; status == 0 && at < base.length; at += strlen(base.data + at) + 1)
        check_variable(&merged, &base, changes, base.data + at);
    for (size_t i = 0; status == 0 && changes[i]; i++)
        check_variable(&merged, &base, changes, changes[i]);
    for (size_t i = 0; changes[i]; i++)
        free(changes[i]);
}

/* The block is as long as it claims to be, so that ASan sees a step past it. */
static void read_struct(struct input *input)
{
    size_t size = sizeof(sandbox_options) + take_number(input) % 8192;
    size -= take_byte(input) % sizeof(sandbox_options);
    ABX_AUTO_FREE char *given = calloc(ABX_MAX(size, sizeof size), 1);
    sandbox_options options;
    sandbox_error err;
    MUST(given);
    take_bytes(input, given, size);
    memcpy(given, &size, sizeof size);
    int status = abx_read_options(&options, (void *)given, &err);
    if (status < 0) {
        check_error(status, &err);
        return;
    }
    check_settled(&options);
    for (size_t at = sizeof options; at < size; at++)
        MUST(given[at] == 0);
    MUST(abx_write_sized(given, &options, sizeof options, "sandbox_options", &err) == 0);
    MUST(memcmp(given, &size, sizeof size) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const parts[])(struct input *) = {read_values, read_mount, normalise,
                                                    merge_environment, read_struct};
    struct input input = {data, size};
    parts[take_byte(&input) % ABX_COUNT(parts)](&input);
    return 0;
}
