/*
 * One contestant of race.py, which does its work when asked and says how long it took.
 *
 *   worker cycle LEVEL        create + exec /bin/true + destroy; more arguments replace the command
 *   worker fresh CODE         create + a cell + destroy
 *   worker inside ARGV...     a command in a live sandbox
 *   worker cell CODE          a cell in a live interpreter
 *   worker pool               /bin/true in a pool's sandbox, which is then destroyed
 *   worker pool CODE [MODULE] the same with a cell
 *   worker changes ARGV...    listing what that command changed in a live sandbox
 *   worker spawn ARGV...      posix_spawn and wait; an argument "@" becomes a name of its own
 *
 * Each sandbox has $BENCH_MOUNT, $BENCH_IMAGE, $BENCH_HOST, $BENCH_AUDIT and $BENCH_TENANT, if they
 * are set. A request is a line: THREADS ROUNDS. The answer is a line with two times for each round,
 * in milliseconds: of the whole, and of its create. With 0 threads, a cycle's sandboxes are left
 * alive. $BENCH_LEVEL is the level of the other modes.
 */
#include <agentbox.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_THREADS = 64,
    MOST_ARGUMENTS = 128
};

struct times {
    double whole, create;
};

static const char *const true_argv[] = {"/bin/true", NULL};
static const char *mode;
static const char *const *arguments;
static sandbox_options options = {.size = sizeof options};
static sandbox *live;
static sandbox_pool *pool;
static _Thread_local sandbox_error err;
static struct times *times;
static size_t rounds;
static bool crowding;
static atomic_size_t begun;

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

static void run_in(sandbox *box, const char *const *argv)
{
    sandbox_result *result = NULL;
    check(sandbox_exec(box, argv, NULL, &result, &err) == 0, "sandbox_exec");
    check(result->ok, result->err.data);
    sandbox_result_free(result);
}

static void run_cell_in(sandbox *box)
{
    sandbox_result *result = NULL;
    check(sandbox_run_code(box, arguments[0], NULL, &result, &err) == 0, "sandbox_run_code");
    check(result->ok && (result->text || result->out.length > 0), result->message);
    sandbox_result_free(result);
}

static void run_in_pool(void)
{
    const sandbox_lease lease = {sizeof lease, .quick_destroy = 1};
    sandbox *box = NULL;
    check(sandbox_pool_acquire(pool, &lease, &box, &err) == 0, "sandbox_pool_acquire");
    if (arguments[0])
        run_cell_in(box);
    else
        run_in(box, true_argv);
    check(sandbox_destroy(box, &err) == 0, "sandbox_destroy");
}

static void list_changes(void)
{
    sandbox_changes *changes = NULL;
    check(sandbox_get_changes(live, &changes, &err) == 0 && changes->count > 0,
          "sandbox_get_changes");
    sandbox_changes_free(changes);
}

static void spawn(void)
{
    static atomic_uint names;
    const char *argv[MOST_ARGUMENTS] = {0};
    char name[48];
    pid_t pid = 0;
    int status = 0;
    (void)snprintf(name, sizeof name, "bench-%d-%u", getpid(), names++);
    for (size_t i = 0; arguments[i] && i < MOST_ARGUMENTS - 1; i++)
        argv[i] = strcmp(arguments[i], "@") == 0 ? name : arguments[i];
    check(argv[0] && posix_spawn(&pid, argv[0], NULL, NULL, (char **)argv, environ) == 0 &&
              waitpid(pid, &status, 0) == pid && status == 0,
          arguments[0]);
}

static struct times work(void)
{
    sandbox *box = NULL;
    double began = now();
    double created = began;
    if (pool) {
        run_in_pool();
    } else if (strcmp(mode, "cell") == 0) {
        run_cell_in(live);
    } else if (strcmp(mode, "changes") == 0) {
        list_changes();
    } else if (live) {
        run_in(live, arguments);
    } else if (strcmp(mode, "spawn") == 0) {
        spawn();
    } else {
        check(sandbox_create(&options, &box, &err) == 0, "sandbox_create");
        created = now();
        if (strcmp(mode, "fresh") == 0)
            run_cell_in(box);
        else
            run_in(box, arguments[1] ? arguments + 1 : true_argv);
        check(crowding || sandbox_destroy(box, &err) == 0, "sandbox_destroy");
    }
    return (struct times){now() - began, created - began};
}

static void *take_rounds(void *unused)
{
    for (size_t round; (round = begun++) < rounds;)
        times[round] = work();
    return unused;
}

static void answer(FILE *out, size_t count)
{
    pthread_t threads[MOST_THREADS];
    times = calloc(rounds, sizeof *times);
    check(times && count <= MOST_THREADS, "the request");
    begun = 0;
    crowding = count == 0;
    for (size_t i = 1; i < count; i++)
        check(pthread_create(&threads[i], NULL, take_rounds, NULL) == 0, "pthread_create");
    take_rounds(NULL);
    for (size_t i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < rounds; i++)
        (void)fprintf(out, "%.4f %.4f ", times[i].whole, times[i].create);
    check(fputc('\n', out) > 0 && fflush(out) == 0, "answering");
    free(times);
}

int main(int argc, char **argv)
{
    char line[64];
    /* What is spawned gets neither end of the talk. */
    FILE *in = fdopen(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3), "r");
    FILE *out = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3), "w");
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    check(argc > 1 && in && out && dup2(null, STDIN_FILENO) >= 0 && dup2(null, STDOUT_FILENO) >= 0,
          "starting");
    static sandbox_mount mount = {.size = sizeof mount};
    mount.spec = getenv("BENCH_MOUNT");
    options.mounts = &mount;
    options.mount_count = mount.spec != NULL;
    static sandbox_host host = {.size = sizeof host};
    host.name = getenv("BENCH_HOST");
    options.allow_hosts = &host;
    options.allow_host_count = host.name != NULL;
    options.image = getenv("BENCH_IMAGE");
    options.data_folder = "data";
    options.audit = getenv("BENCH_AUDIT");
    options.tenant = getenv("BENCH_TENANT");
    options.state_folder = options.tenant ? "state" : NULL;
    mode = argv[1];
    arguments = (const char *const *)argv + 2;
    const char *level = strcmp(mode, "cycle") == 0 ? arguments[0] : getenv("BENCH_LEVEL");
    if (level)
        check(sandbox_options_set(&options, "isolation", level, &err) == 0, "the level");
    const sandbox_pool_options pooling = {sizeof pooling, 8, arguments[0] ? arguments + 1 : NULL};
    if (strcmp(mode, "pool") == 0)
        check(sandbox_pool_create(&options, &pooling, &pool, &err) == 0, "sandbox_pool_create");
    if (strcmp(mode, "inside") == 0 || strcmp(mode, "cell") == 0 || strcmp(mode, "changes") == 0)
        check(sandbox_create(&options, &live, &err) == 0, "sandbox_create");
    if (strcmp(mode, "changes") == 0)
        run_in(live, arguments);
    while (fgets(line, sizeof line, in)) {
        char *rest = line;
        size_t threads = strtoul(rest, &rest, 10);
        rounds = strtoul(rest, NULL, 10);
        answer(out, threads);
    }
    return 0;
}
