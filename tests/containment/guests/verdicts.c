/*
 * Says what the filters that it runs under would do with each call on stdin, and performs none.
 * A filter of its own hands the calls to a tracer, which skips them. A refusal outranks that, so a
 * call reaches the tracer only if it was allowed.
 *
 * In: a call's number and four arguments, as 64-bit words. Out: -1 if allowed, or else the errno.
 */
#include <elf.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define MARK 0x5eeded /* as the sixth argument */

static int ask_about_each(volatile int *traced)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[5])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MARK, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof code / sizeof *code, code};
    if (ptrace(PTRACE_TRACEME, 0, 0, 0) < 0 || raise(SIGSTOP) != 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter, 0, 0) < 0)
        return 1;
    for (long call[5]; fread(call, sizeof call, 1, stdin) == 1;) {
        *traced = 0;
        int errnum = syscall(call[0], call[1], call[2], call[3], call[4], 0, MARK) < 0 ? errno : 0;
        syscall(SYS_getpid, 0, 0, 0, 0, 0, 0); /* takes the mark out of its register */
        printf("%d\n", *traced ? -1 : errnum);
    }
    return fflush(stdout) != 0;
}

static long skip_call(pid_t child)
{
#ifdef __x86_64__
    return ptrace(PTRACE_POKEUSER, child, offsetof(struct user_regs_struct, orig_rax), -1L);
#else
    return ptrace(PTRACE_SETREGSET, child, NT_ARM_SYSTEM_CALL,
                  &(struct iovec){&(int){-1}, sizeof(int)});
#endif
}

int main(void)
{
    int status = 0;
    int *traced =
        mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (child == 0)
        return ask_about_each(traced);
    if (waitpid(child, &status, 0) != child ||
        ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL) < 0)
        return 1;
    while (ptrace(PTRACE_CONT, child, 0, 0) == 0 && waitpid(child, &status, 0) == child &&
           status >> 16 == PTRACE_EVENT_SECCOMP && skip_call(child) == 0)
        *traced = 1;
    return status != 0;
}
