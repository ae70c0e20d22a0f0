#include "keeper/optional/survey.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/optional/removal.h"
#include "init/optional/folder.h"

enum {
    DEEPEST = 256
};

/* What a folder too deep to look into counts for: more than any limit. */
#define UNKNOWN_FILES (UINT64_C(1) << 52)
#define MOST_OVERSHOOT (UINT64_C(2) << 30)

/* As a tmpfs is mounted. */
static bool is_past(struct abx_tally tally, uint64_t size)
{
    return tally.bytes > size || tally.files > size / 4096 + 1024;
}

uint64_t abx_folder_limits_hit(const struct abx_guest *guest)
{
    return (is_past(guest->scratch, guest->limits->scratch_size) ? SANDBOX_LIMIT_SCRATCH_SIZE : 0) |
           (is_past(guest->tmp, guest->limits->tmp_size) ? SANDBOX_LIMIT_TMP_SIZE : 0);
}

// NOLINTNEXTLINE(misc-no-recursion)
static void walk(struct abx_tally *tally, int parent, const char *name, int depth, int64_t deadline)
{
    int mode = -1;
    ABX_AUTO_DIR *listing = abx_enter_folder(parent, name, S_IRUSR | S_IXUSR, &mode);
    for (struct dirent *entry;
         listing && abx_now() < deadline && (entry = abx_next_entry(listing));) {
        struct stat status;
        if (fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        tally->files++;
        tally->bytes += (uint64_t)status.st_blocks * 512 / (S_ISDIR(status.st_mode) ? 1 : status.st_nlink ?: 1);
        if (S_ISDIR(status.st_mode) && depth < DEEPEST)
            walk(tally, dirfd(listing), entry->d_name, depth + 1, deadline);
        else if (S_ISDIR(status.st_mode))
            tally->files |= UNKNOWN_FILES;
    }
    if (listing && mode >= 0)
        fchmod(dirfd(listing), (mode_t)mode);
}

static bool update(struct abx_tally *last, struct abx_tally now, uint64_t size, bool whole)
{
    bool grown = now.bytes > last->bytes || now.files > last->files;
    if (whole || grown)
        *last = now;
    return is_past(now, size) && grown;
}

bool abx_scratch_survey(struct abx_guest *guest, uint64_t nameless, int64_t deadline)
{
    const struct abx_limits *limits = guest->limits;
    struct abx_tally tallies[2] = {{.bytes = nameless}};
    ABX_AUTO_FD folder =
        open(guest->policy->text + guest->policy->private_folder, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    for (size_t i = 0; i < ABX_OWN_PLACES; i++)
        walk(&tallies[limits->tmp_size && strcmp(abx_own_places[i], ABX_OWN_TMP) == 0], folder,
             abx_own_places[i], 0, deadline);
    bool whole = abx_now() < deadline;
    bool scratch = update(&guest->scratch, tallies[0], limits->scratch_size, whole);
    return update(&guest->tmp, tallies[1], limits->tmp_size, whole) || scratch;
}

bool abx_scratch_is_out_of_hand(const struct abx_guest *guest)
{
    return ((guest->scratch.files | guest->tmp.files) & UNKNOWN_FILES) ||
           guest->scratch.bytes > guest->limits->scratch_size + MOST_OVERSHOOT ||
           guest->tmp.bytes > guest->limits->tmp_size + MOST_OVERSHOOT;
}
