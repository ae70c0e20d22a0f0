/* --copy-in and --copy-out */
#include <stdlib.h>
#include <string.h>

#include "session.h"

struct paths {
    char *from; /* to be freed, and `to` with it */
    const char *to;
};

static const struct limit {
    const char *flag, *field, *advice;
} limits[] = {
    {"copy-max-size", "max_size", "(raise max_size)"},
    {"copy-max-files", "max_files", "(raise max_files)"},
    {"copy-timeout", "timeout", "(raise timeout)"},
    {0},
};

/* With no second path, the copy gets the first's last name. */
static struct paths read_paths(const struct setting *setting)
{
    char *from = join(setting->value, "");
    char *colon = strchr(from, ':');
    if (!from[0] || colon == from || (colon && (!colon[1] || strchr(colon + 1, ':'))))
        fail("--%s %s: write %s, with no colon in either path", setting->flag->name, setting->value,
             setting->flag->value);
    if (colon) {
        *colon = '\0';
        return (struct paths){from, colon + 1};
    }
    for (char *end = strchr(from, '\0'); end > from + 1 && end[-1] == '/';)
        *--end = '\0';
    const char *name = strrchr(from, '/') ? strrchr(from, '/') + 1 : from;
    /* The guest would choose which files of the working folder to replace. */
    bool spills = strcmp(name, ".") == 0 && is_flag(setting, "copy-out");
    if (!name[0] || strcmp(name, "..") == 0 || spills)
        fail("--%s %s: say where the copy goes, as in %s:copy", setting->flag->name, setting->value,
             setting->value);
    return (struct paths){from, name};
}

/* An import has the same three limits, so its reader serves. */
static sandbox_copy read_limits(const struct order *order)
{
    sandbox_error err;
    sandbox_image_options read = {.size = sizeof read};
    for (const struct limit *limit = limits; limit->flag; limit++) {
        const char *value = value_of(order, limit->flag);
        if (value && sandbox_image_options_set(&read, limit->field, value, &err) < 0)
            fail("--%s: %s", limit->flag, err.message);
    }
    return (sandbox_copy){sizeof(sandbox_copy), read.max_size, read.max_files, read.timeout};
}

void check_copies(const struct order *order)
{
    (void)read_limits(order);
    for (const struct setting *setting = order->settings; setting->flag; setting++)
        if (is_flag(setting, "copy-in") || is_flag(setting, "copy-out"))
            free(read_paths(setting).from);
}

/* The library's advice names a field, and --timeout is another limit. */
static void advise_a_flag(sandbox_error *err)
{
    char *advice = strrchr(err->message, '(');
    for (const struct limit *limit = limits; advice && limit->flag; limit++)
        if (strcmp(advice, limit->advice) == 0)
            (void)snprintf(advice, sizeof err->message - (size_t)(advice - err->message),
                           "(raise --%s)", limit->flag);
}

static bool copy(const struct session *session, const struct setting *setting, sandbox_error *err)
{
    sandbox_copy tally = read_limits(session->order);
    struct paths paths = read_paths(setting);
    int status = (is_flag(setting, "copy-in") ? sandbox_copy_in : sandbox_copy_out)(
        session->box, paths.from, paths.to, &tally, err);
    free(paths.from);
    if (status < 0)
        advise_a_flag(err);
    if (tally.skipped)
        say("--%s %s: left out %llu special files or links that lead out", setting->flag->name,
            setting->value, (unsigned long long)tally.skipped);
    return status >= 0;
}

void copy_in(const struct session *session)
{
    sandbox_error err;
    for (const struct setting *setting = session->order->settings; setting->flag; setting++)
        if (is_flag(setting, "copy-in") && !copy(session, setting, &err))
            fail_with(&err);
}

/* A command that failed may well have left nothing, and its own status says more. */
void copy_out(struct session *session)
{
    sandbox_error err;
    for (const struct setting *setting = session->order->settings; setting->flag; setting++) {
        if (!is_flag(setting, "copy-out") || copy(session, setting, &err))
            continue;
        if (session->result->ok && !session->failure.kind)
            session->failure = err;
        else
            say_error(&err);
    }
}
