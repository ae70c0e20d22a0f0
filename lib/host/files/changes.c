/* The changes of a live sandbox, and a patch as a reply. */
#include "changes/changes.h"

#include "changes/journal.h"
#include "host/files/reply.h"
#include "host/sandbox.h"

static struct abx_journal *journal_of(sandbox *box)
{
    pthread_mutex_lock(&box->answer_lock);
    struct abx_journal *journal = box->journal = box->journal ?: abx_journal_new();
    pthread_mutex_unlock(&box->answer_lock);
    return journal;
}

/* The journal's lock makes them one at a time, as the keeper expects. */
static int capture(sandbox *box, struct abx_journal *journal, sandbox_error *err)
{
    ABX_LOCK_JOURNAL(journal);
    struct abx_capture_done done;
    ABX_AUTO_FDS file = {0};
    ABX_TRY(abx_sandbox_ask(
        box, &(struct abx_question){ABX_CAPTURE, ABX_CAPTURE, "changes", &done, sizeof done, &file},
        err));
    return !done.written ? abx_relay_error(err, &done.error) : abx_take_fd(&file.fd[0]);
}

int sandbox_get_changes(sandbox *box, sandbox_changes **changes, sandbox_error *err)
{
    ABX_ERRORS_OF(box);
    if (!changes)
        return abx_refuse(err, "changes", "the place for the changes is NULL");
    *changes = NULL;
    ABX_TRY(abx_sandbox_check(box, err));
    if (!box->has_cow)
        return abx_refuse(err, "changes",
                          "changes are kept for cow mounts, and this sandbox has none; write one "
                          "as HOST:GUEST:cow");
    struct abx_journal *journal = journal_of(box);
    if (!journal)
        return abx_no_memory(err);
    int file = capture(box, journal, err);
    return file < 0 ? file : abx_load_changes(file, journal, changes, err);
}

int sandbox_changes_diff(sandbox_changes *changes, const sandbox_selection *selection,
                         sandbox_reply **patch, sandbox_error *err)
{
    ABX_AUTO_BUFFER bytes = {0};
    if (!patch)
        return abx_refuse(err, "diff", "the place for the patch is NULL");
    *patch = NULL;
    ABX_TRY(abx_make_patch(changes, selection, &bytes, err));
    *patch = abx_reply_of(&bytes);
    return *patch ? 0 : abx_no_memory(err);
}
