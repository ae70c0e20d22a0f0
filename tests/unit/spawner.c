/* The spawner serves its host as that host was, and nobody else who comes to hold the link. */
#include <criterion/criterion.h>
#include <sys/wait.h>

#include "host/helper.h"
#include "wire/messages.h"

static void send_request(int link, int socket, uint64_t announced)
{
    struct abx_fds fds = {.sender = {getpid(), geteuid(), getegid()}};
    struct abx_create request = {ABX_CREATE, .announced = announced};
    abx_fds_add(&fds, socket);
    if (abx_send(link, &request, sizeof request, &fds, 0) < 0)
        abort();
    abx_fds_close(&fds);
}

/* A keeper answers even a request with no policy. Without one, the socket just closes. */
static bool is_answered(int control)
{
    struct abx_ready ready;
    return abx_expect(control, ABX_READY, &ready, sizeof ready, NULL, 0) == 0;
}

static bool gets_a_keeper(int link)
{
    ABX_AUTO_FD control = -1;
    int theirs = -1;
    if (abx_socket_pair(SOCK_SEQPACKET, &control, &theirs) < 0)
        abort();
    send_request(link, theirs, 0);
    return is_answered(control);
}

enum voucher {
    THE_HOST,
    THE_HOST_FOR_ANOTHER,
    THE_COURIER
};

static bool a_courier_gets_a_keeper(int link, enum voucher voucher)
{
    ABX_AUTO_FD control = -1;
    int theirs = -1;
    cr_assert_eq(abx_socket_pair(SOCK_SEQPACKET, &control, &theirs), 0);
    uint64_t cookie = abx_socket_cookie(theirs);
    if (voucher != THE_COURIER)
        send_request(link, -1, voucher == THE_HOST ? cookie : abx_socket_cookie(control));
    pid_t child = fork();
    if (child == 0) {
        if (voucher == THE_COURIER)
            send_request(link, -1, cookie);
        send_request(link, theirs, cookie);
        _exit(0);
    }
    cr_assert(close(theirs) == 0 && waitpid(child, NULL, 0) == child);
    return is_answered(control);
}

Test(spawner, takes_from_a_courier_only_what_the_host_announced, .timeout = 60)
{
    int link = abx_start_spawner(NULL);
    cr_assert(link >= 0 && a_courier_gets_a_keeper(link, THE_HOST));
    cr_assert_not(a_courier_gets_a_keeper(link, THE_HOST_FOR_ANOTHER));
    cr_assert_not(a_courier_gets_a_keeper(link, THE_COURIER));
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
