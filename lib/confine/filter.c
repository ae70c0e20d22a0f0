#include "confine/filter.h"

#include <linux/filter.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/kernel.h"
#include "confine/answers.h"
#include "filters.h" /* compiled from syscalls.c when the library is built */

struct program {
    const struct sock_filter *code;
    size_t length;
};

/* It goes before a command's filter. The helpers' own has checked the architecture. */
static const struct sock_filter renames[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
#ifdef SYS_rename
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rename, 2, 0),
#endif
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_renameat, 1, 0),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_renameat2, 0, 1),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
};
static const struct sock_filter anything[] = {BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};

static struct program program_of(const struct abx_filter *filter)
{
    if (filter->sentry)
        return (struct program){sentry_filter, ABX_COUNT(sentry_filter)};
    if (filter->in_place)
        return (struct program){in_place_filter, ABX_COUNT(in_place_filter)};
    if (filter->host_writable)
        return (struct program){no_setuid_filter, ABX_COUNT(no_setuid_filter)};
    return (struct program){usual_filter, ABX_COUNT(usual_filter)};
}

/*
 * An errno outranks a notification in any filter, so to explain, the helpers' filter must notify
 * too. It has no listener, and so gives ENOSYS wherever a newer filter doesn't take the call.
 */
static uint32_t final_action(uint32_t action, const struct abx_filter *filter, bool command)
{
    uint32_t answer = action & SECCOMP_RET_DATA;
    if ((action & SECCOMP_RET_ACTION_FULL) != SECCOMP_RET_ERRNO || answer == 0)
        return action;
    if ((answer & ABX_HELPERS_MAY) && !command)
        return SECCOMP_RET_ALLOW;
    if (answer == ABX_BROKERED || filter->explain)
        return SECCOMP_RET_USER_NOTIF;
    return action & ~(uint32_t)ABX_HELPERS_MAY;
}

static int load(const struct abx_filter *filter, bool command, unsigned flags)
{
    static struct sock_filter code[ABX_COUNT(renames) + BPF_MAXINSNS];
    struct program program = program_of(filter);
    size_t length = command && filter->renames ? ABX_COUNT(renames) : 0;
    memcpy(code, renames, length * sizeof *code);
    if (length > 0 && !filter->explain) /* the inherited one does the rest */
        program = (struct program){anything, ABX_COUNT(anything)};
    for (size_t i = 0; i < program.length; i++, length++) {
        code[length] = program.code[i];
        if (code[length].code == (BPF_RET | BPF_K))
            code[length].k = final_action(code[length].k, filter, command);
    }
    struct sock_fprog loaded = {(unsigned short)length, code};
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &loaded);
}

int abx_load_helper_filter(const struct abx_filter *filter)
{
    return load(filter, false, 0);
}

/* Once the runner has taken a call, a signal no longer restarts it, so nothing is done twice. */
int abx_load_command_filter(const struct abx_filter *filter)
{
    return load(filter, true,
                SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
}

/* A child tries, since a filter can't be taken off. */
bool abx_listener_is_taken(void)
{
    int status = 0;
    pid_t child = prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0 ? fork() : -1;
    if (child == 0) {
        struct sock_fprog all = {ABX_COUNT(anything), (struct sock_filter *)anything};
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        _exit(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                      &all) < 0 &&
              errno == EBUSY);
    }
    return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) &&
           WEXITSTATUS(status) == 1;
}

/* A notification doesn't say which rule sent it, so the program is run again here. */
int abx_refusal_of(const struct abx_filter *filter, const struct seccomp_data *call)
{
    uint32_t value = 0;
    for (const struct sock_filter *step = program_of(filter).code;; step++) {
        if (BPF_CLASS(step->code) == BPF_RET)
            return (int)(step->k & SECCOMP_RET_DATA & ~(uint32_t)ABX_HELPERS_MAY);
        if (BPF_CLASS(step->code) == BPF_LD)
            memcpy(&value, (const char *)call + step->k, sizeof value);
        else if (BPF_CLASS(step->code) == BPF_ALU) /* libseccomp only ever masks */
            value &= step->k;
        else
            step += BPF_OP(step->code) == BPF_JA  ? step->k
                    : abx_jump_holds(step, value) ? step->jt
                                                  : step->jf;
    }
}
