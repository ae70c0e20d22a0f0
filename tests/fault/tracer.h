/* Running a scenario under ptrace, with one fault, until every process of it has gone. */
#pragma once

#include "calls.h"
#include "scenario.h"

struct fault {
    enum {
        NO_FAULT,
        FAIL,    /* the role's `nth` call of this kind */
        PRETEND, /* that all its calls of this kind, from the `nth` on, succeed */
        KILL,    /* the role's newest process, at the `nth` call of any process */
    } kind;
    enum role role;
    int call;
    unsigned nth;
    unsigned patience; /* in seconds, if not the usual */
};

struct run {
    struct record record;
    unsigned calls[ROLES][CALLS], all_calls; /* complete only without a fault */
    enum {
        ENDED,
        HOST_HUNG,
        HELPER_LINGERED
    } ending;
    int crash;               /* a signal by which a process ended itself */
    char outside_view[1024]; /* around the guests, as read from outside */
    bool guests_differ;      /* in those */
    unsigned commands;       /* that began to run */
    bool unlogged;           /* one of them, when it did */
    size_t mounts, cgroups;  /* afterwards */
    const char *finding;     /* from the scenario's `examine` */
};

void trace(const struct scenario *scenario, struct fault fault, struct run *run);
