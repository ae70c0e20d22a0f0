/* Each layer acting, beside a control that shows the same probe succeeding. */
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "support.h"

SUITE(layers);

static int listen_unix(const char *name)
{
    struct sockaddr_un address = {AF_UNIX};
    (void)snprintf(address.sun_path, sizeof address.sun_path, "%s", name);
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert(bind(listener, (void *)&address, sizeof address) == 0 && listen(listener, 8) == 0);
    return listener;
}

Test(layers, are_reported_and_can_be_required)
{
    sandbox *box = new_box(NULL, NULL);
    uint64_t layers = layers_of(box);
    uint64_t always = (SANDBOX_LAYER_RLIMITS << 1) - 1;
    cr_assert_eq(layers & always, always);
    cr_assert_neq(!(layers & SANDBOX_LAYER_WATCHDOG), !(layers & SANDBOX_LAYER_CGROUP_MEMORY));
    new_box(OPTIONS(.require = layers), NULL);

    uint64_t absent =
        layers & SANDBOX_LAYER_WATCHDOG ? SANDBOX_LAYER_CGROUP_MEMORY : SANDBOX_LAYER_WATCHDOG;
    FAILS(try_box(OPTIONS(.require = absent), NULL, &box), SANDBOX_ERR_UNAVAILABLE,
          sandbox_layer_name(absent));
}

Test(layers, every_namespace_is_new)
{
    static const char *const kinds[] = {"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"};
    sandbox *box = new_box(NULL, NULL);
    for (size_t i = 0; i < COUNT(kinds); i++) {
        const char *script = text("readlink /proc/self/ns/%s", kinds[i]);
        const char *guest = inside(box, script);
        HAS(guest, text("%s:[", kinds[i]));
        cr_assert_str_neq(guest, on_host(script));
    }
    SAME(inside(box, "cut -d: -f3 /proc/self/cgroup | sort -u; uname -n"), "/\nsandbox\n");
}

Test(layers, host_files_are_out_of_sight)
{
    const char *secret = host_file("secret", "canary");
    sandbox *box = new_box(NULL, NULL);
    SAME(on_host(text("cat %s", secret)), "canary");
    HAS(inside(box, text("cat %s", secret)), "No such file");
    HAS(inside(box, text("cd /; cat ../../..%s", secret)), "No such file");
    SAME(inside(box, "ls -A /home /var /sys/devices; ls -A /usr/src /usr/local/etc /root /run "
                     "/sys/fs 2>/dev/null | grep -v -e : -e '^$'"),
         "/home:\nagent\n\n/sys/devices:\nsystem\n\n/var:\ntmp\n");
}

Test(layers, the_tree_is_read_only_but_for_scratch)
{
    sandbox *box = new_box(NULL, NULL);
    SAME(inside(box, "for d in . ~ /tmp /var/tmp /dev/shm; do touch $d/f || echo $d; done"), "");
    SAME(inside(box,
                "for d in / /etc /dev /home /sys; do touch $d/f; done 2>&1 | grep -c Read-only"),
         "5\n");
    SAME(inside(box, "awk '$4 ~ /^rw/ { print $2 }' /proc/mounts | sort -u | xargs"),
         "/dev/pts /dev/shm /home/agent /tmp /var/tmp /workspace\n");
    SAME(inside(box,
                "grep -v nosuid /proc/mounts; grep -v nodev /proc/mounts | grep -v -e ' /dev/' "
                "-e ' /proc/'"),
         "");
}

Test(layers, host_environment_and_descriptors_stay_outside)
{
    cr_assert_eq(setenv("CANARY", "canary-value", 1), 0);
    int leaky = open(host_file("open", "x"), O_RDONLY); // NOLINT(android-cloexec-open)
    cr_assert_eq(dup2(leaky, 9), 9);
    HAS(on_host("env; ls /proc/self/fd/9"), "canary-value");
    sandbox *box = new_box(NULL, NULL);
    SAME(inside(box, "env | grep -c canary; grep -ls canary-value /proc/*/environ"), "0\n");
    SAME(run(box, ARGV("ls", "/proc/self/fd"), NULL)->out.data, "0\n1\n2\n3\n");
}

Test(layers, host_processes_and_ipc_are_out_of_reach)
{
    sandbox *box = new_box(NULL, NULL);
    const char *signal_us = text("$probe call %d %d 0", SYS_kill, getpid());
    SAME(on_host(signal_us), "ok\n");
    SAME(inside(box, signal_us), "ESRCH\n");

    int key = 0x61620000 + getpid() % 0x10000;
    int segment = shmget(key, 4096, IPC_CREAT | IPC_EXCL | 0666);
    const char *find_it = text("$probe call %d %d 0 0", SYS_shmget, key);
    const char *outside = on_host(find_it);
    const char *within = inside(box, find_it);
    shmctl(segment, IPC_RMID, NULL);
    SAME(outside, "ok\n");
    SAME(within, "ENOENT\n");
}

Test(layers, host_sockets_are_out_of_reach)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert(bind(listener, (void *)&address, size) == 0 && listen(listener, 8) == 0 &&
              getsockname(listener, (void *)&address, &size) == 0);
    const char *name = text("@agentbox-test-%d", getpid());
    listen_unix(name);

    sandbox *box = new_box(NULL, NULL);
    const char *script = text("$probe dial %d; $probe unix %s", ntohs(address.sin_port), name);
    SAME(on_host(script), "ok\nok\n");
    SAME(inside(box, script), "ECONNREFUSED\nECONNREFUSED\n");
}

Test(layers, a_socket_in_a_mounted_folder_is_closed_or_reported)
{
    const char *folder = host_folder("shared");
    listen_unix(text("%s/door", folder));
    SAME(on_host(text("chmod 777 %s/door; $probe unix %s/door", folder, folder)), "ok\n");
    sandbox *box = new_box(NULL, ARGV(text("%s:/shared", folder)));
    SAME(inside(box, "$probe unix /shared/door"),
         layers_of(box) & SANDBOX_LAYER_CLOSED_SOCKETS ? "EACCES\n" : "ok\n");
    cr_assert(layers_of(new_box(NULL, NULL)) & SANDBOX_LAYER_CLOSED_SOCKETS);
}

Test(layers, sandboxes_share_nothing)
{
    sandbox *one = new_box(NULL, NULL);
    sandbox *other = new_box(NULL, NULL);
    read_until(spawn(one, "echo x > /tmp/f; exec /probe serve 8000", NULL), "ok\n");
    SAME(inside(one, "ls /tmp; $probe dial 8000"), "f\nok\n");
    SAME(inside(other, "ls /tmp; $probe dial 8000"), "ECONNREFUSED\n");
}

Test(layers, no_capability_is_left_and_none_can_be_gained)
{
    const char *script = "grep -E '^(Cap|NoNewPrivs|Seccomp:)' /proc/self/status | cut -f2 | xargs";
    const char *wanted = "0000000000000000 0000000000000000 0000000000000000 0000000000000000 "
                         "0000000000000000 1 2\n";
    SAME(inside(new_box(NULL, NULL), script), wanted);
    cr_assert_str_neq(on_host(script), wanted);
}

Test(layers, the_guest_is_never_root_on_the_host)
{
    const char *locks[] = {host_file("one", ""), host_file("two", "")};
    struct stat status[2];
    uint64_t layers = 0;
    for (int i = 0; i < 2; i++) {
        sandbox *box = new_box(NULL, ARGV(text("%s:/lock", locks[i])));
        read_until(spawn(box, "exec /probe lock /lock", NULL), "ok\n");
        cr_assert_eq(stat(text("/proc/%d", holder_of(locks[i])), &status[i]), 0);
        cr_assert_neq(status[i].st_uid, 0);
        layers = layers_of(box);
    }
    cr_assert_eq(status[0].st_uid != status[1].st_uid, (layers & SANDBOX_LAYER_OWN_USER) != 0);
}

/* A read-only mount still lets a FIFO be written, so only Landlock can be what refuses. */
Test(layers, landlock_refuses_what_the_mounts_allow)
{
    const char *ro = host_folder("ro");
    const char *rw = host_folder("rw");
    on_host(text("mkfifo -m 666 %s/fifo %s/fifo", ro, rw));
    sandbox *box = new_box(NULL, ARGV(text("%s:/ro", ro), text("%s:/rw:rw", rw)));
    need(layers_of(box) & SANDBOX_LAYER_LANDLOCK, "landlock");
    SAME(inside(box, text("$probe call %d 0 /rw/fifo %d", SYS_openat, O_RDWR)), "ok\n");
    SAME(inside(box, text("$probe call %d 0 /ro/fifo %d", SYS_openat, O_RDWR)), "EACCES\n");
}

/* The arguments are harmless: outside, each call succeeds in the probe alone or is found invalid.
 */
Test(layers, the_filter_refuses_the_kernels_dangerous_surface)
{
    const unsigned long high = 1UL << 32;
    const struct {
        long number;
        unsigned long arguments[4];
        const char *answer;
    } calls[] = {
        {SYS_unshare, {CLONE_NEWUSER}, "EPERM"},
        {SYS_clone, {CLONE_NEWUSER | CLONE_FS}, "EPERM"},
        {SYS_clone3, {0}, "ENOSYS"},
        {SYS_setns, {999}, "EPERM"},
        {SYS_mount, {0}, "EPERM"},
        {SYS_mount_setattr, {0}, "ENOSYS"},
        {SYS_io_uring_enter, {999}, "ENOSYS"},
        {SYS_bpf, {9999}, "EPERM"},
        {SYS_perf_event_open, {0}, "EPERM"},
        {SYS_userfaultfd, {0x7fff}, "EPERM"},
        {SYS_keyctl, {9999}, "EPERM"},
        {SYS_ptrace, {PTRACE_SEIZE, 0, 0, PTRACE_O_TRACEEXIT}, "EPERM"},
        {SYS_ptrace, {PTRACE_SETOPTIONS, 0, 0, PTRACE_O_TRACEEXIT}, "EPERM"},
        {SYS_ioctl, {999, TIOCSTI}, "EPERM"},
        {SYS_ioctl, {999, high | TIOCSTI}, "EPERM"},
        {SYS_ioctl, {999, TIOCLINUX}, "EPERM"},
        {SYS_socket, {AF_VSOCK, 0x70}, "EAFNOSUPPORT"},
        {SYS_socket, {AF_PACKET, 0x70}, "EAFNOSUPPORT"},
        {SYS_socket, {AF_ALG, 0x70}, "EAFNOSUPPORT"},
        {SYS_socket, {high | AF_KEY, 0x70}, "EAFNOSUPPORT"},
        {SYS_socket, {AF_NETLINK, 0x70, NETLINK_NETFILTER}, "EPROTONOSUPPORT"},
        {SYS_socket, {AF_INET, 0x70, IPPROTO_SCTP}, "EPROTONOSUPPORT"},
    };
    sandbox *box = new_box(NULL, NULL);
    for (size_t i = 0; i < COUNT(calls); i++) {
        const unsigned long *given = calls[i].arguments;
        const char *script = text("$probe call %ld %lu %lu %lu %lu", calls[i].number, given[0],
                                  given[1], given[2], given[3]);
        const char *answer = text("%s\n", calls[i].answer);
        cr_assert_str_eq(inside(box, script), answer, "row %zu", i);
        /* A kernel may lack one of these four, or refuse it by itself. */
        bool optional = calls[i].number == SYS_io_uring_enter || calls[i].number == SYS_bpf ||
                        calls[i].number == SYS_userfaultfd ||
                        calls[i].number == SYS_perf_event_open;
        cr_assert(optional || strcmp(on_host(script), answer) != 0, "row %zu has no control", i);
    }
    SAME(inside(box, text("$probe call %d %d %d", SYS_socket, AF_NETLINK, SOCK_RAW)), "ok\n");
}

#ifdef __x86_64__
Test(layers, a_foreign_system_call_abi_is_fatal)
{
    const char *x32_getpid = text("%d", 0x40000000 | SYS_getpid);
    HAS(on_host(text("$probe call %s; echo $?", x32_getpid)), "\n0\n");
    ENDED(run(new_box(NULL, NULL), ARGV("/probe", "call", x32_getpid), NULL), SANDBOX_SIGNALED,
          128 + SIGSYS);
}
#endif

Test(layers, init_and_runners_cannot_be_read_traced_stopped_or_starved)
{
    sandbox *box = new_box(NULL, NULL);
    SAME(inside(box, "cat /proc/$$/exe /proc/$$/environ >/dev/null && ls /proc/$$/fd/0"
                     " >/dev/null && echo ok"),
         "ok\n");
    SAME(inside(box, "for p in 1 $PPID; do cat /proc/$p/exe /proc/$p/environ /proc/$p/mem; "
                     "ls /proc/$p/fd; done 2>&1 | grep -c 'Permission denied'"),
         "8\n");
    SAME(inside(box,
                text("for p in 1 $PPID; do $probe call %d %d $p; done", SYS_ptrace, PTRACE_SEIZE)),
         "EPERM\nEPERM\n");
    SAME(inside(box, text("for p in $$ 1; do $probe call %d 0 $p 19; $probe call %d $p; done",
                          SYS_setpriority, SYS_prlimit64)),
         "ok\nok\nEPERM\nEPERM\n");
    SAME(inside(box, "kill -STOP 1; kill -KILL 1; kill -STOP $PPID; echo on"), "on\n");
    SAME(inside(box, "echo alive"), "alive\n");
}

Test(layers, tampering_with_a_runner_spoils_no_later_command)
{
    sandbox *box = new_box(NULL, NULL);
    SAME(inside(box,
                "prlimit --pid $PPID --fsize=10 && renice -n 7 -p $PPID >/dev/null && echo done"),
         "done\n");
    SAME(inside(box, "ulimit -f; nice"), on_host("ulimit -f; nice"));
}

Test(layers, the_core_limit_cannot_be_changed)
{
    const char *script = "ulimit -c 0 && awk '/core/ { print $(NF-1) }' /proc/self/limits";
    need(strcmp(on_host("ulimit -Hc"), "0\n") != 0, "a core limit above zero");
    SAME(on_host(script), "0\n");
    SAME(inside(new_box(NULL, NULL), script), "1\n");
}

Test(layers, proc_is_masked_and_read_only)
{
    sandbox *box = new_box(NULL, NULL);
    cr_assert_str_neq(on_host("head -c 9 /proc/cmdline"), "");
    SAME(inside(box, "cat /proc/cmdline /proc/keys /proc/kallsyms 2>/dev/null; ls /proc/fs"), "");
    HAS(inside(box, "echo 1 > /proc/self/oom_score_adj"), "Read-only");
    HAS(inside(box, "cat /proc/meminfo"), "MemTotal");
}

Test(layers, what_the_kernel_counts_per_user_is_rationed)
{
    sandbox *box = new_box(NULL, NULL);
    SAME(inside(box, "cd /proc/sys/user; cat max_inotify_instances max_user_namespaces"),
         "16\n0\n");
    SAME(inside(box, "awk '/pending|msgqueue/ { print $(NF-1) }' /proc/self/limits"),
         "1024\n131072\n");
}

Test(layers, signals_are_reset_for_the_guest)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    cr_assert(signal(SIGPIPE, SIG_IGN) != SIG_ERR && sigprocmask(SIG_BLOCK, &blocked, NULL) == 0);
    const char *clean = "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n";
    cr_assert_str_neq(on_host("exec grep -E 'Sig(Blk|Ign)' /proc/self/status"), clean);
    SAME(run(new_box(NULL, NULL), ARGV("grep", "-E", "Sig(Blk|Ign)", "/proc/self/status"), NULL)
             ->out.data,
         clean);
}
