#include "host/files/copy.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/sized.h"
#include "policy/options.h"
#include "policy/quantity.h"

enum {
    MAX_DEPTH = 64
};

static bool append(char path[PATH_MAX], const char *separator, const char *name)
{
    size_t used = strlen(path);
    return (size_t)snprintf(path + used, PATH_MAX - used, "%s%s", separator, name) <
           PATH_MAX - used;
}

static int too_long(const struct abx_copier *copier, sandbox_error *err)
{
    errno = ENAMETOOLONG;
    return abx_fail_file(err, copier->step, "%s %s", copier->step, copier->guest);
}

int abx_copier_begin(struct abx_copier *copier, const char *guest, const char *host,
                     const sandbox_copy *given, sandbox_copy usual, sandbox_error *err)
{
    sandbox_copy asked;
    if (!guest || !host || !guest[0] || !host[0])
        return abx_refuse(err, copier->step, "%s: a path is NULL or empty", copier->step);
    ABX_TRY(abx_read_sized(&asked, sizeof asked, given, "sandbox_copy", err));
    ABX_TRY(abx_check_time("timeout", asked.timeout, err));
    copier->tally.max_size = asked.max_size ?: usual.max_size;
    copier->tally.max_files = asked.max_files ?: usual.max_files;
    copier->deadline =
        abx_after(abx_from_seconds(asked.timeout > 0 ? asked.timeout : usual.timeout));
    if (!append(copier->guest, "", guest) || !append(copier->host, "", host))
        return too_long(copier, err);
    copier->tally.files = 1;
    copier->chunk = malloc(ABX_COPY_CHUNK);
    return copier->chunk ? 0 : abx_no_memory(err);
}

static void write_report(const struct abx_copier *copier, sandbox_copy *given)
{
    sandbox_copy report;
    if (!given || abx_read_sized(&report, sizeof report, given, "sandbox_copy", NULL) < 0)
        return;
    report.files = copier->tally.files - copier->tally.skipped;
    report.bytes = copier->tally.bytes;
    report.skipped = copier->tally.skipped;
    abx_write_sized(given, &report, sizeof report, "sandbox_copy", NULL);
}

/* The time can run out inside a request, whose own message wouldn't say what to raise. */
int abx_copier_end(const struct abx_copier *copier, int status, sandbox_copy *given,
                   sandbox_error *err)
{
    write_report(copier, given);
    if (status == SANDBOX_ERR_FILE && err && err->errnum == ETIMEDOUT)
        ABX_TRY(abx_copier_afford(copier, 0, err));
    return status;
}

void abx_copier_free(struct abx_copier *copier)
{
    free(copier->chunk);
}

int abx_copier_enter(struct abx_copier *copier, const char *name, sandbox_error *err)
{
    const char *step = copier->step;
    if (!append(copier->guest, "/", name) || !append(copier->host, "/", name))
        return too_long(copier, err);
    if (copier->depth++ > MAX_DEPTH)
        return abx_fail(err, SANDBOX_ERR_FILE, ELOOP, step, "%s %s: more than %d folders deep",
                        step, copier->guest, MAX_DEPTH);
    if (copier->tally.files >= copier->tally.max_files)
        return abx_fail(err, SANDBOX_ERR_FILE, EFBIG, step,
                        "%s %s: there are more than %llu files (raise max_files)", step,
                        copier->guest, (unsigned long long)copier->tally.max_files);
    copier->tally.files++;
    return abx_copier_afford(copier, 0, err);
}

void abx_copier_leave(struct abx_copier *copier)
{
    *strrchr(copier->guest, '/') = '\0';
    *strrchr(copier->host, '/') = '\0';
    copier->depth--;
}

int abx_copier_afford(const struct abx_copier *copier, uint64_t bytes, sandbox_error *err)
{
    const char *step = copier->step;
    if (abx_now() >= copier->deadline)
        return abx_fail(err, SANDBOX_ERR_FILE, ETIMEDOUT, step,
                        "%s %s: the copy ran out of time (raise timeout)", step, copier->guest);
    if (bytes > copier->tally.max_size - copier->tally.bytes)
        return abx_fail(err, SANDBOX_ERR_FILE, EFBIG, step,
                        "%s %s: the files total more than %s (raise max_size)", step, copier->guest,
                        abx_show_quantity(ABX_SIZE, (double)copier->tally.max_size).text);
    return 0;
}

sandbox_request abx_copier_request(const struct abx_copier *copier, uint32_t action, uint32_t flags)
{
    int64_t left = ABX_MAX(copier->deadline - abx_now(), ABX_MILLISECOND);
    return (sandbox_request){
        .size = sizeof(sandbox_request),
        .action = action,
        .flags = flags,
        .path = copier->guest,
        .timeout = abx_to_seconds(left),
    };
}

int abx_copier_host_failed(const struct abx_copier *copier, sandbox_error *err)
{
    return abx_fail_file(err, copier->step, "%s: %s on the host", copier->step, copier->host);
}
