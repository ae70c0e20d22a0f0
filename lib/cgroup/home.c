#include "cgroup/home.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "cgroup/systemd.h"

static const char *const controller_names[ABX_CONTROLLERS] = {"memory", "pids", "cpu", "cpuacct"};

static bool lists(const char *list, const char *word)
{
    for (size_t length = 0; *list; list += length + (list[length] != '\0')) {
        length = strcspn(list, ", \n");
        if (length == strlen(word) && strncmp(list, word, length) == 0)
            return true;
    }
    return false;
}

/* After a failed look. A shortage mustn't pass for a missing cgroup, and so lift the limits. */
static int absent_unless_short(void)
{
    return abx_is_shortage(errno) ? -1 : 0;
}

static int reset(struct abx_cgroup_home *home)
{
    struct stat namespace = {0};
    *home = (struct abx_cgroup_home){.folder_of = {-1, -1, -1, -1}};
    /* A pid tells a live keeper from a dead one only within its own namespace. */
    if (stat("/proc/self/ns/pid", &namespace) < 0)
        ABX_TRY(absent_unless_short());
    (void)snprintf(home->prefix, sizeof home->prefix, "agentbox-%llu-",
                   (unsigned long long)namespace.st_ino);
    return 0;
}

/* Where this process is in the hierarchy of `controller`; the empty name stands for v2. */
static const char *find_membership(char *text, const char *controller)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && (controller[0] ? lists(controllers, controller) : !controllers[0]))
            return line[0] == '/' ? line : NULL;
    }
    return NULL;
}

/* Finds this process's cgroup in the hierarchy that is mounted at `point` from `root`. */
static int find_own(const char *controller, const char *root, const char *point,
                    char path[PATH_MAX])
{
    char text[8192];
    ABX_TRY(abx_read_text_at(AT_FDCWD, "/proc/self/cgroup", text, sizeof text));
    const char *own = find_membership(text, controller);
    errno = ENOENT;
    if (!own || !abx_path_within(own, root) || strstr(own, "/..") ||
        snprintf(path, PATH_MAX, "%s/%s", point, own + strlen(root)) >= PATH_MAX)
        return -1;
    return 0;
}

static int open_writable(const char *path)
{
    return access(path, W_OK | X_OK) == 0 ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
}

static int open_own(const char *controller, const char *root, const char *point)
{
    char path[PATH_MAX];
    return find_own(controller, root, point, path) < 0 ? -1 : open_writable(path);
}

static int consider_v1(struct abx_cgroup_home *home, const char *root, const char *point,
                       const char *options)
{
    int index = -1;
    for (int i = 0; i < ABX_CONTROLLERS; i++) {
        if (home->folder_of[i] >= 0 || !lists(options, controller_names[i]))
            continue;
        if (index < 0) {
            home->folders[home->count] = open_own(controller_names[i], root, point);
            if (home->folders[home->count] < 0)
                return absent_unless_short();
            index = home->count++;
        }
        home->folder_of[i] = index;
        home->version = 1;
    }
    return 0;
}

/*
 * Takes `*folder` if its children can have the memory controller. The kernel allows that only where
 * no process lives, or at the root.
 */
static int settle_in_v2(struct abx_cgroup_home *home, int *folder)
{
    char offered[256];
    char enabled[256];
    if (abx_read_text_at(*folder, "cgroup.controllers", offered, sizeof offered) < 0 ||
        abx_read_text_at(*folder, "cgroup.subtree_control", enabled, sizeof enabled) < 0)
        return -1;
    for (int i = 0; i < ABX_CG_CPUACCT; i++) {
        const char *name = controller_names[i];
        errno = ENOTSUP;
        if (lists(enabled, name) ||
            (lists(offered, name) &&
             abx_write_text_at(*folder, "cgroup.subtree_control", "+%s", name) == 0))
            home->folder_of[i] = 0;
        else if (i == ABX_CG_MEMORY || abx_is_shortage(errno))
            return -1;
    }
    home->folder_of[ABX_CG_CPUACCT] = 0; /* part of every v2 cgroup */
    home->folders[home->count++] = abx_take_fd(folder);
    home->version = 2;
    return 0;
}

/* Where v2 is mounted and from which root, and this process's folder there. */
struct unified {
    char point[PATH_MAX], root[PATH_MAX], own[PATH_MAX];
};

static int consider_v2(struct unified *unified, const char *root, const char *point)
{
    if (unified->point[0])
        return 0;
    if (find_own("", root, point, unified->own) < 0)
        return absent_unless_short();
    (void)snprintf(unified->point, sizeof unified->point, "%s", point);
    (void)snprintf(unified->root, sizeof unified->root, "%s", root);
    return 0;
}

/* A line of mountinfo reads: id parent device root point options ... - type source options */
static int consider_mount(struct abx_cgroup_home *home, char *line, struct unified *unified)
{
    char *tail = strstr(line, " - cgroup");
    char *fields[5];
    if (!tail)
        return 0;
    for (size_t i = 0; i < ABX_COUNT(fields); i++)
        fields[i] = strsep(&line, " ");
    if (!line || line > tail)
        return 0;
    if (strncmp(tail, " - cgroup2 ", strlen(" - cgroup2 ")) != 0)
        return consider_v1(home, fields[3], fields[4], strrchr(tail, ' ') + 1);
    return consider_v2(unified, fields[3], fields[4]);
}

static int consider_mounts(struct abx_cgroup_home *home, struct unified *unified)
{
    ABX_AUTO_FREE char *line = NULL;
    size_t size = 0;
    ABX_AUTO_FILE *mounts = fopen("/proc/self/mountinfo", "re");
    if (!mounts)
        return absent_unless_short();
    while (getline(&line, &size, mounts) > 0 && !ferror(mounts))
        ABX_TRY(consider_mount(home, line, unified));
    return feof(mounts) ? 0 : -1;
}

/* Takes what a search returned: a folder, or -1 with errno. */
static int try_v2(struct abx_cgroup_home *home, int found)
{
    ABX_AUTO_FD folder = found;
    if (folder < 0 || faccessat(folder, "cgroup.procs", W_OK, 0) < 0 ||
        settle_in_v2(home, &folder) < 0)
        return absent_unless_short();
    return 0;
}

/* On a hybrid machine v2 has no controllers, and a scope would bring nothing. */
static int check_memory_is_on_v2(const struct unified *unified)
{
    char offered[256];
    ABX_AUTO_FD top = open(unified->point, O_PATH | O_DIRECTORY | O_CLOEXEC);
    ABX_TRY(top);
    ABX_TRY(abx_read_text_at(top, "cgroup.controllers", offered, sizeof offered));
    errno = ENOTSUP;
    return lists(offered, "memory") ? 0 : -1;
}

/* Only the spawner is in it, and steps down into a leaf so that the scope itself holds no process.
 */
static int open_new_scope(const struct unified *unified)
{
    char path[PATH_MAX];
    ABX_TRY(check_memory_is_on_v2(unified));
    ABX_TRY(abx_enter_new_scope(unified->own));
    ABX_TRY(find_own("", unified->root, unified->point, path));
    ABX_AUTO_FD scope = open_writable(path);
    ABX_TRY(scope);
    ABX_TRY(mkdirat(scope, "helpers", 0755));
    ABX_TRY(abx_write_text_at(scope, "helpers/cgroup.procs", "0"));
    return abx_take_fd(&scope);
}

static int find_v2_home(struct abx_cgroup_home *home, const struct unified *unified)
{
    ABX_TRY(try_v2(home, open_writable(unified->own)));
    if (home->version == 0)
        ABX_TRY(try_v2(home, abx_open_delegated_unit(unified->own)));
    return home->version == 0 ? try_v2(home, open_new_scope(unified)) : 0;
}

int abx_cgroup_find_home(struct abx_cgroup_home *home)
{
    struct unified unified;
    unified.point[0] = '\0';
    ABX_TRY(reset(home));
    ABX_TRY(consider_mounts(home, &unified));
    if (home->version == 0 && unified.point[0])
        ABX_TRY(find_v2_home(home, &unified));
    if (home->version == 2 || !unified.point[0])
        return 0;
    home->unified = open_writable(unified.own);
    home->has_unified = home->unified >= 0;
    return home->has_unified ? 0 : absent_unless_short();
}

int abx_cgroup_adopt_home(struct abx_cgroup_home *home, const char *path, sandbox_error *err)
{
    const char *step = "cgroup_parent";
    struct statfs filesystem;
    ABX_AUTO_FD folder = reset(home) < 0 ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || fstatfs(folder, &filesystem) < 0)
        return abx_fail_errno(err, step, "cgroup_parent %s", path);
    if (filesystem.f_type != CGROUP2_SUPER_MAGIC)
        return abx_refuse(err, step, "cgroup_parent %s is not a cgroup v2 folder", path);
    if (settle_in_v2(home, &folder) < 0)
        return abx_fail_errno(err, step,
                              "cgroup_parent %s must be writable, have the memory controller and "
                              "hold no process of its own",
                              path);
    return 0;
}

struct sweep {
    const char *prefix;
    int removed, busy;
};

/* A live keeper that is about to enter a tenant's cgroup holds a lock on it. */
static void remove_unless_held(int parent, const char *name)
{
    ABX_AUTO_FD folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) == 0)
        unlinkat(parent, name, AT_REMOVEDIR);
}

/* A tenant's own cgroup goes only with a dead keeper's. */
// NOLINTNEXTLINE(misc-no-recursion): a tenant's holds no other tenant's
static void sweep_folder(struct sweep *sweep, int parent, const char *name)
{
    size_t length = strlen(sweep->prefix);
    ABX_AUTO_DIR *listing = abx_open_dir_at(parent, name, 0);
    for (struct dirent *entry; listing && (entry = abx_next_entry(listing));) {
        int before = sweep->removed;
        if (strncmp(entry->d_name, ABX_TENANT_PREFIX, strlen(ABX_TENANT_PREFIX)) == 0)
            sweep_folder(sweep, dirfd(listing), entry->d_name);
        if (sweep->removed > before)
            remove_unless_held(dirfd(listing), entry->d_name);
        if (strncmp(entry->d_name, sweep->prefix, length) != 0)
            continue;
        pid_t keeper = (pid_t)strtol(entry->d_name + length, NULL, 10);
        if (keeper <= 0 || kill(keeper, 0) == 0 || errno != ESRCH)
            continue;
        if (unlinkat(dirfd(listing), entry->d_name, AT_REMOVEDIR) == 0)
            sweep->removed++;
        else
            sweep->busy += errno == EBUSY;
    }
}

int abx_cgroup_sweep(const struct abx_cgroup_home *home)
{
    struct sweep sweep = {home->prefix};
    for (int i = 0; i < home->count; i++)
        sweep_folder(&sweep, home->folders[i], ".");
    if (home->has_unified)
        sweep_folder(&sweep, home->unified, ".");
    return sweep.busy;
}
