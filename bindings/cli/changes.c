/* agentbox diff, apply and discard. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"
#include "escape.h"
#include "object.h"

enum {
    CONFLICT_STATUS = 1
};

static sandbox_changes *open_changes(const struct order *order)
{
    sandbox_error err;
    sandbox_changes *changes = NULL;
    if (sandbox_changes_open(order->operands[0], &changes, &err) < 0)
        fail_with(&err);
    return changes;
}

static sandbox_selection read_selection(const struct order *order)
{
    return (sandbox_selection){sizeof(sandbox_selection),
                               order->operands[1] ? order->operands + 1 : NULL,
                               is_on(order, "allow-risky"), is_on(order, "force")};
}

static const char *reason_of(const sandbox_change *change)
{
    static const char *const reasons[][2] = {
        {"runs_later", "held back, since a tool on the host would obey it; --allow-risky takes it"},
        {"leads_out", "held back, since it links out of the folder; --allow-risky takes it"},
        {"history", "held back, since git's objects would be lost; --allow-risky takes it"},
        {"special", "left out, since it is no file, folder or link"},
        {"oversized", "left out, since it is too large or too deep"},
        {"reserved", "left out, since agentbox keeps that name for itself"},
    };
    if (change->state == SANDBOX_STATE_CONFLICT)
        return S_ISDIR(change->old_mode) && !S_ISDIR(change->mode)
                   ? "refused, since files of the host's are still in it"
                   : "refused, since it has changed on the host meanwhile; --force takes the "
                     "guest's side";
    for (size_t i = 0; change->state == SANDBOX_STATE_HELD && i < COUNT_OF(reasons); i++)
        if (strcmp(change->hazard, reasons[i][0]) == 0)
            return reasons[i][1];
    return NULL;
}

static void put_path(FILE *out, const sandbox_change *change)
{
    put_escaped(out, change->path, strlen(change->path), false);
    if (S_ISDIR(change->mode ?: change->old_mode))
        (void)fputc('/', out);
}

static bool is_lifted(const sandbox_change *change, const sandbox_selection *selection)
{
    if (change->state != SANDBOX_STATE_HELD)
        return selection->force;
    return selection->allow_risky && strstr("runs_later leads_out history", change->hazard);
}

/* `shown` is what a patch was made with, or NULL. */
static void name_what_is_left(const sandbox_changes *changes, const sandbox_selection *shown)
{
    for (size_t i = 0; i < changes->count; i++) {
        const char *reason = reason_of(changes->list[i]);
        if (!reason || (shown && is_lifted(changes->list[i], shown)))
            continue;
        (void)fputs("agentbox: ", stderr);
        put_path(stderr, changes->list[i]);
        (void)fprintf(stderr, ": %s%s\n", changes->list[i]->mode ? "" : "its deletion is ", reason);
    }
}

static void print_list(const sandbox_changes *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        const sandbox_change *change = changes->list[i];
        printf("%-8s  %-8s  ", sandbox_change_kind_name(change->kind),
               sandbox_change_state_name(change->state));
        put_path(stdout, change);
        putchar('\n');
    }
}

static void print_json(const sandbox_changes *changes)
{
    struct object object = begin_object(stdout);
    put_text(&object, "root", changes->root);
    put_open(&object, "changes", '[');
    for (size_t i = 0; i < changes->count; i++) {
        const sandbox_change *change = changes->list[i];
        put_open(&object, NULL, '{');
        put_string(&object, "path", change->path);
        put_text(&object, "kind", sandbox_change_kind_name(change->kind));
        put_text(&object, "state", sandbox_change_state_name(change->state));
        put_text(&object, "hazard", change->hazard);
        put_nonzero(&object, "mode", change->mode);
        put_nonzero(&object, "old_mode", change->old_mode);
        put_number(&object, "size", change->size);
        put_close(&object, '}');
    }
    put_close(&object, ']');
    end_object(&object);
}

static size_t count_in_state(const sandbox_changes *changes, uint32_t state)
{
    size_t count = 0;
    for (size_t i = 0; i < changes->count; i++)
        count += changes->list[i]->state == state;
    return count;
}

static void warn_of_git_folder(const sandbox_changes *changes)
{
    size_t unseen = 0;
    for (size_t i = 0; i < changes->count; i++) {
        const char *path = changes->list[i]->path;
        unseen += changes->list[i]->state == SANDBOX_STATE_PENDING &&
                  (strncmp(path, ".git/", strlen(".git/")) == 0 || strstr(path, "/.git/")) &&
                  strcmp(path, ".git/index") != 0;
    }
    if (unseen > 0)
        say("an apply would also make %zu changes in .git, which no patch can show; see --list",
            unseen);
}

/* There git apply would pass over every file, and report success. */
static void warn_of_outer_repository(const char *root)
{
    char path[PATH_MAX + 8];
    for (const char *end = strchr(root, '\0'); end > root;
         end = memrchr(root, '/', (size_t)(end - root))) {
        (void)snprintf(path, sizeof path, "%.*s/.git", (int)(end - root), root);
        if (access(path, F_OK) < 0)
            continue;
        if (*end)
            say("the folder lies inside a repository, so use: git apply --directory=%s", end + 1);
        return;
    }
}

static int print_patch(sandbox_changes *changes, const sandbox_selection *selection)
{
    sandbox_error err;
    sandbox_reply *patch = NULL;
    if (sandbox_changes_diff(changes, selection, &patch, &err) < 0)
        fail_with(&err);
    if (isatty(STDOUT_FILENO))
        put_escaped(stdout, patch->data, patch->length, true);
    else
        (void)fwrite(patch->data, 1, patch->length, stdout);
    sandbox_reply_free(patch);
    finish_output("the patch");
    name_what_is_left(changes, selection);
    warn_of_git_folder(changes);
    warn_of_outer_repository(changes->root);
    bool whole = selection->force || selection->paths ||
                 count_in_state(changes, SANDBOX_STATE_CONFLICT) == 0;
    return whole ? 0 : CONFLICT_STATUS;
}

int diff(const struct order *order)
{
    sandbox_selection selection = read_selection(order);
    if (selection.paths && (is_on(order, "list") || is_on(order, "json")))
        fail("--list and --json show every change; leave out '%s'", selection.paths[0]);
    sandbox_changes *changes = open_changes(order);
    int status = 0;
    if (is_on(order, "json"))
        print_json(changes);
    else if (is_on(order, "list"))
        print_list(changes);
    else
        status = print_patch(changes, &selection);
    finish_output("the changes");
    sandbox_changes_free(changes);
    return status;
}

static void print_outcome(const sandbox_changes *changes)
{
    printf("%zu of %zu changes are applied to ", count_in_state(changes, SANDBOX_STATE_APPLIED),
           changes->count);
    put_escaped(stdout, changes->root, strlen(changes->root), false);
    putchar('\n');
}

int apply(const struct order *order)
{
    sandbox_error err;
    sandbox_selection selection = read_selection(order);
    sandbox_changes *changes = open_changes(order);
    int status = sandbox_changes_apply(changes, &selection, &err);
    if (status < 0 && err.errnum != ESTALE)
        fail_with(&err);
    name_what_is_left(changes, NULL);
    if (count_in_state(changes, SANDBOX_STATE_HELD) > 0)
        say("what is held back is lost once another run takes this folder");
    (is_on(order, "json") ? print_json : print_outcome)(changes);
    finish_output("the outcome");
    sandbox_changes_free(changes);
    return status < 0 ? CONFLICT_STATUS : 0;
}

int discard(const struct order *order)
{
    sandbox_error err;
    if (sandbox_changes_discard(order->operands[0], &err) < 0)
        fail_with(&err);
    return 0;
}
