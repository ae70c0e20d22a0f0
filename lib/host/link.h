/* This process's one link to its spawner: the library's only global state. */
#pragma once

#include <agentbox.h>

/* Has a keeper started on `control`, by a spawner that has exactly the calling thread's rights. */
int abx_request_keeper(int control, sandbox_error *err);
