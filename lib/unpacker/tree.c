#include "unpacker/tree.h"

#include <fcntl.h>
#include <search.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"

#define ROOT_KEY UINT64_C(0xcbf29ce484222325)

enum {
    MOST_LINKS = 40
};

/* FNV-1a. An image that forges a collision only keeps a file of its own from a whiteout. */
static uint64_t key_of(uint64_t folder_key, const char *name)
{
    uint64_t key = folder_key;
    do
        key = (key ^ (unsigned char)*name) * UINT64_C(0x100000001b3);
    while (*name++);
    return key;
}

static int compare_keys(const void *one, const void *other)
{
    uint64_t first = *(const uint64_t *)one;
    uint64_t second = *(const uint64_t *)other;
    return (first > second) - (first < second);
}

bool abx_has_key(void *const *set, uint64_t key)
{
    return tfind(&key, set, compare_keys) != NULL;
}

int abx_add_key(void **set, uint64_t key)
{
    if (abx_has_key(set, key))
        return 0;
    uint64_t *copy = malloc(sizeof *copy);
    if (!copy)
        return -1;
    *copy = key;
    return tsearch(copy, set, compare_keys) ? 0 : -1;
}

void abx_end_layer(struct abx_flat_tree *tree)
{
    tdestroy(tree->fresh, free);
    tree->fresh = NULL;
    tree->layered = true;
}

int abx_charge(struct abx_flat_tree *tree, uint64_t files, uint64_t size)
{
    tree->files += files;
    tree->size += size;
    errno = EDQUOT;
    return tree->files > tree->max_files || tree->size > tree->max_size ? -1 : 0;
}

int abx_open_folder(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int enter(struct abx_spot *spot, int parent, const char *name, uint64_t key)
{
    struct stat status;
    ABX_AUTO_FD folder = abx_open_folder(parent, name);
    if (folder < 0 || fstat(folder, &status) < 0)
        return -1;
    *spot = (struct abx_spot){abx_take_fd(&folder), status.st_mtim, key};
    return 0;
}

static int point_at(struct abx_spot *spot, const char *name)
{
    spot->key = key_of(spot->folder_key, name);
    errno = ENAMETOOLONG;
    return snprintf(spot->name, sizeof spot->name, "%s", name) <= NAME_MAX ? 0 : -1;
}

void abx_leave_spot(struct abx_spot *spot)
{
    int saved = errno;
    if (spot->folder >= 0)
        futimens(spot->folder, (struct timespec[]){spot->mtime, spot->mtime});
    errno = saved;
    abx_close(&spot->folder);
}

/* ".." goes back along these, so it is never opened, and at the root it stays there. */
struct walk {
    struct abx_flat_tree *tree;
    bool make;
    int depth, links;
    int folders[ABX_DEEPEST + 1];
    uint64_t keys[ABX_DEEPEST + 1];
    bool past_fresh_link;
};

static void end_walk(struct walk *walk)
{
    while (walk->depth > 0)
        abx_close(&walk->folders[walk->depth--]);
}

static int make_missing(struct abx_flat_tree *tree, int parent, const char *name)
{
    ABX_AUTO_SPOT spot = {-1};
    ABX_TRY(abx_charge(tree, 1, 0));
    ABX_TRY(enter(&spot, parent, ".", 0));
    ABX_TRY(mkdirat(parent, name, 0755));
    return abx_open_folder(parent, name);
}

static int follow(struct walk *walk, char *path);

// NOLINTNEXTLINE(misc-no-recursion)
static int follow_link(struct walk *walk, const char *name)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(walk->folders[walk->depth], name, target, sizeof target - 1);
    if (length < 0 || ++walk->links > MOST_LINKS) {
        errno = length < 0 ? ENOTDIR : ELOOP;
        return -1;
    }
    target[length] = '\0';
    return follow(walk, target);
}

// NOLINTNEXTLINE(misc-no-recursion)
static int descend(struct walk *walk, const char *name)
{
    int parent = walk->folders[walk->depth];
    uint64_t key = key_of(walk->keys[walk->depth], name);
    errno = ENAMETOOLONG;
    int folder = walk->depth == ABX_DEEPEST ? -1 : abx_open_folder(parent, name);
    if (folder < 0 && (errno == ENOTDIR || errno == ELOOP)) {
        walk->past_fresh_link |= abx_has_key(&walk->tree->fresh, key);
        return follow_link(walk, name);
    }
    if (folder < 0 && errno == ENOENT && walk->make)
        folder = make_missing(walk->tree, parent, name);
    ABX_TRY(folder);
    walk->folders[++walk->depth] = folder;
    walk->keys[walk->depth] = key;
    return 0;
}

// NOLINTNEXTLINE(misc-no-recursion)
static int follow(struct walk *walk, char *path)
{
    if (path[0] == '/')
        end_walk(walk);
    for (const char *name; (name = strsep(&path, "/"));) {
        if (strcmp(name, "..") == 0) {
            if (walk->depth > 0)
                abx_close(&walk->folders[walk->depth--]);
        } else if (name[0] && strcmp(name, ".") != 0) {
            ABX_TRY(descend(walk, name));
        }
    }
    return 0;
}

int abx_find_spot(struct abx_flat_tree *tree, const char *path, bool make, struct abx_spot *spot)
{
    char way[PATH_MAX + 1];
    ABX_CLEANUP(end_walk) struct walk walk = {tree, make, 0, 0, {tree->root}, {ROOT_KEY}};
    errno = ENAMETOOLONG;
    if (snprintf(way, sizeof way, "/%s", path) > PATH_MAX)
        return -1;
    char *name = strrchr(way, '/');
    *name++ = '\0';
    ABX_TRY(follow(&walk, way));
    for (int i = 1; make && tree->layered && i <= walk.depth; i++)
        ABX_TRY(abx_add_key(&tree->fresh, walk.keys[i]));
    ABX_TRY(enter(spot, walk.folders[walk.depth], ".", walk.keys[walk.depth]));
    spot->past_link = walk.links > 0;
    spot->past_fresh_link = walk.past_fresh_link;
    return point_at(spot, name);
}

static int prune(struct abx_flat_tree *tree, const struct abx_spot *spot, bool spare_fresh);

// NOLINTNEXTLINE(misc-no-recursion)
static int prune_within(struct abx_flat_tree *tree, int parent, const char *name, uint64_t key,
                        bool spare_fresh)
{
    ABX_AUTO_SPOT inner = {-1};
    ABX_TRY(enter(&inner, parent, name, key));
    ABX_AUTO_DIR *listing = abx_open_dir_at(inner.folder, ".", 0);
    for (struct dirent *entry; listing && (entry = abx_next_entry(listing));) {
        ABX_TRY(point_at(&inner, entry->d_name));
        ABX_TRY(prune(tree, &inner, spare_fresh));
    }
    return errno == 0 ? 0 : -1;
}

// NOLINTNEXTLINE(misc-no-recursion)
static int prune(struct abx_flat_tree *tree, const struct abx_spot *spot, bool spare_fresh)
{
    struct stat status;
    if (fstatat(spot->folder, spot->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    bool spared = spare_fresh && abx_has_key(&tree->fresh, spot->key);
    if (S_ISDIR(status.st_mode))
        ABX_TRY(prune_within(tree, spot->folder, spot->name, spot->key, spared));
    if (spared)
        return 0;
    if (S_ISREG(status.st_mode) && status.st_nlink == 1)
        tree->length -= (uint64_t)status.st_size;
    return unlinkat(spot->folder, spot->name, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0);
}

int abx_clear(struct abx_flat_tree *tree, const struct abx_spot *spot)
{
    return prune(tree, spot, false);
}

int abx_hide(struct abx_flat_tree *tree, const struct abx_spot *spot)
{
    return prune(tree, spot, true);
}

int abx_hide_siblings(struct abx_flat_tree *tree, const struct abx_spot *spot)
{
    return prune_within(tree, spot->folder, ".", spot->folder_key, true);
}
