/* What works on this machine, found by trying it. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "host/doctor/advice.h"
#include "host/doctor/wasm_trial.h"
#include "policy/options.h"
#include "wire/messages.h"

/* One row each. The first two need no runtime, and only they decide whether options make sense. */
static const uint64_t levels[] = {
    SANDBOX_ISOLATION_NAMESPACES, SANDBOX_ISOLATION_LANDLOCK, SANDBOX_ISOLATION_GVISOR,
    SANDBOX_ISOLATION_MICROVM,    SANDBOX_ISOLATION_EMULATED, SANDBOX_ISOLATION_WASM,
};

enum {
    LEVELS = ABX_COUNT(levels),
    PLAIN_LEVELS = 2,
    MAX_LAYERS = 64,
    TRIAL_SECONDS = 10
};

_Static_assert(sizeof(struct abx_fix) >= sizeof((sandbox_error){0}.message), "an error is a fix");

struct finding {
    sandbox_finding public;
    struct abx_fix fix;
};

struct diagnosis {
    sandbox_diagnosis public;
    const sandbox_finding *level_list[LEVELS + 1], *layer_list[MAX_LAYERS + 1];
    struct finding levels[LEVELS], layers[MAX_LAYERS];
};

struct trial {
    bool works;
    int status;          /* 0 also if it wasn't tried, and nothing is known against it */
    sandbox_error error; /* if it works, what it still lacks */
    sandbox_info info;   /* its workspace is gone */
};

static int run_command(sandbox *box, sandbox_error *err)
{
    const char *argv[] = {"/bin/true", NULL};
    sandbox_command command = {sizeof command, .timeout = TRIAL_SECONDS, .cpu_time = TRIAL_SECONDS};
    sandbox_result *result = NULL;
    int status = sandbox_exec(box, argv, &command, &result, err);
    if (status >= 0 && !result->ok)
        status = abx_fail(err, SANDBOX_ERR_UNAVAILABLE, 0, "exec",
                          "a sandbox starts, but %s fails in it: %s", argv[0], result->message);
    sandbox_result_free(result);
    return status;
}

static int try_options(const sandbox_options *options, bool asked, sandbox_info *info,
                       sandbox_error *err)
{
    sandbox *box = NULL;
    info->size = sizeof *info;
    ABX_TRY(sandbox_create(options, &box, err));
    int status = sandbox_get_info(box, info, err);
    if (status >= 0)
        status = info->isolation == SANDBOX_ISOLATION_WASM ? abx_try_wasm(box, asked, err)
                                                           : run_command(box, err);
    int ending = sandbox_destroy(box, status < 0 ? NULL : err);
    return status < 0 ? status : ending;
}

/* A trial stores nothing, is in nobody's log, and neither spends a tenant's budget nor changes its
 * caps. */
static void leave_no_trace(sandbox_options *options)
{
    size_t first = offsetof(sandbox_options, tenant);
    memset((char *)options + first, 0, offsetof(sandbox_options, state_folder) - first);
    options->audit = NULL;
    options->audit_fd = 0;
    options->changes = NULL;
    options->volumes = NULL;
}

/* Without `require`, which would turn one absent layer into a level that shows none. */
static void try_level(struct trial *trial, sandbox_options options, uint64_t level)
{
    bool asked = level == options.isolation;
    if (level == SANDBOX_ISOLATION_WASM && !asked) /* a binding's default for the other levels */
        options.python = NULL;
    options.isolation = level;
    options.require = 0;
    leave_no_trace(&options);
    trial->status = try_options(&options, asked, &trial->info, &trial->error);
    trial->works = trial->status >= 0;
}

static const struct trial *trial_of(const struct trial *trials, uint64_t level)
{
    static const struct trial none;
    for (size_t i = 0; i < LEVELS; i++)
        if (levels[i] == level)
            return &trials[i];
    return &none;
}

/* It takes seconds to boot, and needs what microvm needs, but for KVM. */
static void infer_emulated(struct trial *trial, const struct trial *microvm)
{
    if (microvm->status < 0 && strcmp(microvm->error.step, "device") != 0)
        *trial = *microvm;
}

static int try_levels(struct trial *trials, const sandbox_options *options, sandbox_error *err)
{
    for (size_t i = 0; i < LEVELS; i++) {
        bool asked = levels[i] == options->isolation;
        if (levels[i] == SANDBOX_ISOLATION_EMULATED && !asked)
            infer_emulated(&trials[i], trial_of(trials, SANDBOX_ISOLATION_MICROVM));
        else
            try_level(&trials[i], *options, levels[i]);
        /* A shortage says nothing of the machine. */
        if (trials[i].status == SANDBOX_ERR_CAPACITY && (asked || i < PLAIN_LEVELS))
            return abx_relay_error(err, &trials[i].error);
    }
    bool senseless = !trial_of(trials, options->isolation)->works;
    for (size_t i = 0; i < PLAIN_LEVELS; i++)
        senseless &= trials[i].status == SANDBOX_ERR_POLICY;
    return senseless ? abx_relay_error(err, &trials[0].error) : 0;
}

/* A level with a runtime is offered only to those who asked for one. */
static const struct trial *choose_trial(const struct trial *trials, uint64_t asked)
{
    const uint64_t choices[] = {asked, abx_is_nested(asked) ? SANDBOX_ISOLATION_MICROVM : 0,
                                abx_is_nested(asked) ? SANDBOX_ISOLATION_GVISOR : 0,
                                SANDBOX_ISOLATION_NAMESPACES, SANDBOX_ISOLATION_LANDLOCK};
    for (size_t i = 0; i < ABX_COUNT(choices); i++)
        if (trial_of(trials, choices[i])->works)
            return trial_of(trials, choices[i]);
    return NULL;
}

static const sandbox_finding *publish(struct finding *finding, const char *name, bool in_force)
{
    finding->public = (sandbox_finding){name, finding->fix.text, in_force};
    return &finding->public;
}

static void list_levels(struct diagnosis *made, const struct trial *trials)
{
    for (size_t i = 0; i < LEVELS; i++) {
        struct finding *level = &made->levels[i];
        if (trials[i].status < 0 || levels[i] == SANDBOX_ISOLATION_WASM)
            memcpy(level->fix.text, trials[i].error.message, sizeof trials[i].error.message);
        made->level_list[i] = publish(level, sandbox_isolation_name(levels[i]), trials[i].works);
    }
    made->public.levels = made->level_list;
}

static void list_layers(struct diagnosis *made, const sandbox_options *options,
                        const sandbox_info *found)
{
    struct abx_situation situation = {options, *found};
    abx_survey(&situation.machine);
    for (size_t i = 0; i < MAX_LAYERS && sandbox_layer_name(UINT64_C(1) << i); i++) {
        uint64_t layer = UINT64_C(1) << i;
        if (!found->isolation)
            made->layers[i].fix =
                (struct abx_fix){"no sandbox starts; see the fixes for the levels"};
        else if (!(found->layers & layer))
            made->layers[i].fix = abx_advise(layer, &situation);
        made->layer_list[i] =
            publish(&made->layers[i], sandbox_layer_name(layer), found->layers & layer);
    }
    made->public.layers = made->layer_list;
}

/* Whether `auto` goes lower is the keeper's decision, so it is tried and not inferred. */
static void conclude(struct diagnosis *made, const sandbox_options *options,
                     const struct trial *trials)
{
    const struct trial *chosen = choose_trial(trials, options->isolation);
    sandbox_info found = chosen ? chosen->info : (sandbox_info){0};
    sandbox_info automatic;
    if (options->isolation != SANDBOX_ISOLATION_AUTO) {
        made->public.ok =
            found.isolation == options->isolation && !(options->require & ~found.layers);
    } else if (chosen && try_options(options, true, &automatic, NULL) >= 0) {
        made->public.ok = true;
        found = automatic;
    }
    made->public.isolation = found.isolation;
    made->public.landlock_abi = found.landlock_abi;
    made->public.cgroup_version = found.cgroup_version;
    list_levels(made, trials);
    list_layers(made, options, &found);
}

int sandbox_doctor(const sandbox_options *options, sandbox_diagnosis **diagnosis,
                   sandbox_error *err)
{
    sandbox_options settled;
    struct trial trials[LEVELS] = {0};
    if (!diagnosis)
        return abx_refuse(err, "diagnose", "the place for the diagnosis is NULL");
    *diagnosis = NULL;
    ABX_TRY(abx_read_options(&settled, options, err));
    settled.size = sizeof settled;
    ABX_TRY(try_levels(trials, &settled, err));

    struct diagnosis *made = calloc(1, sizeof *made);
    if (!made)
        return abx_no_memory(err);
    conclude(made, &settled, trials);
    *diagnosis = &made->public;
    return 0;
}

void sandbox_diagnosis_free(sandbox_diagnosis *diagnosis)
{
    free(diagnosis);
}
