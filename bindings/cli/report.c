/* --result: how the run ended, as JSON. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

/* Neither an older result nor the guest's writing may stay. What is in /dev/stdout must. */
static bool empty_out(int file, const char *path)
{
    struct stat status;
    bool own = fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
               strncmp(path, "/dev/std", strlen("/dev/std")) != 0;
    return !own || ftruncate(file, 0) == 0;
}

/* Before the guest runs: the path may lie in a writable mount, where it could become a link. */
int open_report(const char *path)
{
    int file = open(path, O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC | O_APPEND, 0666);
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
