/* agentbox doctor: the library's diagnosis, for people or as JSON. */
#include "cli.h"
#include "object.h"

static void put_findings(struct object *object, const char *key,
                         const sandbox_finding *const *findings)
{
    put_open(object, key, '[');
    for (; *findings; findings++) {
        put_open(object, NULL, '{');
        put_text(object, "name", (*findings)->name);
        put_truth(object, "in_force", (*findings)->in_force);
        put_text(object, "fix", (*findings)->fix);
        put_close(object, '}');
    }
    put_close(object, ']');
}

static void put_diagnosis(const sandbox_diagnosis *diagnosis)
{
    struct object object = begin_object(stdout);
    put_truth(&object, "ok", diagnosis->ok);
    put_text(&object, "isolation", sandbox_isolation_name(diagnosis->isolation));
    put_nonzero(&object, "landlock_abi", diagnosis->landlock_abi);
    put_nonzero(&object, "cgroup_version", diagnosis->cgroup_version);
    put_findings(&object, "levels", diagnosis->levels);
    put_findings(&object, "layers", diagnosis->layers);
    end_object(&object);
}

/* A fix stays on one line, so that its commands can be pasted. Returns the number of gaps. */
static int show_findings(const sandbox_finding *const *findings, const char *present,
                         const char *unmissed)
{
    int gaps = 0;
    for (; *findings; findings++) {
        const sandbox_finding *finding = *findings;
        printf("  %-16s %s\n", finding->name,
               finding->in_force ? present
               : finding->fix[0] ? "absent"
                                 : unmissed);
        if (finding->fix[0])
            printf("      fix: %s\n", finding->fix);
        gaps += finding->fix[0] != '\0';
    }
    return gaps;
}

static int show_layers(const sandbox_diagnosis *diagnosis)
{
    printf("\nLayers at the %s level (", sandbox_isolation_name(diagnosis->isolation));
    if (diagnosis->landlock_abi)
        printf("Landlock ABI %u, ", diagnosis->landlock_abi);
    if (diagnosis->cgroup_version)
        printf("cgroup v%u)\n", diagnosis->cgroup_version);
    else
        puts("no cgroup)");
    return show_findings(diagnosis->layers, "in force", "absent, and not needed");
}

static void show_diagnosis(const sandbox_diagnosis *diagnosis, const sandbox_options *options)
{
    uint64_t asked = options->isolation ?: SANDBOX_ISOLATION_NAMESPACES;
    puts("Levels");
    show_findings(diagnosis->levels, "works", "not tried; name it with --isolation");
    if (!diagnosis->isolation) {
        puts("\nNo sandbox starts here with these options.");
        return;
    }
    int gaps = show_layers(diagnosis);
    if (diagnosis->ok)
        printf("\nA sandbox with these options works, with %d gap%s in its layers.\n", gaps,
               gaps == 1 ? "" : "s");
    else if (asked != diagnosis->isolation && asked != SANDBOX_ISOLATION_AUTO)
        printf("\nA sandbox with these options doesn't start. Try --isolation %s.\n",
               sandbox_isolation_name(diagnosis->isolation));
    else
        puts("\nA sandbox with these options doesn't start: see what is absent above.");
}

int doctor(const struct order *order)
{
    static sandbox_options options;
    sandbox_error err;
    sandbox_diagnosis *diagnosis = NULL;
    read_options(order, &options);
    if (!options.cgroup_parent)
        step_into_leaf();
    if (sandbox_doctor(&options, &diagnosis, &err) < 0)
        fail_with(&err);
    if (is_on(order, "json"))
        put_diagnosis(diagnosis);
    else
        show_diagnosis(diagnosis, &options);
    finish_output("the diagnosis");
    int status = diagnosis->ok ? 0 : 1;
    sandbox_diagnosis_free(diagnosis);
    return status;
}
