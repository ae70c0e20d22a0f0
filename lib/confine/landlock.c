#include "confine/landlock.h"

#include <linux/landlock.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/kernel.h"

/* Newer than the oldest headers that the library builds with. */
#define ACCESS_TRUNCATE (UINT64_C(1) << 14)
#define ACCESS_IOCTL_DEV (UINT64_C(1) << 15)
#define ACCESS_RESOLVE_UNIX (UINT64_C(1) << 16)
#define SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS UINT64_C(3)

#define READ_FILE (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE)
#define FOR_FILES (READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE | ACCESS_IOCTL_DEV)
#define MAKE_DEVICES (LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK)

/* A socket that was made in the same domain needs no right to be reached. */
static const uint64_t rights[] = {
    [ABX_READ] = READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR,
    [ABX_DEVICE] = FOR_FILES,
    [ABX_WRITE] = ~(MAKE_DEVICES | ACCESS_IOCTL_DEV | ACCESS_RESOLVE_UNIX),
    [ABX_PRIVATE] = ~MAKE_DEVICES,
};

int abx_landlock_abi(void)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    return abi < 0 && (errno == ENOSYS || errno == EOPNOTSUPP || errno == EPERM) ? 0 : (int)abi;
}

static int add_rule(int ruleset, int place, uint64_t access)
{
    struct landlock_path_beneath_attr rule = {.allowed_access = access, .parent_fd = place};
    return (int)syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

/* The network needs no rules: the guest's is its own, or it can make no such socket. */
int abx_ruleset_make(struct abx_ruleset *ruleset, int abi, unsigned walls)
{
    uint64_t moving = abi >= 2 ? LANDLOCK_ACCESS_FS_REFER : 0;
    uint64_t all = ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1) | (abi >= 3 ? ACCESS_TRUNCATE : 0) |
                   (abi >= 5 ? ACCESS_IOCTL_DEV : 0) |
                   (abi >= ABX_SOCKETS_ABI ? ACCESS_RESOLVE_UNIX : 0);
    struct {
        uint64_t files, network, scopes;
    } handled = {
        .files = moving | (walls & ABX_WALL_FILES ? all : 0) |
                 (walls & ABX_WALL_READING ? LANDLOCK_ACCESS_FS_READ_FILE : 0),
        .scopes = (walls & ABX_WALL_SIGNALS) && abi >= ABX_SCOPED_ABI
                      ? SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS
                      : 0,
    };
    ruleset->handled = handled.files;
    ABX_TRY(ruleset->fd = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0));
    if ((walls & ABX_WALL_FILES) || !moving)
        return 0;

    /* Any ruleset forbids moves between folders, unless it allows them. */
    ABX_AUTO_FD root = open("/", O_PATH | O_CLOEXEC);
    return root < 0 ? -1 : add_rule(ruleset->fd, root, moving);
}

int abx_ruleset_allow(const struct abx_ruleset *ruleset, int place, enum abx_access access)
{
    struct stat status;
    ABX_TRY(fstat(place, &status));
    uint64_t possible = S_ISDIR(status.st_mode) ? ruleset->handled : ruleset->handled & FOR_FILES;
    return S_ISLNK(status.st_mode) ? 0 : add_rule(ruleset->fd, place, rights[access] & possible);
}

int abx_ruleset_allow_path(const struct abx_ruleset *ruleset, const char *path,
                           enum abx_access access)
{
    ABX_AUTO_FD place = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (place < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == EACCES ? 0 : -1;
    return abx_ruleset_allow(ruleset, place, access);
}

int abx_ruleset_enforce(int fd)
{
    return (int)syscall(SYS_landlock_restrict_self, fd, 0);
}

int abx_keep_signals_inside(int abi)
{
    struct abx_ruleset scope = {.fd = -1};
    int status =
        abx_ruleset_make(&scope, abi, ABX_WALL_SIGNALS) < 0 ? -1 : abx_ruleset_enforce(scope.fd);
    abx_close(&scope.fd);
    return status;
}
