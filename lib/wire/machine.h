/* What a runtime and the first process of its kernel agree on. */
#pragma once

/* That process's one argument. */
#define ABX_IN_GVISOR "gvisor"
#define ABX_IN_MACHINE "machine"

/* Under gVisor, places that the guest's /dev/shm will cover. The second and third are its whole
 * tree, uncached: as writable as the tree's own mounts are, and read-only. */
#define ABX_GVISOR_INIT "/dev/shm/init"
#define ABX_GVISOR_LIVE "/dev/shm/live"
#define ABX_GVISOR_FIXED "/dev/shm/fixed"

/* The guest's /etc/ld.so.preload leads here, where the deputy makes a file if gVisor needs one. */
#define ABX_GVISOR_PRELOADS "/dev/.preloads"

/* Files of the initial RAM disk. The drivers are numbered from 0, in the order of loading. */
#define ABX_BOOT_DRIVER "driver-%zu"
#define ABX_BOOT_SEED "seed"
#define ABX_BOOT_SEED_SIZE 64

/* The tags of the 9p shares. */
#define ABX_SHARE_ROOT "root"   /* the guest's tree, read-only */
#define ABX_SHARE_LIVE "live"   /* the same, as writable as the tree's own mounts are */
#define ABX_SHARE_CLOCK "clock" /* an empty folder, which a touch stamps with the host's time */
