/* Receiving a policy from the host. */
#pragma once

#include "wire/messages.h"

/* The policy lasts as long as the process, and every offset in it is within its text. */
int abx_receive_policy(int control, struct abx_policy **policy, struct abx_fds *sources,
                       sandbox_error *err);
