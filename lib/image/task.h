/* One pull or import, as its steps see it. */
#pragma once

#include "base/error.h"
#include "image/origin.h"

struct abx_image_task {
    const struct abx_origin *origin;
    const sandbox_image_options *how; /* with its defaults */
    int64_t deadline;
    int progress;
};

/* The bound on a download or an archive, which hold headers and JSON beside the files. */
static inline uint64_t abx_max_packed(const struct abx_image_task *task)
{
    return ABX_MIN(task->how->max_size, SANDBOX_UNLIMITED) + (16 << 20);
}

static inline int abx_task_late(const struct abx_image_task *task, const char *doing,
                                sandbox_error *err)
{
    return abx_fail(err, SANDBOX_ERR_FILE, ETIMEDOUT, ABX_IMAGE_STEP,
                    "image %s: the timeout came while %s; raise it with `agentbox image`'s "
                    "--timeout, or sandbox_image_options's",
                    task->origin->name, doing);
}

/* For a step that set errno. */
static inline int abx_task_failed(const struct abx_image_task *task, const char *step,
                                  sandbox_error *err)
{
    return abx_fail_errno(err, ABX_IMAGE_STEP, "image %s: %s", task->origin->name, step);
}

/* Has skopeo copy the image into the empty folder `layout`. */
int abx_download(const struct abx_image_task *task, int layout, sandbox_error *err);

/* Runs the unpacker on `source`. `root` and `spool` are empty folders that a guest can write to.
 * The result's stdout is its report, unchecked. */
int abx_unpack(const struct abx_image_task *task, const char *source, int root, int spool,
               sandbox_result **result, sandbox_error *err);
