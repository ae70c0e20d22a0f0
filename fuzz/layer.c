/*
 * An image's layers, flattened into a real folder that the target makes. Each call that takes a
 * path is checked first, so that not even a broken unpacker could leave that folder.
 */
#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <tar.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/optional/removal.h"
#include "target.h"

static const char *one_name(const char *name, bool unfollowed)
{
    MUST(unfollowed && !strchr(name, '/') && strcmp(name, "..") != 0);
    return name;
}

#define openat(at, name, flags, ...)                                                               \
    openat(at, one_name(name, (flags) & (O_NOFOLLOW | O_EXCL)), flags, ##__VA_ARGS__)
#define fstatat(at, name, out, flags)                                                              \
    fstatat(at, one_name(name, (flags)&AT_SYMLINK_NOFOLLOW), out, flags)
#define utimensat(at, name, times, flags)                                                          \
    utimensat(at, one_name(name, (flags)&AT_SYMLINK_NOFOLLOW), times, flags)
#define linkat(from, old, to, new, flags)                                                          \
    linkat(from, one_name(old, !(flags)), to, one_name(new, true), flags)
#define mkdirat(at, name, mode) mkdirat(at, one_name(name, true), mode)
#define symlinkat(target, at, name) symlinkat(target, at, one_name(name, true))
#define readlinkat(at, name, out, size) readlinkat(at, one_name(name, true), out, size)
#define unlinkat(at, name, flags) unlinkat(at, one_name(name, true), flags)
/* If the unpacker takes up one of these, it must get a check before this builds again. */
#pragma GCC poison open creat mkdir rmdir link symlink unlink rename renameat renameat2 truncate
#pragma GCC poison chmod fchmodat chown lchown fchownat mknod mknodat setxattr lsetxattr utimes
#include "unpacker/layer.c"
#include "unpacker/tree.c"

enum {
    BLOCK = 512,
    MOST_FILES = 200,
    MOST_BYTES = 1 << 20,
    MOST_LAYERS = 4,
    END_OF_LAYER = '|',
    RAW = '!'
};

struct header {
    char name[100], mode[8], user[8], group[8], size[12], mtime[12], checksum[8], type;
    char target[100], magic[8], rest[247];
};

/* ---- Making a tar ---- */

static struct header header_of(char type, unsigned mode, const char *name, size_t size)
{
    struct header header = {
        .user = "0", .group = "0", .mtime = "1", .type = type, .magic = "ustar  "};
    memccpy(header.name, name, '\0', sizeof header.name);
    (void)snprintf(header.mode, sizeof header.mode, "%07o", mode & 07777);
    (void)snprintf(header.size, sizeof header.size, "%011o", (unsigned)size);
    return header;
}

static void add_entry(struct abx_buffer *tar, struct header header, const char *content)
{
    static const char padding[BLOCK];
    unsigned sum = 0;
    memset(header.checksum, ' ', sizeof header.checksum);
    for (size_t i = 0; i < sizeof header; i++)
        sum += ((const uint8_t *)&header)[i];
    (void)snprintf(header.checksum, sizeof header.checksum, "%06o", sum & 0777777);
    MUST(abx_buffer_add(tar, &header, sizeof header) &&
         abx_buffer_add(tar, content, strlen(content)) &&
         abx_buffer_add(tar, padding, -strlen(content) % BLOCK));
}

/* As GNU tar does with a name that no header holds. */
static void add_if_long(struct abx_buffer *tar, char type, const char *text)
{
    if (strlen(text) > sizeof(struct header){0}.name)
        add_entry(tar, header_of(type, 0, "././@LongLink", strlen(text)), text);
}

/* A name, then a link's target or the content, then a mode and damage to the header. */
static void add_member(struct abx_buffer *tar, char type, struct input *input)
{
    bool is_link = type == LNKTYPE || type == SYMTYPE;
    ABX_AUTO_FREE char *name = take_long_text(input);
    ABX_AUTO_FREE char *text = take_long_text(input);
    struct header header =
        header_of(type, (unsigned)take_number(input), name, is_link ? 0 : strlen(text));
    memccpy(header.target, is_link ? text : "", '\0', sizeof header.target);
    damage(input, &header, sizeof header);
    add_if_long(tar, 'L', name);
    add_if_long(tar, 'K', is_link ? text : "");
    add_entry(tar, header, is_link ? "" : text);
}

/* Returns whether it is a plain tar. Otherwise it is the rest of the input, perhaps compressed. */
static bool make_tar(struct abx_buffer *tar, struct input *input)
{
    for (char type; input->size > 0 && (type = (char)take_byte(input)) != END_OF_LAYER;) {
        if (type == RAW) {
            MUST(abx_buffer_add(tar, input->data, input->size));
            input->size = 0;
            return false;
        }
        add_member(tar, type, input);
    }
    return tar->length > 0 && tar->data[0] >= '.' &&
           tar->data[0] <= '~'; /* as no magic number is */
}

/* ---- Checking the tree ---- */

static struct findings {
    ino_t files[MOST_FILES];
    size_t file_count, entries;
    uint64_t length;
} found;

static void note_file(const struct stat *status)
{
    for (size_t i = 0; i < found.file_count; i++)
        if (found.files[i] == status->st_ino)
            return;
    found.files[found.file_count++] = status->st_ino;
    found.length += (uint64_t)status->st_size;
}

// NOLINTNEXTLINE(misc-no-recursion)
static void survey(int parent, const char *name, int depth)
{
    ABX_AUTO_DIR *listing = abx_open_dir_at(parent, name, O_NOFOLLOW);
    MUST(listing && depth <= ABX_DEEPEST + 1);
    for (struct dirent *entry; (entry = abx_next_entry(listing));) {
        struct stat status;
        MUST(fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0);
        MUST(++found.entries <= MOST_FILES && !(status.st_mode & (S_ISUID | S_ISGID)));
        MUST(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) || S_ISLNK(status.st_mode));
        if (S_ISREG(status.st_mode))
            note_file(&status);
        if (S_ISDIR(status.st_mode))
            survey(dirfd(listing), entry->d_name, depth + 1);
    }
}

static bool apply_next(struct abx_flat_tree *tree, struct input *input)
{
    struct abx_sum sum;
    sandbox_error err;
    ABX_AUTO_BUFFER tar = {0};
    bool plain = make_tar(&tar, input);
    ABX_AUTO_FD file = memfd_create("layer", MFD_CLOEXEC);
    MUST(abx_write_all(file, tar.data, tar.length) == 0 && lseek(file, 0, SEEK_SET) == 0);
    int status = abx_apply_layer(tree, file, "a layer", &sum, &err);
    found = (struct findings){0};
    survey(tree->root, ".", 0);
    MUST(found.length <= MOST_BYTES);
    if (status < 0) {
        check_error(status, &err);
        return false;
    }
    MUST(found.length == tree->length && abx_is_sum(sum.text));
    MUST(!plain || strcmp(sum.text, abx_sum_of(tar.data, tar.length).text) == 0);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char root[] = "/dev/shm/agentbox-fuzz-XXXXXX";
    struct input input = {data, size};
    MUST(abx_archive.read_new || abx_load_libarchive(NULL) == 0);
    int before = count_descriptors();
    MUST(mkdtemp(root));
    ABX_AUTO_FD memory = (openat)(AT_FDCWD, "/dev/shm", O_RDONLY | O_CLOEXEC);
    const char *name = strrchr(root, '/') + 1;
    struct abx_flat_tree tree = {abx_open_folder(memory, name), MOST_BYTES, MOST_FILES};
    for (int i = 0; i < MOST_LAYERS && input.size > 0 && apply_next(&tree, &input); i++)
        continue;
    abx_end_layer(&tree);
    tdestroy(tree.skipped, free);
    close(tree.root);
    MUST(abx_remove_tree(memory, name) && count_descriptors() == before + 1);
    return 0;
}
