/*
 * The soak test. Start it through tests/fault/run-apart.
 *
 *   soak [--timed] CYCLES [cycles|crowd|neighbours|features|FEATURE]
 *
 * The features gvisor and wasm need runsc and Wasmtime, and "features" is all the others.
 * With --timed, which wants an idle machine, it also bounds how late a timeout may be.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "servers.h"
#include "soak.h"

enum {
    PARTING_TIME = 60
};

static const struct part {
    const char *name;
    void (*run)(const struct plan *plan);
    const char *control;
} parts[] = {{"cycles", run_cycles}, {"crowd", run_crowd}, {"neighbours", run_neighbours}};

static void on_alarm(int signal)
{
    static const char text[] = "FAILED: a helper outlived its host\n";
    (void)signal;
    _exit(write(STDOUT_FILENO, text, sizeof text - 1) < 0 ? 2 : 1);
}

/* The part runs in a host of its own, so that this process can see what that leaves behind. */
static bool passes(const struct part *part, const struct plan *plan)
{
    int status = 0;
    size_t mounts = count_mounts();
    empty_folder("out");
    empty_folder(quick_folder());
    pid_t host = fork();
    if (host == 0) {
        expect_failure(part->control);
        part->run(plan);
        exit(part->control != NULL);
    }
    if (host < 0 || waitpid(host, &status, 0) < 0)
        give_up("run the host");

    alarm(PARTING_TIME);
    while (wait(NULL) > 0)
        continue;
    alarm(0);
    size_t cgroups = visit_cgroups(NULL, NULL);
    if (cgroups > 0 || count_mounts() > mounts)
        fail("%zu cgroups are left, and %zu mounts of %zu", cgroups, count_mounts(), mounts);
    printf("%s%s: %s, with no process, cgroup or mount left\n", part->name,
           part->control ? ", its control" : "", status == 0 ? "passed" : "FAILED");
    return status == 0;
}

static void prepare(void)
{
    limit_descriptors(USUAL_DESCRIPTORS);
    make_folder("out");
    start_servers();
    if (prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) < 0 || signal(SIGALRM, on_alarm) == SIG_ERR ||
        setvbuf(stdout, NULL, _IOLBF, 0) != 0)
        give_up("get ready");
}

static bool is_chosen(const char *name, const char *choice)
{
    return !choice || strcmp(choice, name) == 0;
}

int main(int argc, char **argv)
{
    bool timed = argc > 1 && strcmp(argv[1], "--timed") == 0;
    char **rest = argv + 1 + timed;
    struct plan plan = {rest[0] ? strtoul(rest[0], NULL, 10) : 0, timed};
    size_t tried = 0;
    size_t passed = 0;
    prepare();
    for (size_t i = 0; plan.cycles > 0 && i < COUNT(parts); i++) {
        if (is_chosen(parts[i].name, rest[1])) {
            tried++;
            passed += passes(&parts[i], &plan);
        }
    }
    for (plan.routine = routines; plan.cycles > 0 && plan.routine->name; plan.routine++) {
        const char *name = plan.routine->name;
        if (is_chosen(name, rest[1]) ||
            (is_chosen("features", rest[1]) && !plan.routine->needs_runtime)) {
            tried++;
            passed += passes(&(struct part){name, run_routine, plan.routine->control}, &plan) &&
                      passes(&(struct part){name, run_routine}, &plan);
        }
    }
    if (tried == 0)
        (void)fputs("usage: soak [--timed] CYCLES [cycles|crowd|neighbours|features|FEATURE]\n",
                    stderr);
    return tried == 0 ? 2 : passed < tried;
}
