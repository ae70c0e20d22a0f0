/*
 * Telling from the host whether a guest's process lives, by a file that it locks. A kernel of the
 * guest's own keeps its locks to itself. There the runtime's open file shows, and since gVisor
 * caches those, its guest is asked too.
 */
#include <glob.h>
#include <stdlib.h>

#include "support.h"

static struct flock find_lock(const char *path)
{
    struct flock lock = {.l_type = F_WRLCK};
    int file = open(path, O_RDONLY | O_CLOEXEC);
    cr_assert_eq(fcntl(file, F_GETLK, &lock), 0);
    close(file);
    return lock;
}

static const char *name_of(pid_t pid)
{
    return read_host(text("/proc/%d/comm", pid));
}

static pid_t parent_of(pid_t pid)
{
    const char *parent = strstr(read_host(text("/proc/%d/status", pid)), "PPid:");
    return parent ? (pid_t)strtol(parent + strlen("PPid:"), NULL, 10) : 0;
}

static bool has_open(pid_t pid, const struct stat *wanted)
{
    glob_t files = {0};
    struct stat status;
    bool found = false;
    glob(text("/proc/%d/fd/*", pid), GLOB_NOSORT, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++)
        found |= stat(files.gl_pathv[i], &status) == 0 && status.st_dev == wanted->st_dev &&
                 status.st_ino == wanted->st_ino;
    globfree(&files);
    return found;
}

/* Returns 0 if no runtime has it open. runsc starts its parts as /proc/self/exe. */
static pid_t runtime_holding(const char *path)
{
    glob_t processes = {0};
    struct stat wanted;
    pid_t found = 0;
    cr_assert_eq(stat(path, &wanted), 0);
    glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &processes);
    for (size_t i = 0; i < processes.gl_pathc && !found; i++) {
        pid_t pid = (pid_t)strtol(processes.gl_pathv[i] + strlen("/proc/"), NULL, 10);
        const char *name = in_gvisor() ? "exe\n" : "qemu-system-x86\n";
        found = strcmp(name_of(pid), name) == 0 && has_open(pid, &wanted) ? pid : 0;
    }
    globfree(&processes);
    /* Its stubs share its files, and come first when pids have wrapped. */
    while (found && strcmp(name_of(parent_of(found)), "exe\n") == 0)
        found = parent_of(found);
    return found;
}

static bool is_free_inside(const char *path)
{
    sandbox_result *result = NULL;
    sandbox *box = newest_box();
    bool free = box && sandbox_exec(box, ARGV(PROBE, "unlocked", path), NULL, &result, NULL) == 0 &&
                strcmp(result->out.data, "ok\n") == 0;
    sandbox_result_free(result);
    return free;
}

bool is_locked(const char *path)
{
    if (!nested())
        return find_lock(path).l_type != F_UNLCK;
    return runtime_holding(path) && !(in_gvisor() && is_free_inside(path));
}

void await_unlocked(const char *path)
{
    int file = open(path, O_RDWR | O_CLOEXEC);
    alarm(60); /* sooner than a probe gives up by itself */
    while (nested() && is_locked(path))
        usleep(20000);
    cr_assert_eq(fcntl(file, F_SETLKW, &(struct flock){.l_type = F_WRLCK}), 0);
    alarm(0);
    close(file);
}

const char *const escapes[] = {
    "(setsid $probe lock $lock &); sleep 60",
    "exec $probe hop $lock",
    /* It waits to be heard, since a runner that is kept stopped may never pass on its "ok". */
    ("$probe lock $lock & read x; kill -STOP $PPID; : >stopping; "
     "while kill -STOP $PPID; do :; done; wait"),
};

sandbox_job *start_escape(sandbox *box, size_t which)
{
    sandbox_job *job = spawn(box, escapes[which], NULL);
    read_until(job, "ok\n");
    if (strstr(escapes[which], "stopping")) {
        cr_assert_eq(sandbox_job_write(job, "\n", 1, patience(), &err), 1);
        inside(box, "until rm stopping 2>/dev/null; do sleep 0.01; done");
    }
    return job;
}

pid_t holder_of(const char *path)
{
    pid_t holder = nested() ? runtime_holding(path) : find_lock(path).l_pid;
    cr_assert(is_locked(path) && holder > 1);
    return holder;
}

pid_t ancestor_of(pid_t pid, int generations)
{
    const char *const names[] = {in_gvisor() ? "runsc\n" : "runner\n", "init\n", "agentbox-keep\n",
                                 "agentbox-spawn\n"};
    for (int i = in_machine(); i < generations; i++) {
        pid = parent_of(pid);
        SAME(name_of(pid), names[i]);
    }
    return pid;
}
