#include "keeper/strays.h"

#include <netinet/in.h>
#include <signal.h>

#include "base/error.h"
#include "base/file.h"

static bool has_option(int socket, int option, int wanted)
{
    int value = 0;
    socklen_t size = sizeof value;
    return getsockopt(socket, SOL_SOCKET, option, &value, &size) == 0 && value == wanted;
}

static bool is_tcp(int socket)
{
    return has_option(socket, SO_PROTOCOL, IPPROTO_TCP) &&
           (has_option(socket, SO_DOMAIN, AF_INET) || has_option(socket, SO_DOMAIN, AF_INET6));
}

int abx_take_report(int channel, struct abx_report *report, int *socket)
{
    ABX_AUTO_FDS fds = {0};
    ABX_TRY(abx_expect(channel, ABX_REPORT, report, sizeof *report, socket ? &fds : NULL,
                       MSG_DONTWAIT | MSG_PEEK));
    errno = EBADMSG;
    if (fds.count > 1 || (fds.count == 1 && !is_tcp(fds.fd[0])))
        return -1;
    while (recv(channel, report, sizeof *report, MSG_DONTWAIT) < 0)
        if (errno != ECONNRESET)
            return -1;
    if (socket && fds.count == 1)
        *socket = abx_take_fd(&fds.fd[0]);
    return 0;
}

static void do_nothing(int signal)
{
    (void)signal;
}

/* A signal ends the lingering. */
void abx_close_warily(int *socket)
{
    if (*socket < 0)
        return;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    ualarm(1000, 1000);
    abx_close(socket);
    ualarm(0, 0);
}

bool abx_close_channel(int *channel)
{
    if (*channel < 0)
        return true;
    shutdown(*channel, SHUT_RDWR);
    if (abx_number_of_fd(*channel, "scm_fds:") != 0)
        return false;
    abx_close(channel);
    return true;
}
