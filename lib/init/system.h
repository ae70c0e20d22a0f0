/*
 * The read-only part of the guest's tree. The working folder is the new root, and absolute paths
 * still lead to the host's.
 */
#pragma once

#include <agentbox.h>

#include "wire/messages.h"

#define ABX_HOST_NAME "sandbox"
#define ABX_CPU_LIST "sys/devices/system/cpu/online"

/* Where things are put together that only appear elsewhere. The guest's /dev/shm covers it. */
#define ABX_BACKSTAGE "dev/shm"

/* Lays out folders, links and the sandbox's own files, and unless `bare` binds the host's programs.
 */
int abx_add_system(bool bare, sandbox_error *err);

int abx_add_devices(sandbox_error *err);

/* Brings up the loopback, and names the host. */
int abx_start_network(sandbox_error *err);

/* Makes `target`, and shows the host's `source` there. Returns 0, or -1 with errno set. */
int abx_bind_new(const char *source, const char *target, bool folder);

/* Makes a file. Returns 0, or -1 with errno set. */
int abx_write_new(const char *path, const char *text);
