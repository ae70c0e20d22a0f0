#include "changes/journal.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"

struct stamp {
    uint64_t inode;
    int64_t ctime;
};

struct abx_journal {
    atomic_uint holders;
    pthread_mutex_t lock;
    struct abx_buffer stamps;
    bool sorted;
};

struct abx_journal *abx_journal_new(void)
{
    struct abx_journal *journal = malloc(sizeof *journal);
    if (journal)
        *journal = (struct abx_journal){1, PTHREAD_MUTEX_INITIALIZER};
    return journal;
}

struct abx_journal *abx_journal_share(struct abx_journal *journal)
{
    if (journal)
        journal->holders++;
    return journal;
}

void abx_journal_drop(struct abx_journal *journal)
{
    if (!journal || --journal->holders > 0)
        return;
    abx_buffer_free(&journal->stamps);
    free(journal);
}

struct abx_journal *abx_journal_lock(struct abx_journal *journal)
{
    if (journal)
        pthread_mutex_lock(&journal->lock);
    return journal;
}

void abx_journal_unlock(struct abx_journal **journal)
{
    if (*journal)
        pthread_mutex_unlock(&(*journal)->lock);
}

static struct stamp stamp_of(const struct stat *file)
{
    return (struct stamp){file->st_ino, abx_from_timespec(file->st_ctim)};
}

static int compare(const void *first, const void *second)
{
    return memcmp(first, second, sizeof(struct stamp));
}

void abx_journal_note(struct abx_journal *journal, const struct stat *file)
{
    struct stamp stamp = stamp_of(file);
    if (journal && abx_buffer_add(&journal->stamps, &stamp, sizeof stamp))
        journal->sorted = false;
}

bool abx_journal_has(struct abx_journal *journal, const struct stat *file)
{
    struct stamp stamp = stamp_of(file);
    size_t count = journal ? journal->stamps.length / sizeof stamp : 0;
    if (count == 0)
        return false;
    if (!journal->sorted)
        qsort(journal->stamps.data, count, sizeof stamp, compare);
    journal->sorted = true;
    return bsearch(&stamp, journal->stamps.data, count, sizeof stamp, compare);
}
