/*
 * Part of the build tool. The kernel translates and compiles a filter for each sandbox, at a cost
 * for each instruction. This gives one with the same answers in a third of the instructions.
 */
#pragma once

#include <linux/filter.h>
#include <stddef.h>
#include <stdint.h>

struct abx_program {
    struct sock_filter code[BPF_MAXINSNS];
    size_t length;
};

/* A call of any architecture but `arch` kills the process. */
void abx_shrink(struct abx_program *program, uint32_t arch);
