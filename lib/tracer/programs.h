/* The BPF programs that see a cgroup's every connect, and every send to an address. */
#pragma once

#include <stdint.h>

#define ABX_RING_SIZE (512 << 10)

/* The address and the port are in the network's byte order, and the address is always IPv6's. */
struct abx_sighting {
    uint32_t address[4], port, type;
};

/* Returns the ring buffer that they fill, or -1 with errno set. They last as long as this process.
 */
int abx_attach_programs(int cgroup);
