/* What a virtual machine's monitor and its first process agree on. */
#pragma once

/* Files of the initial RAM disk. The drivers are numbered from 0, in the order of loading. */
#define ABX_BOOT_DRIVER "driver-%zu"
#define ABX_BOOT_SEED "seed"
#define ABX_BOOT_SEED_SIZE 64

/* The tags of the 9p shares. */
#define ABX_SHARE_ROOT "root"   /* the guest's tree, read-only */
#define ABX_SHARE_LIVE "live"   /* the same, as writable as the tree's own mounts are */
#define ABX_SHARE_CLOCK "clock" /* an empty folder, which a touch stamps with the host's time */
