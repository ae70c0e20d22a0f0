/* Resources that release themselves when their variable leaves scope. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ABX_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define ABX_MIN(a, b) ((a) < (b) ? (a) : (b))
#define ABX_MAX(a, b) ((a) > (b) ? (a) : (b))

#define ABX_CLEANUP(function) __attribute__((cleanup(function)))
#define ABX_AUTO_FD ABX_CLEANUP(abx_close) int
#define ABX_AUTO_DIR ABX_CLEANUP(abx_close_dir) DIR
#define ABX_AUTO_FILE ABX_CLEANUP(abx_close_file) FILE
#define ABX_AUTO_FREE ABX_CLEANUP(abx_free)

/* These keep errno, which the scope's own failure may still need. */

static inline void abx_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline void abx_close_dir(DIR **dir)
{
    int saved = errno;
    if (*dir)
        closedir(*dir);
    errno = saved;
}

static inline void abx_close_file(FILE **file)
{
    int saved = errno;
    if (*file)
        (void)fclose(*file);
    errno = saved;
}

static inline void abx_free(void *pointer)
{
    free(*(void **)pointer);
}

/* Moves a descriptor out of a variable that would otherwise close it. */
static inline int abx_take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}
