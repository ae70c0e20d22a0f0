/* Small files, such as those of /proc and of cgroups. Failure is -1 with errno set. */
#pragma once

#include <dirent.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Read up to `size` - 1 bytes from the start and add a NUL. */
int abx_read_text(int fd, char *text, size_t size);
int abx_read_text_at(int dir, const char *path, char *text, size_t size);

int abx_write_all(int fd, const void *data, size_t length);

/* Fails with EFBIG where a file of this length would get the process killed by SIGXFSZ. */
int abx_check_file_size(uint64_t length);

/* Writes to a file that exists, in one call, as the kernel's settings require. */
__attribute__((format(printf, 3, 4))) int abx_write_text_at(int dir, const char *path,
                                                            const char *format, ...);

/* The number after `key` at the start of a line, or 0. An empty key reads the first line. */
uint64_t abx_number_after(const char *text, const char *key);

/* The same in what /proc says of a descriptor, or -1 if that can't be read. */
int abx_number_of_fd(int fd, const char *key);

/* `name` is as sysctl(8) spells it, beneath its first part. errno is 0 if it could be read. */
bool abx_setting_is(const char *part, const char *name, const char *value);
bool abx_apparmor_restricts_namespaces(void);

/* A path that leads to whatever `fd` is. */
struct abx_link {
    char text[32];
};
struct abx_link abx_link_to(int fd);

/* The absolute path at which `fd` lies now. */
int abx_path_of(int fd, char path[PATH_MAX]);

/* Closes every descriptor above the standard three but these, in which -1 stands for none. */
int abx_close_others(const int *kept, size_t count);

/* Has them lead to /dev/null. */
int abx_close_standard_streams(void);

/* Like mkdir -p. It is no failure if something else than a folder is there. */
int abx_make_folders(const char *path, unsigned mode);

/* Opens a folder for listing. `flags` may add O_NOFOLLOW. */
DIR *abx_open_dir_at(int dir, const char *path, int flags);

/* readdir without "." and "..". At the end it returns NULL with errno 0. */
struct dirent *abx_next_entry(DIR *dir);
