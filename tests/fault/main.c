/*
 * Fails each system call and allocation of the library in turn, and kills its processes at random.
 * Start it through run-apart.
 *
 *   fault [--every K] SCENARIO|all     its controls, each fault or every Kth, and its kills
 *   fault SCENARIO ROLE [CALL [N]]     shows what each fault led to; CALL may be "killed"
 *   fault kills [SEED]                 in the plainest life
 *   fault controls                     of the checks that all scenarios share
 *
 * A fault is named as a role's Nth call of one kind, which holds however the processes interleave.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "controls.h"
#include "machine.h"
#include "servers.h"
#include "steps.h"
#include "verdict.h"

enum {
    SOUND_RUNS = 3,
    KILLS_PER_ROLE = 40,
    MAX_FAILURES = 60
};

struct tally {
    unsigned struck, errors, unreached;
};

static struct run sound, run;
static unsigned failures, all_struck;
static unsigned long stride = 1;
static bool verbose;

static _Noreturn void show_usage(void)
{
    (void)fputs("usage: fault [--every K] SCENARIO|all | SCENARIO ROLE [CALL [N]] | kills [SEED] | "
                "controls\nscenarios:",
                stderr);
    for (const struct feature *const *feature = catalog; *feature; feature++)
        (void)fprintf(stderr, " %s", (*feature)->scenario.name);
    (void)fputc('\n', stderr);
    exit(2);
}

/* How often a call is made can depend on timing, so the highest count is kept. */
static void survey(const struct scenario *scenario)
{
    make_sound_run(scenario, &sound);
    for (int i = 1; i < SOUND_RUNS; i++) {
        make_sound_run(scenario, &run);
        for (size_t role = 0; role < ROLES; role++)
            for (size_t call = 0; call < CALLS; call++)
                if (run.calls[role][call] > sound.calls[role][call])
                    sound.calls[role][call] = run.calls[role][call];
    }
}

static void try_fault(const struct scenario *scenario, struct fault fault, struct tally *tally)
{
    trace(scenario, fault, &run);
    const char *wrong = judge(&run, &sound, fault);
    tally->struck += run.record.struck;
    all_struck += run.record.struck;
    tally->unreached += !run.record.struck;
    tally->errors += run.record.errors > 0;
    if (wrong || verbose)
        printf("%s %s %s %s %u: %s%s%s\n", wrong ? "FAILED" : "passed", scenario->name,
               role_names[fault.role], fault.kind == KILL ? "killed" : name_of_call(fault.call),
               fault.nth, wrong ?: "", wrong && run.record.errors ? "; last error: " : "",
               run.record.last_error);
    if (wrong && ++failures == MAX_FAILURES)
        exit(1);
}

static void show_tally(const char *part, enum role role, struct tally tally)
{
    printf("%s, %s: %u faults, %u ending in an error; %u more weren't reached\n", part,
           role_names[role], tally.struck, tally.errors, tally.unreached);
    if (tally.struck == 0 && tally.unreached > 0 && !verbose && stride == 1) {
        printf("FAILED: no fault struck\n");
        failures++;
    }
}

static void sweep_role(const struct scenario *scenario, enum role role, const char *only_call,
                       unsigned long only_nth)
{
    struct tally tally = {0};
    unsigned point = 0;
    for (int call = 0; call < CALLS; call++) {
        if (only_call && call != call_named(only_call))
            continue;
        for (unsigned nth = 1; nth <= sound.calls[role][call]; nth++)
            if ((!only_nth || nth == only_nth) && point++ % stride == 0)
                try_fault(scenario, (struct fault){FAIL, role, call, nth}, &tally);
    }
    if (point == 0 && !only_call) {
        printf("FAILED: %s has no %s\n", scenario->name, role_names[role]);
        failures++;
    }
    show_tally(scenario->name, role, tally);
}

static void kill_role(const struct scenario *scenario, enum role role, unsigned long seed)
{
    unsigned short state[3] = {(unsigned short)role, (unsigned short)seed,
                               (unsigned short)(seed >> 16)};
    struct tally tally = {0};
    char part[64];
    for (unsigned long i = 0; i < KILLS_PER_ROLE; i += stride) {
        unsigned moment = 1 + (unsigned)nrand48(state) % sound.all_calls;
        try_fault(scenario, (struct fault){KILL, role, -1, moment}, &tally);
        if (role == HOST) /* any other victim's host has made the next sandbox itself */
            make_sound_run(scenario, &run);
    }
    (void)snprintf(part, sizeof part, "%s, kills", scenario->name);
    show_tally(part, role, tally);
}

static void sweep_one_role(const struct scenario *scenario, int count, char **only)
{
    enum role role = HOST;
    unsigned long nth = count > 2 ? strtoul(only[2], NULL, 10) : 0;
    while (role < ROLES && strcmp(only[0], role_names[role]) != 0)
        role++;
    if (role == ROLES)
        show_usage();
    verbose = true;
    survey(scenario);
    if (nth && strcmp(only[1], "killed") == 0)
        try_fault(scenario, (struct fault){KILL, role, -1, (unsigned)nth}, &(struct tally){0});
    else
        sweep_role(scenario, role, count > 1 ? only[1] : NULL, nth);
}

static void kill_at_random(const struct feature *feature, unsigned long seed)
{
    printf("seed %lu\n", seed);
    for (enum role role = HOST; role < ROLES; role++)
        if ((feature->scenario.roles | feature->bystanders) & ROLE(role))
            kill_role(&feature->scenario, role, seed);
}

/* A sample is the same each time, and so are its kills. */
static void sweep(const struct feature *feature)
{
    const struct scenario *scenario = &feature->scenario;
    if (feature->controls[0].name)
        failures += run_controls_of(feature);
    survey(scenario);
    for (enum role role = HOST; role < ROLES; role++)
        if (scenario->roles & ROLE(role))
            sweep_role(scenario, role, NULL, 0);
    if (feature->killed)
        kill_at_random(feature, stride > 1 ? stride : (unsigned long)time(NULL));
}

static void sweep_named(const char *name, int count, char **only)
{
    bool found = false;
    for (const struct feature *const *feature = catalog; *feature; feature++) {
        if (strcmp(name, "all") != 0 && strcmp(name, (*feature)->scenario.name) != 0)
            continue;
        found = true;
        const char *obstacle = (*feature)->obstacle ? (*feature)->obstacle() : NULL;
        if (obstacle) {
            bool in_ci = (getenv("CI") ?: "")[0]; /* where ctest mustn't take it for a skip */
            printf("%s %s: %s\n", (*feature)->scenario.name,
                   in_ci ? "can't be tried" : "isn't tried", obstacle);
            failures += strcmp(name, "all") != 0;
        } else if (count > 0)
            sweep_one_role(&(*feature)->scenario, count, only);
        else
            sweep(*feature);
    }
    if (!found)
        show_usage();
}

int main(int argc, char **argv)
{
    if (argc > 2 && strcmp(argv[1], "--every") == 0) {
        stride = strtoul(argv[2], NULL, 10);
        argc -= 2, argv += 2;
    }
    if (argc < 2 || stride == 0)
        show_usage();
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    set_stage();
    start_servers();
    if (strcmp(argv[1], "controls") == 0)
        return run_controls() > 0;
    if (strcmp(argv[1], "kills") == 0) {
        survey(&catalog[0]->scenario);
        kill_at_random(catalog[0],
                       argc > 2 ? strtoul(argv[2], NULL, 10) : (unsigned long)time(NULL));
    } else {
        sweep_named(argv[1], argc - 2, argv + 2);
    }
    if (stride > 1 && all_struck == 0 && failures++ == 0) /* one role's sample may well miss */
        printf("FAILED: no fault struck\n");
    return failures > 0;
}
