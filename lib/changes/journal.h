/*
 * What has been applied from one live sandbox. Without it, the next apply would take those files
 * for the host's own edits. The sandbox and each copy of its changes share it.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/cleanup.h"

struct abx_journal;

/* All but the first take NULL. */
struct abx_journal *abx_journal_new(void);
struct abx_journal *abx_journal_share(struct abx_journal *journal);
void abx_journal_drop(struct abx_journal *journal);

/* Until the scope ends. The last two need it. */
#define ABX_LOCK_JOURNAL(journal)                                                                  \
    __attribute__((unused)) ABX_CLEANUP(abx_journal_unlock) struct abx_journal *locked =           \
        abx_journal_lock(journal)
struct abx_journal *abx_journal_lock(struct abx_journal *journal);
void abx_journal_unlock(struct abx_journal **journal);

/* If memory runs out the file goes unnoted, and will be a conflict. */
void abx_journal_note(struct abx_journal *journal, const struct stat *file);
bool abx_journal_has(struct abx_journal *journal, const struct stat *file);
