/* The parts of the soak test, and what they share. A property that fails ends the process. */
#pragma once

#include "machine.h"

enum {
    THREADS = 16,
    USUAL_DESCRIPTORS = 1024
};

#define OK(call) ((call) < 0 ? fail("%s: %s", #call, err.message) : (void)0)

/* A life cycle with one of the features. */
struct routine {
    const char *name;
    size_t cost; /* in plain cycles, so it runs that much less often */
    void (*cycle)(size_t number);
    const char *control; /* words of the failure that follows if the cycle is told to go wrong */
    void (*begin)(void);
    void (*end)(size_t cycles);
    bool needs_runtime; /* so "features" leaves it out */
};

/* Ends with one that has no name. */
extern const struct routine routines[];

struct plan {
    size_t cycles;
    bool timed;
    const struct routine *routine; /* for run_routine */
};

void run_cycles(const struct plan *plan);
void run_routine(const struct plan *plan);
void run_crowd(const struct plan *plan);
void run_neighbours(const struct plan *plan);

extern _Thread_local sandbox_error err;

__attribute__((format(printf, 1, 2))) _Noreturn void fail(const char *format, ...);

/* Makes this host a control, which passes only by a failure with these words. */
void expect_failure(const char *words);
bool is_control(void);

double seconds(void);
void limit_descriptors(size_t soft_limit);

sandbox *new_box(sandbox_options options);
void expect_output(sandbox *box, const char *const *argv, const char *wanted);

/* A file that holds `number`, written by the host and read by a command. */
void write_number(sandbox *box, size_t number);
void expect_number(sandbox *box, size_t number);

/* Fails if the host or its spawner grows meanwhile. Returns how many cycles it made of `count`. */
size_t repeat_without_growth(size_t count, void (*cycle)(size_t number));
void watch_steward(void); /* that of the host's one pool, likewise */

/* Calls `work` with each number below `count`, from THREADS threads. */
void share_out(size_t count, void (*work)(size_t number));
