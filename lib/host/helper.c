#include "host/helper.h"

#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/kernel.h"
#include "build_id.h"
#include "host/post.h"
#include "wire/messages.h"
#include "wire/strings.h"

#define GREETING_TIME (60 * ABX_SECOND)

/* In image.c.in. */
__attribute__((visibility("hidden"))) extern const char abx_helper_image[], abx_helper_image_end[];

/* Returns an errno. The first process forks and exits, so the host is left with no child. */
static int run(const char *path, int link)
{
    char *argv[] = {(char *)"agentbox-helper", NULL};
    char *no_environment[] = {NULL};
    posix_spawn_file_actions_t actions;
    pid_t child = 0;
    int errnum = posix_spawn_file_actions_init(&actions);
    if (errnum != 0)
        return errnum;
    errnum = posix_spawn_file_actions_adddup2(&actions, link, ABX_LINK_FD);
    if (errnum == 0)
        errnum = posix_spawn(&child, path, &actions, NULL, argv, no_environment);
    posix_spawn_file_actions_destroy(&actions);

    /* ECHILD is as good: the host ignores SIGCHLD, or reaps for itself. */
    while (errnum == 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    return errnum;
}

static int run_from_memory(int link)
{
    size_t size = (size_t)((uintptr_t)abx_helper_image_end - (uintptr_t)abx_helper_image);
    ABX_AUTO_FD sealed = abx_sealed_file("agentbox-helper", abx_helper_image, size, true);
    ABX_AUTO_FD image = sealed < 0 ? -1 : fcntl(sealed, F_DUPFD_CLOEXEC, ABX_LINK_FD + 1);
    if (image < 0)
        return errno;
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", image);
    return run(path, link);
}

static int launch(int link, sandbox_error *err)
{
    int errnum = run_from_memory(link);
    if (errnum == 0 || run(ABX_HELPER_PATH, link) == 0)
        return 0;
    errno = errnum;
    return abx_fail_errno(err, "helper",
                          "the helper can't run from memory (that needs /proc and an executable "
                          "memfd), nor from " ABX_HELPER_PATH);
}

static int greet(int link, sandbox_error *err)
{
    struct abx_hello hello = {ABX_HELLO, ABX_BUILD_ID, abx_capabilities()};
    ABX_AUTO_FDS owner = {0};
    abx_fds_add(&owner, abx_pidfd_open(getpid()));
    if (owner.count == 0)
        return abx_fail_errno(err, "helper", "pidfd_open, which needs Linux 5.3");
    if (abx_post(link, &hello, sizeof hello, &owner) < 0)
        return abx_fail_errno(err, "helper", "greet the helper");
    return 0;
}

static int await_greeting(int link, sandbox_error *err)
{
    struct abx_hello hello;
    abx_poll_one(link, POLLIN, abx_after(GREETING_TIME));
    if (abx_expect(link, ABX_HELLO, &hello, sizeof hello, NULL, MSG_DONTWAIT) < 0)
        return abx_fail_errno(err, "helper",
                              "the helper ended as it started; is this user out of processes, "
                              "descriptors or memory?");
    if (strncmp(hello.build, ABX_BUILD_ID, sizeof hello.build) != 0)
        return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, ENOEXEC, "helper",
                        ABX_HELPER_PATH " is from another build than this library; reinstall both");
    return 0;
}

int abx_start_spawner(sandbox_error *err)
{
    ABX_AUTO_FD ours = -1;
    ABX_AUTO_FD theirs = -1;
    if (abx_socket_pair(SOCK_SEQPACKET, &ours, &theirs) < 0)
        return abx_fail_errno(err, "helper", "make a socket for the helper");
    ABX_TRY(greet(ours, err));
    ABX_TRY(launch(theirs, err));
    abx_close(&theirs);
    ABX_TRY(await_greeting(ours, err));
    return abx_take_fd(&ours);
}
