/* What the integration and containment tests share. All that these calls return is freed when the
 * test ends. */
#pragma once

#include <agentbox.h>
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})
#define COMMAND(...) (&(sandbox_command){.size = sizeof(sandbox_command), __VA_ARGS__})
#define OPTIONS(...) (&(sandbox_options){.size = sizeof(sandbox_options), __VA_ARGS__})
#define REQUEST(...) (&(sandbox_request){.size = sizeof(sandbox_request), __VA_ARGS__})
#define CODE(...) (&(sandbox_code_options){.size = sizeof(sandbox_code_options), __VA_ARGS__})
#define POOLING(...) (&(sandbox_pool_options){.size = sizeof(sandbox_pool_options), __VA_ARGS__})
#define TENANT_IN(folder, name)                                                                    \
    (&(sandbox_store){sizeof(sandbox_store), .state_folder = (folder), .tenant = (name)})
#define LEASE(...) (&(sandbox_lease){.size = sizeof(sandbox_lease), __VA_ARGS__})

#define LEVEL level()
/* How a path outside is refused. */
#define UNREACHABLE (in_place() ? EACCES : ENOENT)

#define PROBE kit("probe")
#define SH(script) ARGV("sh", "-c", with_names(script))

#define SUITE(name) TestSuite(name, .fini = tidy_up, .timeout = 240)

#define OK(call) cr_assert_geq((call), 0, "%s: %s", #call, err.message)
#define FAILS(call, wanted_kind, words)                                                            \
    do {                                                                                           \
        cr_assert_eq((call), (wanted_kind), "%s: %s", #call, err.message);                         \
        cr_assert_eq(err.kind, (wanted_kind));                                                     \
        HAS(err.message, words);                                                                   \
    } while (0)
#define FAILS_WITH(call, wanted_errno)                                                             \
    do {                                                                                           \
        cr_assert_eq((call), SANDBOX_ERR_FILE, "%s: %s", #call, err.message);                      \
        cr_assert_eq(err.errnum, (wanted_errno), "%s: %s", #call, err.message);                    \
    } while (0)
#define HAS(text, words)                                                                           \
    do {                                                                                           \
        const char *seen = (text);                                                                 \
        cr_assert(strstr(seen, (words)), "no '%s' in '%.2000s'", (words), seen);                   \
    } while (0)
#define SAME(text, wanted)                                                                         \
    do {                                                                                           \
        const char *seen = (text);                                                                 \
        cr_assert(strcmp(seen, (wanted)) == 0, "%s gave '%.2000s', not '%s'", #text, seen,         \
                  (wanted));                                                                       \
    } while (0)
#define ENDED(result, wanted_reason, wanted_code)                                                  \
    do {                                                                                           \
        const sandbox_result *ended = (result);                                                    \
        cr_assert(ended->reason == (wanted_reason) && ended->exit_code == (wanted_code),           \
                  "%s: %s\n%.1000s", #result, ended->message, ended->err.data);                    \
    } while (0)

extern _Thread_local sandbox_error err;

void tidy_up(void);

/* Skips the test for want of `facility`. In CI it fails, unless AGENTBOX_TEST_ABSENT names it. */
void need(bool present, const char *facility);

/* Whether the sandboxes are at the landlock level. There, the second skips the test, and fails it
 * unless docs/levels.md has `difference` as a row. */
bool in_place(void);
void differs_in_place(const char *difference);

/* The same for the levels with a kernel of their own, whose rows are in docs/isolation.md. */
uint32_t level(void);
bool in_gvisor(void);
bool in_machine(void);
bool nested(void);
void differs_if(bool here, const char *difference);

/* Whether this is the QEMU guest of tests/guest/boot, which can be wrecked at no cost. */
bool is_disposable(void);

/* Seconds after which something that should happen at once is taken not to. */
double patience(void);

__attribute__((format(printf, 1, 2))) const char *text(const char *format, ...);
void *keep(void *memory);
sandbox_changes *keep_changes(sandbox_changes *changes);

/* A file that was built to lie beside the test program. */
const char *kit(const char *name);

/* A path in the test's own folder on the host, and a file made there. */
const char *host_path(const char *name);
const char *host_file(const char *name, const char *content);
const char *host_folder(const char *name);
const char *read_host(const char *path);

/* Every script has $probe, $attack and $agentbox, and $lock for the host's file "lock". */
const char *with_names(const char *script);

/* Runs a script on the host, and returns stdout and stderr. */
const char *on_host(const char *script);

/* Each sandbox can run the kit's programs. `options` and `mounts` may be NULL. */
int try_box(const sandbox_options *options, const char *const *mounts, sandbox **box);
sandbox *new_box(const sandbox_options *options, const char *const *mounts);
/* The same for pools, which have no kit. */
int try_pool(const sandbox_options *options, const sandbox_pool_options *pooling,
             sandbox_pool **pool);
sandbox_pool *new_pool(const sandbox_options *options, const sandbox_pool_options *pooling);
int destroy_pool(sandbox_pool *pool);
sandbox *acquire(sandbox_pool *pool, const sandbox_lease *lease);
/* Makes and destroys a few, so that the next like them is built from parts that were made ahead. */
void warm_up(const sandbox_options *options);
int destroy(sandbox *box);
sandbox *newest_box(void); /* of those not destroyed, or NULL */
uint64_t layers_of(sandbox *box);
const char *workspace_of(sandbox *box);

const sandbox_result *run(sandbox *box, const char *const *argv, const sandbox_command *command);
const sandbox_result *sh(sandbox *box, const char *script);
/* stdout and stderr of a script. */
const char *inside(sandbox *box, const char *script);

const sandbox_result *run_code(sandbox *box, const char *source, const sandbox_code_options *code);
/* The value of a cell that must succeed, or "". */
const char *value_of(sandbox *box, const char *source);

sandbox_job *spawn(sandbox *box, const char *script, const sandbox_command *command);
const sandbox_result *finish(sandbox_job *job);
/* Reads a job's stdout up to and including `words`, or with NULL to its end. */
const char *read_until(sandbox_job *job, const char *words);

/* A canary is a host file that a guest locks with `probe lock`. */
bool is_locked(const char *path);
void await_unlocked(const char *path);
pid_t holder_of(const char *path);

/* Scripts that lock $lock and try to outlive a kill. The function returns once one is under way. */
extern const char *const escapes[3];
sandbox_job *start_escape(sandbox *box, size_t which);

/* Above a command's main process stand its runner (1), init (2), keeper (3) and spawner (4).
 * Under a kernel of its own, 1 is the runtime. */
pid_t ancestor_of(pid_t pid, int generations);

/* Return a listening socket. A leading '@' names an abstract one. */
int listen_unix(const char *name, int type);
int listen_on_loopback(int type, int *port);

/* Makes one system call fail from here on, as an older kernel or a container would. */
void take_away(int number, int errnum);
/* The same, when its first argument has any of `flags`. */
void take_away_with(int number, unsigned flags, int errnum);
/* Puts this process under a seccomp supervisor that lets everything by. */
void take_the_listener(void);

size_t count_descriptors(void);
const char *pattern(size_t length);

/* Prints a Python expression about the host's file "log". R is its records, and of(EVENT) some. */
const char *in_log(const char *expression);
