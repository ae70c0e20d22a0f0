#include "machine.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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

void write_text(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");
    if (!file || fputs(text, file) < 0 || fclose(file) != 0)
        give_up(path);
}

bool file_holds(const char *path, const char *wanted)
{
    char text[256];
    read_text(path, text, sizeof text);
    return strcmp(text, wanted) == 0;
}

void make_folder(const char *path)
{
    if (mkdir(path, 0755) < 0)
        give_up(path);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type;
    return place->level == 0 ? 0 : remove(path);
}

void empty_folder(const char *path)
{
    if (nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) < 0)
        give_up(path);
}

size_t count_entries(const char *folder)
{
    size_t count = 0;
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        count += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
    if (listing)
        closedir(listing);
    return count;
}

const char *quick_folder(void)
{
    const char *folder = getenv("AGENTBOX_TEST_QUICK_FOLDER");
    if (!folder)
        give_up("find AGENTBOX_TEST_QUICK_FOLDER; see run-apart");
    return folder;
}

size_t count_descriptors(pid_t pid)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/fd", (int)pid);
    size_t count = count_entries(path);
    if (count == 0)
        give_up(path);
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

// NOLINTNEXTLINE(misc-no-recursion): a tenant's holds no other tenant's
static size_t visit_home(const char *home, void (*visit)(const char *, void *), void *context)
{
    size_t count = 0;
    DIR *listing = opendir(home);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        char folder[PATH_MAX + NAME_MAX + 2];
        if (entry->d_type != DT_DIR || strncmp(entry->d_name, "agentbox", strlen("agentbox")) != 0)
            continue;
        (void)snprintf(folder, sizeof folder, "%s/%s", home, entry->d_name);
        count += 1 + (strstr(entry->d_name, "tenant") ? visit_home(folder, visit, context) : 0);
        if (visit)
            visit(folder, context);
    }
    if (listing)
        closedir(listing);
    return count;
}

bool has_cgroups(void)
{
    char first[PATH_MAX];
    const char *homes = getenv("AGENTBOX_TEST_CGROUPS") ?: "";
    (void)snprintf(first, sizeof first, "%.*s/cgroup.procs", (int)strcspn(homes, ":"), homes);
    return access(first, W_OK) == 0;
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
