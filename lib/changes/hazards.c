/* Which changes are held back. docs/workspaces.md gives these tables to users. */
#include <stddef.h>
#include <string.h>

#include "base/text.h"
#include "changes/changes.h"

/* Files and folders that a tool obeys as soon as it is used in the project, or in a home folder. */
static const char *const obeyed[] = {
    ".githooks",    ".gitconfig",    ".gitmodules",   ".husky",        ".pre-commit-config.yaml",
    "lefthook.yml", ".lefthook.yml", "head", /* git takes a folder that has one for a repository,
                                                and reads the config beside it */
    ".hg",          ".jj",           ".envrc",        ".direnv",       ".mise.toml",
    "mise.toml",    ".vscode",       ".idea",         ".devcontainer", ".claude",
    ".cursor",      ".codex",        ".gemini",       ".mcp.json",     ".npmrc",
    ".yarnrc",      ".yarnrc.yml",   ".exrc",         ".nvim.lua",     ".dir-locals.el",
    ".gdbinit",     ".bashrc",       ".bash_profile", ".bash_login",   ".profile",
    ".zshrc",       ".zshenv",       ".zprofile",     ".ssh",          NULL};

/* All that git keeps as mere data in .git. */
static const char *const git_data[] = {
    "objects",    "refs",        "logs",        "index",      "packed-refs",
    "shallow",    "description", "head",        "orig_head",  "fetch_head",
    "merge_head", "merge_msg",   "merge_mode",  "auto_merge", "commit_editmsg",
    "info/refs",  "reftable",    "lfs/objects", NULL};

/* What git obeys in a folder that it takes for a repository. The alternates are other places to
 * read objects from. */
static const char *const git_settings[] = {
    "config",          "config.worktree",      "commondir", "hooks",
    "info/alternates", "info/http-alternates", ".git",      NULL};

/* What git makes again from the objects. */
static const char *const git_summaries[] = {"objects/info", "objects/pack/multi-pack-index", NULL};

/* Whatever its letter case, which some filesystems ignore. `word` is in lower case. */
static bool starts_with(const char *text, const char *word)
{
    for (; *word; text++, word++)
        if ((*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text) != *word)
            return false;
    return true;
}

static bool is_named(const char *path, const char *word)
{
    return starts_with(path, word) && strchr("/", path[strlen(word)]);
}

static const char *next_name(const char *path)
{
    const char *slash = strchr(path, '/');
    return slash ? slash + 1 : NULL;
}

static bool is_among(const char *path, const char *const *words)
{
    while (*words && !is_named(path, *words))
        words++;
    return *words;
}

/* Returns the rest of the path from there on, or NULL. */
static const char *find_any(const char *path, const char *const *words)
{
    while (path && !is_among(path, words))
        path = next_name(path);
    return path;
}

static const char *find(const char *path, const char *word)
{
    return find_any(path, (const char *[]){word, NULL});
}

bool abx_is_gits_own(const char *path)
{
    return find(path, ".git");
}

/* Not even among the data may there be settings, since a folder there can pass for a repository. */
static bool is_git_data(const char *path)
{
    if (!path || find_any(path, git_settings))
        return false;
    return is_named(path, "modules")
               ? find_any(path, git_data) != NULL
               : is_among(path, git_data) || starts_with(path, "sharedindex.");
}

/* A bare one, or a .git that is mounted by itself. Following the host's links only holds more back.
 */
static bool is_setting_of_repository(const char *path)
{
    char beside[2 * PATH_MAX + 16];
    struct stat status;
    for (const char *name = path; (name = find_any(name, git_settings)); name = next_name(name)) {
        (void)snprintf(beside, sizeof beside, "%.*sHEAD", (int)(name - path), path);
        if (!is_named(name, ".git") && stat(beside, &status) == 0 && S_ISREG(status.st_mode))
            return true;
    }
    return false;
}

/* No patch shows it, and nothing could bring it back. */
static bool loses_history(const struct abx_change *change)
{
    const char *objects = find(find(change->within, ".git"), "objects");
    return objects && !find(change->within, "refs") && S_ISREG(change->public.old_mode) &&
           change->public.kind != SANDBOX_CHANGE_MODE && !is_among(objects, git_summaries);
}

/* A folder named "head" is nothing to git. */
static bool runs_later(const char *path, mode_t mode)
{
    for (; path; path = next_name(path)) {
        if (is_named(path, ".git"))
            return !S_ISREG(mode) || !is_git_data(next_name(path));
        if (is_among(path, obeyed) && !(is_named(path, "head") && next_name(path)))
            return true;
    }
    return false;
}

/* A planted file of changes could name any folder of the host's. The others are drafts. */
static bool is_reserved(const char *path)
{
    while (path && !starts_with(path, ABX_CHANGES_FILE) && !starts_with(path, ".agentbox-"))
        path = next_name(path);
    return path;
}

static int depth_of(const char *path)
{
    int depth = 0;
    for (; path; path = next_name(path))
        depth++;
    return depth;
}

void abx_judge_change(struct abx_change *change, const char *target)
{
    mode_t mode = change->public.mode;
    mode_t old = change->public.old_mode;
    mode_t subject = mode && !S_ISDIR(mode) ? mode : old ?: mode;
    bool judged =
        !S_ISDIR(subject) || (S_ISDIR(mode) && (mode & ~(old ?: 0775) & (S_IWGRP | S_IWOTH)));
    bool special = mode && !S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode);
    const char *bar = change->barred                ? "oversized"
                      : special                     ? "special"
                      : is_reserved(change->within) ? "reserved"
                                                    : NULL;
    change->barred = bar;
    if (bar)
        change->public.hazard = bar;
    else if (judged &&
             (runs_later(change->within, subject) || is_setting_of_repository(change->public.path)))
        change->public.hazard = "runs_later";
    else if (loses_history(change))
        change->public.hazard = "history";
    else if (S_ISLNK(mode) && !abx_link_stays_inside(target, depth_of(change->within)))
        change->public.hazard = "leads_out";
}

struct likeness {
    int64_t mtime;
    uint64_t length, type;
    const struct abx_change *change;
};

static int compare_likenesses(const void *first, const void *second)
{
    return memcmp(first, second, offsetof(struct likeness, change));
}

static void inherit(struct abx_change *change, const struct abx_change *source)
{
    if (change->barred)
        return;
    change->public.hazard = source->public.hazard;
    change->barred = source->barred;
}

/* A file that was moved to where it is held back has to stay where it was. A move keeps its time.
 */
static bool hold_moved_files(const struct abx_changes *changes)
{
    ABX_AUTO_FREE struct likeness *held = calloc(changes->public.count + 1, sizeof *held);
    size_t count = 0;
    for (size_t i = 0; held && i < changes->public.count; i++) {
        const struct abx_change *change = abx_change_at(changes, i);
        if (change->public.hazard[0] && change->public.mode && !S_ISDIR(change->public.mode))
            held[count++] = (struct likeness){change->record.mtime, change->record.length,
                                              change->record.mode & S_IFMT, change};
    }
    if (count > 0)
        qsort(held, count, sizeof *held, compare_likenesses);
    for (size_t i = 0; count > 0 && i < changes->public.count; i++) {
        struct abx_change *change = abx_change_at(changes, i);
        struct likeness old = {change->record.old_mtime, change->record.old_length,
                               change->record.old_mode & S_IFMT};
        const struct likeness *found =
            change->public.mode ? NULL
                                : bsearch(&old, held, count, sizeof *held, compare_likenesses);
        if (found)
            inherit(change, found->change);
    }
    return held;
}

/* A folder can't go while something in it is held back. */
bool abx_spread_hazards(const struct abx_changes *changes)
{
    bool done = hold_moved_files(changes);
    for (size_t i = changes->public.count; i-- > 0;) {
        const struct abx_change *change = abx_change_at(changes, i);
        if (change->public.hazard[0] && change->parent && !S_ISDIR(change->parent->public.mode))
            inherit(change->parent, change);
    }
    return done;
}
