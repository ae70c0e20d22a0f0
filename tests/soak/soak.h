/* The parts of the soak test, and what they share. A property that fails ends the process. */
#pragma once

#include "machine.h"

enum {
    THREADS = 16,
    USUAL_DESCRIPTORS = 1024
};

#define OK(call) ((call) < 0 ? fail("%s: %s", #call, err.message) : (void)0)

struct plan {
    size_t cycles;
    bool timed;
};

void run_cycles(const struct plan *plan);
void run_crowd(const struct plan *plan);
void run_neighbours(const struct plan *plan);

extern _Thread_local sandbox_error err;

__attribute__((format(printf, 1, 2))) _Noreturn void fail(const char *format, ...);
double seconds(void);
void limit_descriptors(size_t soft_limit);

sandbox *new_box(sandbox_options options);
void expect_output(sandbox *box, const char *const *argv, const char *wanted);

/* A file that holds `number`, written by the host and read by a command. */
void write_number(sandbox *box, size_t number);
void expect_number(sandbox *box, size_t number);

/* Calls `work` with each number below `count`, from THREADS threads. */
void share_out(size_t count, void (*work)(size_t number));
