/* Starting a machine room's runtime, and standing at the outer end of its trunk. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/file.h"
#include "bridge/bridge.h"
#include "init/room/room.h"
#include "net/address.h"
#include "runner/cpus.h"
#include "wire/sentry.h"

/* It has capabilities only over what it makes: the room's mounts come to it locked. */
static int become_root_of_nothing(const struct abx_confinement *plan)
{
    ABX_TRY(abx_limit_resources(plan, NULL) < 0 ? -1 : 0);
    ABX_TRY(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    ABX_TRY(prctl(PR_SET_DUMPABLE, 1, 0, 0, 0));
    ABX_TRY(unshare(CLONE_NEWUSER | CLONE_NEWNS));
    ABX_TRY(abx_write_text_at(AT_FDCWD, "/proc/self/uid_map", "0 %d 1", ABX_GUEST_ID));
    return abx_write_text_at(AT_FDCWD, "/proc/self/gid_map", "0 %d 1", ABX_GUEST_ID);
}

static int prepare(const struct abx_blueprint *blueprint, const struct abx_confinement *plan,
                   int trunk)
{
    const struct abx_room *room = &blueprint->room;
    struct rlimit tasks;
    sigset_t none;
    sigemptyset(&none);
    ABX_TRY(dup2(trunk, STDIN_FILENO));
    ABX_TRY(dup2(room->log, STDOUT_FILENO));
    ABX_TRY(dup2(room->log, STDERR_FILENO));
    ABX_TRY(abx_close_others(&room->helper, 1));
    ABX_TRY(getrlimit(RLIMIT_NPROC, &tasks));
    tasks.rlim_cur = tasks.rlim_max =
        ABX_MIN(tasks.rlim_max, room->runtime->tasks(&blueprint->policy->limits));
    ABX_TRY(setrlimit(RLIMIT_NPROC, &tasks));
    cpu_set_t cpus;
    if (room->unmetered && abx_choose_cpus(&blueprint->policy->limits, &cpus))
        ABX_TRY(sched_setaffinity(0, sizeof cpus, &cpus));
    ABX_TRY(sigprocmask(SIG_SETMASK, &none, NULL));
    return room->runtime->confines_itself ? become_root_of_nothing(plan) : 0;
}

static int fork_runtime(struct abx_blueprint *blueprint, const struct abx_confinement *plan,
                        sandbox_error *err)
{
    struct abx_room *room = &blueprint->room;
    ABX_AUTO_FD theirs = -1;
    pid_t pid = -1;
    if ((room->log = open(ABX_ROOM_TMP, O_TMPFILE | O_RDWR | O_APPEND | O_CLOEXEC, 0600)) < 0 ||
        abx_socket_pair(SOCK_STREAM, &room->trunk, &theirs) < 0 || (pid = fork()) < 0)
        return abx_fail_errno(err, "isolation", "start %s", room->runtime->name);
    if (pid > 0)
        return 0;
    if (prepare(blueprint, plan, theirs) == 0)
        room->runtime->become(room->program, blueprint->policy, room->helper);
    (void)dprintf(STDERR_FILENO, "%s: %s\n", room->program, abx_errno_text(errno));
    _exit(1);
}

int abx_start_runtime(struct abx_blueprint *blueprint, const struct abx_confinement *plan,
                      uint64_t *layers, sandbox_error *err)
{
    bool apart = blueprint->room.runtime->confines_itself;
    ABX_TRY(apart ? fork_runtime(blueprint, plan, err) : 0);
    ABX_TRY(abx_lock_down(plan, layers, err));
    ABX_TRY(apart ? 0 : fork_runtime(blueprint, plan, err));
    /* A socket that a mount shows is only a name to the other kernel. */
    *layers |= SANDBOX_LAYER_OWN_KERNEL | SANDBOX_LAYER_CLOSED_SOCKETS;
    *layers &= ~(uint64_t)(apart ? SANDBOX_LAYER_LANDLOCK : 0);
    return 0;
}

static int connect_to_resolver(void)
{
    union abx_socket_address address;
    socklen_t size = abx_socket_address_of(
        (struct abx_endpoint){abx_address_v4(INADDR_LOOPBACK), ABX_DNS_PORT}, &address);
    ABX_AUTO_FD made = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return made < 0 || connect(made, &address.any, size) < 0 ? -1 : abx_take_fd(&made);
}

/* The keeper listens for this only until the deputy has spoken, so no guest wrote it. */
static void tell_last_words(const struct abx_room *room, int channel)
{
    struct abx_ready ready = {.type = ABX_READY};
    struct stat status = {0};
    char said[320] = "";
    fstat(room->log, &status);
    ssize_t length = pread(room->log, said, sizeof said - 1,
                           ABX_MAX(status.st_size - (off_t)sizeof said + 1, 0));
    for (ssize_t i = 0; i < length; i++)
        said[i] = (char)(said[i] < ' ' || said[i] > '~' ? ' ' : said[i]);
    abx_describe(&ready.error, SANDBOX_ERR_UNAVAILABLE, EIO, "isolation",
                 "%s ended as it started%s%s", room->runtime->name, length > 0 ? ": " : "", said);
    abx_send(channel, &ready, sizeof ready, NULL, MSG_DONTWAIT);
}

void abx_tend_room(const struct abx_blueprint *blueprint)
{
    const struct abx_room *room = &blueprint->room;
    const struct abx_policy *policy = blueprint->policy;
    const int kept[] = {blueprint->channel, room->trunk, room->log};
    struct abx_bridge bridge = {.outer = true, .trunk = room->trunk};
    if (signal(SIGPIPE, SIG_IGN) == SIG_ERR || abx_close_others(kept, ABX_COUNT(kept)) < 0 ||
        abx_close_standard_streams() < 0 ||
        !abx_buffer_add(&bridge.outgoing, policy, abx_policy_length(policy)))
        return;
    abx_bridge_attach(&bridge, ABX_INIT_LANE, fcntl(blueprint->channel, F_DUPFD_CLOEXEC, 0));
    if (policy->listener_count > 0)
        abx_bridge_attach(&bridge, ABX_LOOKUP_LANE, connect_to_resolver());
    abx_bridge_run(&bridge);
    tell_last_words(room, blueprint->channel);
    /* Before the runners' channels close, so that the keeper doesn't take this for their deaths. */
    shutdown(blueprint->channel, SHUT_RDWR);
}
