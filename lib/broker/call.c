#include "broker/call.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"

static ssize_t read_memory(const struct abx_call *call, uint64_t address, void *copy, size_t size)
{
    ABX_AUTO_FD memory = openat(call->thread, "mem", O_RDONLY | O_CLOEXEC);
    ABX_TRY(memory);
    ssize_t length = pread(memory, copy, size, (off_t)address);
    return length < 0 ? abx_answer_with(EFAULT) : length;
}

int abx_fetch(const struct abx_call *call, uint64_t address, void *copy, size_t size)
{
    ssize_t length = read_memory(call, address, copy, size);
    ABX_TRY(length);
    return (size_t)length == size ? 0 : abx_answer_with(EFAULT);
}

int abx_fetch_path(const struct abx_call *call, uint64_t address, char path[PATH_MAX])
{
    ssize_t length = read_memory(call, address, path, PATH_MAX);
    ABX_TRY(length);
    if (!memchr(path, '\0', (size_t)length))
        return abx_answer_with(length == PATH_MAX ? ENAMETOOLONG : EFAULT);
    return 0;
}

static int open_start(const struct abx_call *call, int folder)
{
    char entry[32];
    (void)snprintf(entry, sizeof entry, "fd/%d", folder);
    int start = openat(call->thread, folder == AT_FDCWD ? "cwd" : entry, O_PATH | O_CLOEXEC);
    return start < 0 && errno == ENOENT ? abx_answer_with(EBADF) : start;
}

/*
 * Here /proc/self would be the runner. Only these usual spellings are put right. Any other leads
 * to some file too, and it is the file found that gets judged.
 */
int abx_resolve(const struct abx_call *call, int folder, const char *path, int flags)
{
    static const char *const selves[][2] = {
        {"/proc/self/", ""}, {"/proc/thread-self/", ""}, {"/dev/fd/", "fd/"}};
    for (size_t i = 0; i < ABX_COUNT(selves); i++)
        if (strncmp(path, selves[i][0], strlen(selves[i][0])) == 0)
            return openat(call->thread, path + strlen(selves[i][0]) - strlen(selves[i][1]),
                          O_PATH | O_CLOEXEC | flags);

    ABX_AUTO_FD start = path[0] == '/' ? AT_FDCWD : open_start(call, folder);
    if (start == -1 || path[0] == '\0')
        return abx_take_fd(&start);
    return openat(start, path, O_PATH | O_CLOEXEC | flags);
}
