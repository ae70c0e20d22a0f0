/*
 * Folder listings from inside, alone and as the tree that copy_out follows. The guest and the
 * host's files are fakes, which check each step that would have been taken.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "target.h"

static int fake_open(int folder, const char *name, int flags, mode_t mode, ...);
static int fake_mkdir(int folder, const char *name, mode_t mode);
static int fake_symlink(const char *target, int folder, const char *name);
static int fake_rename(int from, const char *draft, int to, const char *name);
static int fake_unlink(int folder, const char *draft, int flags);
static int fake_write(int file, const void *data, size_t length);
static int fake_stamp(int file, const struct timespec times[2]);
static int fake_close(int fd);

#define open(path, flags) fake_open(AT_FDCWD, path, flags, 0)
#define openat(...) fake_open(__VA_ARGS__, 0)
#define mkdirat fake_mkdir
#define symlinkat fake_symlink
#define renameat fake_rename
#define unlinkat fake_unlink
#define abx_write_all fake_write
#define futimens fake_stamp
#define close fake_close
#include "host/files/copy_out.c"

#include "host/files/entries.h"

/* A folder's descriptor is TOP plus its depth. None of these is a real one. */
enum {
    FILE_FD = 1 << 20,
    TOP = FILE_FD + 2
};

static struct world {
    struct input input;
    int open, drafts;
    uint64_t made, bytes;
} world;

static bool is_component(const char *name)
{
    return name[0] && !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

static int fake_open(int folder, const char *name, int flags, mode_t mode, ...)
{
    world.open++;
    if (folder == AT_FDCWD) {
        MUST(strcmp(name, "out") == 0 || strcmp(name, ".") == 0);
        return name[0] == '.' ? TOP - 1 : TOP;
    }
    MUST(is_component(name) && (flags & (flags & O_CREAT ? O_EXCL : O_NOFOLLOW)));
    if (!(flags & O_CREAT))
        return folder + 1;
    MUST(mode <= 0777 && (mode & S_IRUSR));
    world.drafts++;
    return FILE_FD;
}

static int fake_mkdir(int folder, const char *name, mode_t mode)
{
    MUST(is_component(name) && mode <= 0777 && (mode & S_IRWXU) == S_IRWXU && folder <= TOP + 64);
    world.made++;
    return 0;
}

/* Any name on the way may be another link, and at worst one that leads to the top of the tree. */
static int fake_symlink(const char *target, int folder, const char *name)
{
    ABX_AUTO_FREE char *copy = strdup(target);
    int depth = folder - TOP;
    MUST(copy && is_component(name) && depth >= 0 && target[0] != '/');
    for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
        depth = is_component(part) ? 0 : depth - (strcmp(part, "..") == 0);
        MUST(depth >= 0);
    }
    world.drafts++;
    return 0;
}

static int fake_rename(int from, const char *draft, int to, const char *name)
{
    MUST(from == to && is_component(draft) && is_component(name));
    world.drafts--;
    world.made++;
    return 0;
}

static int fake_unlink(int folder, const char *draft, int flags)
{
    MUST(folder >= TOP - 1 && strncmp(draft, ".agentbox-", 10) == 0 && flags == 0);
    world.drafts--;
    return 0;
}

static int fake_write(int file, const void *data, size_t length)
{
    MUST(file == FILE_FD && data);
    world.bytes += length;
    return 0;
}

static int fake_stamp(int file, const struct timespec times[2])
{
    MUST(file == FILE_FD && times[1].tv_nsec >= 0 && times[1].tv_nsec < ABX_SECOND);
    return 0;
}

static int fake_close(int fd)
{
    MUST(fd >= FILE_FD);
    world.open--;
    return 0;
}

struct fake_reply {
    sandbox_reply reply;
    struct abx_buffer bytes;
    struct abx_entries entries;
};

static void add_entry(struct abx_buffer *bytes, struct input *input)
{
    struct abx_entry head = {.mode = (uint32_t)take_byte(input) << 12};
    head.mode |= take_number(input) & 07777;
    head.length = take_number(input);
    head.mtime = (int64_t)take_number(input);
    ABX_AUTO_FREE char *name = take_long_text(input);
    ABX_AUTO_FREE char *target = take_long_text(input);
    head.name_size = (uint16_t)(strlen(name) + 1);
    head.target_size = (uint16_t)(strlen(target) + 1);
    MUST(abx_buffer_add(bytes, &head, sizeof head) && abx_buffer_add(bytes, name, head.name_size) &&
         abx_buffer_add(bytes, target, head.target_size));
}

int sandbox_call(sandbox *box, const sandbox_request *request, sandbox_reply **reply,
                 sandbox_error *err)
{
    struct fake_reply *made = calloc(1, sizeof *made);
    bool named = request->action == SANDBOX_ACTION_LIST;
    MUST(made && !box && is_normal_path(request->path) && request->timeout > 0);
    *reply = &made->reply;
    for (int left = named ? take_byte(&world.input) % 8 : 1; left > 0; left--)
        add_entry(&made->bytes, &world.input);
    if (abx_entries_parse(&made->entries, made->bytes.data, made->bytes.length, named) != 0)
        return abx_fail(err, SANDBOX_ERR_FILE, EBADMSG, "list", "a damaged listing");
    made->reply = (sandbox_reply){.entries = made->entries.sorted, .count = made->entries.count};
    return 0;
}

void sandbox_reply_free(sandbox_reply *reply)
{
    struct fake_reply *made = (struct fake_reply *)reply;
    if (!made)
        return;
    abx_buffer_free(&made->bytes);
    abx_entries_free(&made->entries);
    free(made);
}

/* A file is as long as the guest likes, whatever its entry said. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
// clang-format off
// NOLINTBEGIN(misc-unused-parameters)
int sandbox_submit(sandbox *box, const sandbox_request *request, sandbox_job **job,
                   sandbox_error *err) { return 0; }
ptrdiff_t sandbox_job_read(sandbox_job *job, int stream, void *buffer, size_t size, double wait,
                           sandbox_error *err) { return take_byte(&world.input); }
int sandbox_job_reply(sandbox_job *job, double wait, sandbox_reply **reply,
                      sandbox_error *err) { return 0; }
void sandbox_job_free(sandbox_job *job) {}
// NOLINTEND(misc-unused-parameters)
// clang-format on
#pragma GCC diagnostic pop

static void copy_tree(struct input input)
{
    sandbox_copy copy = {.size = sizeof copy, .max_size = take_number(&input)};
    copy.max_files = take_number(&input);
    sandbox_error err;
    world = (struct world){.input = input};
    int status = sandbox_copy_out(NULL, "/top", "out", &copy, &err);
    MUST(world.open == 0 && world.drafts == 0 && world.bytes == copy.bytes);
    MUST(!copy.max_size || world.bytes <= copy.max_size);
    MUST(!copy.max_files || world.made <= copy.max_files);
    if (status < 0)
        check_error(status, &err);
    else
        MUST(world.made == copy.files);
}

static void parse_listing(struct input input, bool named)
{
    struct abx_entries entries;
    size_t covered = 0;
    int errnum = abx_entries_parse(&entries, (const char *)input.data, input.size, named);
    for (size_t i = 0; errnum == 0 && i < entries.count; i++) {
        const sandbox_entry *entry = entries.sorted[i];
        MUST(named ? is_component(entry->name) : !entry->name[0] && entries.count == 1);
        MUST(strlen(entry->name) <= NAME_MAX && strlen(entry->target) < PATH_MAX);
        MUST(i == 0 || strcmp(entries.sorted[i - 1]->name, entry->name) < 0);
        covered += sizeof(struct abx_entry) + strlen(entry->name) + strlen(entry->target) + 2;
    }
    MUST(errnum == 0 ? covered == input.size : errnum == EBADMSG);
    abx_entries_free(&entries);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, ABX_MIN(size, 4096)};
    int part = take_byte(&input) % 3;
    if (part == 2)
        copy_tree(input);
    else
        parse_listing(input, part == 0);
    return 0;
}
