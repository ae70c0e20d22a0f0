/*
 * The proxy beside a direct connection, taking turns against one server on loopback. Given a port,
 * this is the guest: for each 'd' it downloads, for each 'c' it only connects, and it tells the
 * time.
 */
#include <agentbox.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    DOWNLOAD = 512 << 20,
    CHUNK = 256 << 10,
    MOST_ROUNDS = 5000
};

static struct sockaddr_in address = {AF_INET};
static sandbox_error err;

static void check(bool fine, const char *what)
{
    if (fine)
        return;
    (void)fprintf(stderr, "bench: %s failed. %s\n", what, err.message);
    exit(1);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static void *serve(void *listener)
{
    static char data[CHUNK];
    for (int client; (client = accept4(*(int *)listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;
         close(client)) {
        char wish = 0;
        check(read(client, &wish, 1) == 1, "reading a request");
        for (ssize_t left = wish == 'd' ? DOWNLOAD : 1, sent = 0; left > 0; left -= sent)
            check((sent = write(client, data, left < CHUNK ? (size_t)left : CHUNK)) > 0, "sending");
    }
    return NULL;
}

/* From socket() until the server's last byte and its close. */
static double fetch(char wish)
{
    static char data[CHUNK];
    double began = now();
    ssize_t total = 0;
    int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    check(server >= 0 && connect(server, (void *)&address, sizeof address) == 0 &&
              write(server, &wish, 1) == 1,
          "connecting");
    for (ssize_t length; (length = read(server, data, sizeof data)) > 0;)
        total += length;
    double taken = now() - began;
    check(total == (wish == 'd' ? DOWNLOAD : 1) && close(server) == 0, "receiving");
    return taken;
}

static double fetch_inside(sandbox_job *job, char wish)
{
    double taken = 0;
    check(sandbox_job_write(job, &wish, 1, 60, &err) == 1 &&
              sandbox_job_read(job, SANDBOX_STDOUT, &taken, sizeof taken, 60, &err) == sizeof taken,
          "the guest");
    return taken;
}

static int by_size(const void *one, const void *other)
{
    return (*(const double *)one > *(const double *)other) -
           (*(const double *)one < *(const double *)other);
}

static void race(sandbox_job *job, char wish, size_t rounds, double medians[2])
{
    static double times[2][MOST_ROUNDS];
    for (size_t round = 0; round < rounds; round++) {
        times[0][round] = fetch(wish);
        usleep(1000);
        times[1][round] = fetch_inside(job, wish);
        usleep(1000);
    }
    for (int side = 0; side < 2; side++) {
        qsort(times[side], rounds, sizeof **times, by_size);
        medians[side] = times[side][rounds / 2];
    }
}

static int be_client(const char *port)
{
    address.sin_port = htons((uint16_t)strtol(port, NULL, 10));
    for (char wish; read(STDIN_FILENO, &wish, 1) == 1;) {
        double taken = fetch(wish);
        check(write(STDOUT_FILENO, &taken, sizeof taken) == sizeof taken, "answering");
    }
    return 0;
}

int main(int argc, char **argv)
{
    pthread_t server;
    char port[8];
    double medians[2];
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (argc == 2)
        return be_client(argv[1]);
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    check(listener >= 0 && bind(listener, (void *)&address, sizeof address) == 0 &&
              listen(listener, 64) == 0 &&
              getsockname(listener, (void *)&address, &(socklen_t){sizeof address}) == 0,
          "listening");
    (void)snprintf(port, sizeof port, "%u", ntohs(address.sin_port));

    sandbox *box = NULL;
    sandbox_job *job = NULL;
    sandbox_host host = {sizeof host, "127.0.0.1", ntohs(address.sin_port)};
    sandbox_mount self = {sizeof self, argv[0], "/client"};
    sandbox_options options = {sizeof options,        .mounts = &self,
                               .mount_count = 1,      .allow_hosts = &host,
                               .allow_host_count = 1, .max_traffic = SANDBOX_UNLIMITED};
    check(pthread_create(&server, NULL, serve, &listener) == 0 &&
              sandbox_create(&options, &box, &err) == 0 &&
              sandbox_spawn(box, (const char *[]){"/client", port, NULL}, NULL, &job, &err) == 0,
          "starting");
    race(job, 'd', 15, medians);
    printf("a download of 512 MiB: direct %.0f MiB/s, through the proxy %.0f; ratio %.2f\n",
           512e3 / medians[0], 512e3 / medians[1], medians[0] / medians[1]);
    race(job, 'c', 2000, medians);
    printf(
        "a connection and one byte each way: direct %.3f ms, through the proxy %.3f; %.3f more\n",
        medians[0], medians[1], medians[1] - medians[0]);
    sandbox_job_free(job);
    return sandbox_destroy(box, &err) < 0;
}
