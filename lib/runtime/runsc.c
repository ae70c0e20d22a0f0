/* gVisor, by its runsc. Nothing elsewhere on the host's side is particular to it. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/sendfile.h>

#include "base/error.h"
#include "runtime/runtime.h"
#include "wire/machine.h"

#define MIB (UINT64_C(1) << 20)
#define HELPER_COPY ABX_ROOM_TMP "/init"
#define BUNDLE ABX_ROOM_TMP

/* Inside gVisor's kernel. The guest has none of them. */
#define CAPABILITIES                                                                               \
    "[\"CAP_CHOWN\",\"CAP_DAC_OVERRIDE\",\"CAP_KILL\",\"CAP_NET_ADMIN\",\"CAP_NET_BIND_SERVICE\"," \
    "\"CAP_SETGID\",\"CAP_SETPCAP\",\"CAP_SETUID\",\"CAP_SYS_ADMIN\",\"CAP_SYS_RESOURCE\"]"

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

/* The limits are the keeper's, and the only way out of the guest's network is the trunk. */
static void become(const char *program, const struct abx_policy *policy, int helper)
{
    const char *const argv[] = {
        program,           "--rootless", "--ignore-cgroups", "--network=none",
        "--overlay2=none", "--root",     (BUNDLE "/state"),  "run",
        "--bundle",        BUNDLE,       "sandbox",          NULL};
    struct rlimit files = {0};
    getrlimit(RLIMIT_FSIZE, &files);
    if (files.rlim_max != RLIM_INFINITY)
        (void)dprintf(STDERR_FILENO, "its memory is a file, so `ulimit -f` may be too low; ");
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){files.rlim_max, files.rlim_max});
    if (write_bundle(policy, helper) >= 0)
        execve(program, (char *const *)argv, (char *const[]){NULL});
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
