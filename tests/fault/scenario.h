/* The host that is put through the faults: one sandbox's life, with some work in the middle. */
#pragma once

#include <agentbox.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Shared with the tracer, so that the host keeps its record without a system call. */
struct record {
    atomic_bool host_exposed, helpers_exposed; /* to the fault */
    atomic_bool struck;                        /* set by the tracer */
    bool finished;
    unsigned errors; /* clear ones */
    char last_error[600];
    char complaint[1024];
    sandbox_info info;
    size_t descriptors;
    long blocks;
    char testimony[32 << 10]; /* the witness's */
};

struct scenario {
    const char *name;
    /* If there is work, only that is exposed. It gets a name that no earlier try has used. */
    int (*work)(sandbox *box, const char *name);
    bool host_only;   /* the helpers do nothing here that they don't do in another */
    bool making_only; /* nor do the host and the runners */
};

extern struct record *record;

/* Runs in a new process, whose working folder holds the witness. */
void play(const struct scenario *scenario);

/* For the steps. Each returns a status that isn't zero, to end the step. */
extern sandbox_error err;
__attribute__((format(printf, 1, 2))) int complain(const char *format, ...);
int note_error(const char *call, int status);
int note_failed_command(const sandbox_result *result);

/* Also for the testimony of one run against another's. Returns whether they differ. */
bool show_difference(const char *seen, const char *wanted, char *text, size_t size);
