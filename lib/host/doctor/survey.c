#include "host/doctor/survey.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/kernel.h"

enum {
    ASK_LANDLOCK_VERSION = 1
};

const char *abx_controller_of(uint64_t layer)
{
    switch (layer) {
    case SANDBOX_LAYER_CGROUP_MEMORY:
        return "memory";
    case SANDBOX_LAYER_CGROUP_CPU:
        return "cpu";
    case SANDBOX_LAYER_CGROUP_PIDS:
        return "pids";
    default:
        return NULL;
    }
}

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static bool is_mounted(const char *controller, unsigned version)
{
    char text[256];
    if (version == 1) {
        (void)snprintf(text, sizeof text, ABX_CGROUP_ROOT "/%s/tasks", controller);
        return exists(text);
    }
    abx_read_text_at(AT_FDCWD, ABX_CGROUP_ROOT "/cgroup.controllers", text, sizeof text);
    for (char *rest = text, *word; (word = strsep(&rest, " \n"));)
        if (strcmp(word, controller) == 0)
            return true;
    return false;
}

/* The folder that holds v1's hierarchies is read-only even where they aren't. */
static void survey_cgroups(struct abx_survey *survey)
{
    static const char *const places[] = {ABX_CGROUP_ROOT, ABX_CGROUP_ROOT "/memory",
                                         ABX_CGROUP_ROOT "/pids", ABX_CGROUP_ROOT "/cpu"};
    for (size_t i = 0; i < ABX_COUNT(places) && !survey->cgroup_version; i++) {
        struct statfs found;
        if (statfs(places[i], &found) < 0 ||
            (found.f_type != CGROUP2_SUPER_MAGIC && found.f_type != CGROUP_SUPER_MAGIC))
            continue;
        survey->cgroup_version = found.f_type == CGROUP2_SUPER_MAGIC ? 2 : 1;
        survey->cgroup_read_only = found.f_flags & ST_RDONLY;
    }
    for (uint64_t layer = 1; sandbox_layer_name(layer); layer <<= 1)
        if (abx_controller_of(layer) &&
            is_mounted(abx_controller_of(layer), survey->cgroup_version))
            survey->controllers |= layer;
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* The innermost unit counts: a terminal's scope lies inside user@1000.service. */
void abx_find_service(struct abx_survey *survey, char *membership)
{
    char *path = strstr(membership, "0::/");
    path = strsep(&path, "\n");
    for (const char *part; (part = strsep(&path, "/"));) {
        if (strncmp(part, "user@", strlen("user@")) == 0)
            survey->user_service = true;
        else if (ends_with(part, ".service"))
            (void)snprintf(survey->service, sizeof survey->service, "%s", part);
        else if (ends_with(part, ".scope"))
            survey->service[0] = '\0';
    }
}

static void survey_process(struct abx_survey *survey)
{
    const uint64_t needed = 1U << CAP_SETUID | 1U << CAP_SETGID;
    char text[4096];
    survey->uid = geteuid();
    survey->may_change_user = (abx_capabilities() & needed) == needed;
    survey->filtered = prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0;
    abx_read_text_at(AT_FDCWD, "/proc/self/uid_map", text, sizeof text);
    survey->all_ids = !text[0] || strstr(text, " 4294967295");
    abx_read_text_at(AT_FDCWD, "/proc/self/cgroup", text, sizeof text);
    abx_find_service(survey, text);
    (void)snprintf(text, sizeof text, "/run/user/%u/bus", survey->uid);
    survey->user_manager = exists(text);
}

void abx_survey(struct abx_survey *survey)
{
    char swaps[256];
    *survey = (struct abx_survey){
        .container = exists("/.dockerenv") || exists("/run/.containerenv") ||
                     secure_getenv("KUBERNETES_SERVICE_HOST") || secure_getenv("container"),
        .systemd = exists("/run/systemd/system"),
    };
    survey->swap =
        abx_read_text_at(AT_FDCWD, "/proc/swaps", swaps, sizeof swaps) == 0 && strchr(swaps, '/');
    if (syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_LANDLOCK_VERSION) < 0)
        survey->landlock_errno = errno;
    abx_read_text_at(AT_FDCWD, "/sys/kernel/security/lsm", survey->modules, sizeof survey->modules);
    survey->modules[strcspn(survey->modules, "\n")] = '\0';
    survey_process(survey);
    survey_cgroups(survey);
}
