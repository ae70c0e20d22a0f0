/* The diagnosis, in the API and from the command. Its tests run with the command's. */
#include <sched.h>
#include <sys/syscall.h>

#include "support.h"

static const sandbox_diagnosis *diagnose(const sandbox_options *options)
{
    static sandbox_diagnosis *last;
    sandbox_diagnosis_free(last);
    OK(sandbox_doctor(options, &last, &err));
    return last;
}

static const sandbox_finding *find(const sandbox_finding *const *findings, const char *name)
{
    while (*findings && strcmp((*findings)->name, name) != 0)
        findings++;
    cr_assert(*findings, "nothing about %s", name);
    return *findings;
}

static void take_away_namespaces(void)
{
    take_away(SYS_clone3, ENOSYS);
    take_away_with(SYS_clone, CLONE_NEWUSER, EPERM);
}

Test(cli, doctor_agrees_with_a_real_sandbox)
{
    sandbox *box = NULL;
    OK(sandbox_create(NULL, &box, &err));
    uint64_t layers = layers_of(box);
    OK(sandbox_destroy(box, &err));
    size_t descriptors = count_descriptors();
    const sandbox_diagnosis *found = diagnose(NULL);
    cr_assert(found->ok && found->isolation == SANDBOX_ISOLATION_NAMESPACES);
    cr_assert_eq(count_descriptors(), descriptors);
    for (uint64_t layer = 1; sandbox_layer_name(layer); layer <<= 1) {
        const sandbox_finding *finding = find(found->layers, sandbox_layer_name(layer));
        bool optional =
            layer & (SANDBOX_LAYER_WATCHDOG | SANDBOX_LAYER_CGROUP_SWAP | SANDBOX_LAYER_OWN_KERNEL);
        cr_assert_eq(finding->in_force, (layers & layer) != 0, "%s", finding->name);
        cr_assert(optional || finding->in_force == !finding->fix[0], "%s", finding->name);
    }
    SAME(find(found->layers, "watchdog")->fix, "");
}

Test(cli, doctor_without_landlock)
{
    take_away(SYS_landlock_create_ruleset, EOPNOTSUPP);
    const sandbox_diagnosis *found = diagnose(NULL);
    cr_assert(found->ok && found->landlock_abi == 0 && !find(found->levels, "landlock")->in_force);
    HAS(find(found->layers, "landlock")->fix, "lsm=landlock,");

    found = diagnose(OPTIONS(.require = SANDBOX_LAYER_LANDLOCK));
    cr_assert(!found->ok && find(found->levels, "namespaces")->in_force &&
              find(found->layers, "seccomp")->in_force);
    HAS(find(found->layers, "landlock")->fix, "required, but");
    HAS(on_host("$agentbox doctor --require landlock; echo $?"), "absent above.\n1\n");
}

Test(cli, doctor_without_namespaces)
{
    sandbox *box = NULL;
    need(syscall(SYS_landlock_create_ruleset, NULL, 0, 1) >= 6, "scopes");
    take_away_namespaces();
    const sandbox_diagnosis *found = diagnose(NULL);
    cr_assert(!found->ok && found->isolation == SANDBOX_ISOLATION_LANDLOCK);
    cr_assert_eq(sandbox_create(NULL, &box, &err), SANDBOX_ERR_UNAVAILABLE);
    SAME(find(found->levels, "namespaces")->fix, err.message);
    HAS(find(found->layers, "read_only_root")->fix, "namespaces level");

    cr_assert(diagnose(OPTIONS(.isolation = SANDBOX_ISOLATION_AUTO))->ok);
    found = diagnose(OPTIONS(.isolation = SANDBOX_ISOLATION_LANDLOCK));
    SAME(find(found->layers, "read_only_root")->fix, "");
    HAS(on_host("$agentbox doctor; echo $?"), "Try --isolation landlock.\n1\n");
    HAS(on_host(text("$agentbox doctor --policy %s; echo $?", host_file("p", "isolation = auto"))),
        "in its layers.\n0\n");
}

Test(cli, doctor_where_nothing_starts)
{
    take_away_namespaces();
    take_away(SYS_landlock_create_ruleset, ENOSYS);
    const sandbox_diagnosis *found = diagnose(OPTIONS(.isolation = SANDBOX_ISOLATION_AUTO));
    cr_assert(!found->ok && found->isolation == 0 && !find(found->layers, "seccomp")->in_force);
    HAS(find(found->levels, "landlock")->fix, "Landlock");
    HAS(on_host("$agentbox doctor --json; echo $?"), "\"ok\": false, \"isolation\": null");
    HAS(on_host("$agentbox doctor; echo $?"), "No sandbox starts here with these options.\n1\n");
}

Test(cli, doctor_speaks_json)
{
    SAME(on_host("$agentbox doctor --json | /usr/bin/python3 -c 'import json, sys; "
                 "d = json.load(sys.stdin); print(d[\"ok\"], d[\"isolation\"], d[\"layers\"][0])'"),
         "True namespaces {'name': 'namespaces', 'in_force': True, 'fix': None}\n");
}
