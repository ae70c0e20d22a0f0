#include "support.h"

#include <dirent.h>
#include <limits.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

_Thread_local sandbox_error err;

enum kind {
    MEMORY,
    RESULT,
    CHANGES,
    JOB,
    POOL,
    BOX
};

static struct belonging {
    struct belonging *next;
    enum kind kind;
    void *thing;
} * belongings;
static pthread_mutex_t belongings_lock = PTHREAD_MUTEX_INITIALIZER;
static char folder[] = "/var/tmp/agentbox-test-XXXXXX";
static bool folder_made;

static void *own(enum kind kind, void *thing)
{
    struct belonging *entry = malloc(sizeof *entry);
    if (!entry || !thing)
        abort();
    pthread_mutex_lock(&belongings_lock);
    *entry = (struct belonging){belongings, kind, thing};
    belongings = entry;
    pthread_mutex_unlock(&belongings_lock);
    return thing;
}

void *keep(void *memory)
{
    return own(MEMORY, memory);
}

sandbox_changes *keep_changes(sandbox_changes *changes)
{
    return own(CHANGES, changes);
}

sandbox *newest_box(void)
{
    const struct belonging *entry = belongings;
    while (entry && !(entry->kind == BOX && entry->thing))
        entry = entry->next;
    return entry ? entry->thing : NULL;
}

void tidy_up(void)
{
    if (folder_made)
        on_host(text("chmod -R u+rwx %s; rm -rf %s", folder, folder));
    folder_made = false;
    for (struct belonging *entry; (entry = belongings); free(entry)) {
        belongings = entry->next;
        if (entry->kind == MEMORY)
            free(entry->thing);
        else if (entry->kind == RESULT)
            sandbox_result_free(entry->thing);
        else if (entry->kind == CHANGES)
            sandbox_changes_free(entry->thing);
        else if (entry->kind == JOB)
            sandbox_job_free(entry->thing);
        else if (entry->kind == POOL)
            sandbox_pool_destroy(entry->thing, NULL);
        else
            sandbox_destroy(entry->thing, NULL);
    }
}

const char *text(const char *format, ...)
{
    char *made = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&made, format, arguments);
    va_end(arguments);
    return keep(length < 0 ? NULL : made);
}

const char *kit(const char *name)
{
    char *program = keep(realpath("/proc/self/exe", NULL));
    return text("%.*s/%s", (int)(strrchr(program, '/') - program), program, name);
}

const char *host_path(const char *name)
{
    if (!folder_made && (!mkdtemp(folder) || chmod(folder, 0755) < 0))
        cr_assert_fail("make %s: %s", folder, strerror(errno));
    folder_made = true;
    return text("%s/%s", folder, name);
}

const char *host_file(const char *name, const char *content)
{
    const char *path = host_path(name);
    FILE *file = fopen(path, "we");
    cr_assert(file && fputs(content, file) >= 0 && fclose(file) == 0, "write %s", path);
    return path;
}

const char *host_folder(const char *name)
{
    const char *path = host_path(name);
    cr_assert_eq(mkdir(path, 0755), 0);
    return path;
}

static const char *read_all(FILE *file)
{
    char *content = NULL;
    size_t size = 0;
    if (file && getdelim(&content, &size, '\0', file) > 0)
        return keep(content);
    free(content);
    return "";
}

const char *read_host(const char *path)
{
    FILE *file = fopen(path, "re");
    const char *content = read_all(file);
    if (file)
        (void)fclose(file);
    return content;
}

const char *with_names(const char *script)
{
    return text("probe=%s attack=%s agentbox=%s lock=%s/lock\n%s", PROBE, kit("attack"),
                kit("agentbox"), folder, script);
}

const char *on_host(const char *script)
{
    const char *line = text("exec 2>&1 </dev/null; %s", with_names(script));
    FILE *shell = popen(line, "re"); // NOLINT(cert-env33-c): the tests' own scripts
    const char *output = read_all(shell);
    if (shell)
        pclose(shell);
    return output;
}

void warm_up(const sandbox_options *options)
{
    for (int i = 0; i < 6; i++) {
        sandbox *box = NULL;
        sandbox_create(options, &box, NULL);
        sandbox_destroy(box, NULL);
    }
}

/* A sandbox with no mount can come from the mold, so it gets a copy of the kit's guests. */
static int copy_kit_into(sandbox *box)
{
    int status = sandbox_copy_in(box, PROBE, PROBE, NULL, &err);
    return status ?: sandbox_copy_in(box, kit("attack"), kit("attack"), NULL, &err);
}

/* The settings of the machine under test come from the environment; see tests/run-suite. */
static sandbox_options for_this_machine(const sandbox_options *options)
{
    sandbox_options chosen = options ? *options : *OPTIONS();
    const char *required = getenv("AGENTBOX_TEST_REQUIRE");
    chosen.cgroup_parent = chosen.cgroup_parent ?: getenv("AGENTBOX_TEST_CGROUP_PARENT");
    chosen.isolation = chosen.isolation ?: LEVEL;
    if (required)
        OK(sandbox_options_set(&chosen, "require", required, &err));
    return chosen;
}

int try_pool(const sandbox_options *options, const sandbox_pool_options *pooling,
             sandbox_pool **pool)
{
    sandbox_options chosen = for_this_machine(options);
    int status = sandbox_pool_create(&chosen, pooling, pool, &err);
    if (status == 0)
        own(POOL, *pool);
    return status;
}

sandbox_pool *new_pool(const sandbox_options *options, const sandbox_pool_options *pooling)
{
    sandbox_pool *pool = NULL;
    OK(try_pool(options, pooling, &pool));
    return pool;
}

sandbox *acquire(sandbox_pool *pool, const sandbox_lease *lease)
{
    sandbox *box = NULL;
    OK(sandbox_pool_acquire(pool, lease, &box, &err));
    return own(BOX, box);
}

static bool is_forked(void)
{
    return getenv("AGENTBOX_TEST_FORKED");
}

static int create_forked(const sandbox_options *options, sandbox **box)
{
    sandbox_pool *pool = NULL;
    sandbox_pool_info info = {sizeof info};
    int status = try_pool(options, POOLING(.pool_size = 1, .preload = ARGV("subprocess")), &pool);
    if (status < 0)
        return status;
    OK(sandbox_pool_get_info(pool, &info, &err));
    if (options->mount_count == 1 && !options->trace_network) /* others may rule one out */
        SAME(info.template_problem, "");
    return sandbox_pool_acquire(pool, NULL, box, &err);
}

int try_box(const sandbox_options *options, const char *const *mounts, sandbox **box)
{
    sandbox_mount list[8] = {{.size = sizeof *list, .host = kit("")}};
    sandbox_options chosen = for_this_machine(options);
    chosen.mounts = list;
    for (chosen.mount_count = 1; mounts && *mounts; mounts++)
        list[chosen.mount_count++] = (sandbox_mount){.size = sizeof *list, .spec = *mounts};
    bool warm = getenv("AGENTBOX_TEST_WARM");
    if (warm && chosen.mount_count == 1)
        chosen.mount_count = 0;
    if (warm)
        warm_up(&chosen);
    int status = is_forked() ? create_forked(&chosen, box) : sandbox_create(&chosen, box, &err);
    if (status == 0)
        own(BOX, *box);
    if (status == 0 && chosen.isolation == LEVEL)
        cr_assert_eq((layers_of(*box) & SANDBOX_LAYER_OWN_KERNEL) != 0, nested());
    return status == 0 && chosen.mount_count == 0 ? copy_kit_into(*box) : status;
}

sandbox *new_box(const sandbox_options *options, const char *const *mounts)
{
    sandbox *box = NULL;
    OK(try_box(options, mounts, &box));
    return box;
}

static void *disown(void *thing)
{
    pthread_mutex_lock(&belongings_lock);
    for (struct belonging *entry = belongings; entry; entry = entry->next)
        if (entry->thing == thing)
            entry->thing = NULL;
    pthread_mutex_unlock(&belongings_lock);
    return thing;
}

int destroy(sandbox *box)
{
    return sandbox_destroy(disown(box), &err);
}

int destroy_pool(sandbox_pool *pool)
{
    return sandbox_pool_destroy(disown(pool), &err);
}

uint64_t layers_of(sandbox *box)
{
    sandbox_info info = {.size = sizeof info};
    OK(sandbox_get_info(box, &info, &err));
    return info.layers;
}

const char *workspace_of(sandbox *box)
{
    sandbox_info info = {.size = sizeof info};
    OK(sandbox_get_info(box, &info, &err));
    return text("%s", info.workspace);
}

const sandbox_result *run(sandbox *box, const char *const *argv, const sandbox_command *command)
{
    sandbox_result *result = NULL;
    OK(sandbox_exec(box, argv, command, &result, &err));
    return own(RESULT, result);
}

const sandbox_result *sh(sandbox *box, const char *script)
{
    return run(box, SH(script), COMMAND(.timeout = 200));
}

const char *inside(sandbox *box, const char *script)
{
    const char *merged = text("exec 2>&1\n%s", script);
    if (!is_forked())
        return sh(box, merged)->out.data;
    /* The interpreter stands between the script and the runner that $PPID is meant to name. */
    const char *cell = text("import os, subprocess\n_ = subprocess.run(['sh', '-c', "
                            "f'PPID={os.getppid()} ' + r'''%s\n'''], stdin=subprocess.DEVNULL)",
                            with_names(merged));
    return run_code(box, cell, NULL)->out.data;
}

const sandbox_result *run_code(sandbox *box, const char *source, const sandbox_code_options *code)
{
    sandbox_result *result = NULL;
    OK(sandbox_run_code(box, source, code ?: CODE(.timeout = 200), &result, &err));
    return own(RESULT, result);
}

const char *value_of(sandbox *box, const char *source)
{
    const sandbox_result *result = run_code(box, source, NULL);
    cr_assert(result->ok, "%s: %s\n%s%s", source, result->message, result->err.data,
              result->raised ? result->raised->traceback : "");
    return result->text ?: "";
}

sandbox_job *spawn(sandbox *box, const char *script, const sandbox_command *command)
{
    sandbox_job *job = NULL;
    OK(sandbox_spawn(box, SH(script), command, &job, &err));
    return own(JOB, job);
}

const sandbox_result *finish(sandbox_job *job)
{
    sandbox_result *result = NULL;
    OK(sandbox_job_wait(job, 100, &result, &err));
    return own(RESULT, result);
}

const char *read_until(sandbox_job *job, const char *words)
{
    const size_t size = 65536;
    char *got = keep(calloc(size, 1));
    for (size_t used = 0; !words || !strstr(got, words); used++) {
        ptrdiff_t length = sandbox_job_read(job, SANDBOX_STDOUT, got + used, 1, 60, &err);
        if (length == 0 && !words)
            break;
        if (length != 1 || used == size - 2)
            cr_assert_fail("waited for '%s' but got only '%s'", words ?: "the end", got);
    }
    return got;
}

int listen_unix(const char *name, int type)
{
    struct sockaddr_un address = {AF_UNIX};
    (void)snprintf(address.sun_path, sizeof address.sun_path, "%s", name);
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    int listener = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    cr_assert(bind(listener, (void *)&address, sizeof address) == 0 &&
              (type == SOCK_DGRAM || listen(listener, 8) == 0) &&
              (name[0] == '@' || chmod(name, 0777) == 0));
    return listener;
}

int listen_on_loopback(int type, int *port)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, type | SOCK_CLOEXEC, 0);
    cr_assert(bind(listener, (void *)&address, size) == 0 &&
              (type == SOCK_DGRAM || listen(listener, 8) == 0) &&
              getsockname(listener, (void *)&address, &size) == 0);
    *port = ntohs(address.sin_port);
    return listener;
}

size_t count_descriptors(void)
{
    size_t count = 0;
    for (int fd = 0; fd < 1024; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

const char *pattern(size_t length)
{
    char *bytes = keep(malloc(length));
    uint64_t state = 1;
    for (size_t i = 0; i < length; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        bytes[i] = (char)(state >> 56);
    }
    return bytes;
}

const char *in_log(const char *expression)
{
    const char *program =
        text("import json\nR = [json.loads(line) for line in open('%s', encoding='utf-8')]\n"
             "def of(event, *keys):\n"
             "    return [' '.join(str(r[k]) for k in keys) if keys else r for r in R if "
             "r['event'] == event]\n"
             "print(%s, end='')\n",
             host_path("log"), expression);
    return on_host(text("/usr/bin/python3 -IS %s", host_file("question.py", program)));
}
