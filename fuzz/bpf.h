/* Running a seccomp filter on a call, with no kernel. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include "confine/filter.h"
#include "target.h"

/* With the checks that abx_refusal_of leaves out: if this returns, that stays in bounds and ends.
 */
uint32_t interpret(const struct sock_filter *code, size_t length, const struct seccomp_data *call);

/* What libseccomp's own program, before it is shrunk, does with the call. */
uint32_t intended(const struct abx_filter *filter, const struct seccomp_data *call);
int errno_in(uint32_t action);

/* Fills in the native architecture, and the arguments. */
void take_call(struct input *input, struct seccomp_data *call);
