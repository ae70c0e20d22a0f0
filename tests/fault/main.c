/*
 * Fails each system call and allocation of the library in turn, and kills its processes at random.
 * Start it through run-apart.
 *
 *   fault SCENARIO [ROLE [CALL [N]]]   with a role, it also shows what each fault led to
 *   fault kills [SEED]
 *   fault controls
 *
 * A fault is named as a role's Nth call of one kind, which holds however the processes interleave.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "controls.h"
#include "machine.h"
#include "steps.h"
#include "verdict.h"

enum {
    SOUND_RUNS = 3,
    KILLS_PER_ROLE = 40,
    MAX_FAILURES = 60
};

static const struct scenario scenarios[] = {
    {"life", NULL},         {"second", make_another, .host_only = true},
    {"timeouts", time_out}, {"files", use_files},
    {"copies", copy_trees}, {"spares", use_a_spare, .making_only = true},
};

struct tally {
    unsigned struck, errors, unreached;
};

static struct run sound, run;
static unsigned failures;
static bool verbose;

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
    tally->unreached += !run.record.struck;
    tally->errors += run.record.errors > 0;
    if (wrong || verbose)
        printf("%s %s %s %s %u: %s%s%s\n", wrong ? "FAILED" : "passed", scenario->name,
               role_names[fault.role], fault.kind == KILL ? "killed at" : name_of_call(fault.call),
               fault.nth, wrong ?: "", wrong && run.record.errors ? "; last error: " : "",
               run.record.last_error);
    if (wrong && ++failures == MAX_FAILURES)
        exit(1);
}

static void show_tally(const char *part, enum role role, struct tally tally)
{
    printf("%s, %s: %u faults, %u ending in an error; %u more weren't reached\n", part,
           role_names[role], tally.struck, tally.errors, tally.unreached);
    if (tally.struck == 0 && tally.unreached > 0 && !verbose) {
        printf("FAILED: no fault struck\n");
        failures++;
    }
}

static void sweep_role(const struct scenario *scenario, enum role role, const char *only_call,
                       unsigned long only_nth)
{
    struct tally tally = {0};
    for (int call = 0; call < CALLS; call++) {
        if (only_call && call != call_named(only_call))
            continue;
        for (unsigned nth = 1; nth <= sound.calls[role][call]; nth++)
            if (!only_nth || nth == only_nth)
                try_fault(scenario, (struct fault){FAIL, role, call, nth}, &tally);
    }
    show_tally(scenario->name, role, tally);
}

static void sweep(const struct scenario *scenario, int count, char **only)
{
    verbose = count > 0;
    survey(scenario);
    enum role end = scenario->host_only ? SPAWNER : scenario->making_only ? RUNNER : ROLES;
    for (enum role role = scenario->making_only ? SPAWNER : HOST; role < end; role++)
        if (count == 0 || strcmp(only[0], role_names[role]) == 0)
            sweep_role(scenario, role, count > 1 ? only[1] : NULL,
                       count > 2 ? strtoul(only[2], NULL, 10) : 0);
}

static void kill_at_random(const struct scenario *scenario, unsigned long seed)
{
    unsigned short state[3] = {0, (unsigned short)seed, (unsigned short)(seed >> 16)};
    printf("seed %lu\n", seed);
    survey(scenario);
    for (enum role role = HOST; role < ROLES; role++) {
        struct tally tally = {0};
        for (int i = 0; i < KILLS_PER_ROLE; i++) {
            unsigned moment = 1 + (unsigned)nrand48(state) % sound.all_calls;
            try_fault(scenario, (struct fault){KILL, role, -1, moment}, &tally);
            if (role == HOST) /* any other victim's host has made the next sandbox itself */
                make_sound_run(scenario, &run);
        }
        show_tally("kills", role, tally);
    }
}

int main(int argc, char **argv)
{
    const char *part = argc > 1 ? argv[1] : "";
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    set_stage();
    if (strcmp(part, "controls") == 0)
        return run_controls() > 0;
    if (strcmp(part, "kills") == 0) {
        kill_at_random(&scenarios[0],
                       argc > 2 ? strtoul(argv[2], NULL, 10) : (unsigned long)time(NULL));
        return failures > 0;
    }
    for (size_t i = 0; i < COUNT(scenarios); i++) {
        if (strcmp(part, scenarios[i].name) == 0) {
            sweep(&scenarios[i], argc - 2, argv + 2);
            return failures > 0;
        }
    }
    (void)fputs("usage: fault SCENARIO [ROLE [CALL [N]]] | kills [SEED] | controls\n", stderr);
    return 2;
}
