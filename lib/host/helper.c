#include "host/helper.h"

#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "build_id.h"
#include "host/post.h"
#include "wire/messages.h"
#include "wire/program.h"

#define GREETING_TIME (60 * ABX_SECOND)

/* In image.c.in. */
__attribute__((visibility("hidden"))) extern const char abx_helper_image[], abx_helper_image_end[];

/* `path` is NULL for the copy in memory. The first process forks and exits, so the host is left
 * with no child. */
static int launch(const char *path, int link, sandbox_error *err)
{
    static const struct abx_program helper = {"agentbox-helper", abx_helper_image,
                                              abx_helper_image_end};
    pid_t child = abx_start_program(&helper, path, link);
    if (child < 0)
        return abx_fail_errno(err, "launch", "run %s", path ?: "the helper from memory");
    /* ECHILD is as good: the host ignores SIGCHLD, or reaps for itself. */
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    return 0;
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

static int await_greeting(const char *path, int link, sandbox_error *err)
{
    struct abx_hello hello;
    abx_poll_one(link, POLLIN, abx_after(GREETING_TIME));
    if (abx_expect(link, ABX_HELLO, &hello, sizeof hello, NULL, MSG_DONTWAIT) < 0)
        return abx_fail_errno(err, "helper",
                              "the helper ended as it started; is this user out of processes, "
                              "descriptors or memory?");
    if (strncmp(hello.build, ABX_BUILD_ID, sizeof hello.build) != 0)
        return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, ENOEXEC, "helper",
                        "%s is from another build than this library; reinstall both",
                        path ?: "the helper");
    return 0;
}

static int start(const char *path, sandbox_error *err)
{
    ABX_AUTO_FD ours = -1;
    ABX_AUTO_FD theirs = -1;
    if (abx_socket_pair(SOCK_SEQPACKET, &ours, &theirs) < 0)
        return abx_fail_errno(err, "helper", "make a socket for the helper");
    ABX_TRY(greet(ours, err));
    ABX_TRY(launch(path, theirs, err));
    abx_close(&theirs);
    ABX_TRY(await_greeting(path, ours, err));
    return abx_take_fd(&ours);
}

/* A library that was built for another prefix, as a wheel's is, can use a package's helper too. */
static int start_installed(sandbox_error *err)
{
    static const char *const paths[] = {ABX_HELPER_PATH, "/usr/libexec/agentbox/agentbox-helper",
                                        "/usr/local/libexec/agentbox/agentbox-helper"};
    int link = abx_fail(err, SANDBOX_ERR_UNAVAILABLE, ENOENT, "helper",
                        "none is installed; install this release's libagentbox package");
    for (size_t i = 0; i < ABX_COUNT(paths) && link == SANDBOX_ERR_UNAVAILABLE; i++)
        if (access(paths[i], F_OK) == 0 || abx_is_shortage(errno))
            link = start(paths[i], err);
    return link;
}

static int fall_back_on_installed(int errnum, sandbox_error *err)
{
    sandbox_error second = {0};
    int link = start_installed(&second);
    if (link >= 0)
        return link;
    if (errnum == EACCES && abx_setting_is("vm", "memfd_noexec", "2\n"))
        return abx_fail(err, link, errnum, "helper",
                        "vm.memfd_noexec=2 keeps the helper from running from memory, so it needs "
                        "an installed copy: %s",
                        second.message);
    errno = errnum;
    return abx_fail_errno(err, "helper",
                          "the helper can't run from an installed copy (%s), nor from memory, "
                          "which needs /proc and an executable memfd",
                          second.message);
}

/* An AppArmor profile attaches to a path, which the copy in memory doesn't have. */
int abx_start_spawner(sandbox_error *err)
{
    sandbox_error why = {0};
    bool restricted = abx_apparmor_restricts_namespaces() || abx_is_shortage(errno);
    int link = restricted ? start_installed(&why) : SANDBOX_ERR_UNAVAILABLE;
    if (link == SANDBOX_ERR_UNAVAILABLE) {
        link = start(NULL, &why);
        if (link < 0 && strcmp(why.step, "launch") == 0)
            return fall_back_on_installed(why.errnum, err);
    }
    return link < 0 ? abx_fail(err, link, why.errnum, "helper", "%s", why.message) : link;
}
