/*
 * The mounts of a guest's own kernel. Its root is the guest's whole tree, cached and read-only. The
 * scratch space is laid on that, and then each mount again, uncached. What is hidden or read-only
 * is so on the host, whatever is done here.
 */
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/kernel.h"
#include "base/text.h"
#include "init/scratch.h"
#include "inner/inner.h"
#include "wire/machine.h"

#define PATCH "/dev/.patch.so"

/* In image.c.in. */
__attribute__((visibility("hidden"))) extern const char abx_patch_image[], abx_patch_image_end[];

struct roots {
    int live, fixed;
};

/* Those in the scratch space have been covered, and are made again. */
static void make_place(int root, const char *path)
{
    char above[PATH_MAX];
    struct stat status;
    if (!abx_is_in_scratch(path) || fstatat(root, path + 1, &status, 0) < 0)
        return;
    (void)snprintf(above, sizeof above, "%.*s", (int)(strrchr(path, '/') - path), path);
    abx_make_folders(S_ISDIR(status.st_mode) ? path : above, 0755);
    if (!S_ISDIR(status.st_mode) && access(path, F_OK) < 0)
        abx_close(&(int){open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644)});
}

/* A link would lead out of the live root, so they are resolved first. */
static int show_live(const struct roots *roots, const char *path, bool writable)
{
    char target[PATH_MAX];
    char source[sizeof(struct abx_link) + PATH_MAX];
    int root = writable || roots->fixed < 0 ? roots->live : roots->fixed;
    make_place(root, path);
    if (!realpath(path, target))
        return -1;
    (void)snprintf(source, sizeof source, "%s%s", abx_link_to(root).text, target);
    ABX_TRY(abx_mount(source, target, NULL, MS_BIND, NULL));
    return writable || roots->fixed >= 0
               ? 0
               : abx_mount(NULL, target, NULL,
                           MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV, NULL);
}

static bool is_in_mount(const struct abx_policy *policy, const char *path)
{
    bool within = false;
    for (size_t i = policy->image != 0; i < policy->mount_count; i++)
        within |= abx_path_within(path, policy->text + policy->mounts[i].guest);
    return within;
}

static int show_mounts(const struct roots *roots, const struct abx_policy *policy,
                       sandbox_error *err)
{
    for (size_t i = policy->image != 0; i < policy->mount_count; i++) {
        const struct abx_mount_rule *rule = &policy->mounts[i];
        const char *path = policy->text + rule->guest;
        bool cached = strcmp(path, ABX_KERNEL_FOLDER) == 0 ||
                      (rule->implied && !rule->writable && !abx_is_in_scratch(path));
        if (!cached && show_live(roots, path, rule->writable || rule->cow) < 0)
            return abx_fail_errno(err, "mount", "mount %s in the guest's kernel", path);
    }
    for (size_t i = policy->shield_count; i-- > 0;) {
        const char *path = policy->text + policy->shields[i].path;
        if ((is_in_mount(policy, path) || abx_is_in_scratch(path)) &&
            show_live(roots, path, false) < 0 && errno != ENOENT &&
            errno != ENOTDIR) /* optional, or beneath a hidden one */
            return abx_fail_errno(err, "hide", "shield %s in the guest's kernel", path);
    }
    return 0;
}

/* See patch/stat.c. What is made here is the guest's, unless it is given away: see identity.c. */
static int fit_out_gvisor(void)
{
    struct stat status;
    ABX_TRY(chown("/dev", 1, 1));
    if (fstatat(AT_FDCWD, "/", &status, AT_NO_AUTOMOUNT) == 0)
        return 0;
    size_t size = (size_t)((uintptr_t)abx_patch_image_end - (uintptr_t)abx_patch_image);
    ABX_AUTO_FD file = open(PATCH, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0755);
    ABX_TRY(file);
    ABX_TRY(abx_write_all(file, abx_patch_image, size));
    ABX_TRY(abx_write_new(ABX_GVISOR_PRELOADS, PATCH "\n"));
    ABX_TRY(chown(PATCH, 1, 1));
    return chown(ABX_GVISOR_PRELOADS, 1, 1);
}

int abx_furnish_kernel(struct abx_tree *tree, const struct abx_policy *policy, int live_root,
                       int fixed_root, sandbox_error *err)
{
    const struct roots roots = {live_root, fixed_root};
    bool gvisor = policy->isolation == SANDBOX_ISOLATION_GVISOR;
    if (gvisor && fit_out_gvisor() < 0)
        return abx_fail_errno(err, "tree", "fit out the guest's /dev");
    if (!gvisor) {
        setfsgid(ABX_GUEST_ID);
        setfsuid(ABX_GUEST_ID);
    }
    ABX_AUTO_FD stage = chdir("/") < 0 ? -1 : abx_add_scratch(tree, policy, true);
    if (stage < 0)
        return abx_fail_errno(err, "scratch_size", "mount the guest's scratch space");
    if (policy->start_folder && abx_is_in_scratch(policy->text + policy->start_folder))
        abx_make_folders(policy->text + policy->start_folder, 0755);
    ABX_TRY(show_mounts(&roots, policy, err));
    if (!gvisor) {
        setfsuid(0);
        setfsgid(0);
    }
    return 0;
}
