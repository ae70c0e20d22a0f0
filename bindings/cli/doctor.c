/* agentbox doctor: the library's diagnosis, for people or as JSON. */
#include "cli.h"
#include "escape.h"

static void put_findings(const char *key, const sandbox_finding *const *findings)
{
    printf(", \"%s\": [", key);
    for (size_t i = 0; findings[i]; i++) {
        printf("%s{\"name\": \"%s\", \"in_force\": %s, \"fix\": ", i ? ", " : "", findings[i]->name,
               truth(findings[i]->in_force));
        put_json_bytes(stdout, findings[i]->fix);
        putchar('}');
    }
    putchar(']');
}

static void put_diagnosis(const sandbox_diagnosis *diagnosis)
{
    printf("{\"ok\": %s, \"isolation\": ", truth(diagnosis->ok));
    if (diagnosis->isolation)
        put_json_bytes(stdout, sandbox_isolation_name(diagnosis->isolation));
    else
        printf("null");
    printf(", \"landlock_abi\": %u, \"cgroup_version\": %u", diagnosis->landlock_abi,
           diagnosis->cgroup_version);
    put_findings("levels", diagnosis->levels);
    put_findings("layers", diagnosis->layers);
    puts("}");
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

int doctor(const struct arguments *arguments)
{
    sandbox_error err;
    sandbox_diagnosis *diagnosis = NULL;
    if (!arguments->options.cgroup_parent)
        step_into_leaf();
    if (sandbox_doctor(&arguments->options, &diagnosis, &err) < 0)
        fail_with(&err);
    if (arguments->json)
        put_diagnosis(diagnosis);
    else
        show_diagnosis(diagnosis, &arguments->options);
    finish_output("the diagnosis");
    int status = diagnosis->ok ? 0 : 1;
    sandbox_diagnosis_free(diagnosis);
    return status;
}
