#include "host/doctor/advice.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define DOCKER_CGROUPS                                                                             \
    "`--cgroupns=private --security-opt writable-cgroups=true` (Docker 28 or later)"

#define DELEGATION                                                                                 \
    "`Delegate=yes` and `DelegateSubgroup=main` under [Service] (before systemd 254, see "         \
    "docs/deploy.md)"

__attribute__((format(printf, 1, 2))) static struct abx_fix say(const char *format, ...)
{
    struct abx_fix fix;
    char text[sizeof fix.text];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    abx_escape(fix.text, sizeof fix.text, text, strlen(text), ABX_ONE_LINE, NULL);
    return fix;
}

static struct abx_fix for_landlock(const struct abx_survey *machine)
{
    if (machine->landlock_errno == EOPNOTSUPP && machine->modules[0])
        return say("Landlock is switched off; boot with `lsm=landlock,%s` on the kernel's command "
                   "line",
                   machine->modules);
    if (machine->landlock_errno == EOPNOTSUPP)
        return say("Landlock is switched off; boot with `lsm=landlock,` and then the list in "
                   "/sys/kernel/security/lsm on the kernel's command line");
    if (machine->filtered)
        return say(
            "a seccomp filter withholds Landlock, or the kernel lacks it; allow "
            "landlock_create_ruleset, landlock_add_rule and landlock_restrict_self, as "
            "agentbox-seccomp.json does, or in a unit's `SystemCallFilter=`, on a kernel with "
            "CONFIG_SECURITY_LANDLOCK=y");
    return say("the kernel has no Landlock; boot one built with CONFIG_SECURITY_LANDLOCK=y");
}

static struct abx_fix for_read_only_cgroups(const struct abx_survey *machine)
{
    if (machine->service[0] && !machine->container)
        return say("cgroups are read-only in this service; run `systemctl %sedit %s`, set "
                   "`ProtectControlGroups=no`, " DELEGATION ", and restart it",
                   machine->user_service ? "--user " : "", machine->service);
    return say(ABX_CGROUP_ROOT
               " is read-only, as in a container; bound the whole container with "
               "`docker run --memory 2g --cpus 2 --pids-limit 1024` or resources.limits, or start "
               "it with " DOCKER_CGROUPS " and set cgroup_parent to an empty cgroup there");
}

static struct abx_fix for_v1(const char *controller, const struct abx_survey *machine)
{
    if (machine->uid == 0)
        return say("this process can't make a cgroup beneath its own in " ABX_CGROUP_ROOT
                   "/%s; run it as the host's root, with that hierarchy mounted read-write",
                   controller);
    return say(
        "on cgroup v1 this user has no cgroup of its own; boot with "
        "`systemd.unified_cgroup_hierarchy=1`, or in the calling shell run `d=" ABX_CGROUP_ROOT
        "/%s$(grep -w %s /proc/self/cgroup | cut -d: -f3)/user-%u; sudo mkdir -p $d && sudo chown "
        "%u $d && echo $$ | sudo tee $d/cgroup.procs`",
        controller, controller, machine->uid, machine->uid);
}

static struct abx_fix for_systemd(const char *controller, const struct abx_situation *situation)
{
    const struct abx_survey *machine = &situation->machine;
    bool partly = situation->found.cgroup_version == 2;
    if (machine->service[0] && !(partly && machine->user_service))
        return say("%s isn't delegated the %s controller, or shares its cgroup; run `systemctl "
                   "%sedit %s`, set " DELEGATION ", and restart it",
                   machine->service, controller, machine->user_service ? "--user " : "",
                   machine->service);
    if (machine->uid == 0)
        return say("this login session's cgroup isn't delegated; run `mkdir -p " ABX_CGROUP_ROOT
                   "/sandboxes`, and set cgroup_parent to it");
    if (!machine->user_manager)
        return say("this user has no systemd manager or session bus to ask for a cgroup; run `sudo "
                   "apt install libpam-systemd dbus-user-session; sudo loginctl enable-linger %u`, "
                   "and log in again",
                   machine->uid);
    if (partly)
        return say("the %s controller isn't delegated to users; run `sudo systemctl edit "
                   "user@.service`, set `Delegate=cpu memory pids` under [Service], and then `sudo "
                   "systemctl restart user@%u.service`, which ends this user's services",
                   controller, machine->uid);
    return say(
        "no scope was made, as under su, or in a cgroup whose own limits it would escape; start "
        "the program with `systemd-run --user --scope PROGRAM` from a login of this user's");
}

/* A container's top cgroup isn't the real root, so it has to be emptied before it can delegate. */
static struct abx_fix for_bare_v2(const struct abx_survey *machine)
{
    return say("no cgroup is delegated to this process; as root run `cd " ABX_CGROUP_ROOT
               "; mkdir -p app/main app/boxes; %secho +memory +pids +cpu | tee "
               "cgroup.subtree_control app/cgroup.subtree_control; chown -R %u app; echo $$ "
               ">app/main/cgroup.procs`, start the program from that shell as its user, and set "
               "cgroup_parent=" ABX_CGROUP_ROOT "/app/boxes",
               machine->container ? "xargs -rn1 <cgroup.procs >app/main/cgroup.procs; " : "",
               machine->uid);
}

static struct abx_fix for_v2(const char *controller, const struct abx_situation *situation)
{
    const struct abx_survey *machine = &situation->machine;
    const char *parent = situation->options->cgroup_parent;
    if (parent)
        return say("cgroup_parent isn't offered the %s controller; as root run `echo +%s > "
                   "%s/../cgroup.subtree_control`, after the same in each cgroup above",
                   controller, controller, parent);
    if (machine->systemd)
        return for_systemd(controller, situation);
    return for_bare_v2(machine);
}

static struct abx_fix for_controller(uint64_t layer, const struct abx_situation *situation)
{
    const struct abx_survey *machine = &situation->machine;
    const char *controller = abx_controller_of(layer);
    if (machine->cgroup_version == 0)
        return say("no cgroups are mounted; as root run `mount -t cgroup2 none " ABX_CGROUP_ROOT
                   "`");
    if (machine->cgroup_read_only)
        return for_read_only_cgroups(machine);
    if (!(machine->controllers & layer) && machine->container)
        return say("the container isn't given the %s controller; on its host, set `Delegate=cpu "
                   "memory pids` in the unit that runs it",
                   controller);
    if (!(machine->controllers & layer))
        return say("the %s controller is off; take `cgroup_disable=%s` off the kernel's command "
                   "line, or on a Raspberry Pi add `cgroup_enable=%s`",
                   controller, controller, controller);
    if (layer == SANDBOX_LAYER_CGROUP_CPU && machine->cgroup_version == 1 && machine->uid == 0 &&
        situation->found.cgroup_version == 1)
        return say("the kernel can't bound CPU time; boot one built with CONFIG_CFS_BANDWIDTH=y");
    return machine->cgroup_version == 1 ? for_v1(controller, machine)
                                        : for_v2(controller, situation);
}

static struct abx_fix for_swap(const struct abx_situation *situation)
{
    if (!(situation->found.layers & SANDBOX_LAYER_CGROUP_MEMORY))
        return say("it comes with cgroup_memory; see the fix for that");
    if (situation->options->memory == SANDBOX_UNLIMITED && situation->found.cgroup_version == 1)
        return say("cgroup v1 bounds swap only together with memory; set a memory limit");
    return say("the kernel doesn't account for swap; boot one built with CONFIG_SWAP=y and with "
               "`swapaccount=1` on its command line, or run `swapoff -a` as root");
}

static struct abx_fix for_user(const struct abx_situation *situation)
{
    const struct abx_survey *machine = &situation->machine;
    if (machine->uid != 0)
        return say(
            "only root can give each sandbox a user of its own, so the guest is user %u; run "
            "the program with `sudo` (on cgroup v2, with a cgroup_parent), or under an account "
            "that does nothing else",
            machine->uid);
    if (!machine->may_change_user)
        return say("this root can't become another user; grant CAP_SETUID and CAP_SETGID, as with "
                   "`docker run --cap-add SETUID --cap-add SETGID`");
    if (!machine->all_ids)
        return say("this user namespace has no ids to spare; run outside it, as with `docker run "
                   "--userns=host` under a daemon that is root");
    if (situation->found.isolation == SANDBOX_ISOLATION_LANDLOCK)
        return say("a stranger can't use the mounts or TMPDIR; make read-only mounts readable with "
                   "`chmod -R o+rX`, use no writable mount, and set TMPDIR=/tmp");
    return say(
        "this process can't drop its groups; start it with `setpriv --clear-groups PROGRAM`");
}

static struct abx_fix for_root_guest(const struct abx_situation *situation)
{
    if (!situation->machine.may_change_user || !situation->machine.all_ids)
        return for_user(situation);
    return say(
        "only root can use a mount, the `python` or TMPDIR; run `chown -R 65534:65534` on writable "
        "mounts, keep the others and the interpreter where anyone may read, and set TMPDIR=/tmp");
}

static struct abx_fix for_proc(const struct abx_survey *machine)
{
    if (machine->service[0] && !machine->container)
        return say("parts of /proc are masked in this service; run `systemctl %sedit %s`, set "
                   "`ProtectKernelTunables=no`, `ProtectKernelLogs=no` and `ProtectHostname=no` "
                   "under [Service], and restart it",
                   machine->user_service ? "--user " : "", machine->service);
    return say("parts of /proc are masked, so the kernel gives no new one; start the container "
               "with `--security-opt systempaths=unconfined`, or in Kubernetes set `procMount: "
               "Unmasked` and `hostUsers: false`");
}

static struct abx_fix for_sockets(const struct abx_situation *situation)
{
    return say("a socket in a mounted folder can be reached, since that takes Landlock ABI 9 to "
               "stop and this kernel offers %u; boot a newer one, copy the files in, mount them "
               "singly, or set isolation=landlock",
               situation->found.landlock_abi);
}

static bool comes_with_namespaces(uint64_t layer, const struct abx_situation *situation)
{
    return situation->found.isolation == SANDBOX_ISOLATION_LANDLOCK &&
           layer &
               (SANDBOX_LAYER_NAMESPACES | SANDBOX_LAYER_READ_ONLY_ROOT | SANDBOX_LAYER_OWN_PROC);
}

static bool is_needless(uint64_t layer, const struct abx_situation *situation)
{
    const sandbox_options *options = situation->options;
    switch (layer) {
    case SANDBOX_LAYER_WATCHDOG:
    case SANDBOX_LAYER_OWN_KERNEL:
        return true;
    case SANDBOX_LAYER_CGROUP_MEMORY:
        return options->memory == SANDBOX_UNLIMITED;
    case SANDBOX_LAYER_CGROUP_SWAP:
        return options->memory == SANDBOX_UNLIMITED || !situation->machine.swap;
    case SANDBOX_LAYER_CGROUP_CPU:
        return options->cpus >= SANDBOX_FOREVER;
    case SANDBOX_LAYER_CGROUP_PIDS:
        return options->pids == SANDBOX_UNLIMITED;
    default:
        return comes_with_namespaces(layer, situation) &&
               options->isolation == SANDBOX_ISOLATION_LANDLOCK;
    }
}

static struct abx_fix for_layer(uint64_t layer, const struct abx_situation *situation)
{
    if (comes_with_namespaces(layer, situation))
        return say("it comes with the namespaces level; %s",
                   situation->options->isolation == SANDBOX_ISOLATION_LANDLOCK
                       ? "set isolation=namespaces"
                       : "see the fix for that");
    if (abx_controller_of(layer))
        return for_controller(layer, situation);
    switch (layer) {
    case SANDBOX_LAYER_LANDLOCK:
        return for_landlock(&situation->machine);
    case SANDBOX_LAYER_CGROUP_SWAP:
        return for_swap(situation);
    case SANDBOX_LAYER_WATCHDOG:
        return say("cgroup_memory does its work here; take watchdog out of require");
    case SANDBOX_LAYER_OWN_USER:
        return for_user(situation);
    case SANDBOX_LAYER_NOT_ROOT:
        return for_root_guest(situation);
    case SANDBOX_LAYER_CLOSED_SOCKETS:
        return for_sockets(situation);
    case SANDBOX_LAYER_OWN_PROC:
        return for_proc(&situation->machine);
    case SANDBOX_LAYER_OWN_KERNEL:
        return say("it comes with a level that has one; set isolation=gvisor or isolation=microvm");
    default:
        return say("every sandbox should have it; report this as a bug");
    }
}

struct abx_fix abx_advise(uint64_t layer, const struct abx_situation *situation)
{
    if (situation->options->require & layer)
        return say("required, but %s", for_layer(layer, situation).text);
    return is_needless(layer, situation) ? (struct abx_fix){""} : for_layer(layer, situation);
}
