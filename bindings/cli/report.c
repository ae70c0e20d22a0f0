/* --result: how the run ended, as JSON. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

/* Such as /dev/stdout, which is a link, and whose earlier content must stay. */
static bool is_stream(const char *path)
{
    return strncmp(path, "/dev/std", strlen("/dev/std")) == 0 ||
           strncmp(path, "/dev/fd/", strlen("/dev/fd/")) == 0;
}

/* Neither an older result nor the guest's writing may stay. */
static bool empty_out(int file, const char *path)
{
    return is_stream(path) || ftruncate(file, 0) == 0 || errno == EINVAL;
}

/* The path may lie in a writable mount, where this guest or an earlier one can put a link or FIFO.
 */
int open_report(const char *path)
{
    int wary = is_stream(path) ? 0 : O_NOFOLLOW | O_NONBLOCK;
    int file = open(path, O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC | O_APPEND | wary, 0666);
    if (file < 0 && errno == ELOOP)
        fail("--result %s is a symbolic link; give the file's own path", path);
    if (file < 0 || !empty_out(file, path))
        fail("--result %s: %s", path, strerror(errno));
    return file;
}

/* The library has already spelled out any control character. */
static void put_string(FILE *out, const char *text)
{
    (void)fputc('"', out);
    for (; *text; text++)
        (void)fprintf(out, "%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
    (void)fputc('"', out);
}

static void put_names(FILE *out, const char *key, uint64_t set, const char *(*name_of)(uint64_t))
{
    const char *separator = "";
    (void)fprintf(out, ", \"%s\": [", key);
    for (uint64_t bit = 1; name_of(bit); bit <<= 1) {
        if (set & bit) {
            (void)fprintf(out, "%s\"%s\"", separator, name_of(bit));
            separator = ", ";
        }
    }
    (void)fputc(']', out);
}

static const char *truth(uint32_t value)
{
    return value ? "true" : "false";
}

static void put_result(FILE *out, const sandbox_result *result, uint64_t layers)
{
    (void)fprintf(out,
                  "{\"reason\": \"%s\", \"exit_code\": %d, \"signal\": %d, \"ok\": %s, "
                  "\"stdout_total\": %llu, \"stderr_total\": %llu, \"truncated\": %s, "
                  "\"wall_time\": %.6f, \"cpu_time\": %.6f, \"peak_memory\": %llu, "
                  "\"peak_memory_exact\": %s",
                  sandbox_reason_name(result->reason), result->exit_code, result->signal,
                  truth(result->ok), (unsigned long long)result->out.total,
                  (unsigned long long)result->err.total, truth(result->truncated),
                  result->wall_time, result->cpu_time, (unsigned long long)result->peak_memory,
                  truth(result->peak_memory_exact));
    put_names(out, "limits_hit", result->limits_hit, sandbox_limit_name);
    put_names(out, "layers", layers, sandbox_layer_name);
    (void)fputs(", \"message\": ", out);
    put_string(out, result->message);
    (void)fputs("}\n", out);
}

void write_report(int file, const char *path, const sandbox_result *result, uint64_t layers)
{
    struct stat opened;
    struct stat named;
    if (fstat(file, &opened) < 0 || stat(path, &named) < 0 || opened.st_dev != named.st_dev ||
        opened.st_ino != named.st_ino)
        fail("--result %s was replaced during the run; keep it outside writable mounts", path);
    FILE *out = empty_out(file, path) ? fdopen(file, "a") : NULL;
    if (out)
        put_result(out, result, layers);
    if (!out || fclose(out) != 0)
        fail("--result %s: %s", path, strerror(errno));
}
