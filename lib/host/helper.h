/* Starting the helper program, which the library carries inside itself. */
#pragma once

#include <agentbox.h>

/* Starts a spawner with the calling thread's rights, and returns the socket that leads to it. */
int abx_start_spawner(sandbox_error *err);
