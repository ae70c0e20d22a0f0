/* The first steps of a virtual machine's first process. */
#pragma once

struct abx_machine {
    /* The same folder as the root. Nothing of it is cached, so the host's changes show at once. */
    int live_root;
    int trunk;
};

/*
 * Loads the drivers, and makes the guest's shared tree the root, with /proc, and with a /dev that
 * has the usual devices and links, pts and an empty shm. Returns 0, or -1 after a line on stderr.
 */
int abx_boot_machine(struct abx_machine *machine);
