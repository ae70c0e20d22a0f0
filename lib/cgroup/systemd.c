#include "cgroup/systemd.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "cgroup/scope.h"

static int decline(void)
{
    errno = ENOTSUP;
    return -1;
}

static bool ends_with(const char *text, const char *end)
{
    size_t length = strlen(text);
    return length >= strlen(end) && strcmp(text + length - strlen(end), end) == 0;
}

static bool is_unit(const char *path)
{
    return ends_with(path, ".service") || ends_with(path, ".scope");
}

static void go_up(char *path)
{
    char *slash = strrchr(path, '/');
    *(slash ?: path) = '\0';
}

/* Not pids.max, which systemd sets on every unit. */
static int check_unlimited(const char *cgroup)
{
    static const char *const files[] = {"memory.max", "memory.high", "memory.swap.max",
                                        "cpu.max",    "cpuset.cpus", "io.max"};
    ABX_AUTO_FD folder = open(cgroup, O_PATH | O_DIRECTORY | O_CLOEXEC);
    ABX_TRY(folder);
    for (size_t i = 0; i < ABX_COUNT(files); i++) {
        char text[64];
        if (abx_read_text_at(folder, files[i], text, sizeof text) < 0 && errno != ENOENT)
            return -1;
        if (text[0] && text[0] != '\n' && strncmp(text, "max", strlen("max")) != 0)
            return decline();
    }
    return 0;
}

/*
 * Told by the names, as only the system's manager marks what it delegates: a unit has a plain
 * subfolder only if it is delegated. Being writable is no sign, since root and a user's own manager
 * can write to cgroups that are systemd's to arrange.
 */
int abx_open_delegated_unit(const char *own)
{
    char unit[PATH_MAX];
    (void)snprintf(unit, sizeof unit, "%s", own);
    go_up(unit);
    if (is_unit(own) || !is_unit(unit))
        return decline();
    ABX_TRY(check_unlimited(own));
    ABX_TRY(access(unit, W_OK | X_OK));
    return open(unit, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* Limits on the user's slice or manager hold in the new scope too. Those further down wouldn't. */
static int check_nothing_is_escaped(const char *own, const char *login)
{
    char path[PATH_MAX];
    char manager[48];
    (void)snprintf(path, sizeof path, "%s", own);
    (void)snprintf(manager, sizeof manager, "/user@%u.service", (unsigned)geteuid());
    for (size_t end = (size_t)(login - own); strlen(path) > end && !ends_with(path, manager);
         go_up(path))
        ABX_TRY(check_unlimited(path));
    return 0;
}

/* The part of `own` beneath the user's slice. A system service has none, and keeps its processes.
 */
static const char *find_login(const char *own)
{
    char slice[48];
    (void)snprintf(slice, sizeof slice, "/user.slice/user-%u.slice", (unsigned)geteuid());
    const char *rest = strstr(own, slice);
    rest = rest ? rest + strlen(slice) : "";
    bool login = strncmp(rest, "/session-", strlen("/session-")) == 0 ||
                 strncmp(rest, "/user@", strlen("/user@")) == 0;
    return login ? rest : NULL;
}

int abx_enter_new_scope(const char *own)
{
    const char *login = find_login(own);
    if (!login)
        return decline();
    ABX_TRY(check_nothing_is_escaped(own, login));
    return abx_enter_scope();
}
