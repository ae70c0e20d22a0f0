#include "init/tree.h"

#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "init/host_parts.h"
#include "init/optional/links.h"
#include "init/optional/mounts.h"
#include "init/optional/overlays.h"
#include "init/optional/shields.h"
#include "init/proc.h"
#include "init/scratch.h"

#ifndef MNT_DETACH
#define MNT_DETACH 2
#endif

int abx_cut_loose(sandbox_error *err)
{
    if (abx_mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return abx_fail_errno(err, "namespaces", "use the new mount namespace");
    return 0;
}

int abx_open_in_root(const char *path, uint64_t resolve)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | resolve};
    long fd = -1;
    do /* EAGAIN: a rename somewhere on the machine raced with a ".." */
        fd = syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    while (fd < 0 && errno == EAGAIN);
    return (int)fd;
}

static int restrict_all(uint64_t attributes)
{
    return abx_change_mounts(AT_FDCWD, AT_RECURSIVE, (struct mount_attr){.attr_set = attributes});
}

/* Stacked on the old root, where no absolute path leads into it, and made the working folder. */
static int make_root(void)
{
    ABX_AUTO_FD old_root = open("/", O_PATH | O_CLOEXEC);
    ABX_AUTO_FD context = (int)syscall(SYS_fsopen, "tmpfs", FSOPEN_CLOEXEC);
    ABX_TRY(context);
    ABX_TRY(abx_set_mount_option(context, "mode", "0755"));
    ABX_AUTO_FD root = abx_make_mount(context, 0);
    ABX_TRY(root);
    ABX_TRY(abx_attach_mounts(root, old_root));
    return fchdir(root);
}

/* Under an empty folder of its own, in which the caller's mounts can still be placed. */
static int hide(const char *path, size_t number)
{
    char empty[32];
    ABX_AUTO_FD folder = abx_open_in_root(path, 0); /* it may be an absolute link */
    if (folder < 0)
        return errno == ENOENT || errno == EACCES ? 0 : -1;
    (void)snprintf(empty, sizeof empty, ABX_BACKSTAGE "/%zu", number);
    ABX_TRY(mkdir(empty, 0755));
    return abx_mount(empty, abx_link_to(folder).text, NULL, MS_BIND, NULL);
}

static int hide_usual_folders(void)
{
    for (size_t i = 0; abx_hidden_folders[i]; i++)
        ABX_TRY(hide(abx_hidden_folders[i], i + 1));
    return 0;
}

/* The flags are set over whole trees at once, so that they hold for the host's submounts too. */
int abx_add_skeleton(bool bare, bool devices, sandbox_error *err)
{
    if (make_root() < 0)
        return abx_fail_errno(err, "tree", "make the guest's root");
    ABX_TRY(abx_add_system(bare, err));
    if (restrict_all(MOUNT_ATTR_NODEV) < 0)
        return abx_fail_errno(err, "tree", "forbid devices in the guest's tree");
    ABX_TRY(devices ? abx_add_devices(err) : 0);
    if (restrict_all(MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID) < 0 ||
        abx_change_mounts(AT_FDCWD, 0, (struct mount_attr){.attr_clr = MOUNT_ATTR_RDONLY}) < 0)
        return abx_fail_errno(err, "tree", "make the guest's tree read-only");
    if (!bare && hide_usual_folders() < 0)
        return abx_fail_errno(err, "tree", "hide the host's projects under /usr");
    return 0;
}

/* The old root lies on top of the new one, where ".." would lead to whatever is left of it. */
static int drop_old_root(void)
{
    struct stat root;
    struct stat above;
    if (syscall(SYS_umount2, ".", MNT_DETACH) < 0 || stat("/", &root) < 0 ||
        stat("/..", &above) < 0)
        return -1;
    errno = EBUSY;
    return root.st_dev == above.st_dev ? 0 : -1;
}

/* Remounting the root's filesystem also covers the empty folders that are bound from it. */
int abx_seal_root(void)
{
    return abx_mount(NULL, ".", NULL, MS_REMOUNT | MS_RDONLY | MS_NOSUID | MS_NODEV, NULL);
}

int abx_move_in(sandbox_error *err)
{
    if (abx_seal_root() < 0 || syscall(SYS_pivot_root, ".", ".") < 0 || drop_old_root() < 0)
        return abx_fail_errno(err, "pivot_root", "move into the guest's tree");
    return 0;
}

int abx_start_tree(struct abx_tree *tree, const struct abx_blueprint *blueprint, sandbox_error *err)
{
    if (!blueprint->molded)
        ABX_TRY(abx_add_skeleton(blueprint->bare, true, err));
    /* The mold's own /proc is covered next. It can't be read-only in the mold, or every new one
     * would have to be. */
    if ((blueprint->molded && restrict_all(MOUNT_ATTR_RDONLY) < 0) || abx_add_proc(tree) < 0)
        return abx_fail_errno(err, "proc", "give the guest a /proc");
    if (abx_mount("devpts", "dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
                  "newinstance,ptmxmode=0666,mode=0620,max=64") < 0)
        return abx_fail_errno(err, "tree", "give the guest terminals");
    return 0;
}

int abx_hide_project(const struct abx_policy *policy, sandbox_error *err)
{
    if (policy->hidden_folder && hide(policy->text + policy->hidden_folder, 0) < 0)
        return abx_fail_errno(err, "tree", "hide the caller's project under /usr");
    return 0;
}

int abx_furnish_tree(struct abx_tree *tree, struct abx_blueprint *blueprint, sandbox_error *err)
{
    const struct abx_policy *policy = blueprint->policy;
    if (policy->image)
        ABX_TRY(abx_swap_root_for_image(blueprint, err));
    if (policy->python && abx_link_python(&ABX_PYTHON_LINKS[1], policy->text + policy->python) < 0)
        return abx_fail_errno(err, "tree", "link the guest's python3");
    ABX_TRY(abx_hide_project(policy, err));
    ABX_AUTO_FD stage = abx_add_scratch(tree, policy, false);
    if (stage < 0)
        return abx_fail_errno(err, "scratch_size", "mount the guest's scratch space");
    if (policy->start_folder) /* which the scratch space may just have covered */
        abx_close(&(int){
            abx_open_target(policy->text + policy->start_folder, true, RESOLVE_NO_MAGICLINKS)});
    if (policy->mount_count > 0)
        ABX_TRY(abx_attach_sources(blueprint, stage, err));
    if (policy->shield_count > 0)
        ABX_TRY(abx_raise_shields(policy, stage, err));
    return policy->workspace_link ? abx_link_workspace(policy->text + policy->workspace_link, err)
                                  : 0;
}

int abx_finish_tree(struct abx_tree *tree, struct abx_blueprint *blueprint, sandbox_error *err)
{
    ABX_TRY(abx_furnish_tree(tree, blueprint, err));
    if (!blueprint->molded)
        ABX_TRY(abx_move_in(err));
    return chdir(ABX_WORKSPACE) < 0 ? abx_fail_errno(err, "tree", "enter the workspace") : 0;
}

/* The kernel mounts a new /proc only where one is in full view. This one will soon have no process.
 */
int abx_build_mold(void)
{
    ABX_TRY(abx_cut_loose(NULL));
    ABX_TRY(abx_add_skeleton(false, true, NULL));
    ABX_TRY(abx_mount_new_proc());
    return abx_move_in(NULL);
}
