#include "policy/environment.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "wire/messages.h"
#include "wire/strings.h"

enum {
    MAX_CHANGES = 4096
};

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/go/bin"

size_t abx_longest_string(void)
{
    return (size_t)getpagesize() * 32;
}

static bool is_changed(const char *variable, const char *const *changes)
{
    size_t length = strcspn(variable, "=");
    for (; changes && *changes; changes++)
        if (strncmp(*changes, variable, length) == 0 &&
            ((*changes)[length] == '=' || (*changes)[length] == '\0'))
            return true;
    return false;
}

/* Messages give names only: values are often secrets. */
static int check(const char *const *changes, sandbox_error *err)
{
    for (size_t i = 0; changes && changes[i]; i++) {
        int name_length = (int)ABX_MIN(strcspn(changes[i], "="), 100);
        if (i == MAX_CHANGES)
            return abx_refuse(err, "env", "env has more than %d entries", MAX_CHANGES);
        if (name_length == 0)
            return abx_refuse(err, "env", "env: entry %zu has no name; write NAME=VALUE", i + 1);
        if (strlen(changes[i]) >= abx_longest_string())
            return abx_fail(err, SANDBOX_ERR_POLICY, E2BIG, "env",
                            "env: %.*s is too long; the kernel takes %zu bytes in one variable",
                            name_length, changes[i], abx_longest_string() - 1);
    }
    return 0;
}

int abx_merge_environment(struct abx_buffer *out, const struct abx_buffer *base,
                          const char *const *changes, sandbox_error *err)
{
    ABX_TRY(check(changes, err));
    for (size_t at = 0; at < base->length; at += strlen(base->data + at) + 1)
        if (!is_changed(base->data + at, changes) && !abx_strings_add(out, base->data + at))
            return abx_no_memory(err);
    for (; changes && *changes; changes++)
        if (strchr(*changes, '=') && !is_changed(*changes, changes + 1) &&
            !abx_strings_add(out, *changes))
            return abx_no_memory(err);
    return 0;
}

__attribute__((format(printf, 2, 3))) static bool add(struct abx_buffer *out, const char *format,
                                                      ...)
{
    char variable[4 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(variable, sizeof variable, format, arguments);
    va_end(arguments);
    return abx_strings_add(out, variable);
}

/* The guest's own folder comes last, so that it can't stand in for a system program. */
static bool add_usual(struct abx_buffer *out, const struct abx_python *python, const char *links,
                      const char *home)
{
    return add(out, "PATH=%s%s%s%s" SYSTEM_PATH ":%s/.local/bin", python->program[0] ? links : "",
               python->program[0] ? ":" : "", python->folder, python->folder[0] ? ":" : "", home) &&
           add(out, "HOME=%s", home) && add(out, "USER=" ABX_GUEST_USER) &&
           add(out, "LOGNAME=" ABX_GUEST_USER) && add(out, "LANG=C.UTF-8");
}

/* git stops at a system file that it can't read, and needs a name where it can't look one up. */
static bool add_in_place(struct abx_buffer *out, const struct abx_python *python,
                         const char *folder)
{
    char links[PATH_MAX];
    char home[PATH_MAX];
    (void)snprintf(links, sizeof links, "%s/" ABX_OWN_PYTHON_LINKS, folder);
    (void)snprintf(home, sizeof home, "%s/" ABX_OWN_HOME, folder);
    return add_usual(out, python, links, home) && add(out, "TMPDIR=%s/" ABX_OWN_TMP, folder) &&
           add(out, "GIT_CONFIG_SYSTEM=%s/" ABX_OWN_GIT_SETTINGS, folder) &&
           (!python->user_base[0] || add(out, "PYTHONUSERBASE=%s", python->user_base));
}

int abx_make_environment(struct abx_buffer *out, const struct abx_python *python,
                         const char *folder, const char *const *changes, sandbox_error *err)
{
    ABX_AUTO_BUFFER usual = {0};
    if (!(folder ? add_in_place(&usual, python, folder)
                 : add_usual(&usual, python, ABX_PYTHON_LINKS, ABX_GUEST_HOME)))
        return abx_no_memory(err);
    return abx_merge_environment(out, &usual, changes, err);
}

/* The guest is never the image's user, and has a home of its own. */
int abx_make_image_environment(struct abx_buffer *out, const struct abx_buffer *image,
                               const char *const *changes, sandbox_error *err)
{
    static const struct abx_python none;
    static const char *const ours[] = {"HOME", "USER", "LOGNAME", NULL};
    ABX_AUTO_BUFFER base = {0};
    ABX_AUTO_FREE const char **theirs = (const char **)calloc(image->length + 1, sizeof *theirs);
    if (!theirs)
        return abx_no_memory(err);
    for (size_t at = 0, count = 0; at < image->length; at += strlen(image->data + at) + 1)
        if (!is_changed(image->data + at, ours))
            theirs[count++] = image->data + at;
    ABX_TRY(abx_make_environment(&base, &none, NULL, theirs, err));
    return abx_merge_environment(out, &base, changes, err);
}
