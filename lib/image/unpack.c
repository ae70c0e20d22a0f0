/* Running the unpacker in a sandbox. lib/unpacker/main.c says how it is called. */
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "image/progress.h"
#include "image/task.h"

#define PROGRAM "/workspace/agentbox-unpacker"
#define SOURCE "/source"
#define ROOT "/image"
#define SPOOL "/spool"

enum {
    MEMORY = 1 << 30,
    MOST_OUTPUT = 128 << 10, /* a whole report, and less than would block while stderr is read */
};

/* In image.c.in. */
__attribute__((visibility("hidden"))) extern const char abx_unpacker_image[],
    abx_unpacker_image_end[];

static double time_left(const struct abx_image_task *task)
{
    if (task->deadline == ABX_NEVER)
        return SANDBOX_FOREVER;
    return ABX_MAX(abx_to_seconds(task->deadline - abx_now()), 0.001);
}

static int create(const struct abx_image_task *task, const char *source, int root, int spool,
                  sandbox **box, sandbox_error *err)
{
    char paths[2][PATH_MAX];
    if (abx_path_of(root, paths[0]) < 0 || abx_path_of(spool, paths[1]) < 0)
        return abx_fail_errno(err, ABX_IMAGE_STEP, "find the staging folder");
    const sandbox_mount mounts[] = {
        {sizeof *mounts, source, SOURCE, SANDBOX_MOUNT_RO},
        {sizeof *mounts, paths[0], ROOT, SANDBOX_MOUNT_RW},
        {sizeof *mounts, paths[1], SPOOL, SANDBOX_MOUNT_RW},
    };
    sandbox_options options = {sizeof options,   .memory = MEMORY,
                               .pids = 8,        .lifetime = time_left(task),
                               .mounts = mounts, .mount_count = ABX_COUNT(mounts)};
    return sandbox_create(&options, box, err);
}

static int install(sandbox *box, sandbox_error *err)
{
    size_t size = (size_t)((uintptr_t)abx_unpacker_image_end - (uintptr_t)abx_unpacker_image);
    sandbox_request request = {sizeof request,  SANDBOX_ACTION_WRITE,
                               .path = PROGRAM, .data = abx_unpacker_image,
                               .length = size,  .mode = 0700};
    return sandbox_call(box, &request, NULL, err);
}

static int start(const struct abx_image_task *task, sandbox *box, sandbox_job **job,
                 sandbox_error *err)
{
    const uint64_t limits[] = {ABX_MIN(task->how->max_size, SANDBOX_UNLIMITED),
                               abx_max_packed(task), task->how->max_files};
    char texts[ABX_COUNT(limits)][24];
    for (size_t i = 0; i < ABX_COUNT(limits); i++)
        (void)snprintf(texts[i], sizeof texts[i], "%llu", (unsigned long long)limits[i]);
    const char *argv[] = {PROGRAM,  SOURCE, task->origin->wanted, ROOT, SPOOL, texts[0], texts[1],
                          texts[2], NULL};
    sandbox_command command = {sizeof command, .max_output = MOST_OUTPUT,
                               .stdin_mode = SANDBOX_IO_DISCARD, .stdout_mode = SANDBOX_IO_CAPTURE,
                               .stderr_mode = SANDBOX_IO_STREAM};
    return sandbox_spawn(box, argv, &command, job, err);
}

/* The sandbox's lifetime ends both waits. */
static int attend(const struct abx_image_task *task, sandbox_job *job, sandbox_result **result,
                  sandbox_error *err)
{
    char data[1024];
    struct abx_lines lines = {task->progress};
    for (ptrdiff_t length; (length = sandbox_job_read(job, SANDBOX_STDERR, data, sizeof data,
                                                      SANDBOX_FOREVER, NULL)) > 0;)
        abx_show_output(&lines, data, (size_t)length);
    return sandbox_job_wait(job, SANDBOX_FOREVER, result, err);
}

static int judge(const sandbox_result *result, sandbox_error *err)
{
    sandbox_error told;
    if (result->ok)
        return 0;
    if (result->reason == SANDBOX_REASON_EXITED && result->out.length == sizeof told) {
        memcpy(&told, result->out.data, sizeof told);
        return abx_relay_error(err, &told);
    }
    if (result->reason == SANDBOX_REASON_MEMORY)
        return abx_fail(err, SANDBOX_ERR_FILE, EFBIG, ABX_IMAGE_STEP,
                        "unpacking it takes more than %d MiB of memory", MEMORY >> 20);
    return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, EIO, ABX_IMAGE_STEP, "the unpacker failed: %s",
                    result->message);
}

static int run(const struct abx_image_task *task, sandbox *box, sandbox_result **result,
               sandbox_error *err)
{
    sandbox_job *job = NULL;
    ABX_TRY(install(box, err));
    ABX_TRY(start(task, box, &job, err));
    int status = attend(task, job, result, err);
    sandbox_job_free(job);
    return status < 0 ? status : judge(*result, err);
}

int abx_unpack(const struct abx_image_task *task, const char *source, int root, int spool,
               sandbox_result **result, sandbox_error *err)
{
    sandbox *box = NULL;
    sandbox_error why = {0};
    int status = create(task, source, root, spool, &box, &why);
    if (status >= 0)
        status = run(task, box, result, &why);
    /* Nothing may still be writing to what is about to be published. */
    int ended = sandbox_destroy(box, status < 0 ? NULL : &why);
    if (status >= 0 && ended >= 0)
        return 0;
    if (abx_now() >= task->deadline)
        return abx_task_late(task, "it was being unpacked", err);
    return abx_fail(err, status < 0 ? status : ended, why.errnum, ABX_IMAGE_STEP, "image %s: %s%s",
                    task->origin->name, box ? "" : "make a sandbox to unpack it in: ", why.message);
}
