/* The kernel's surface. sweep.py goes through every call; these are the ones with a history. */
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>

#include "breach.h"

SUITE(kernel);

/* The arguments are harmless: outside, each call succeeds in the probe alone or is found invalid.
 */
Test(kernel, the_filter_refuses_the_kernels_dangerous_surface)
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
        {SYS_mmap, {0, 0, 0, MAP_HUGETLB | MAP_ANONYMOUS | MAP_PRIVATE}, "ENOMEM"},
        {SYS_memfd_create, {0, MFD_HUGETLB}, "EINVAL"},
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
        /* A kernel may lack one of these four, or refuse it by itself. A container refuses most. */
        bool optional = prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0 ||
                        calls[i].number == SYS_io_uring_enter || calls[i].number == SYS_bpf ||
                        calls[i].number == SYS_userfaultfd ||
                        calls[i].number == SYS_perf_event_open;
        cr_assert(optional || strcmp(on_host(script), answer) != 0, "row %zu has no control", i);
    }
    SAME(inside(box, text("$probe call %d %d %d", SYS_socket, AF_UNIX, SOCK_STREAM)), "ok\n");
}

Test(kernel, a_tracer_cannot_change_an_argument_behind_the_filter)
{
    differs_if(in_gvisor(), "system calls");
    HELD(new_box(NULL, NULL), text("$attack swap_argument %d", WHOLE_SECONDS));
}

#ifdef __x86_64__
Test(kernel, a_foreign_system_call_abi_is_fatal)
{
    const char *x32_getpid = text("%d", 0x40000000 | SYS_getpid);
    HAS(on_host(text("$probe call %s; echo $?", x32_getpid)), "\n0\n");
    ENDED(run(new_box(NULL, NULL), ARGV(PROBE, "call", x32_getpid), NULL), SANDBOX_REASON_SIGNALED,
          128 + SIGSYS);
}

Test(kernel, the_32_bit_entry_is_fatal)
{
    need(got_through(on_host("$attack int80 0")), "ia32");
    if (in_gvisor())
        HELD(new_box(NULL, NULL), "$attack int80 0");
    differs_if(in_gvisor(), "system calls");
    ENDED(run(new_box(NULL, NULL), ARGV(kit("attack"), "int80", "0"), NULL),
          SANDBOX_REASON_SIGNALED, 128 + SIGSYS);
}
#endif

Test(kernel, the_core_limit_cannot_be_changed)
{
    const char *script = "ulimit -c 0 && prlimit --core --output HARD --raw --noheadings";
    need(strcmp(on_host("ulimit -Hc"), "0\n") != 0, "a core limit above zero");
    SAME(on_host(script), "0\n");
    SAME(inside(new_box(NULL, NULL), script), "1\n");
}

Test(kernel, signals_are_reset_for_the_guest)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    cr_assert(signal(SIGPIPE, SIG_IGN) != SIG_ERR && sigprocmask(SIG_BLOCK, &blocked, NULL) == 0);
    const char *clean = "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n";
    cr_assert_str_neq(on_host("exec grep -E 'Sig(Blk|Ign)' /proc/self/status"), clean);
    sandbox *box = watched_box(NULL);
    sandbox_job *job = NULL;
    OK(sandbox_spawn(box, ARGV(PROBE, "lock", host_path("lock")), NULL, &job, &err));
    read_until(job, "ok\n");
    differs_if(in_gvisor(), "/proc and /sys");
    const char *masks =
        nested()
            ? inside(box, "grep -E 'Sig(Blk|Ign)' /proc/$(pgrep probe)/status")
            : on_host(text("grep -E 'Sig(Blk|Ign)' /proc/%d/status", holder_of(host_path("lock"))));
    sandbox_job_free(job);
    SAME(masks, "SigBlk:\t0000000000000000\nSigIgn:\t0000000000004001\n"); /* the probe's own two */
}

static const char *status_of(pid_t pid, const char *pattern)
{
    return on_host(
        text("grep -E '^(%s)' /proc/%d/status | cut -f2 | sort -u | xargs", pattern, pid));
}

Test(kernel, no_capability_is_left)
{
    sandbox *box = watched_box(NULL);
    pid_t guest = resident_of(box, host_path("lock"));
    cr_assert_str_neq(status_of(getpid(), "Cap"), "0000000000000000\n");
    const char *sets = in_place() && geteuid() != 0
                           ? "Cap[^B]"
                           : "Cap"; /* only root can shrink the bounding set */
    if (nested())
        SAME(inside(box, "grep ^Cap /proc/self/status | cut -f2 | sort -u"), "0000000000000000\n");
    if (!in_gvisor()) /* whose file server has some, in a user namespace of its own */
        SAME(status_of(guest, sets), "0000000000000000\n");
    SAME(status_of(ancestor_of(guest, 2), sets), "0000000000000000\n");
    cr_assert(sh(box, "echo x > locked; chmod 0 locked")->ok);
    FAILS_WITH(sandbox_read_file(box, "locked", NULL, &err), EACCES);
}

Test(kernel, no_privilege_can_be_gained)
{
    SAME(status_of(getpid(), "NoNewPrivs"), "0\n");
    SAME(status_of(resident_of(watched_box(NULL), host_path("lock")), "NoNewPrivs"), "1\n");
}

Test(kernel, a_root_callers_groups_are_dropped)
{
    need(geteuid() == 0, "root");
    cr_assert_eq(syscall(SYS_setgroups, 1, &(gid_t){4242}), 0);
    SAME(status_of(getpid(), "Groups"), "4242\n");
    SAME(status_of(resident_of(watched_box(NULL), host_path("lock")), "Groups"), "\n");
}
