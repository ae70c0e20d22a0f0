/* The spawner serves its host as that host was, and nobody else who comes to hold the link. */
#include <criterion/criterion.h>
#include <sys/wait.h>

#include "host/helper.h"
#include "wire/messages.h"

/* A keeper answers even a request with no policy. Without one, the socket just closes. */
static bool gets_a_keeper(int link)
{
    struct abx_ready ready;
    ABX_AUTO_FD control = -1;
    struct abx_fds fds = {.count = 1, .sender = {getpid(), geteuid(), getegid()}};
    if (abx_socket_pair(SOCK_SEQPACKET, &control, &fds.fd[0]) < 0 ||
        abx_send(link, &(struct abx_create){ABX_CREATE}, sizeof(struct abx_create), &fds, 0) < 0)
        abort();
    abx_fds_close(&fds);
    return abx_expect(control, ABX_READY, &ready, sizeof ready, NULL, 0) == 0;
}

Test(spawner, refuses_a_forked_child_and_a_host_that_has_dropped_root, .timeout = 60)
{
    int status = -1;
    int link = abx_start_spawner(NULL);
    cr_assert(link >= 0 && gets_a_keeper(link));
    pid_t child = fork();
    if (child == 0)
        _exit(gets_a_keeper(link));
    cr_assert(waitpid(child, &status, 0) == child && status == 0);

    if (geteuid() == 0) {
        cr_assert_eq(seteuid(65534), 0);
        bool served = gets_a_keeper(link);
        cr_assert(seteuid(0) == 0 && !served && gets_a_keeper(link));
    }
}
