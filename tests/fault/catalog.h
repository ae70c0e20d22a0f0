/* Every scenario, with the controls of the checks that are its own. */
#pragma once

#include "tracer.h"

/* A lie to the library, as in controls.c, or else other options or other work. */
struct damage {
    const char *name;
    const char *verdict;
    void (*spoil)(void);
    int (*work)(sandbox *box, const char *name);
    enum role role;
    const char *call;
};

struct feature {
    struct scenario scenario;
    bool killed; /* each of its roles is also killed at random */
    struct damage controls[3];
    const char *(*obstacle)(void); /* returns why it can't be tried here, or NULL */
    unsigned bystanders;           /* roles that may make no call here, but are killed too */
};

/* In features/. */
extern const struct feature molds, proxies, audits, tenants, cells, pools, templates, cow_mounts,
    applied_changes, shields, volumes, imports, roots, policy_files, pulls, traces, gvisor,
    emulated, wasm;

/* It starts with the plainest life, and ends with NULL. */
extern const struct feature *const catalog[];
