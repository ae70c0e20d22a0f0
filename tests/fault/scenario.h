/* The host that is put through the faults: one sandbox's life, with some work in the middle. */
#pragma once

#include <agentbox.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "roles.h"

/* Shared with the tracer, so that the host keeps its record without a system call. */
struct record {
    atomic_bool host_exposed, helpers_exposed; /* to the fault */
    atomic_bool struck, mold_is_done;          /* set by the tracer */
    bool finished;
    unsigned errors; /* clear ones */
    char last_error[600];
    char complaint[1024];
    sandbox_info info;
    size_t descriptors;
    long blocks;
    char testimony[32 << 10]; /* the witness's */
};

struct run;

/* All but the name and the roles may be left out. */
struct scenario {
    const char *name;
    /* If there is work, only that is exposed. It gets a name that no earlier try has used. */
    int (*work)(sandbox *box, const char *name);
    unsigned roles;   /* those that do something here that they do in no other */
    bool whole_life;  /* is exposed even so */
    bool logged;      /* each command must be in the audit log before it runs */
    bool guests_vary; /* in their limits, so only which ones they have is compared */

    /* In the host: */
    void (*configure)(void);                     /* changes `options` */
    void (*spoil)(void);                         /* for a control, after that */
    int (*create)(sandbox **box);                /* in place of create_sandbox */
    int (*hear)(sandbox *box, const char *name); /* in place of hear_witness */
    int (*finish)(void);                         /* once the sandbox is destroyed, or wasn't made */

    /* In the tracer, before the host starts and after its last helper has gone: */
    void (*stage)(void);
    const char *(*examine)(const struct run *run); /* returns what is wrong, or NULL */
};

extern struct record *record;

/* Runs in a new process, whose working folder holds the witness. */
void play(const struct scenario *scenario);

/* Lets the host look at its own files, or get ready, out of the fault's reach. */
int unexposed(int (*step)(void));

/* For the steps. Each returns a status that isn't zero, to end the step. */
extern sandbox_error err;
__attribute__((format(printf, 1, 2))) int complain(const char *format, ...);
int note_error(const char *call, int status);
int note_setback(const char *step, const char *message); /* one that a result tells of */
int note_failed_command(const sandbox_result *result);

/* Also for the testimony of one run against another's. Returns whether they differ. */
bool show_difference(const char *seen, const char *wanted, char *text, size_t size);
