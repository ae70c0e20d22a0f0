#include "controls.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include "catalog.h"
#include "machine.h"
#include "steps.h"
#include "verdict.h"

enum {
    SHORT_PATIENCE = 2
};

static const struct scenario plain = {"controls", NULL};
static struct run sound, run;

/* The library is told that these calls worked, so it reports the layer as in force. */
static const struct lie {
    enum role role;
    const char *call;
    uint64_t layer; /* without which there is nothing to miss */
    const char *verdict;
} lies[] = {
    {INIT, "seccomp", 0, "Seccomp"},
    {INIT, "landlock_restrict_self", SANDBOX_LAYER_LANDLOCK, "Landlock"},
    {INIT, "prlimit64", 0, "rlimit"},
    {INIT, "mount_setattr", 0, "mount /"},
    {INIT, "unshare", SANDBOX_LAYER_CGROUP_MEMORY, "/proc/self/cgroup"},
    {KEEPER, "unlinkat", SANDBOX_LAYER_CGROUP_MEMORY, "leaked a cgroup"},
};

static int leak_descriptor(sandbox *box, const char *name)
{
    (void)box, (void)name;
    return open("/dev/null", O_RDONLY | O_CLOEXEC) < 0;
}

static int leak_memory(sandbox *box, const char *name)
{
    sandbox_reply *reply = NULL;
    (void)name;
    return sandbox_stat(box, ".", &reply, &err);
}

static int hang(sandbox *box, const char *name)
{
    (void)box, (void)name;
    return (int)sleep(60);
}

static int leak_process(sandbox *box, const char *name)
{
    pid_t child = fork();
    if (child == 0)
        _exit(fork() == 0 ? hang(box, name) : 0);
    return child < 0 || waitpid(child, NULL, 0) < 0;
}

static int crash(sandbox *box, const char *name)
{
    (void)box, (void)name;
    (void)signal(SIGABRT, SIG_IGN); /* the tracer sees it all the same, and no core is dumped */
    return raise(SIGABRT);
}

static int fail_vaguely(sandbox *box, const char *name)
{
    (void)box;
    return note_error(name, SANDBOX_ERR_CAPACITY);
}

static int spoil_file(sandbox *box, const char *name)
{
    char path[32];
    (void)snprintf(path, sizeof path, "%s/stray", name);
    return sandbox_write_file(box, path, "", 0, &err) ?: copy_trees(box, name);
}

static void loosen(const char *cgroup, void *unused)
{
    char path[4200];
    (void)unused;
    (void)snprintf(path, sizeof path, "%s/memory.max", cgroup);
    bool v2 = access(path, F_OK) == 0;
    if (!v2)
        (void)snprintf(path, sizeof path, "%s/cpu.cfs_quota_us", cgroup);
    int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file >= 0) {
        dprintf(file, v2 ? "max" : "-1");
        close(file);
    }
}

static int lift_limit(sandbox *box, const char *name)
{
    (void)box, (void)name;
    return visit_cgroups(loosen, NULL) == 0;
}

static const struct misdeed {
    struct scenario scenario;
    uint64_t layer;
    unsigned patience;
    const char *verdict;
} misdeeds[] = {
    {{"an open file", leak_descriptor}, 0, 0, "leaked a descriptor"},
    {{"a reply kept", leak_memory}, 0, 0, "leaked memory"},
    {{"a daemon", leak_process}, 0, SHORT_PATIENCE, "leaked a process"},
    {{"a sleep", hang}, 0, SHORT_PATIENCE, "hung"},
    {{"an abort", crash}, 0, 0, "crashed"},
    {{"an empty error", fail_vaguely}, 0, 0, "unclear error"},
    {{"a stray file", spoil_file}, 0, 0, "wrong result"},
    {{"a limit lifted", lift_limit}, SANDBOX_LAYER_CGROUP_CPU, 0, "a layer differs"},
};

static bool is_missed(const char *damage, const char *verdict, const char *wanted)
{
    bool missed = !verdict || !strstr(verdict, wanted);
    printf("%s %s: %s\n", missed ? "FAILED to notice" : "noticed", damage, verdict ?: "no verdict");
    return missed;
}

static bool misses_lie(const struct lie *lie)
{
    struct fault fault = {PRETEND, lie->role, call_named(lie->call), 1};
    if (lie->layer & ~sound.record.info.layers)
        return false;
    trace(&plain, fault, &run);
    if (!run.record.struck && lie->layer) /* v2 needs no second cgroup namespace */
        return false;
    return is_missed(lie->call, judge(&run, &sound, fault), lie->verdict);
}

static bool misses_misdeed(const struct misdeed *misdeed)
{
    struct fault fault = {NO_FAULT, .patience = misdeed->patience};
    if (misdeed->layer & ~sound.record.info.layers)
        return false;
    trace(&misdeed->scenario, fault, &run);
    return is_missed(misdeed->scenario.name, judge(&run, &sound, fault), misdeed->verdict);
}

/* In namespaces of its own, which take the mount with them. */
static bool misses_mount(void)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0 || mount("tree", "out", "", MS_BIND, "") < 0)
            give_up("make a mount");
        memcpy(&run, &sound, sizeof run);
        run.mounts = count_mounts();
        _exit(is_missed("a mount", judge(&run, &sound, (struct fault){0}), "leaked a mount"));
    }
    return child < 0 || waitpid(child, &status, 0) < 0 || status != 0;
}

static bool misses_damage(const struct scenario *scenario, const struct damage *damage)
{
    struct scenario spoilt = *scenario;
    struct fault fault = {NO_FAULT};
    if (damage->call)
        fault = (struct fault){PRETEND, damage->role, call_named(damage->call), 1};
    spoilt.spoil = damage->spoil;
    spoilt.work = damage->work ?: spoilt.work;
    trace(&spoilt, fault, &run);
    return is_missed(damage->name, judge(&run, &sound, fault), damage->verdict);
}

unsigned run_controls_of(const struct feature *feature)
{
    unsigned missed = 0;
    make_sound_run(&feature->scenario, &sound);
    for (size_t i = 0; i < COUNT(feature->controls) && feature->controls[i].name; i++)
        missed += misses_damage(&feature->scenario, &feature->controls[i]);
    return missed;
}

unsigned run_controls(void)
{
    make_sound_run(&plain, &sound);
    unsigned missed = misses_mount();
    for (size_t i = 0; i < COUNT(lies); i++)
        missed += misses_lie(&lies[i]);
    for (size_t i = 0; i < COUNT(misdeeds); i++)
        missed += misses_misdeed(&misdeeds[i]);
    return missed;
}
