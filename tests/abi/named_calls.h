/*
 * `syscall` and `prctl` can do anything, so as imports they say nothing. With this header,
 * syscall(SYS_capget, ...) imports `syscall_SYS_capget`, and the linker keeps only those that an
 * exported function can reach. The result is inspected, never loaded.
 */
#pragma once

#include <sys/prctl.h>
#include <unistd.h>

#define NAMED_CALL(type, name, ...)                                                                \
    ({                                                                                             \
        extern type name(long, ...);                                                               \
        name(0, ##__VA_ARGS__);                                                                    \
    })

#define syscall(number, ...) NAMED_CALL(long, syscall_##number, ##__VA_ARGS__)
#define prctl(option, ...) NAMED_CALL(int, prctl_##option, ##__VA_ARGS__)
