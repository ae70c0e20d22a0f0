/* Copying a host tree into the guest. The tree may be one that an earlier guest shaped. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "host/files/copy.h"
#include "host/job.h"
#include "host/sandbox.h"

static int copy_entry(struct abx_copier *copier, int folder, const char *name, sandbox_error *err);

/* Returns 0 also if the guest stopped taking bytes: its reply then says why. */
static int send_bytes(struct abx_copier *copier, int file, sandbox_job *job, sandbox_error *err)
{
    for (;;) {
        ssize_t length = read(file, copier->chunk, ABX_COPY_CHUNK);
        if (length < 0)
            return abx_copier_host_failed(copier, err);
        if (length == 0)
            return sandbox_job_close(job, SANDBOX_STDIN, err);
        ABX_TRY(abx_copier_afford(copier, (uint64_t)length, err));
        for (ptrdiff_t done = 0, sent = 0; done < length; done += sent) {
            sandbox_error failure;
            sent = sandbox_job_write(job, copier->chunk + done, (size_t)(length - done),
                                     SANDBOX_FOREVER, &failure);
            if (sent < 0)
                return failure.errnum == EPIPE ? sandbox_job_close(job, SANDBOX_STDIN, err)
                                               : abx_relay_error(err, &failure);
        }
        copier->tally.bytes += (uint64_t)length;
    }
}

/* A read-only file or a link that is in the way is replaced, where its folder allows. */
static bool make_way(struct abx_copier *copier, const sandbox_error *failure, int errnum)
{
    sandbox_request removal = abx_copier_request(copier, SANDBOX_ACTION_REMOVE, 0);
    return failure->errnum == errnum && sandbox_call(copier->box, &removal, NULL, NULL) == 0;
}

static int send_file(struct abx_copier *copier, int file, const struct stat *status,
                     sandbox_error *err)
{
    ABX_AUTO_JOB *job = NULL;
    sandbox_request request =
        abx_copier_request(copier, SANDBOX_ACTION_WRITE, SANDBOX_REQUEST_STREAMED);
    request.mode = (status->st_mode & 0777) | S_IRUSR;
    request.mtime_ns = abx_from_timespec(status->st_mtim) ?: 1; /* 0 would mean now */
    ABX_TRY(sandbox_submit(copier->box, &request, &job, err));
    ABX_TRY(send_bytes(copier, file, job, err));
    return sandbox_job_reply(job, SANDBOX_FOREVER, NULL, err);
}

static int copy_file(struct abx_copier *copier, int folder, const char *name, int follow,
                     sandbox_error *err)
{
    struct stat status;
    sandbox_error failure = {0};
    uint64_t bytes_before = copier->tally.bytes;
    ABX_AUTO_FD file = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | follow);
    if (file < 0 || fstat(file, &status) < 0)
        return abx_copier_host_failed(copier, err);
    if (!S_ISREG(status.st_mode)) {
        errno = EINVAL;
        return abx_copier_host_failed(copier, err);
    }
    ABX_TRY(abx_copier_afford(copier, (uint64_t)status.st_size, err));

    if (send_file(copier, file, &status, &failure) == 0)
        return 0;
    if (!make_way(copier, &failure, EACCES) || lseek(file, 0, SEEK_SET) < 0)
        return abx_relay_error(err, &failure);
    copier->tally.bytes = bytes_before;
    return send_file(copier, file, &status, err);
}

static int copy_link(struct abx_copier *copier, int folder, const char *name, sandbox_error *err)
{
    ssize_t length = readlinkat(folder, name, copier->chunk, PATH_MAX);
    if (length < 0)
        return abx_copier_host_failed(copier, err);
    copier->chunk[length] = '\0';
    sandbox_request request = abx_copier_request(copier, SANDBOX_ACTION_SYMLINK, 0);
    request.target = copier->chunk;
    sandbox_error failure = {0};
    if (sandbox_call(copier->box, &request, NULL, &failure) == 0)
        return 0;
    if (!make_way(copier, &failure, EEXIST))
        return abx_relay_error(err, &failure);
    return sandbox_call(copier->box, &request, NULL, err);
}

// NOLINTNEXTLINE(misc-no-recursion): abx_copier_enter bounds the depth
static int copy_folder(struct abx_copier *copier, int folder, const char *name, int follow,
                       mode_t mode, sandbox_error *err)
{
    ABX_AUTO_DIR *listing = abx_open_dir_at(folder, name, follow);
    if (!listing)
        return abx_copier_host_failed(copier, err);
    sandbox_request request =
        abx_copier_request(copier, SANDBOX_ACTION_MKDIR, SANDBOX_REQUEST_RECURSIVE);
    request.mode = (mode & 0777) | S_IRWXU;
    ABX_TRY(sandbox_call(copier->box, &request, NULL, err));

    for (struct dirent *entry; (entry = abx_next_entry(listing));) {
        ABX_TRY(abx_copier_enter(copier, entry->d_name, err));
        ABX_TRY(copy_entry(copier, dirfd(listing), entry->d_name, err));
        abx_copier_leave(copier);
    }
    return errno == 0 ? 0 : abx_copier_host_failed(copier, err);
}

/* Only the path that the caller named may be a link that is followed. */
// NOLINTNEXTLINE(misc-no-recursion)
static int copy_entry(struct abx_copier *copier, int folder, const char *name, sandbox_error *err)
{
    struct stat status;
    bool top = copier->depth == 0;
    if (fstatat(folder, name, &status, top ? 0 : AT_SYMLINK_NOFOLLOW) < 0)
        return abx_copier_host_failed(copier, err);
    if (S_ISDIR(status.st_mode))
        return copy_folder(copier, folder, name, top ? 0 : O_NOFOLLOW, status.st_mode, err);
    if (S_ISREG(status.st_mode))
        return copy_file(copier, folder, name, top ? 0 : O_NOFOLLOW, err);
    if (S_ISLNK(status.st_mode))
        return copy_link(copier, folder, name, err);
    if (top)
        return abx_fail(err, SANDBOX_ERR_FILE, EINVAL, copier->step,
                        "copy_in: %s on the host is neither a file nor a folder", copier->host);
    copier->tally.skipped++;
    return 0;
}

int sandbox_copy_in(sandbox *box, const char *host_path, const char *guest_path, sandbox_copy *copy,
                    sandbox_error *err)
{
    ABX_ERRORS_OF(box);
    ABX_AUTO_COPIER copier = {.box = box, .step = "copy_in"};
    sandbox_copy usual = {
        .max_size = SANDBOX_UNLIMITED, .max_files = SANDBOX_UNLIMITED, .timeout = SANDBOX_FOREVER};
    ABX_TRY(abx_copier_begin(&copier, guest_path, host_path, copy, usual, err));
    int status = copy_entry(&copier, AT_FDCWD, host_path, err);
    return abx_copier_end(&copier, status, copy, err);
}
