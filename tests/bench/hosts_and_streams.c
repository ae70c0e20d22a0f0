/*
 * A part of `./dev bench`: a large host, and streams. The contestants of each table take turns in
 * one loop, so that the machine's moods fall on all of them alike. docs/performance.md has the
 * method.
 */
#include <agentbox.h>
#include <fcntl.h>
#include <grp.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define LARGE_HEAP ((size_t)2 << 30)
#define STREAM_BLOCKS "count=16384" /* of 64 KiB: 1 GiB */
#define STREAM_SIZE ((size_t)1 << 30)

enum {
    NOBODY = 65534,
    CHUNK = 128 << 10
};

struct contestant {
    const char *name;
    void (*run)(void);
};

static const char *const true_argv[] = {"/bin/true", NULL};
static const char *const writer_argv[] = {"/bin/dd",     "if=/dev/zero", "bs=64k",
                                          STREAM_BLOCKS, "status=none",  NULL};
static const char *const reader_argv[] = {"/bin/dd", "of=/dev/null", "bs=64k", "status=none", NULL};
static char chunk[CHUNK];
static sandbox *live;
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
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* `fd` becomes the child's `stream`, unless it is -1. */
static pid_t start(const char *const *argv, int fd, int stream)
{
    posix_spawn_file_actions_t actions;
    char *no_environment[] = {NULL};
    pid_t pid = 0;
    posix_spawn_file_actions_init(&actions);
    if (fd >= 0)
        posix_spawn_file_actions_adddup2(&actions, fd, stream);
    check(posix_spawn(&pid, argv[0], &actions, NULL, (char **)argv, no_environment) == 0, argv[0]);
    posix_spawn_file_actions_destroy(&actions);
    return pid;
}

static void finish(pid_t pid)
{
    int status = 0;
    check(waitpid(pid, &status, 0) == pid && status == 0, "a child");
}

static void exec_in(sandbox *box)
{
    sandbox_result *result = NULL;
    check(sandbox_exec(box, true_argv, NULL, &result, &err) == 0 && result->ok, "sandbox_exec");
    sandbox_result_free(result);
}

static void life_cycle(void)
{
    sandbox *box = NULL;
    check(sandbox_create(NULL, &box, &err) == 0, "sandbox_create");
    exec_in(box);
    check(sandbox_destroy(box, &err) == 0, "sandbox_destroy");
}

/* Two like processes, one of which has touched a large heap. Each does a life cycle when asked. */
static int hosts[2][2];

static void start_host(int index, size_t heap_size)
{
    int requests[2];
    int answers[2];
    check(pipe2(requests, O_CLOEXEC) == 0 && pipe2(answers, O_CLOEXEC) == 0, "pipe");
    if (fork() == 0) {
        char byte = 0;
        prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
        char *heap = mmap(NULL, heap_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
        check(heap != MAP_FAILED, "mmap");
        madvise(heap, heap_size, MADV_NOHUGEPAGE);
        memset(heap, 1, heap_size);
        do
            life_cycle();
        while (write(answers[1], &byte, 1) == 1 && read(requests[0], &byte, 1) == 1 && byte);
        _exit(0);
    }
    hosts[index][0] = answers[0];
    hosts[index][1] = requests[1];
    check(read(answers[0], chunk, 1) == 1, "starting a host");
}

static void ask_host(int index)
{
    check(write(hosts[index][1], "1", 1) == 1 && read(hosts[index][0], chunk, 1) == 1, "a host");
}

static void small_host(void)
{
    ask_host(0);
}

static void large_host(void)
{
    ask_host(1);
}

static void pipe_out(void)
{
    int ends[2];
    size_t total = 0;
    check(pipe2(ends, O_CLOEXEC) == 0, "pipe");
    pid_t pid = start(writer_argv, ends[1], STDOUT_FILENO);
    close(ends[1]);
    for (ssize_t length; (length = read(ends[0], chunk, CHUNK)) > 0;)
        total += (size_t)length;
    close(ends[0]);
    finish(pid);
    check(total == STREAM_SIZE, "reading a pipe");
}

static void pipe_in(void)
{
    int ends[2];
    check(pipe2(ends, O_CLOEXEC) == 0, "pipe");
    pid_t pid = start(reader_argv, ends[0], STDIN_FILENO);
    close(ends[0]);
    for (size_t total = 0; total < STREAM_SIZE; total += CHUNK)
        check(write(ends[1], chunk, CHUNK) == CHUNK, "writing a pipe");
    close(ends[1]);
    finish(pid);
}

static void finish_job(sandbox_job *job)
{
    sandbox_result *result = NULL;
    check(sandbox_job_wait(job, SANDBOX_FOREVER, &result, &err) == 0 && result->ok, "a job");
    sandbox_result_free(result);
    sandbox_job_free(job);
}

static void stream_out(void)
{
    sandbox_job *job = NULL;
    size_t total = 0;
    check(sandbox_spawn(live, writer_argv, NULL, &job, &err) == 0, "sandbox_spawn");
    for (ptrdiff_t length;
         (length = sandbox_job_read(job, SANDBOX_STDOUT, chunk, CHUNK, SANDBOX_FOREVER, &err)) > 0;)
        total += (size_t)length;
    check(total == STREAM_SIZE, "sandbox_job_read");
    finish_job(job);
}

static void stream_in(void)
{
    sandbox_job *job = NULL;
    check(sandbox_spawn(live, reader_argv, NULL, &job, &err) == 0, "sandbox_spawn");
    for (size_t left = STREAM_SIZE; left > 0;) {
        ptrdiff_t sent =
            sandbox_job_write(job, chunk, left < CHUNK ? left : CHUNK, SANDBOX_FOREVER, &err);
        check(sent > 0, "sandbox_job_write");
        left -= (size_t)sent;
    }
    sandbox_job_close(job, SANDBOX_STDIN, &err);
    finish_job(job);
}

static int by_value(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

/*
 * The first contestant is the baseline. The order is shuffled for each round, since the kernel
 * clears up after one run during the next.
 */
static void race(const char *title, const struct contestant *contestants, size_t count,
                 size_t rounds)
{
    size_t order[] = {0, 1, 2};
    double *times = calloc(count * rounds, sizeof *times);
    check(times, "calloc");
    for (size_t round = 0; round < rounds; round++) {
        for (size_t i = 0; i < count; i++) {
            size_t pick = i + (size_t)lrand48() % (count - i);
            size_t who = order[pick];
            order[pick] = order[i];
            order[i] = who;
            double began = now();
            contestants[who].run();
            times[who * rounds + round] = (now() - began) * 1000;
        }
    }

    printf("\n%-46s %10s %10s %7s\n", title, "median ms", "p99 ms", "ratio");
    for (size_t i = 0; i < count; i++) {
        double *own = times + i * rounds;
        qsort(own, rounds, sizeof *own, by_value);
        printf("  %-44s %10.3f %10.3f %7.2f\n", contestants[i].name, own[rounds / 2],
               own[rounds * 99 / 100], own[rounds / 2] / times[rounds / 2]);
    }
    free(times);
}

#define RACE(title, rounds, ...)                                                                   \
    do {                                                                                           \
        const struct contestant entrants[] = {__VA_ARGS__};                                        \
        race(title, entrants, COUNT(entrants), rounds);                                            \
    } while (0)

static void run_all(size_t rounds)
{
    sandbox_info info = {.size = sizeof info};
    start_host(0, 4096);
    start_host(1, LARGE_HEAP);
    check(sandbox_create(NULL, &live, &err) == 0 && sandbox_get_info(live, &info, &err) == 0,
          "sandbox_create");
    printf("== As user %d, with", (int)geteuid());
    for (uint64_t layer = 1; sandbox_layer_name(layer); layer <<= 1)
        if (info.layers & layer)
            printf(" %s", sandbox_layer_name(layer));
    printf("\n");

    RACE("a life cycle, by the size of the host", rounds, {"small", small_host},
         {"2 GiB of touched heap", large_host});
    RACE("1 GiB from a command's stdout", rounds / 100 + 1, {"a plain pipe", pipe_out},
         {"sandbox_job_read", stream_out});
    RACE("1 GiB to a command's stdin", rounds / 100 + 1, {"a plain pipe", pipe_in},
         {"sandbox_job_write", stream_in});
    check(sandbox_destroy(live, &err) == 0, "sandbox_destroy");
    for (int i = 0; i < 2; i++)
        check(write(hosts[i][1], "", 1) == 1 && wait(NULL) > 0, "stopping a host");
}

int main(int argc, char **argv)
{
    size_t rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : 1000;
    check(rounds > 0, "reading the number of rounds");
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    run_all(rounds);
    if (geteuid() != 0)
        return 0;
    printf("\n");
    check(chdir("/") == 0 && setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0,
          "becoming an ordinary user");
    run_all(rounds);
    return 0;
}
