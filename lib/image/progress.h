/* Lines for the caller's progress_fd, in which 0 stands for none. */
#pragma once

#include <stddef.h>

/* One line, escaped. It is dropped if the descriptor has no room, so a reader can't stall a pull.
 */
__attribute__((format(printf, 2, 3))) void abx_show_progress(int fd, const char *format, ...);

/* Cuts another program's output into such lines. The end of a long one is left out. */
struct abx_lines {
    int fd;
    size_t length;
    char text[200];
};
void abx_show_output(struct abx_lines *lines, const char *data, size_t length);

/* abx_write_all, where a failure raises no signal in the host. */
int abx_write_quietly(int fd, const void *data, size_t length);
