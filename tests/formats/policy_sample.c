/* policy_sample FOLDER: each line of its policy-1.conf still means what it did. */
#include <agentbox.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(claim) check(claim, #claim)
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static char folder[PATH_MAX];
static int failures;

static void check(bool holds, const char *claim)
{
    if (!holds)
        (void)fprintf(stderr, "policy-1.conf no longer gives: %s\n", claim);
    failures += !holds;
}

static bool is(const char *text, const char *wanted)
{
    return text && strcmp(text, wanted) == 0;
}

static bool is_beside(const char *path, const char *name)
{
    size_t length = strlen(folder);
    return path && strncmp(path, folder, length) == 0 && path[length] == '/' &&
           (is(path + length + 1, name) ||
            (strncmp(path + length, "/./", 3) == 0 && is(path + length + 3, name)));
}

static bool are(const char *const *list, const char *const *wanted)
{
    for (; list && *wanted && is(*list, *wanted); wanted++)
        list++;
    return list && !*list && !*wanted;
}

static void check_limits(const sandbox_options *o)
{
    CHECK(o->memory == 1 << 30 && o->cpus == 1.5 && o->pids == 101 && o->open_files == 102);
    CHECK(o->scratch_size == 3 << 20 && o->tmp_size == 4 << 20 && o->max_output == 7 << 10);
    CHECK(o->exec_timeout == 5 && o->spawn_timeout == 6 && o->cpu_time == 0.5);
    CHECK(o->lifetime == SANDBOX_FOREVER);
    CHECK(o->isolation == SANDBOX_ISOLATION_GVISOR && o->explain);
    CHECK(o->require == (SANDBOX_LAYER_SECCOMP | SANDBOX_LAYER_LANDLOCK));
    CHECK(is(o->cgroup_parent, "/sys/fs/cgroup/a"));
}

static void check_mounts(const sandbox_mount *m)
{
    CHECK(is_beside(m[0].host, "data") && is(m[0].guest, "/data") && m[0].mode == SANDBOX_MOUNT_RO);
    CHECK(is(m[1].host, "/srv/a") && is(m[1].guest, "/a") && m[1].mode == SANDBOX_MOUNT_RW);
    CHECK(is(m[2].host, "/srv/b") && is(m[2].guest, "/srv/b") && m[2].mode == SANDBOX_MOUNT_COW);
}

static void check_view(const sandbox_options *o)
{
    CHECK(is(o->cwd, "/tmp/a b") && is(o->workspace_link, "/home/user"));
    CHECK(are(o->env, LIST("A=1", "B=x # y", "C=z", "LANG")));
    CHECK(o->mount_count == 3);
    if (o->mount_count == 3)
        check_mounts(o->mounts);
    CHECK(are(o->hide, LIST(".env", "-secrets")) && are(o->read_only, LIST(".git")));
    CHECK(are(o->volumes, LIST("cache:/cache:ro")) && is_beside(o->changes, "saved"));
    CHECK(is_beside(o->image, "root") && o->pull == SANDBOX_PULL_NEVER);
    CHECK(is_beside(o->python, "venv") && o->restrict_builtins);
    CHECK(are(o->allow_imports, LIST("json", "os.path", "re")));
    CHECK(are(o->block_imports, LIST("@system")));
}

static void check_network(const sandbox_options *o)
{
    CHECK(o->allow_host_count == 2 && is(o->allow_hosts[0].name, "a.example") &&
          is(o->allow_hosts[1].name, "*.b.example:8443"));
    CHECK(o->max_connections == 108 && o->max_traffic == 9ULL << 30);
    CHECK(is(o->upstream_proxy, "http://proxy.example:3128"));
    CHECK(o->upstream_resolves && o->trace_network);
}

static void check_records(const sandbox_options *o)
{
    CHECK(is_beside(o->audit, "log.jsonl") && are(o->labels, LIST("user=u1")));
    CHECK(is(o->tenant, "acme") && o->tenant_memory == 10ULL << 30 && o->tenant_cpus == 11);
    CHECK(o->tenant_pids == 112 && o->tenant_sandboxes == 113 && o->tenant_cpu_weight == 114);
    CHECK(o->tenant_memory_reservation == 15 << 20);
    CHECK(o->tenant_cpu_budget == 3600 && o->tenant_exec_budget == 116);
    CHECK(is(o->data_folder, "/srv/data") && is_beside(o->state_folder, "state"));
}

int main(int argc, char **argv)
{
    char path[PATH_MAX + 16];
    sandbox_error err = {.message = "name the folder of the samples"};
    sandbox_options options = {.size = sizeof options};
    sandbox_policy *policy = NULL;
    if (argc != 2 || !realpath(argv[1], folder) ||
        snprintf(path, sizeof path, "%s/policy-1.conf", folder) < 0 ||
        sandbox_policy_load(path, &options, &policy, &err) < 0) {
        (void)fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    check_limits(&options);
    check_view(&options);
    check_network(&options);
    check_records(&options);
    sandbox_policy_free(policy);
    return failures > 0;
}
