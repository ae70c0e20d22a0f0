#include "servers.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "machine.h"

enum {
    ADDRESS_SIZE = 32
};

char echo_address[ADDRESS_SIZE], canary_address[ADDRESS_SIZE];
char dialling_script[256];

static int canary, server;
static pid_t owner;

static int open_port(char *text, unsigned *port)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) < 0 ||
        listen(listener, 64) < 0 || getsockname(listener, (struct sockaddr *)&address, &size) < 0)
        give_up("listen on loopback");
    *port = ntohs(address.sin_port);
    (void)snprintf(text, ADDRESS_SIZE, "127.0.0.1:%u", *port);
    return listener;
}

static void echo(int client)
{
    char data[64];
    for (ssize_t length; (length = read(client, data, sizeof data)) > 0;)
        if (send(client, data, (size_t)length, MSG_NOSIGNAL) < 0)
            return;
}

static void serve(int listener, int lifeline)
{
    struct pollfd watched[] = {{listener, POLLIN, 0}, {lifeline, POLLIN, 0}};
    (void)signal(SIGCHLD, SIG_IGN);
    while (poll(watched, COUNT(watched), -1) > 0 && !watched[1].revents) {
        int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (client < 0)
            continue;
        if (fork() == 0) {
            alarm(60);
            echo(client);
            _exit(0);
        }
        close(client);
    }
}

/* Whoever started this program removes its cgroups as soon as it has ended. */
static void stop_server(void)
{
    if (getpid() == owner && syscall(SYS_pidfd_send_signal, server, SIGKILL, NULL, 0) == 0)
        poll(&(struct pollfd){server, POLLIN, 0}, 1, -1);
}

/* As an orphan, so that a wait for all children doesn't include it. Returns a pidfd. */
static int detach_server(int listener)
{
    int lifeline[2];
    pid_t orphan = -1;
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, lifeline) < 0 ? -1 : fork();
    if (child == 0) {
        close(lifeline[1]);
        if ((orphan = fork()) == 0)
            serve(listener, lifeline[0]);
        _exit(orphan != 0 && write(lifeline[0], &orphan, sizeof orphan) < 0);
    }
    if (child < 0 || waitpid(child, NULL, 0) < 0 ||
        recv(lifeline[1], &orphan, sizeof orphan, MSG_DONTWAIT) < 0)
        return -1;
    close(lifeline[0]);
    return (int)syscall(SYS_pidfd_open, orphan, 0);
}

void start_servers(void)
{
    unsigned ports[2];
    int listener = open_port(echo_address, &ports[0]);
    canary = open_port(canary_address, &ports[1]);
    (void)snprintf(dialling_script, sizeof dialling_script,
                   "trap '' PIPE; echo > /dev/tcp/127.0.0.1/%u; exec 3<> /dev/tcp/127.0.0.1/%u && "
                   "echo ping >&3 && read -r reply <&3 && echo $reply || exit 3",
                   ports[1], ports[0]);
    owner = getpid();
    if ((server = detach_server(listener)) < 0 || atexit(stop_server) != 0)
        give_up("start the server");
    close(listener);
}

bool was_canary_reached(void)
{
    bool reached = false;
    for (int client; (client = accept4(canary, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(client))
        reached = true;
    return reached;
}
