#include "init/optional/overlays.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "init/optional/mounts.h"
#include "init/system.h"
#include "init/tree.h"

#define IMAGE_LAYER ABX_BACKSTAGE "/image"
#define SAFE (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)

/* Without an upper layer it is read-only. Paths through /proc tell the guest nothing of the host's.
 */
static int make_overlay(const char *lower, int upper, int work)
{
    ABX_AUTO_FD context = (int)syscall(SYS_fsopen, "overlay", FSOPEN_CLOEXEC);
    ABX_TRY(context);
    ABX_TRY(abx_set_mount_option(context, "userxattr", NULL));
    ABX_TRY(abx_set_mount_option(context, "lowerdir", lower));
    if (upper < 0)
        return abx_make_mount(context, SAFE | MOUNT_ATTR_RDONLY);
    ABX_TRY(abx_set_mount_option(context, "upperdir", abx_link_to(upper).text));
    ABX_TRY(abx_set_mount_option(context, "workdir", abx_link_to(work).text));
    ABX_TRY(abx_set_mount_option(context, "index", "off"));
    return abx_make_mount(context, SAFE);
}

static int explain_overlay(const char *step, const char *name, sandbox_error *err)
{
    if (errno == ENODEV)
        return abx_fail_errno(err, step, "%s %s: it needs overlayfs; run `modprobe overlay`", step,
                              name);
    if (errno == EINVAL)
        return abx_fail(err, SANDBOX_ERR_POLICY, EINVAL, step,
                        "%s %s: overlayfs refuses it, as it does a folder on FAT, one that ignores "
                        "letter case, and one that is two overlays deep already",
                        step, name);
    return abx_fail_errno(err, step, "%s %s: lay an overlay on it", step, name);
}

static int make_folder(int parent, const char *name)
{
    ABX_TRY(mkdirat(parent, name, 0700));
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* Without such attributes an overlay can't tell a folder that was removed and made again. */
static int start_layers(struct abx_fds *layers, int stage, const char *name, sandbox_error *err)
{
    *layers = (struct abx_fds){ABX_LAYER_LOWERS, {-1, -1}};
    int *fd = layers->fd;
    if ((fd[ABX_LAYER_USERS] = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC)) >= 0 &&
        (fd[ABX_LAYER_UPPERS] = make_folder(stage, "uppers")) >= 0 &&
        fsetxattr(fd[ABX_LAYER_UPPERS], "user.probe", "", 0, 0) == 0)
        return 0;
    if (errno != EOPNOTSUPP)
        return abx_fail_errno(err, "cow", "mount %s: make room for its changes", name);
    return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, EOPNOTSUPP, "cow",
                    "mount %s: a cow mount needs Linux 6.6, whose tmpfs can hold an overlay's "
                    "changes; until then, use copy_in and copy_out",
                    name);
}

static int cover(struct abx_blueprint *blueprint, size_t index, const struct stat *top)
{
    char name[32];
    int *source = &blueprint->sources.fd[index];
    int uppers = blueprint->layers.fd[ABX_LAYER_UPPERS];
    (void)snprintf(name, sizeof name, "work-%zu", index);
    ABX_AUTO_FD work = make_folder(uppers, name);
    ABX_AUTO_FD upper = work < 0 ? -1 : make_folder(uppers, name + strlen("work-"));
    ABX_TRY(upper);
    ABX_TRY(fchmod(upper, top->st_mode & 0777));
    ABX_TRY(futimens(upper, (struct timespec[]){top->st_atim, top->st_mtim}));
    int overlay = make_overlay(abx_link_to(*source).text, upper, work);
    ABX_TRY(overlay);
    ABX_TRY(abx_attach_mounts(overlay, *source));
    abx_fds_add(&blueprint->layers, *source);
    return *source = overlay;
}

int abx_cover_with_cow(struct abx_blueprint *blueprint, size_t index, int stage, sandbox_error *err)
{
    struct stat top;
    const char *name = blueprint->policy->text + blueprint->policy->mounts[index].host;
    if (fstat(blueprint->sources.fd[index], &top) < 0)
        return abx_fail_errno(err, "mount", "mount %s", name);
    if (top.st_uid != ABX_GUEST_ID || top.st_gid != ABX_GUEST_ID)
        return abx_refuse(err, "mount",
                          "mount %s: in a cow mount only files of the caller's own user and group "
                          "can be changed, and this folder has another %s; run `chown -R $(id "
                          "-u):$(id -g)` on it, or use copy_in",
                          name, top.st_uid != ABX_GUEST_ID ? "owner" : "group");
    if (blueprint->layers.count == 0)
        ABX_TRY(start_layers(&blueprint->layers, stage, name, err));
    return cover(blueprint, index, &top) < 0 ? explain_overlay("mount", name, err) : 0;
}

/*
 * Nothing can be made in the root later, so whatever place the image lacks is made in our layer.
 * What stands in the way, such as a link, is reported when the place is needed.
 */
static int make_place(int own, int image, const char *path, bool folder)
{
    ABX_TRY(fchdir(image));
    ABX_AUTO_FD place = abx_open_in_root(path, RESOLVE_NO_SYMLINKS);
    if (place < 0 && errno == ENOENT && fchdir(own) == 0)
        place = abx_open_target(path, folder, RESOLVE_NO_SYMLINKS);
    return place < 0 && abx_is_shortage(errno) ? -1 : 0;
}

static int make_places(const struct abx_blueprint *blueprint, int own)
{
    const struct abx_policy *policy = blueprint->policy;
    int image = blueprint->sources.fd[0];
    for (size_t i = 1; i < policy->mount_count; i++) {
        struct stat status;
        ABX_TRY(fstat(blueprint->sources.fd[i], &status));
        ABX_TRY(make_place(own, image, policy->text + policy->mounts[i].guest,
                           S_ISDIR(status.st_mode)));
    }
    return 0;
}

/* The skeleton is put away beneath the old root, to go with it. */
static int carry_over(int skeleton, int root)
{
    ABX_AUTO_FD old = openat(skeleton, "dev", O_PATH | O_CLOEXEC);
    ABX_AUTO_FD devices = old < 0 ? -1 : abx_clone_mounts(old);
    ABX_TRY(devices);
    ABX_TRY(abx_change_mounts(devices, 0, (struct mount_attr){.attr_set = MOUNT_ATTR_RDONLY}));
    ABX_TRY(syscall(SYS_move_mount, skeleton, "", AT_FDCWD, "/dev", MOVE_MOUNT_F_EMPTY_PATH));
    ABX_TRY(syscall(SYS_move_mount, root, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH));
    ABX_TRY(syscall(SYS_move_mount, devices, "", root, "dev", MOVE_MOUNT_F_EMPTY_PATH));
    ABX_TRY(syscall(SYS_move_mount, skeleton, "proc", root, "proc", 0));
    return fchdir(root);
}

int abx_swap_root_for_image(const struct abx_blueprint *blueprint, sandbox_error *err)
{
    char layers[2 * sizeof(struct abx_link)];
    const char *name = blueprint->policy->text + blueprint->policy->image;
    int image = blueprint->sources.fd[0];
    ABX_AUTO_FD skeleton = open(".", O_PATH | O_CLOEXEC);
    ABX_AUTO_FD place = skeleton < 0 ? -1 : make_folder(skeleton, IMAGE_LAYER);
    if (place < 0 || abx_attach_mounts(image, place) < 0 || make_places(blueprint, skeleton) < 0)
        return abx_fail_errno(err, "image", "image %s: lay out the guest's root", name);
    (void)snprintf(layers, sizeof layers, "%s:%s", abx_link_to(skeleton).text,
                   abx_link_to(image).text);
    ABX_AUTO_FD root = make_overlay(layers, -1, -1);
    if (root < 0)
        return explain_overlay("image", name, err);
    return carry_over(skeleton, root) < 0
               ? abx_fail_errno(err, "image", "image %s: make it the root", name)
               : 0;
}
