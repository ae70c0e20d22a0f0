/*
 * An init that the guest has taken over. It is as confined as the real one, and plays its runners
 * too. Every flood here ends by itself.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "init/init.h"
#include "init/serve.h"
#include "rig.h"

static char junk[1 << 16];

__attribute__((noreturn)) static void stall(void)
{
    abx_poll(NULL, 0, abx_after(100 * ABX_SECOND));
    _exit(0);
}

static void report(int runner, struct abx_report report, const struct abx_fds *fds)
{
    report.type = ABX_REPORT;
    abx_send(runner, &report, sizeof report, fds, 0);
}

static void flood(int socket, const void *data, size_t length, const struct abx_fds *fds)
{
    int64_t end = abx_after(20 * ABX_SECOND);
    while (abx_now() < end && abx_send(socket, data, length, fds, 0) == 0)
        continue;
}

static struct abx_fds many_descriptors(void)
{
    struct abx_fds fds = {0};
    for (int i = 0; i < 100; i++)
        abx_fds_add(&fds, STDIN_FILENO);
    return fds;
}

/* Whoever closes this last waits, unkillably, for a child that holds the pipe's lock. */
static int make_stuck_pipe(void)
{
    int ends[2];
    int quiet[2];
    if (pipe2(ends, O_CLOEXEC) < 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, quiet) < 0)
        _exit(1);
    if (fork() == 0) {
        close(ends[0]);
        alarm(100);
        abx_poll(NULL, 0, abx_after(100 * ABX_MILLISECOND));
        _exit(splice(quiet[0], NULL, ends[1], NULL, 1, 0) < 0);
    }
    return ends[0];
}

/* Whoever closes this last waits for data that will never be read. */
static int make_lingering_socket(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&address, sizeof address) < 0 || listen(listener, 1) < 0 ||
        getsockname(listener, (void *)&address, &(socklen_t){sizeof address}) < 0 ||
        connect(client, (void *)&address, sizeof address) < 0)
        _exit(1);
    while (send(client, junk, sizeof junk, MSG_DONTWAIT) > 0)
        continue;
    setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){1, 100}, sizeof(struct linger));
    return client;
}

/*
 * Sends `trap` and lets go of it, so that the receiver has the last copy.
 */
static void plant(int socket, int trap, struct abx_report first)
{
    struct abx_fds fds = {.count = 1, .fd = {trap}};
    first.type = ABX_REPORT;
    abx_send(socket, &first, sizeof first, &fds, 0);
    close(trap);
    abx_poll(NULL, 0, abx_after(300 * ABX_MILLISECOND));
}

static void answer(int runner, const struct abx_job *job, struct abx_fds *fds)
{
    struct abx_report ended = {.kind = ABX_ENDED, .idle = true};
    struct abx_fds strays = many_descriptors();
    int output = fds->fd[1];
    if (is_rigged("wild_figures"))
        ended = (struct abx_report){.kind = ABX_ENDED,
                                    .status = -1,
                                    .errnum = INT32_MIN,
                                    .stage = 99,
                                    .reaped_cpu = INT64_MIN,
                                    .peak_memory = UINT64_MAX,
                                    .written = {UINT64_MAX, UINT64_MAX}};
    if (is_rigged("endless_output")) {
        report(runner, ended, NULL);
        flood(output, junk, sizeof junk, NULL);
    }
    if (is_rigged("descriptors_in_output"))
        flood(output, junk, 1, &strays);
    if (is_rigged("bad_listing") && job->action == SANDBOX_ACTION_LIST)
        abx_send(output, memset(junk, 0xff, sizeof junk), sizeof junk, NULL, 0);
    strays.count = is_rigged("stray_descriptors") ? strays.count : is_rigged("wrong_socket");
    abx_fds_close(fds);
    if (is_rigged("report_flood"))
        flood(runner, &(struct abx_report){ABX_REPORT, ABX_ENDED}, sizeof ended, NULL);
    else if (is_rigged("oversized_report"))
        abx_send(runner, junk, sizeof junk, NULL, 0);
    else if (is_rigged("lingering_socket"))
        plant(runner, make_lingering_socket(), ended);
    else if (!is_rigged("silent_runner") && !is_rigged("false_pid"))
        report(runner, ended, &strays);
}

static void play_runner(int runner)
{
    struct abx_job job;
    struct abx_fds fds = {0};
    int pid = is_rigged("false_pid") ? INT32_MAX : getpid();
    report(runner, (struct abx_report){.kind = ABX_BORN, .pid = pid}, NULL);
    for (ssize_t length; (length = abx_receive(runner, &job, sizeof job, &fds, 0)) > 0;)
        if (length == sizeof job)
            answer(runner, &job, &fds);
    stall();
}

WRAP(void, abx_serve, int channel, int score, const struct abx_regime *regime)
{
    struct abx_fds fds = many_descriptors();
    if (!is_taken_over()) {
        __real_abx_serve(channel, score, regime);
        return;
    }
    if (is_rigged("channel_flood"))
        flood(channel, junk, sizeof junk, &fds);
    if (is_rigged("stuck_pipe"))
        plant(channel, make_stuck_pipe(), (struct abx_report){0});
    if (is_rigged("kept_stuck_pipe"))
        make_stuck_pipe();
    if (is_rigged("channel_flood") || is_rigged("stuck_pipe") || is_rigged("kept_stuck_pipe") ||
        is_rigged("stalled_init"))
        stall();
    for (;;) {
        struct abx_note note;
        fds.count = 0;
        if (abx_receive(channel, &note, sizeof note, &fds, 0) <= 0)
            stall();
        if (note.type == ABX_FORK && fork() == 0)
            play_runner(fds.fd[0]); /* and this process keeps the channel open for good */
    }
}

/* No guest code has run by then, so these stand for an init that is broken and not hostile. */
WRAP(void, abx_init_main, struct abx_blueprint *blueprint)
{
    struct abx_ready ready = {.type = ABX_READY, .layers = UINT64_MAX};
    struct abx_fds strays = many_descriptors();
    if (is_rigged("garbled_error"))
        memset(&ready.error, 0x1b, sizeof ready.error);
    if (is_rigged("garbled_error") || is_rigged("false_windows"))
        abx_send(blueprint->channel, &ready, sizeof ready, &strays, 0);
    else if (!is_rigged("never_ready")) {
        __real_abx_init_main(blueprint);
        return;
    }
    stall();
}
