/*
 * Landlock, as a second wall behind the mounts: only the guest's tree can be reached, even through
 * a stray descriptor, and only its writable places can be changed.
 */
#include <linux/landlock.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/kernel.h"
#include "confine/confine.h"

/* Newer than the oldest headers that the library builds with. */
#define ACCESS_TRUNCATE (UINT64_C(1) << 14)
#define ACCESS_IOCTL_DEV (UINT64_C(1) << 15)
#define ACCESS_RESOLVE_UNIX (UINT64_C(1) << 16)
#define SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS UINT64_C(3)

#define READ                                                                                       \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define WRITE_FILE (LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE)

/* Granted nowhere. A socket that the guest made itself needs no right to be reached. */
#define NEVER (LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK | ACCESS_RESOLVE_UNIX)

struct ruleset {
    uint64_t files, network, scopes;
};

/* The network needs no rules: the guest's is its own. */
static struct ruleset handled_at(long abi)
{
    return (struct ruleset){
        .files = ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1) |
                 (abi >= 2 ? LANDLOCK_ACCESS_FS_REFER : 0) | (abi >= 3 ? ACCESS_TRUNCATE : 0) |
                 (abi >= 5 ? ACCESS_IOCTL_DEV : 0) | (abi >= 9 ? ACCESS_RESOLVE_UNIX : 0),
        .scopes = abi >= 6 ? SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS : 0,
    };
}

static int allow(int ruleset, int place, uint64_t access)
{
    struct landlock_path_beneath_attr rule = {.allowed_access = access, .parent_fd = place};
    return (int)syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

static int add_rules(int ruleset, uint64_t handled, const struct abx_confinement *plan)
{
    ABX_AUTO_FD root = open("/", O_PATH | O_CLOEXEC);
    ABX_AUTO_FD devices = open("/dev", O_PATH | O_CLOEXEC);
    ABX_TRY(allow(ruleset, root, READ));
    ABX_TRY(allow(ruleset, devices, handled & (WRITE_FILE | ACCESS_IOCTL_DEV)));
    for (size_t i = 0; i < plan->writable_count; i++) {
        struct stat status;
        ABX_TRY(fstat(plan->writable[i], &status));
        uint64_t access = S_ISDIR(status.st_mode) ? ~(NEVER | ACCESS_IOCTL_DEV) : WRITE_FILE;
        ABX_TRY(allow(ruleset, plan->writable[i], handled & access));
    }
    return 0;
}

int abx_restrict_filesystem(struct abx_confinement *plan, sandbox_error *err)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (abi < 0 && (errno == ENOSYS || errno == EOPNOTSUPP || errno == EPERM))
        return 0;

    struct ruleset handled = handled_at(abi);
    ABX_AUTO_FD ruleset =
        abi < 0 ? -1 : (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (ruleset < 0 || add_rules(ruleset, handled.files, plan) < 0 ||
        syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return abx_fail_errno(err, "landlock", "apply the Landlock rules");

    plan->landlock_abi = (uint32_t)abi;
    plan->layers |= SANDBOX_LAYER_LANDLOCK;
    if (handled.files & ACCESS_RESOLVE_UNIX)
        plan->layers |= SANDBOX_LAYER_CLOSED_SOCKETS;
    return 0;
}
