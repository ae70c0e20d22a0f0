#include "image/skopeo.h"

#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/kernel.h"
#include "image/reference.h"

#define BY_PIDFD ((idtype_t)3) /* P_PIDFD, which older C libraries lack */

/* By descriptor, since skopeo would cut a path at its first colon. And one that outlives a killed
 * host can't make the folder again once it is swept. */
#define DESTINATION "oci:/proc/self/fd/3:image"

enum {
    LAYOUT_FD = 3,
    PASSED = 3, /* stdout, stderr and the layout */
};

/* A relative entry would run a program from the working folder, which a guest may have written. */
static bool find_program(char path[PATH_MAX])
{
    const char *list = secure_getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin";
    for (size_t length; *(list += strspn(list, ":")); list += length) {
        length = strcspn(list, ":");
        if (list[0] == '/' &&
            snprintf(path, PATH_MAX, "%.*s/skopeo", (int)length, list) < PATH_MAX &&
            access(path, X_OK) == 0)
            return true;
    }
    return false;
}

static int arrange_files(posix_spawn_file_actions_t *actions, const int passed[PASSED])
{
    int errnum = 0;
    for (int i = 0; i < PASSED && errnum == 0; i++)
        errnum = posix_spawn_file_actions_adddup2(actions, passed[i], STDOUT_FILENO + i);
    errnum = errnum ?: posix_spawn_file_actions_addopen(actions, 0, "/dev/null", O_RDONLY, 0);
#if __GLIBC_PREREQ(2, 34)
    errnum = errnum ?: posix_spawn_file_actions_addclosefrom_np(actions, LAYOUT_FD + 1);
#endif
    return errnum;
}

/* None of these can fail. */
static void reset_signals(posix_spawnattr_t *attributes)
{
    sigset_t signals;
    posix_spawnattr_init(attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGCHLD);
    posix_spawnattr_setsigdefault(attributes, &signals);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
}

static int spawn(pid_t *child, const char *const *argv, const int passed[PASSED])
{
    char *no_environment[] = {NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int errnum = posix_spawn_file_actions_init(&actions);
    if (errnum != 0)
        return errnum;
    reset_signals(&attributes);
    /* A setuid host's environment is its invoker's, and could pick a credential helper to run. */
    errnum = arrange_files(&actions, passed)
                 ?: posix_spawn(child, argv[0], &actions, &attributes, (char *const *)argv,
                                getauxval(AT_SECURE) ? no_environment : environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return errnum;
}

static int run_copy(pid_t *child, const char *reference, bool insecure, double timeout,
                    const int passed[PASSED])
{
    char program[PATH_MAX];
    char limit[48];
    char source[16 + ABX_IMAGE_NAME_SIZE];
    if (!find_program(program))
        return ENOENT;
    /* Ours comes first. This one is for a skopeo whose host was killed. */
    (void)snprintf(limit, sizeof limit, "--command-timeout=%ds", (int)ABX_MIN(timeout, 1e9) + 5);
    (void)snprintf(source, sizeof source, "docker://%s", reference);
    /* A layout can't keep signatures. The trust policy is still applied to them. */
    const char *argv[9] = {program, limit, "copy", "--remove-signatures",
                           "--dest-oci-accept-uncompressed-layers"};
    const char **next = &argv[5];
    if (insecure)
        *next++ = "--src-tls-verify=false";
    *next++ = source;
    *next = DESTINATION;
    return spawn(child, argv, passed);
}

/* In a host with no stdout, a lower number could be overwritten before it was copied. */
static int raised(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, LAYOUT_FD + 1);
}

/* Returns the child's end. */
static int open_stream(int *ours)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    *ours = ends[0];
    ABX_AUTO_FD theirs = ends[1];
    return raised(theirs);
}

static int wait_for(int process, int flags, siginfo_t *info)
{
    int status = 0;
    do
        status = waitid(BY_PIDFD, (id_t)process, info, WEXITED | flags);
    while (status < 0 && errno == EINTR);
    return status;
}

static int adopt(struct abx_skopeo *skopeo, pid_t child)
{
    siginfo_t info;
    skopeo->process = abx_pidfd_open(child);
    if (skopeo->process >= 0) {
        /* If it was reaped already, its number may be a stranger's. */
        if (wait_for(skopeo->process, WNOHANG | WNOWAIT, &info) < 0)
            abx_close(&skopeo->process);
        return 0;
    }
    int errnum = errno;
    if (errnum == ESRCH)
        return 0;
    abx_stop_skopeo(skopeo); /* its first line then ends it */
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    return errnum;
}

static int launch(struct abx_skopeo *skopeo, pid_t *child, const char *reference, int layout,
                  bool insecure, double timeout)
{
    ABX_AUTO_FD out = open_stream(&skopeo->out);
    ABX_AUTO_FD err = out < 0 ? -1 : open_stream(&skopeo->err);
    ABX_AUTO_FD folder = err < 0 ? -1 : raised(layout);
    if (folder < 0)
        return errno;
    return run_copy(child, reference, insecure, timeout, (int[]){out, err, folder});
}

int abx_start_skopeo(struct abx_skopeo *skopeo, const char *reference, int layout, bool insecure,
                     double timeout)
{
    pid_t child = 0;
    return launch(skopeo, &child, reference, layout, insecure, timeout) ?: adopt(skopeo, child);
}

bool abx_reap_skopeo(struct abx_skopeo *skopeo)
{
    siginfo_t info = {0};
    bool known = skopeo->process >= 0 && wait_for(skopeo->process, 0, &info) == 0;
    abx_close(&skopeo->process);
    return known && (info.si_code != CLD_EXITED || info.si_status != 0);
}

void abx_stop_skopeo(struct abx_skopeo *skopeo)
{
    if (skopeo->process >= 0)
        abx_pidfd_kill(skopeo->process, SIGKILL);
    abx_reap_skopeo(skopeo);
    abx_close(&skopeo->out);
    abx_close(&skopeo->err);
}
