/* The agentbox command. It uses nothing of the library but its public header. */
#pragma once

#include <agentbox.h>
#include <stdbool.h>
#include <stdio.h>

#include "verbs.h"

/* The exit status when agentbox itself fails. */
#define OWN_FAILURE 125

/* Each verb returns the exit status. */
int run(const struct order *order);
int run_code(const struct order *order);
int mcp(const struct order *order);
int doctor(const struct order *order);
int diff(const struct order *order);
int apply(const struct order *order);
int discard(const struct order *order);
int volume(const struct order *order);
int image(const struct order *order);
int kernel(const struct order *order);
int tenant(const struct order *order);
int audit(const struct order *order);

/* failure.c */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
/* With the sandbox's id and labels, if it has labels. */
void say_error(const sandbox_error *err);
/* For a mistake of the user's; for a call that set errno; and for the library's. */
__attribute__((format(printf, 1, 2), noreturn)) void fail(const char *format, ...);
__attribute__((format(printf, 2, 3), noreturn)) void fail_errno(const char *step,
                                                                const char *format, ...);
__attribute__((noreturn)) void fail_with(const sandbox_error *err);
/* From now on a failure ends this sandbox first. */
void end_on_failure(sandbox *box);
/* From now on only this thread can end the program. */
void claim_exit(void);

/* system.c: the first two fail the program rather than return NULL. */
void *allocate(size_t count, size_t size);
char *join(const char *start, const char *end);
void finish_output(const char *what);
void start_thread(void *(*work)(void *), void *argument);
bool write_all(int fd, const char *data, size_t length);

/* options.c: the flags, over the policy file. What they point to is never freed. */
void read_options(const struct order *order, sandbox_options *options);
/* --timeout, or 0. */
double read_timeout(const struct order *order);
/* As the library spells a flag. */
char *option_name(const struct flag *flag);

/* mounts.c: whether the mount that a flag's `spec` describes is at the normal path `guest`. */
bool is_mounted_at(const char *spec, const char *guest);

/* leaf.c */
void step_into_leaf(void);

/* terminal.c */
bool terminal_size(uint32_t *rows, uint32_t *columns);
void enter_raw_mode(void);
void leave_raw_mode(void);
bool is_raw(void);

/* report.c: --result. The calls after the first do nothing if `path` was NULL. */
void plan_report(const char *path);
void open_report(const sandbox_options *options);
void report_result(const sandbox_result *result, const sandbox_info *info, bool of_cell);
void report_failure(const sandbox_error *err);
bool is_audit_log(int file, const sandbox_options *options);

/* result.c: what report.c writes. */
void put_result(FILE *out, const sandbox_result *result, const sandbox_info *info, bool of_cell);
void put_failure(FILE *out, const sandbox_error *err);
