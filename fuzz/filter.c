/* The filters as they are shipped and loaded judge every call as libseccomp's own would. */
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bpf.h"

static struct sock_fprog installed;

static long fake_syscall(long number, ...)
{
    va_list arguments;
    MUST(number == SYS_seccomp);
    va_start(arguments, number);
    (void)va_arg(arguments, int);
    (void)va_arg(arguments, unsigned);
    installed = *va_arg(arguments, struct sock_fprog *);
    va_end(arguments);
    return 0;
}

#define syscall fake_syscall
#include "confine/filter.c"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    uint8_t kind = take_byte(&input);
    struct abx_filter filter = {kind & 1, kind & 2, kind & 4};
    struct seccomp_data call = {.nr = (int)take_number(&input)};
    take_call(&input, &call);
    damage(&input, &call, sizeof call);
    struct program shrunk = program_of(&filter);
    uint32_t action = intended(&filter, &call);
    MUST(interpret(shrunk.code, shrunk.length, &call) == action);
    MUST(abx_refusal_of(&filter, &call) == errno_in(action));

    MUST(abx_load_command_filter(&filter) == 0);
    uint32_t loaded = interpret(installed.filter, installed.len, &call);
    if (action == (SECCOMP_RET_ERRNO | ABX_BROKERED) || (filter.explain && errno_in(action)))
        MUST(loaded == SECCOMP_RET_USER_NOTIF);
    else
        MUST(loaded == (action & ~(uint32_t)ABX_HELPERS_MAY));
    return 0;
}
