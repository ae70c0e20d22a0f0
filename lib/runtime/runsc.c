/* gVisor, by its runsc. Nothing elsewhere on the host's side is particular to it. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/wait.h>

#include "base/error.h"
#include "runtime/runtime.h"
#include "wire/machine.h"

#define MIB (UINT64_C(1) << 20)
#define HELPER_COPY ABX_ROOM_TMP "/init"
#define BUNDLE ABX_ROOM_TMP

/*
 * With directfs, the default since May 2023, gVisor's kernel works on the host's files itself, from
 * a mount namespace of its own. No shield is a mount point there, so a guest could move one away.
 */
#define NO_DIRECTFS "--directfs=false"

/* Inside gVisor's kernel. The guest has none of them. Mapping root takes CAP_SETFCAP. */
#define CAPABILITIES                                                                               \
    "[\"CAP_CHOWN\",\"CAP_DAC_OVERRIDE\",\"CAP_KILL\",\"CAP_NET_ADMIN\",\"CAP_NET_BIND_SERVICE\"," \
    "\"CAP_SETFCAP\",\"CAP_SETGID\",\"CAP_SETPCAP\",\"CAP_SETUID\",\"CAP_SYS_ADMIN\","             \
    "\"CAP_SYS_RESOURCE\"]"

#define BIND(source, target, rights)                                                               \
    "{\"type\":\"bind\",\"source\":\"" source "\",\"destination\":\"" target                       \
    "\",\"options\":[\"rbind\",\"" rights "\"]}"

/* Nothing of the caller's is written into it. The deputy does the rest, from the policy. */
#define SPECIFICATION                                                                              \
    "{\"ociVersion\":\"1.0.0\",\"hostname\":\"sandbox\","                                          \
    "\"root\":{\"path\":\"" ABX_ROOM_GUEST "\",\"readonly\":true},"                                \
    "\"process\":{\"args\":[\"" ABX_GVISOR_INIT "\",\"" ABX_IN_GVISOR "\"],\"cwd\":\"/\","         \
    "\"user\":{\"uid\":0,\"gid\":0},\"capabilities\":{\"bounding\":" CAPABILITIES                  \
    ",\"permitted\":" CAPABILITIES ",\"effective\":" CAPABILITIES "}},"                            \
    "\"mounts\":[" BIND(HELPER_COPY, ABX_GVISOR_INIT, "ro") "%s]}"

#define LIVE_MOUNTS                                                                                \
    "," BIND(ABX_ROOM_GUEST, ABX_GVISOR_LIVE, "rw") "," BIND(ABX_ROOM_GUEST, ABX_GVISOR_FIXED, "ro")

/* Its own heap, what it holds for each task, and what a hog gains before the deputy sees it. */
static uint64_t extra_memory(const struct abx_limits *limits)
{
    return 192 * MIB + ABX_MIN(limits->pids, 4096) * MIB / 4;
}

/* Each of the guest's processes has one on the host, with a thread for each that has run it. */
static uint64_t tasks(const struct abx_limits *limits)
{
    return 256 + 16 * ABX_MIN(limits->pids, 1 << 17);
}

static int write_bundle(const struct abx_policy *policy, int helper)
{
    bool live = policy->mount_count > (policy->image != 0) || policy->shield_count > 0;
    ABX_AUTO_FD copy = open(HELPER_COPY, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0555);
    ABX_AUTO_FD file = open(BUNDLE "/config.json", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    ssize_t length = copy < 0 || file < 0 ? -1 : 1;
    while (length > 0)
        length = sendfile(copy, helper, NULL, 64 * MIB);
    ABX_TRY(length);
    return dprintf(file, SPECIFICATION, live ? LIVE_MOUNTS : "");
}

/* Such a runsc refuses the flag. Any other outcome keeps it. */
static bool predates_directfs(const char *program)
{
    static const char refusal[] = "flag provided but not defined: -directfs\n";
    const char *const argv[] = {program, NO_DIRECTFS, "--version", NULL};
    char said[sizeof refusal] = "";
    ABX_AUTO_FD answer = open(ABX_ROOM_TMP, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    pid_t child = answer < 0 ? -1 : fork();
    if (child == 0) {
        if (dup2(answer, STDOUT_FILENO) >= 0 && dup2(answer, STDERR_FILENO) >= 0)
            execve(program, (char *const *)argv, (char *const[]){NULL});
        _exit(1);
    }
    return child > 0 && waitpid(child, NULL, 0) == child &&
           pread(answer, said, sizeof said - 1, 0) > 0 && strcmp(said, refusal) == 0;
}

/* The limits are the keeper's, and the only way out of the guest's network is the trunk. */
static void become(const char *program, const struct abx_policy *policy, int helper)
{
    /* clang-format off */
    const char *argv[] = {
        program, NO_DIRECTFS, "--rootless", "--ignore-cgroups", "--network=none", "--overlay2=none",
        "--root", (BUNDLE "/state"), "run", "--bundle", BUNDLE, "sandbox", NULL};
    /* clang-format on */
    size_t first = predates_directfs(program);
    argv[first] = program;
    struct rlimit files = {0};
    getrlimit(RLIMIT_FSIZE, &files);
    if (files.rlim_max != RLIM_INFINITY)
        (void)dprintf(STDERR_FILENO, "its memory is a file, so `ulimit -f` may be too low; ");
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){files.rlim_max, files.rlim_max});
    if (write_bundle(policy, helper) >= 0)
        execve(program, (char *const *)argv + first, (char *const[]){NULL});
}

const struct abx_runtime abx_runsc = {
    .name = "gVisor's runsc",
    .programs = (const char *const[]){"/usr/local/bin/runsc", "/usr/bin/runsc", NULL},
    .how_to_get = "apt-get install runsc",
    .confines_itself = true,
    .extra_memory = extra_memory,
    .tasks = tasks,
    .become = become,
};
