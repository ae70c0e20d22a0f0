#include "registers.h"

#include <elf.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#if defined(__x86_64__)

void replace_call(pid_t pid, int number)
{
    ptrace(PTRACE_POKEUSER, pid, offsetof(struct user, regs.orig_rax), (long)number);
}

void replace_result(pid_t pid, long result)
{
    ptrace(PTRACE_POKEUSER, pid, offsetof(struct user, regs.rax), result);
}

#elif defined(__aarch64__)

void replace_call(pid_t pid, int number)
{
    ptrace(PTRACE_SETREGSET, pid, (long)NT_ARM_SYSTEM_CALL,
           &(struct iovec){&number, sizeof number});
}

/* x0 comes first in the set, and the kernel takes a part of one. */
void replace_result(pid_t pid, long result)
{
    ptrace(PTRACE_SETREGSET, pid, (long)NT_PRSTATUS, &(struct iovec){&result, sizeof result});
}

#else
#error "the fault tests know the registers of x86-64 and arm64 only"
#endif
