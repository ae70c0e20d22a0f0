/* What the build and the helper both know of a filter: its answers besides an errno, and its jumps.
 */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stdint.h>

/* The call does nothing, and returns success. */
#define ABX_PRETEND (-1)

/* Added to an errno: only a supervised command is refused. */
#define ABX_HELPERS_MAY 0x800

/* The runner decides, or performs the call itself. */
#define ABX_BROKERED ABX_HELPERS_MAY

static inline bool abx_jump_holds(const struct sock_filter *step, uint32_t value)
{
    switch (BPF_OP(step->code)) {
    case BPF_JEQ:
        return value == step->k;
    case BPF_JGT:
        return value > step->k;
    case BPF_JGE:
        return value >= step->k;
    default:
        return value & step->k;
    }
}
