/* Which changes are held back. docs/workspaces.md gives these tables to users. */
#include <string.h>

#include "base/text.h"
#include "changes/changes.h"
#include "wire/changes.h"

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

/* All that git keeps as mere data, at the top of .git. */
static const char *const git_data[] = {"objects",     "refs",       "logs",           "index",
                                       "packed-refs", "shallow",    "description",    "head",
                                       "orig_head",   "fetch_head", "merge_head",     "merge_msg",
                                       "merge_mode",  "auto_merge", "commit_editmsg", NULL};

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

bool abx_is_gits_own(const char *path)
{
    while (path && !is_named(path, ".git"))
        path = next_name(path);
    return path;
}

/* objects/info has the list of other places to read from. */
static bool is_git_data(const char *path)
{
    return path && is_among(path, git_data) && !is_named(path, "objects/info") &&
           !abx_is_gits_own(path);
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
    mode_t subject = mode && !S_ISDIR(mode) ? mode : change->public.old_mode ?: mode;
    bool special = mode && !S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode);
    const char *bar = change->barred                ? "oversized"
                      : special                     ? "special"
                      : is_reserved(change->within) ? "reserved"
                                                    : NULL;
    change->barred = bar;
    if (bar)
        change->public.hazard = bar;
    else if (!S_ISDIR(subject) && runs_later(change->within, subject))
        change->public.hazard = "runs_later";
    else if (S_ISLNK(mode) && !abx_link_stays_inside(target, depth_of(change->within)))
        change->public.hazard = "leads_out";
}
