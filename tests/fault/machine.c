#include "machine.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void give_up(const char *what)
{
    perror(what);
    _exit(2);
}

void apply_settings(sandbox_options *options)
{
    static const struct {
        const char *variable, *option;
    } settings[] = {
        {"AGENTBOX_TEST_ISOLATION", "isolation"},
        {"AGENTBOX_TEST_REQUIRE", "require"},
        {"AGENTBOX_TEST_CGROUP_PARENT", "cgroup_parent"},
    };
    for (size_t i = 0; i < COUNT(settings); i++) {
        sandbox_error err;
        const char *value = getenv(settings[i].variable);
        if (value && value[0] &&
            sandbox_options_set(options, settings[i].option, value, &err) < 0) {
            (void)fprintf(stderr, "%s: %s\n", settings[i].variable, err.message);
            _exit(2);
        }
    }
}

void read_text(const char *path, char *text, size_t size)
{
    size_t used = 0;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    for (ssize_t length; file >= 0 && (length = read(file, text + used, size - 1 - used)) > 0;)
        used += (size_t)length;
    text[used] = '\0';
    if (file >= 0)
        close(file);
}

long status_of(pid_t pid, const char *key)
{
    char path[32];
    char text[8192];
    (void)snprintf(path, sizeof path, "/proc/%d/status", (int)pid);
    read_text(path, text, sizeof text);
    const char *found = strstr(text, key);
    return found ? strtol(found + strlen(key), NULL, 10) : -1;
}

size_t count_descriptors(pid_t pid)
{
    char path[32];
    size_t count = 0;
    (void)snprintf(path, sizeof path, "/proc/%d/fd", (int)pid);
    DIR *listing = opendir(path);
    if (!listing)
        give_up(path);
    for (const struct dirent *entry; (entry = readdir(listing));)
        count += entry->d_name[0] != '.';
    closedir(listing);
    return count;
}

size_t count_mounts(void)
{
    static char text[1 << 20];
    size_t count = 0;
    read_text("/proc/self/mountinfo", text, sizeof text);
    for (const char *at = text; *at; at++)
        count += *at == '\n';
    return count;
}

static size_t visit_home(const char *home, void (*visit)(const char *, void *), void *context)
{
    size_t count = 0;
    DIR *listing = opendir(home);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        char folder[PATH_MAX + NAME_MAX + 2];
        if (strncmp(entry->d_name, "agentbox", strlen("agentbox")) != 0)
            continue;
        count++;
        (void)snprintf(folder, sizeof folder, "%s/%s", home, entry->d_name);
        if (visit)
            visit(folder, context);
    }
    if (listing)
        closedir(listing);
    return count;
}

size_t visit_cgroups(void (*visit)(const char *folder, void *context), void *context)
{
    char homes[PATH_MAX];
    char *rest = homes;
    size_t count = 0;
    (void)snprintf(homes, sizeof homes, "%s", getenv("AGENTBOX_TEST_CGROUPS") ?: "");
    for (const char *home; (home = strsep(&rest, ":"));)
        count += visit_home(home, visit, context);
    return count;
}
