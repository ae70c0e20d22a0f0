/* A virtual machine's initial RAM disk, whatever its monitor. */
#pragma once

#include "runtime/runtime.h"

#define ABX_ROOM_KERNEL ABX_ROOM_GUEST ABX_KERNEL_FOLDER "/kernel"

/* Returns a memory file with `helper` as /init, the kernel's drivers and a fresh random seed, or
 * -1 with errno set. */
int abx_make_initramfs(int helper);
