/* The two trees of a machine room. */
#include "init/room/room.h"

#include <sys/stat.h>

#include "base/error.h"
#include "base/kernel.h"
#include "base/text.h"
#include "init/proc.h"
#include "init/scratch.h"
#include "wire/machine.h"

#define TMP_SIZE (UINT64_C(64) << 20)

enum {
    USER_NAMESPACES = 2 /* one for a runtime that confines itself, and one that it makes */
};

static int find_program(struct abx_room *room, uint32_t isolation, sandbox_error *err)
{
    const struct abx_runtime *runtime = room->runtime;
    const char *level = sandbox_isolation_name(isolation);
    for (const char *const *path = runtime->programs; *path && !room->program; path++)
        room->program = access(*path, X_OK) == 0 ? *path : NULL;
    if (!room->program)
        return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, ENOENT, "isolation",
                        "the %s level needs %s, which isn't installed: %s", level, runtime->name,
                        runtime->how_to_get);
    if (runtime->device && access(runtime->device, R_OK | W_OK) < 0)
        return abx_fail_errno(err, "device",
                              "the %s level needs a machine with hardware virtualization, and a "
                              "caller in the group of %s; without, use gvisor. Open %s",
                              level, runtime->device, runtime->device);
    return 0;
}

static int fit_out(struct abx_tree *tree, const struct abx_runtime *runtime)
{
    ABX_TRY(mkdir(&ABX_ROOM_GUEST[1], 0755));
    ABX_TRY(runtime->device ? abx_bind_new(runtime->device, runtime->device + 1, false) : 0);
    ABX_TRY(abx_mount_memory(&ABX_ROOM_TMP[1], TMP_SIZE, 0700));
    return runtime->confines_itself ? abx_add_open_proc(tree, USER_NAMESPACES) : abx_add_proc(tree);
}

int abx_start_room(struct abx_tree *tree, struct abx_blueprint *blueprint, sandbox_error *err)
{
    struct abx_room *room = &blueprint->room;
    ABX_TRY(find_program(room, blueprint->policy->isolation, err));
    ABX_TRY(abx_add_skeleton(false, true, err));
    ABX_TRY(abx_hide_project(blueprint->policy, err));
    if (fit_out(tree, room->runtime) < 0 || (room->root = open(".", O_PATH | O_CLOEXEC)) < 0 ||
        (room->helper = open("/proc/self/exe", O_RDONLY | O_CLOEXEC)) < 0)
        return abx_fail_errno(err, "tree", "make a tree for %s", room->runtime->name);
    if (!tree->own_proc)
        return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, EPERM, "proc",
                        "this container masks its /proc, so %s can have none of its own; in "
                        "Docker, add `--security-opt systempaths=unconfined`",
                        room->runtime->name);
    return 0;
}

static int check_shields(const struct abx_policy *policy, sandbox_error *err)
{
    static const char *const kernels[] = {"/dev", "/proc", "/sys"};
    for (const struct abx_shield *shield = policy->shields;
         shield < policy->shields + policy->shield_count; shield++) {
        const char *option = shield->hidden ? "hide" : "read_only";
        for (size_t i = 0; i < ABX_COUNT(kernels); i++)
            if (abx_path_within(policy->text + shield->path, kernels[i]))
                return abx_refuse(err, option,
                                  "%s %s can't be honoured at the %s level, which makes its own %s",
                                  option, policy->text + shield->path,
                                  sandbox_isolation_name(policy->isolation), kernels[i]);
    }
    return 0;
}

/* The guest's kernel brings its own /proc. This one only holds the place, as an image needs. */
static int make_places(const struct abx_policy *policy)
{
    if (policy->isolation == SANDBOX_ISOLATION_GVISOR)
        ABX_TRY(symlink(ABX_GVISOR_PRELOADS, "etc/ld.so.preload"));
    ABX_TRY(mknod(&ABX_GVISOR_INIT[1], S_IFREG | 0644, 0));
    ABX_TRY(mkdir(&ABX_GVISOR_LIVE[1], 0755));
    ABX_TRY(mkdir(&ABX_GVISOR_FIXED[1], 0755));
    return abx_mount("tmpfs", "proc", "tmpfs", MS_RDONLY, NULL);
}

/* runsc remounts the top without these two flags, and would be refused if they were inherited.
 * Nothing in the room can gain by a setuid bit, or open a device on a mount of its own making. */
static int put_in_room(const struct abx_room *room)
{
    struct mount_attr plain = {.attr_clr = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV};
    ABX_TRY(abx_seal_root());
    ABX_TRY(room->runtime->confines_itself ? abx_change_mounts(AT_FDCWD, 0, plain) : 0);
    ABX_TRY(syscall(SYS_move_mount, AT_FDCWD, "", room->root, &ABX_ROOM_GUEST[1],
                    MOVE_MOUNT_F_EMPTY_PATH));
    return fchdir(room->root);
}

int abx_finish_room(struct abx_tree *tree, struct abx_blueprint *blueprint, sandbox_error *err)
{
    ABX_TRY(check_shields(blueprint->policy, err));
    ABX_TRY(abx_add_skeleton(blueprint->bare, false, err));
    if (make_places(blueprint->policy) < 0)
        return abx_fail_errno(err, "tree", "lay out the guest's root");
    ABX_TRY(abx_furnish_tree(tree, blueprint, err));
    if (put_in_room(&blueprint->room) < 0)
        return abx_fail_errno(err, "tree", "join the guest's tree to the runtime's");
    ABX_TRY(abx_move_in(err));
    /* The runtime writes there, and in the scratch space only where a mount or a shield shows. */
    for (size_t i = 0; i < ABX_SCRATCH_FOLDERS; i++)
        if ((tree->scratch[i] = open(ABX_ROOM_TMP, O_PATH | O_CLOEXEC)) < 0)
            return abx_fail_errno(err, "tree", "open the runtime's folder");
    return 0;
}
