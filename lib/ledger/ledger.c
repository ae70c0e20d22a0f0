#include "ledger/ledger.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "ledger/folder.h"

#define LONGEST_WAIT (10 * ABX_SECOND)
#define FIRST_SEAT 1
#define SEATS (INT64_C(1) << 62)

enum {
    FILE_SIZE = 4096,
    LONGEST_NAME = 64,
    LOCK_TRIES = 50
};

_Static_assert(sizeof(struct abx_accounts) <= FILE_SIZE, "the accounts outgrew their file");

int abx_check_tenant_name(const char *name, sandbox_error *err)
{
    size_t length =
        name ? strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.@")
             : 0;
    if (length == 0 || length > LONGEST_NAME || name[length])
        return abx_refuse(err, "tenant",
                          "tenant '%.80s': a name is 1 to %d letters, digits and marks from -_.@",
                          name ?: "", LONGEST_NAME);
    return 0;
}

/* Even letting go takes memory, and a lock that stayed would hold up the whole tenant. So a
 * shortage is waited out. */
static int ask_for_lock(int file, int command, struct flock *range)
{
    for (int tries = 1; fcntl(file, command, range) < 0; tries++) {
        if (errno == EAGAIN || !(errno == ENOLCK || abx_is_shortage(errno)) || tries == LOCK_TRIES)
            return -1;
        abx_poll(NULL, 0, abx_after(ABX_MILLISECOND));
    }
    return 0;
}

static int set_lock(const struct abx_ledger *ledger, short type, off_t start, off_t length)
{
    return ask_for_lock(ledger->file, F_OFD_SETLK,
                        &(struct flock){.l_type = type, .l_start = start, .l_len = length});
}

/* Whoever holds it may have been stopped, and the kernel's own wait has no deadline. */
int abx_ledger_lock(const struct abx_ledger *ledger)
{
    int64_t deadline = abx_after(LONGEST_WAIT);
    while (set_lock(ledger, F_WRLCK, 0, 1) < 0) {
        if (errno != EAGAIN || abx_now() >= deadline)
            return -1;
        abx_poll(NULL, 0, abx_after(ABX_MILLISECOND));
    }
    return 0;
}

void abx_ledger_unlock(const struct abx_ledger *ledger)
{
    set_lock(ledger, F_UNLCK, 0, 1);
}

int abx_ledger_take_seat(const struct abx_ledger *ledger, uint64_t random)
{
    return set_lock(ledger, F_WRLCK, FIRST_SEAT + (off_t)(random % SEATS), 1);
}

void abx_ledger_leave_seat(const struct abx_ledger *ledger)
{
    set_lock(ledger, F_UNLCK, FIRST_SEAT, SEATS);
}

/* The kernel names any one lock in a range. Seats are random, so the halves are roughly even. */
// NOLINTNEXTLINE(misc-no-recursion)
static int count_between(int file, off_t start, off_t end, uint64_t *found, uint64_t most)
{
    struct flock range = {.l_type = F_RDLCK, .l_start = start, .l_len = end - start};
    if (start >= end || *found >= most)
        return 0;
    ABX_TRY(ask_for_lock(file, F_OFD_GETLK, &range));
    if (range.l_type == F_UNLCK)
        return 0;
    ++*found;
    ABX_TRY(count_between(file, start, range.l_start, found, most));
    return range.l_len == 0 ? 0
                            : count_between(file, range.l_start + range.l_len, end, found, most);
}

int64_t abx_ledger_count_seats(const struct abx_ledger *ledger, uint64_t most)
{
    uint64_t found = 0;
    return count_between(ledger->file, FIRST_SEAT, FIRST_SEAT + SEATS, &found, most) < 0
               ? -1
               : (int64_t)found;
}

/* Written out, since a hole that a full disk can't fill would be SIGBUS. No child gets the mapping,
 * or init could rewrite its own budget. */
static int map(struct abx_ledger *ledger, int flags)
{
    static const char blank[FILE_SIZE] = ABX_LEDGER_MARK;
    struct stat status;
    ABX_TRY(abx_ledger_lock(ledger));
    ABX_TRY(fstat(ledger->file, &status));
    errno = ENOENT;
    if (status.st_size < FILE_SIZE &&
        (!(flags & O_CREAT) || abx_write_all(ledger->file, blank, sizeof blank) < 0))
        return -1;
    void *mapped = mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, ledger->file, 0);
    if (mapped == MAP_FAILED)
        return -1;
    ledger->accounts = mapped;
    ABX_TRY(madvise(mapped, FILE_SIZE, MADV_DONTFORK));
    errno = EBADMSG;
    return memcmp(mapped, blank, sizeof ledger->accounts->mark) == 0 ? 0 : -1;
}

int abx_ledger_open(struct abx_ledger *ledger, const char *folder, const char *tenant, int flags,
                    sandbox_error *err)
{
    *ledger = (struct abx_ledger){NULL, abx_open_state(folder, "tenant-", tenant, flags)};
    if (ledger->file >= 0 && map(ledger, flags) == 0)
        return 0;
    int status =
        errno == ENOENT && !(flags & O_CREAT)
            ? abx_fail(err, SANDBOX_ERR_FILE, ENOENT, "tenant",
                       "tenant %s has had no sandbox under %s", tenant, folder)
            : abx_fail_errno(err, "tenant", "use the tenant's ledger %s/tenant-%s", folder, tenant);
    if (ledger->accounts)
        abx_ledger_close(ledger);
    abx_close(&ledger->file);
    return status;
}

/* A forked child may hold the file too, so closing alone wouldn't end the locks. */
void abx_ledger_close(struct abx_ledger *ledger)
{
    if (!ledger->accounts)
        return;
    set_lock(ledger, F_UNLCK, 0, 0);
    munmap(ledger->accounts, FILE_SIZE);
    ledger->accounts = NULL;
    abx_close(&ledger->file);
}
