#include "verdict.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *judge_layers(const struct run *run, const struct run *sound)
{
    static char text[640];
    char difference[512];
    const struct record *seen = &run->record;
    bool guest_ran = seen->testimony[0];
    if (seen->info.size && (seen->info.layers != sound->record.info.layers ||
                            seen->info.landlock_abi != sound->record.info.landlock_abi))
        return "a layer differs: in those that are reported";
    if (run->guests_differ)
        return "a layer differs: in the ids or cgroups of one guest and the next";
    if ((guest_ran && show_difference(seen->testimony, sound->record.testimony, difference,
                                      sizeof difference)) ||
        ((guest_ran || run->outside_view[0]) &&
         show_difference(run->outside_view, sound->outside_view, difference, sizeof difference))) {
        (void)snprintf(text, sizeof text, "a layer differs: %s", difference);
        return text;
    }
    return NULL;
}

static const char *judge_leaks(const struct run *run, const struct run *sound)
{
    if (run->ending == HELPER_LINGERED)
        return "leaked a process";
    if (run->record.descriptors > sound->record.descriptors)
        return "leaked a descriptor";
    if (run->record.blocks > sound->record.blocks)
        return "leaked memory";
    if (run->mounts > sound->mounts)
        return "leaked a mount";
    return run->cgroups > 0 ? "leaked a cgroup" : NULL;
}

/* glibc's dynamic loader doesn't check its first mapping, whatever the program. */
static bool crashes_the_loader(struct fault fault)
{
    return fault.kind == FAIL && (fault.role == PROXY || fault.role == UNPACKER) &&
           fault.call == call_named("mmap") && fault.nth == 1;
}

const char *judge(const struct run *run, const struct run *sound, struct fault fault)
{
    const struct record *seen = &run->record;
    if (run->ending == HOST_HUNG)
        return "hung";
    if (run->crash && !crashes_the_loader(fault))
        return "crashed";
    if (seen->complaint[0])
        return seen->complaint;
    if (run->unlogged)
        return "a command ran unlogged";
    if (run->finding)
        return run->finding;
    if (!seen->finished && !(seen->struck && fault.kind == KILL && fault.role == HOST))
        return "crashed: the host ended early";
    if (!seen->struck && seen->errors > 0)
        return "failed with no fault";
    return judge_layers(run, sound) ?: judge_leaks(run, sound);
}

void make_sound_run(const struct scenario *scenario, struct run *sound)
{
    struct fault none = {NO_FAULT};
    trace(scenario, none, sound);
    const char *wrong = judge(sound, sound, none);
    if (!wrong && (sound->record.info.layers & SANDBOX_LAYER_CGROUP_MEMORY) &&
        !strstr(sound->outside_view, "memory"))
        wrong = "the guest's cgroup isn't under AGENTBOX_TEST_CGROUPS; see run-apart";
    if (!wrong && sound->record.blocks != 0)
        wrong = "leaked memory";
    if (wrong) {
        printf("FAILED %s, with no fault: %s\n  %s\n", scenario->name, wrong,
               sound->record.last_error);
        exit(1);
    }
}
