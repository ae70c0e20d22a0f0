/* Each allocation first makes a system call that does nothing, so that the tracer can fail it. */
#pragma once

#include <sys/syscall.h>

/* A call that the guest's filter allows, with an argument that it doesn't take. */
#define HARMLESS_CALL SYS_getppid
#define ALLOCATION_MARK 0x616c6c6f63617465L

extern long live_blocks;
