/* What a guest gets of the host without anyone asking, at either level. The lists end with NULL. */
#pragma once

#include <agentbox.h>

extern const char *const abx_devices[];
extern const char *const abx_hidden_folders[];

/* What a guest may read of a /proc or /sys that is the host's. None of it tells of a process. */
extern const char *const abx_machine_facts[];

/* Calls `show`, which returns 0 or -1 with errno set, for each path. Not all of them exist. */
int abx_each_host_part(int (*show)(const char *path, void *context), void *context,
                       sandbox_error *err);
