/* The machine under test, as run-apart describes it. The soak test uses this too. */
#pragma once

#include <agentbox.h>
#include <stdbool.h>
#include <sys/types.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

/* For when the test itself can't go on. */
_Noreturn void give_up(const char *what);

/* Adds AGENTBOX_TEST_ISOLATION, _REQUIRE and _CGROUP_PARENT. */
void apply_settings(sandbox_options *options);

/* Leaves `text` empty if the file can't be read. */
void read_text(const char *path, char *text, size_t size);

void write_text(const char *path, const char *text);
bool file_holds(const char *path, const char *wanted);

void make_folder(const char *path);
void empty_folder(const char *path);
size_t count_entries(const char *folder); /* 0 if there is no such folder */

/* For stores of images: it lies in memory, since each import syncs the whole filesystem. */
const char *quick_folder(void);

/* The number after `key` in a process's /proc/PID/status, or -1. */
long status_of(pid_t pid, const char *key);

size_t count_descriptors(pid_t pid);
size_t count_mounts(void);

bool has_cgroups(void);

/* Returns the number of sandboxes' cgroups, after passing each to `visit`, which may be NULL. */
size_t visit_cgroups(void (*visit)(const char *folder, void *context), void *context);
