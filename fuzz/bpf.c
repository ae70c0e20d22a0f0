#include "bpf.h"

#include "base/cleanup.h"
#include "confine/answers.h"
#include "unshrunk.h"

static bool holds(const struct sock_filter *step, uint32_t value)
{
    if (step->code == (BPF_JMP | BPF_JEQ | BPF_K))
        return value == step->k;
    if (step->code == (BPF_JMP | BPF_JGT | BPF_K))
        return value > step->k;
    if (step->code == (BPF_JMP | BPF_JGE | BPF_K))
        return value >= step->k;
    MUST(step->code == (BPF_JMP | BPF_JSET | BPF_K));
    return value & step->k;
}

uint32_t interpret(const struct sock_filter *code, size_t length, const struct seccomp_data *call)
{
    uint32_t value = 0;
    for (size_t at = 0;; at++) {
        MUST(at < length);
        const struct sock_filter *step = &code[at];
        if (step->code == (BPF_RET | BPF_K))
            return step->k;
        if (step->code == (BPF_LD | BPF_W | BPF_ABS)) {
            MUST(step->k % sizeof value == 0 && step->k < sizeof *call);
            memcpy(&value, (const char *)call + step->k, sizeof value);
        } else if (step->code == (BPF_ALU | BPF_AND | BPF_K)) {
            value &= step->k;
        } else if (step->code == (BPF_JMP | BPF_JA)) {
            at += step->k;
        } else {
            at += holds(step, value) ? step->jt : step->jf;
        }
    }
}

uint32_t intended(const struct abx_filter *filter, const struct seccomp_data *call)
{
    struct sock_fprog original = unshrunk_program(filter);
    return interpret(original.filter, original.len, call);
}

int errno_in(uint32_t action)
{
    return (int)(action & SECCOMP_RET_DATA) & ~ABX_HELPERS_MAY;
}

void take_call(struct input *input, struct seccomp_data *call)
{
    /* libseccomp's program begins by comparing with the native one. */
    call->arch = unshrunk_program(&(struct abx_filter){0}).filter[1].k;
    for (size_t i = 0; i < ABX_COUNT(call->args); i++)
        call->args[i] = take_number(input);
}
