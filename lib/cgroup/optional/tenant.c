#include "cgroup/optional/tenant.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "cgroup/cgroup.h"

enum {
    TRIES = 50
};

_Static_assert(ABX_COUNT(((struct abx_tenant_place *)0)->paths) == ABX_CONTROLLERS, "one each");

static const struct setting {
    enum abx_term term;
    enum abx_controller controller;
    const char *option;
    struct {
        const char *file, *lifted;
        uint64_t times, over;
    } on[2]; /* v1, v2 */
} settings[] = {
    {ABX_TERM_MEMORY,
     ABX_CG_MEMORY,
     "tenant_memory",
     {{"memory.limit_in_bytes", "-1", 1, 1}, {"memory.max", "max", 1, 1}}},
    {ABX_TERM_MILLICPUS,
     ABX_CG_CPU,
     "tenant_cpus",
     {{"cpu.cfs_quota_us", "-1", 100, 1}, {"cpu.max", "max", 100, 1}}},
    {ABX_TERM_PIDS,
     ABX_CG_PIDS,
     "tenant_pids",
     {{"pids.max", "max", 1, 1}, {"pids.max", "max", 1, 1}}},
    {ABX_TERM_CPU_WEIGHT,
     ABX_CG_CPU,
     "tenant_cpu_weight",
     {{"cpu.shares", "1024", 1024, 100}, {"cpu.weight", "100", 1, 1}}},
    {ABX_TERM_RESERVATION,
     ABX_CG_MEMORY,
     "tenant_memory_reservation",
     {{"memory.soft_limit_in_bytes", "-1", 1, 1}, {"memory.low", "0", 1, 1}}},
};

static int hand_down_controllers(const struct abx_cgroup_home *home, const char *name)
{
    ABX_AUTO_FD folder = openat(home->folders[0], name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    ABX_TRY(folder);
    return abx_write_text_at(folder, "cgroup.subtree_control", "+memory%s%s",
                             home->folder_of[ABX_CG_PIDS] < 0 ? "" : " +pids",
                             home->folder_of[ABX_CG_CPU] < 0 ? "" : " +cpu");
}

static int make_folder(struct abx_tenant_place *place, int parent, const char *name)
{
    char above[PATH_MAX];
    ABX_TRY(abx_path_of(parent, above));
    errno = ENAMETOOLONG;
    if (snprintf(place->paths[place->count], sizeof *place->paths, "%s/%s", above, name) >=
            (int)sizeof *place->paths ||
        (mkdirat(parent, name, 0755) < 0 && errno != EEXIST))
        return -1;
    place->count++;
    return 0;
}

static int make_all(struct abx_tenant_place *place, const struct abx_cgroup_home *home,
                    const char *name, sandbox_error *err)
{
    int status = 0;
    *place = (struct abx_tenant_place){home->version};
    memcpy(place->folder_of, home->folder_of, sizeof place->folder_of);
    for (int i = 0; i < home->count && status == 0; i++)
        status = make_folder(place, home->folders[i], name);
    if (status < 0 || (home->version == 2 && hand_down_controllers(home, name) < 0))
        return abx_fail_errno(err, "tenant", "make the tenant's cgroup %s", name);
    return 0;
}

/* The lock keeps the sweep away, unless that came first. Anyone may take one, so none is waited for
 * long. */
static int hold(const char *path)
{
    ABX_AUTO_FD folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    ABX_TRY(folder);
    for (int tries = 0; tries < TRIES && flock(folder, LOCK_SH | LOCK_NB) < 0; tries++)
        abx_poll(NULL, 0, abx_after(ABX_MILLISECOND));
    ABX_TRY(access(path, W_OK));
    return abx_take_fd(&folder);
}

static bool names_folders(const struct abx_tenant_place *place)
{
    for (size_t i = 0; i < place->count; i++)
        if (i == ABX_CONTROLLERS || place->paths[i][0] != '/' ||
            !memchr(place->paths[i], '\0', sizeof *place->paths))
            return false;
    return true;
}

static bool is_sound(const struct abx_tenant_place *place)
{
    for (size_t i = 0; i < ABX_CONTROLLERS; i++)
        if (place->folder_of[i] < -1 || place->folder_of[i] >= (int64_t)place->count)
            return false;
    return place->version <= 2 && (place->version > 0 || place->count == 0) && names_folders(place);
}

int abx_tenant_cgroup_open(struct abx_cgroup_home *home, const struct abx_tenant_place *place,
                           sandbox_error *err)
{
    ABX_AUTO_FDS held = {0};
    if (!is_sound(place))
        return abx_fail(err, SANDBOX_ERR_FILE, EBADMSG, "tenant",
                        "the tenant's ledger is damaged; it is mended once the tenant's other "
                        "sandboxes have ended");
    for (size_t i = 0; i < place->count; i++) {
        int folder = hold(place->paths[i]);
        if (folder < 0)
            return abx_fail_errno(
                err, "tenant",
                "join the tenant's other sandboxes in %s, as all its processes must be able to",
                place->paths[i]);
        abx_fds_add(&held, folder);
    }
    home->version = place->version;
    memcpy(home->folder_of, place->folder_of, sizeof home->folder_of);
    for (home->count = 0; home->count < (int)held.count; home->count++)
        home->folders[home->count] = abx_take_fd(&held.fd[home->count]);
    return 0;
}

/* If the last keeper was killed, the sweep may remove them between the two steps. */
int abx_tenant_cgroup_make(struct abx_cgroup_home *home, struct abx_tenant_place *place,
                           const char *name, sandbox_error *err)
{
    for (int tries = 1;; tries++) {
        int status = make_all(place, home, name, err) ?: abx_tenant_cgroup_open(home, place, err);
        if (status == 0 || (err->errnum != ENOENT && err->errnum != ENODEV) || tries == TRIES)
            return status;
    }
}

void abx_tenant_cgroup_release(const struct abx_cgroup_home *home)
{
    for (int i = 0; i < home->count; i++)
        flock(home->folders[i], LOCK_UN);
}

/* On v1, swap is bounded together with memory, and that bound may never be the lower one. */
static int apply(int folder, uint32_t version, const struct setting *setting, uint64_t value)
{
    const char *with_swap = "memory.memsw.limit_in_bytes";
    const __typeof__(*setting->on) *form = &setting->on[version - 1];
    char text[24];
    if (value == SANDBOX_UNLIMITED)
        (void)snprintf(text, sizeof text, "%s", form->lifted);
    else
        (void)snprintf(text, sizeof text, "%llu",
                       (unsigned long long)(value * form->times / form->over));
    bool swap = version == 1 && setting->term == ABX_TERM_MEMORY;
    bool raised = swap && abx_write_text_at(folder, with_swap, "%s", text) == 0;
    ABX_TRY(abx_write_text_at(folder, form->file, "%s", text));
    return swap && !raised && abx_write_text_at(folder, with_swap, "%s", text) < 0 &&
                   errno != ENOENT
               ? -1
               : 0;
}

int abx_tenant_cgroup_limit(const struct abx_cgroup_home *home, const uint64_t *terms,
                            sandbox_error *err)
{
    for (const struct setting *setting = settings; setting < settings + ABX_COUNT(settings);
         setting++) {
        uint64_t value = terms[setting->term];
        int index = home->folder_of[setting->controller];
        if (value == 0 || (value == SANDBOX_UNLIMITED && index < 0))
            continue;
        if (index < 0)
            return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, ENOTSUP, setting->option,
                            "%s needs a writable cgroup with that controller, and this tenant's "
                            "sandboxes have none; `agentbox doctor` gives the fix",
                            setting->option);
        if (apply(home->folders[index], home->version, setting, value) < 0)
            return abx_fail_errno(
                err, setting->option,
                "set %s, which on cgroup v1 can't go below what a live sandbox has",
                setting->option);
    }
    return 0;
}

uint64_t abx_tenant_refused_forks(const struct abx_cgroup_home *home)
{
    char text[64];
    int index = home->folder_of[ABX_CG_PIDS];
    if (home->version != 2 || index < 0 ||
        abx_read_text_at(home->folders[index], "pids.events.local", text, sizeof text) < 0)
        return 0;
    return abx_number_after(text, "max ");
}

void abx_tenant_cgroup_remove(const struct abx_tenant_place *place)
{
    for (size_t i = 0; names_folders(place) && i < place->count; i++)
        abx_cgroup_remove_folder(AT_FDCWD, place->paths[i]);
}
