#include "confine/syscalls.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/ioprio.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "wire/messages.h"

/* clang-format off */

/* The kernel reads these arguments as 32 bits, so set high bits mustn't hide a value. */
#define IS(index, value) {index, SCMP_CMP_MASKED_EQ, 0xffffffff, value}
#define HAS(index, bits) {index, SCMP_CMP_MASKED_EQ, bits, bits}
#define LACKS(index, bit) {index, SCMP_CMP_MASKED_EQ, bit, 0}
#define TYPE_IS(type) {1, SCMP_CMP_MASKED_EQ, 0xf, type}
/* In a refusal, set high bits only make these two match sooner. */
#define ABOVE(index, value) {index, SCMP_CMP_GT, value, 0}
#define IS_NOT(index, value) {index, SCMP_CMP_NE, value, 0}
#define BELOW(index, value) {index, SCMP_CMP_LT, value, 0}
#define ALWAYS {{0}}

const struct abx_rule abx_allowed_calls[] = {
    /* Descriptors */
    {"read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close "
     "close_range dup dup2 dup3 fcntl ioctl flock pipe pipe2 sendfile splice tee copy_file_range "
     "fsync fdatasync sync syncfs sync_file_range fadvise64 readahead fallocate ftruncate",
     0, ALWAYS},
    /* Files */
    {"open openat openat2 creat truncate stat fstat lstat newfstatat statx statfs fstatfs access "
     "faccessat faccessat2 getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir rename "
     "renameat renameat2 link linkat unlink unlinkat symlink symlinkat readlink readlinkat mknod "
     "mknodat chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat umask utime utimes "
     "utimensat futimesat getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr "
     "lsetxattr fsetxattr removexattr lremovexattr fremovexattr inotify_init inotify_init1 "
     "inotify_add_watch inotify_rm_watch",
     0, ALWAYS},
    /* Memory */
    {"brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall "
     "munlockall memfd_create membarrier get_mempolicy set_mempolicy mbind pkey_alloc pkey_free "
     "pkey_mprotect map_shadow_stack mseal",
     0, ALWAYS},
    /* Processes and threads */
    {"clone fork vfork execve execveat exit exit_group wait4 waitid unshare getpid getppid gettid "
     "getpgid getpgrp setpgid getsid setsid set_tid_address set_robust_list get_robust_list rseq "
     "futex futex_waitv arch_prctl prctl pidfd_open getrlimit setrlimit prlimit64 getrusage "
     "restart_syscall",
     0, ALWAYS},
    /* Debuggers. The kernel keeps them to the guest's own processes, and off the helpers. */
    {"ptrace process_vm_readv process_vm_writev", 0, ALWAYS},
    /* A guest may confine itself further. */
    {"seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self", 0, ALWAYS},
    /* Identity. There is only one to have. */
    {"getuid geteuid getgid getegid getresuid getresgid getgroups setuid setgid setreuid setregid "
     "setresuid setresgid setfsuid setfsgid setgroups capget capset",
     0, ALWAYS},
    /* Scheduling */
    {"sched_yield sched_getaffinity sched_setaffinity sched_getparam sched_setparam "
     "sched_getscheduler sched_setscheduler sched_getattr sched_setattr sched_get_priority_max "
     "sched_get_priority_min sched_rr_get_interval getpriority setpriority ioprio_get ioprio_set "
     "getcpu",
     0, ALWAYS},
    /* Signals */
    {"rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait "
     "rt_sigqueueinfo rt_tgsigqueueinfo sigaltstack kill tkill tgkill pidfd_send_signal pause "
     "signalfd signalfd4",
     0, ALWAYS},
    /* Time and waiting */
    {"clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time times alarm "
     "getitimer setitimer timer_create timer_settime timer_gettime timer_getoverrun timer_delete "
     "timerfd_create timerfd_settime timerfd_gettime poll ppoll select pselect6 epoll_create "
     "epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd eventfd2",
     0, ALWAYS},
    /* Sockets, in a network with nothing but loopback */
    {"socket socketpair bind listen accept accept4 connect shutdown getsockname getpeername "
     "getsockopt setsockopt sendto recvfrom sendmsg recvmsg sendmmsg recvmmsg",
     0, ALWAYS},
    /* IPC, in a namespace of its own */
    {"shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl "
     "mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr",
     0, ALWAYS},
    /* The machine */
    {"uname sysinfo getrandom", 0, ALWAYS},
    {"personality", 0, {IS(0, PER_LINUX)}},
    {"personality", 0, {IS(0, ADDR_NO_RANDOMIZE)}},
    {"personality", 0, {IS(0, 0xffffffff)}}, /* only asks */
    {0},
};

#define NO_NAMESPACE(flag) {"clone unshare", EPERM, {HAS(0, flag)}}
#define NO_FAMILY(family) {"socket", EAFNOSUPPORT, {IS(0, family)}}
#define ONLY_TCP_AND_UDP(family) \
    {"socket", EPROTONOSUPPORT, {IS(0, family), ABOVE(2, IPPROTO_UDP)}}, \
    {"socket", ESOCKTNOSUPPORT, {IS(0, family), TYPE_IS(SOCK_SEQPACKET)}}, \
    {"socket", ESOCKTNOSUPPORT, {IS(0, family), TYPE_IS(SOCK_DCCP)}}, \
    {"socket", ESOCKTNOSUPPORT, {IS(0, family), TYPE_IS(SOCK_PACKET)}}

const struct abx_rule abx_refused_calls[] = {
    /* Not allowed in any case. They get the answer that an ordinary user would, not ENOSYS. */
    {"mount umount2 pivot_root chroot setns bpf perf_event_open userfaultfd keyctl add_key "
     "request_key reboot init_module finit_module delete_module kexec_load swapon swapoff syslog "
     "sethostname setdomainname settimeofday clock_settime open_by_handle_at",
     EPERM, ALWAYS},

    /* A new user namespace would hand the guest the kernel's privileged code. */
    NO_NAMESPACE(CLONE_NEWUSER), NO_NAMESPACE(CLONE_NEWNS), NO_NAMESPACE(CLONE_NEWPID),
    NO_NAMESPACE(CLONE_NEWNET), NO_NAMESPACE(CLONE_NEWIPC), NO_NAMESPACE(CLONE_NEWUTS),
    NO_NAMESPACE(CLONE_NEWCGROUP),

    /* Typing into a terminal, and loading its rarely used line disciplines. */
    {"ioctl", EPERM, {IS(1, TIOCSTI)}},
    {"ioctl", EPERM, {IS(1, TIOCLINUX)}},
    {"ioctl", EPERM, {IS(1, TIOCSETD)}},

    /* That leaves AF_UNIX (1), AF_INET (2), AF_INET6 (10), and AF_NETLINK (16) for interfaces. */
    NO_FAMILY(3), NO_FAMILY(4), NO_FAMILY(5), NO_FAMILY(6), NO_FAMILY(7), NO_FAMILY(8),
    NO_FAMILY(9), NO_FAMILY(11), NO_FAMILY(12), NO_FAMILY(13), NO_FAMILY(14), NO_FAMILY(15),
    {"socket", EAFNOSUPPORT, {ABOVE(0, AF_NETLINK)}},
    {"socket", EPROTONOSUPPORT, {IS(0, AF_NETLINK), IS_NOT(2, NETLINK_ROUTE)}},
    ONLY_TCP_AND_UDP(AF_INET), ONLY_TCP_AND_UDP(AF_INET6),
    {"socketpair", EOPNOTSUPP, {IS_NOT(0, AF_UNIX)}},
    {"setsockopt", ENOENT, {IS(1, IPPROTO_TCP), IS(2, TCP_ULP)}}, /* the kernel's own TLS */

    /* Two processes that trace each other's exit stop there for good, and not even SIGKILL helps. */
    {"ptrace", EPERM, {IS(0, PTRACE_SEIZE), HAS(3, PTRACE_O_TRACEEXIT)}},
    {"ptrace", EPERM, {IS(0, PTRACE_SETOPTIONS), HAS(3, PTRACE_O_TRACEEXIT)}},
    {"ptrace", EPERM, {IS(0, 21)}}, /* an older number for the last */
#ifdef __aarch64__
    /* Unless it has a fix from 2026, the kernel filters a call by the first argument that it had
     * before a tracer wrote its registers. */
    {"ptrace", EPERM, {IS(0, PTRACE_SETREGSET), IS(2, NT_PRSTATUS)}},
#endif

    /* A lease on a mounted file holds up each of the host's own opens for 45 s. */
    {"fcntl", EPERM, {IS(1, F_SETLEASE)}},
    {"fcntl", EPERM, {IS(1, 1040)}}, /* F_SETDELEG */

    /* No limit on memory counts the host's pool of huge pages. */
    {"mmap", ENOMEM, {HAS(3, MAP_HUGETLB)}},
    {"memfd_create", EINVAL, {HAS(1, MFD_HUGETLB)}},
    {"shmget", EPERM, {HAS(2, SHM_HUGETLB)}},

    /* Even lowering this limit would let a dump reach the host's handler; see confine.c. */
    {"setrlimit", ABX_PRETEND, {IS(0, RLIMIT_CORE)}},
    {"prlimit64", ABX_PRETEND, {IS(1, RLIMIT_CORE), IS_NOT(2, 0)}},

    /* With a listener of its own, a command could take the calls that are meant for its runner. */
    {"seccomp", ABX_HELPERS_MAY | EPERM, {HAS(1, SECCOMP_FILTER_FLAG_NEW_LISTENER)}},
    {0},
};

#define NO_BIT(bit) \
    {"chmod fchmod creat mknod", EPERM, {HAS(1, bit)}}, \
    {"fchmodat fchmodat2 mknodat", EPERM, {HAS(2, bit)}}, \
    {"open", EPERM, {HAS(1, O_CREAT), HAS(2, bit)}}, \
    {"open", EPERM, {HAS(1, O_TMPFILE), HAS(2, bit)}}, \
    {"openat", EPERM, {HAS(2, O_CREAT), HAS(3, bit)}}, \
    {"openat", EPERM, {HAS(2, O_TMPFILE), HAS(3, bit)}}

/* nosuid holds only inside. On the host, such a file would run as the folder's owner. */
const struct abx_rule abx_refused_setuid_calls[] = {
    NO_BIT(S_ISUID),
    NO_BIT(S_ISGID),
    {"openat2", ENOSYS, ALWAYS}, /* its mode is behind a pointer */
    {0},
};

#define NOT_AS_ANOTHER(calls, index) \
    {calls, EPERM, {BELOW(index, ABX_GUEST_ID)}}, {calls, EPERM, {IS(index, 65534)}}

const struct abx_rule abx_refused_in_namespaces[] = {
    /* The kernel refuses these too, for root, nobody and the system's accounts. But as they don't
     * exist in the namespace it says EINVAL, where programs are ready only for EPERM. */
    NOT_AS_ANOTHER("setuid setgid setreuid setregid setresuid setresgid", 0),
    NOT_AS_ANOTHER("setreuid setregid setresuid setresgid chown fchown lchown", 1),
    NOT_AS_ANOTHER("chown fchown lchown fchownat", 2),
    NOT_AS_ANOTHER("fchownat", 3),

    /* init has the guest's user id, and mustn't be starved. */
    {"prlimit64 sched_setaffinity sched_setparam sched_setscheduler sched_setattr",
     EPERM, {IS(0, 1)}},
    {"setpriority ioprio_set", EPERM, {IS(1, 1)}},
    {"setpriority", EPERM, {IS(0, PRIO_USER)}},
    {"ioprio_set", EPERM, {IS(0, IOPRIO_WHO_USER)}},
    {0},
};

#define NOT_STREAM(call, bit) {call, EACCES, {HAS(1, bit)}}
#define NOT_TERMINAL(test) {"ioctl", ABX_HELPERS_MAY | ENOTTY, {test}}

/* What Landlock leaves open, and a namespace would have closed. */
const struct abx_rule abx_refused_in_place[] = {
    /* Unix streams alone. A datagram socket, even of a pair, can be aimed at any path. */
    {"socket", EACCES, {IS_NOT(0, AF_UNIX)}},
    {"socket socketpair", EACCES, {LACKS(1, SOCK_STREAM)}},
    NOT_STREAM("socket socketpair", 2), NOT_STREAM("socket", 4), NOT_STREAM("socket socketpair", 8),

    /* The host's IPC, and watches that would tell the names of its files. */
    {"shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl "
     "mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr inotify_init "
     "inotify_init1 inotify_add_watch inotify_rm_watch",
     ENOSYS, ALWAYS},

    /* Other processes of the same user. init moves commands between CPUs. */
    {"prlimit64 sched_setparam sched_setscheduler sched_setattr setpriority", EPERM, {IS_NOT(0, 0)}},
    {"sched_setaffinity", ABX_HELPERS_MAY | EPERM, {IS_NOT(0, 0)}},
    {"setpriority ioprio_set", EPERM, {IS_NOT(1, 0)}},
    {"ioprio_set", EPERM, {IS_NOT(0, IOPRIO_WHO_PROCESS)}},

    /* What an owner can do to a file without the right to write it. ioctl keeps type 'T' alone. */
    {"getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr "
     "removexattr lremovexattr fremovexattr", EOPNOTSUPP, ALWAYS},
    {"utime utimes futimesat", ENOSYS, ALWAYS}, /* C libraries use utimensat */
    {"fcntl", EPERM, {IS(1, F_SET_RW_HINT)}},
    {"fcntl", EPERM, {IS(1, F_NOTIFY)}},
    NOT_TERMINAL(LACKS(1, 0x4000)), NOT_TERMINAL(LACKS(1, 0x1000)), NOT_TERMINAL(LACKS(1, 0x400)),
    NOT_TERMINAL(HAS(1, 0x8000)), NOT_TERMINAL(HAS(1, 0x2000)), NOT_TERMINAL(HAS(1, 0x800)),
    NOT_TERMINAL(HAS(1, 0x200)), NOT_TERMINAL(HAS(1, 0x100)),

    /* Landlock asks no right for this mode, and opening a device can be enough to set it off. */
    {"open", EACCES, {HAS(1, O_ACCMODE)}},
    {"openat", EACCES, {HAS(2, O_ACCMODE)}},

    /* It would hide a process from the watchdog and from the broker. */
    {"prctl", ABX_PRETEND, {IS(0, PR_SET_DUMPABLE)}},

    /* It could fill the disk between two looks of the watchdog. glibc falls back to writing. */
    {"fallocate", EOPNOTSUPP, ALWAYS},
    {0},
};

const struct abx_rule abx_brokered_calls[] = {
    {"chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utimensat bind connect kill "
     "setsid setpgid",
     ABX_BROKERED, ALWAYS},
    {0},
};

const struct abx_rule abx_sentry_calls[] = {
    {"read write close lseek fstat newfstatat poll ppoll pipe2 splice accept4 connect shutdown "
     "getsockname getsockopt setsockopt recvfrom recvmsg sendto sendmsg sendmmsg "
     "brk munmap mremap madvise futex set_robust_list rseq rt_sigaction rt_sigprocmask "
     "rt_sigreturn sigaltstack restart_syscall sched_getaffinity sched_yield clock_gettime "
     "getpid gettid getrandom uname exit exit_group", 0, ALWAYS},
    {"mmap mprotect", 0, {LACKS(2, PROT_EXEC)}},
    {"openat", 0, {LACKS(2, O_ACCMODE | O_CREAT | O_TRUNC)}},
    {"clone", 0, {HAS(0, CLONE_THREAD)}},
    {"ioctl", 0, {IS(1, FIONREAD)}},
    {"fcntl", 0, {IS(1, F_SETPIPE_SZ)}},
    {"fcntl", 0, {IS(1, F_SETFL)}},
    {"socket", 0, {IS(0, AF_INET), IS(2, 0)}},
    {"socket", 0, {IS(0, AF_INET6), IS(2, 0)}},
    {0},
};
