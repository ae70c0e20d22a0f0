/* Watching skopeo fill a layout: its progress, its errors, the time and the size. */
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "image/progress.h"
#include "image/skopeo.h"
#include "image/task.h"

#define MEASURE_TIME (100 * ABX_MILLISECOND)
#define TELL_TIME (2 * ABX_SECOND)

/* skopeo writes each blob in the first, and then moves it to the last. */
static const char *const folders[] = {".", "blobs", "blobs/sha256"};

struct download {
    const struct abx_image_task *task;
    int layout;
    struct abx_skopeo *skopeo;
    struct abx_lines lines;
    char tail[300]; /* of stderr */
    size_t tail_length;
    int64_t next_measure, next_tell;
};

/* A file may be renamed meanwhile, and is then counted the next time. */
static uint64_t measure(int layout)
{
    uint64_t total = 0;
    for (size_t i = 0; i < ABX_COUNT(folders); i++) {
        struct stat status;
        ABX_AUTO_DIR *listing = abx_open_dir_at(layout, folders[i], O_NOFOLLOW);
        for (struct dirent *entry; listing && (entry = abx_next_entry(listing));)
            if (fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
                total += (uint64_t)status.st_size;
    }
    return total;
}

/* Whatever root's umask, its unpacker may be a stranger. The store's top keeps others out. */
static int let_anyone_read(int layout)
{
    for (size_t i = 0; i < ABX_COUNT(folders); i++) {
        ABX_AUTO_DIR *listing = abx_open_dir_at(layout, folders[i], O_NOFOLLOW);
        for (struct dirent *entry; listing && (entry = abx_next_entry(listing));)
            ABX_TRY(fchmodat(dirfd(listing), entry->d_name, 0755, 0));
    }
    return fchmodat(layout, ".", 0755, 0);
}

static int check_size(struct download *download, sandbox_error *err)
{
    const struct abx_image_task *task = download->task;
    uint64_t size = measure(download->layout);
    download->next_measure = abx_after(MEASURE_TIME);
    if (size > abx_max_packed(task))
        return abx_fail(err, SANDBOX_ERR_FILE, EFBIG, ABX_IMAGE_STEP,
                        "image %s: the download goes past max_size; raise that if you trust it",
                        task->origin->name);
    if (abx_now() >= download->next_tell) {
        abx_show_progress(task->progress, "Downloaded %llu MiB", (unsigned long long)(size >> 20));
        download->next_tell = abx_after(TELL_TIME);
    }
    return 0;
}

static void keep_tail(struct download *download, const char *data, size_t length)
{
    size_t taken = ABX_MIN(length, sizeof download->tail);
    size_t kept = ABX_MIN(download->tail_length, sizeof download->tail - taken);
    memmove(download->tail, download->tail + download->tail_length - kept, kept);
    memcpy(download->tail + kept, data + length - taken, taken);
    download->tail_length = kept + taken;
}

/* Returns whether there was anything to read. */
static bool relay(struct download *download, int *stream)
{
    char data[4096];
    ssize_t length = *stream < 0 ? 0 : recv(*stream, data, sizeof data, MSG_DONTWAIT);
    if (length == 0 || (length < 0 && errno != EAGAIN && errno != EINTR))
        abx_close(stream);
    else if (length > 0 && stream == &download->skopeo->out)
        abx_show_output(&download->lines, data, (size_t)length);
    else if (length > 0)
        keep_tail(download, data, (size_t)length);
    return length > 0;
}

/* The streams' ends say nothing, since a child of skopeo's or of the host's may hold them open. */
static int supervise(struct download *download, sandbox_error *err)
{
    struct abx_skopeo *skopeo = download->skopeo;
    int64_t deadline = download->task->deadline;
    for (bool ended = skopeo->process < 0, busy = true; !ended || busy;) {
        struct pollfd fds[] = {
            {skopeo->process, POLLIN}, {skopeo->out, POLLIN}, {skopeo->err, POLLIN}};
        if (abx_now() >= deadline)
            return abx_task_late(download->task, "skopeo was downloading it", err);
        if (abx_now() >= download->next_measure)
            ABX_TRY(check_size(download, err));
        if (!ended && abx_poll(fds, ABX_COUNT(fds), ABX_MIN(deadline, download->next_measure)) < 0)
            return abx_task_failed(download->task, "wait for skopeo", err);
        ended |= fds[0].revents != 0;
        busy = relay(download, &skopeo->out);
        busy |= relay(download, &skopeo->err);
    }
    return 0;
}

static int explain(struct download *download, sandbox_error *err)
{
    size_t length = download->tail_length;
    while (length > 0 && download->tail[length - 1] == '\n')
        length--;
    return abx_fail(err, SANDBOX_ERR_FILE, EIO, ABX_IMAGE_STEP,
                    "image %s: skopeo couldn't pull it; check the name, the network and `skopeo "
                    "login`: %.*s",
                    download->task->origin->name, (int)length, download->tail);
}

int abx_download(const struct abx_image_task *task, int layout, sandbox_error *err)
{
    const char *name = task->origin->name;
    ABX_AUTO_SKOPEO skopeo = {-1, -1, -1};
    struct download download = {
        task, layout, &skopeo, {task->progress}, .next_tell = abx_after(TELL_TIME)};
    errno = abx_start_skopeo(&skopeo, name, layout, task->how->insecure, task->how->timeout);
    if (errno == ENOENT)
        return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, ENOENT, ABX_IMAGE_STEP,
                        "image %s: a pull needs skopeo, which isn't on PATH; install the skopeo "
                        "package, or import an archive or an OCI layout",
                        name);
    if (errno != 0)
        return abx_task_failed(task, "start skopeo", err);
    ABX_TRY(supervise(&download, err));
    /* The host may have taken its status. The index, which it writes last, shows success too. */
    if (abx_reap_skopeo(&skopeo) || faccessat(layout, "index.json", F_OK, 0) < 0)
        return explain(&download, err);
    ABX_TRY(check_size(&download, err));
    return let_anyone_read(layout) < 0 ? abx_task_failed(task, "open up the download", err) : 0;
}
