/*
 * Copying a guest's tree to the host. The guest chooses every name, link and size, so each step on
 * the host is one checked component beneath a descriptor, and no link there is followed.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "host/files/copy.h"
#include "host/job.h"
#include "host/sandbox.h"
#include "policy/quantity.h"

#define AUTO_REPLY ABX_CLEANUP(release_reply) sandbox_reply
#define AUTO_DRAFT ABX_CLEANUP(discard_draft) struct draft

/* How much listing one more file is allowed, so that the host's memory stays bounded as well. */
enum {
    LISTING_BYTES_PER_FILE = 320
};

/* A file or link under a passing name, until it is whole. */
struct draft {
    int folder;
    bool exists;
    char name[32];
};

static int copy_entry(struct abx_copier *copier, const sandbox_entry *entry, int folder,
                      const char *name, sandbox_error *err);

static void release_reply(sandbox_reply **reply)
{
    sandbox_reply_free(*reply);
}

static void discard_draft(struct draft *draft)
{
    if (draft->exists)
        unlinkat(draft->folder, draft->name, 0);
}

static struct draft name_draft(int folder)
{
    struct draft draft = {.folder = folder};
    char unique[ABX_RANDOM_DIGITS + 1];
    if (abx_random_digits(unique) < 0)
        (void)snprintf(unique, sizeof unique, "%016llx", (unsigned long long)abx_now());
    (void)snprintf(draft.name, sizeof draft.name, ".agentbox-%s", unique);
    return draft;
}

static int publish(struct abx_copier *copier, struct draft *draft, const char *name,
                   sandbox_error *err)
{
    if (renameat(draft->folder, draft->name, draft->folder, name) < 0)
        return abx_copier_host_failed(copier, err);
    draft->exists = false;
    return 0;
}

static int receive_bytes(struct abx_copier *copier, int file, sandbox_error *err)
{
    ABX_AUTO_JOB *job = NULL;
    sandbox_request request =
        abx_copier_request(copier, SANDBOX_ACTION_READ, SANDBOX_REQUEST_STREAMED);
    ABX_TRY(sandbox_submit(copier->box, &request, &job, err));
    for (uint64_t written = 0;;) {
        double left = abx_copier_request(copier, SANDBOX_ACTION_READ, 0).timeout;
        ptrdiff_t length =
            sandbox_job_read(job, SANDBOX_STDOUT, copier->chunk, ABX_COPY_CHUNK, left, err);
        ABX_TRY(abx_copier_afford(copier, length > 0 ? (uint64_t)length : 0, err));
        ABX_TRY(length);
        if (length == 0)
            return sandbox_job_reply(job, SANDBOX_FOREVER, NULL, err);
        if (abx_check_file_size(written += (uint64_t)length) < 0 ||
            abx_write_all(file, copier->chunk, (size_t)length) < 0)
            return abx_copier_host_failed(copier, err);
        copier->tally.bytes += (uint64_t)length;
    }
}

static int copy_file(struct abx_copier *copier, const sandbox_entry *entry, int folder,
                     const char *name, sandbox_error *err)
{
    ABX_TRY(abx_copier_afford(copier, entry->size, err));
    AUTO_DRAFT draft = name_draft(folder);
    mode_t mode = (entry->mode & 0777) | S_IRUSR;
    ABX_AUTO_FD file = openat(folder, draft.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file < 0)
        return abx_copier_host_failed(copier, err);
    draft.exists = true;
    ABX_TRY(receive_bytes(copier, file, err));

    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, abx_to_timespec(entry->mtime_ns)};
    if (futimens(file, times) < 0 || close(abx_take_fd(&file)) < 0)
        return abx_copier_host_failed(copier, err);
    return publish(copier, &draft, name, err);
}

static int copy_link(struct abx_copier *copier, const sandbox_entry *entry, int folder,
                     const char *name, sandbox_error *err)
{
    AUTO_DRAFT draft = name_draft(folder);
    if (symlinkat(entry->target, folder, draft.name) < 0)
        return abx_copier_host_failed(copier, err);
    draft.exists = true;
    return publish(copier, &draft, name, err);
}

// NOLINTNEXTLINE(misc-no-recursion): abx_copier_enter bounds the depth
static int copy_folder(struct abx_copier *copier, const sandbox_entry *entry, int parent,
                       const char *name, sandbox_error *err)
{
    AUTO_REPLY *listing = NULL;
    sandbox_request request = abx_copier_request(copier, SANDBOX_ACTION_LIST, 0);
    uint64_t allowed = ABX_MIN(copier->tally.max_files - copier->tally.files, ABX_GIB);
    request.max_size = allowed * LISTING_BYTES_PER_FILE + 64 * ABX_KIB;
    ABX_TRY(sandbox_call(copier->box, &request, &listing, err));

    if (mkdirat(parent, name, (entry->mode & 0777) | S_IRWXU) < 0 && errno != EEXIST)
        return abx_copier_host_failed(copier, err);
    int follow = copier->depth == 0 ? 0 : O_NOFOLLOW;
    ABX_AUTO_FD folder = openat(parent, name, O_PATH | O_DIRECTORY | O_CLOEXEC | follow);
    if (folder < 0)
        return abx_copier_host_failed(copier, err);

    /* Entries count from when they are listed, since all the listings above are still held. */
    copier->tally.files += listing->count;
    for (size_t i = 0; i < listing->count; i++) {
        const sandbox_entry *child = listing->entries[i];
        copier->tally.files--;
        ABX_TRY(abx_copier_enter(copier, child->name, err));
        ABX_TRY(copy_entry(copier, child, folder, child->name, err));
        abx_copier_leave(copier);
    }
    return 0;
}

// NOLINTNEXTLINE(misc-no-recursion)
static int copy_entry(struct abx_copier *copier, const sandbox_entry *entry, int folder,
                      const char *name, sandbox_error *err)
{
    if (S_ISDIR(entry->mode))
        return copy_folder(copier, entry, folder, name, err);
    if (S_ISREG(entry->mode))
        return copy_file(copier, entry, folder, name, err);
    if (copier->depth == 0)
        return abx_fail(err, SANDBOX_ERR_FILE, EINVAL, copier->step,
                        "copy_out %s: neither a file nor a folder", copier->guest);
    if (S_ISLNK(entry->mode) && abx_link_stays_inside(entry->target, copier->depth))
        return copy_link(copier, entry, folder, name, err);
    copier->tally.skipped++;
    return 0;
}

static int copy_top(struct abx_copier *copier, const char *host_path, sandbox_error *err)
{
    AUTO_REPLY *top = NULL;
    sandbox_request request = abx_copier_request(copier, SANDBOX_ACTION_STAT, 0);
    ABX_TRY(sandbox_call(copier->box, &request, &top, err));
    if (S_ISDIR(top->entries[0]->mode))
        return copy_folder(copier, top->entries[0], AT_FDCWD, host_path, err);

    const char *slash = strrchr(host_path, '/');
    const char *name = slash ? slash + 1 : host_path;
    ABX_AUTO_FREE char *parent =
        slash ? strndup(host_path, (size_t)(name - host_path)) : strdup(".");
    ABX_AUTO_FD folder = parent ? open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder < 0)
        return abx_copier_host_failed(copier, err);
    return copy_entry(copier, top->entries[0], folder, name[0] ? name : ".", err);
}

int sandbox_copy_out(sandbox *box, const char *guest_path, const char *host_path,
                     sandbox_copy *copy, sandbox_error *err)
{
    ABX_ERRORS_OF(box);
    ABX_AUTO_COPIER copier = {.box = box, .step = "copy_out"};
    sandbox_copy usual = {.max_size = ABX_GIB, .max_files = 100000, .timeout = 300};
    ABX_TRY(abx_copier_begin(&copier, guest_path, host_path, copy, usual, err));
    int status = copy_top(&copier, host_path, err);
    return abx_copier_end(&copier, status, copy, err);
}
