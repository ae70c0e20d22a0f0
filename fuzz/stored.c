/*
 * Files that the library keeps, after damage: where a tenant's ledger says its cgroups are, an
 * image's name, and a module's compiled code. No path that they give is opened.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cgroup/cgroup.h"
#include "cgroup/optional/tenant.h"
#include "target.h"

static struct abx_tenant_place *in_ledger;
static struct abx_cgroup_home joined;
static struct input content;

static int check_path(const char *path)
{
    for (size_t i = 0; i < ABX_COUNT(in_ledger->paths); i++)
        if (path == in_ledger->paths[i] && path[0] == '/' &&
            memchr(path, 0, sizeof *in_ledger->paths))
            return 0;
    broken(__FILE__, __LINE__, "the path is one of the ledger's");
}

static int check_write(int folder, const char *file)
{
    for (int i = 0; i < joined.count; i++)
        if (folder == joined.folders[i] && strchr(file, '.'))
            return 0;
    broken(__FILE__, __LINE__, "the folder is one of the tenant's");
}

void abx_cgroup_remove_folder(int parent, const char *name)
{
    MUST(parent == AT_FDCWD && check_path(name) == 0);
}

static int open_content(void)
{
    int file = memfd_create("stored", MFD_CLOEXEC);
    MUST(abx_write_all(file, content.data, content.size) == 0);
    return file;
}

static ssize_t read_target(char *out, size_t size)
{
    size_t length = ABX_MIN(size, content.size);
    take_bytes(&content, out, length);
    return (ssize_t)length;
}

#define open(path, flags) (check_path(path), open_content())
#define access(path, mode) check_path(path)
#define abx_write_text_at(folder, file, ...) check_write(folder, file)
#define openat(folder, name, ...) ((void)(folder), (void)(name), open_content())
#define readlinkat(folder, path, out, size) ((void)(folder), (void)(path), read_target(out, size))
#include "cgroup/optional/tenant.c"
#include "image/names.c"
#include "store/code.c"

static void join_tenant(struct input *input)
{
    struct abx_tenant_place noted = {1, 3, {0, 1, 2, 2}, {"/memory/t", "/pids/t", "/cpu/t"}};
    const uint64_t terms[ABX_TERMS] = {
        [ABX_TERM_MEMORY] = 1, [ABX_TERM_PIDS] = 1, [ABX_TERM_MILLICPUS] = 1};
    sandbox_error err;
    bool intact = input->size == 0;
    damage(input, &noted, sizeof noted);
    ABX_AUTO_FREE char *path = take_long_text(input);
    memcpy(noted.paths[0], path, ABX_MIN(strlen(path), sizeof noted.paths));
    in_ledger = &noted;
    joined = (struct abx_cgroup_home){0};
    int status = abx_tenant_cgroup_open(&joined, in_ledger, &err)
                     ?: abx_tenant_cgroup_limit(&joined, terms, &err);
    MUST(!intact || status == 0);
    if (status < 0)
        check_error(status, &err);
    abx_tenant_cgroup_remove(in_ledger);
    while (joined.count > 0)
        close(joined.folders[--joined.count]);
}

static void read_name(struct input *input)
{
    struct abx_name name;
    ABX_AUTO_FREE char *target = take_long_text(input);
    content = (struct input){(const uint8_t *)target, strlen(target)};
    if (abx_find_name(-1, "app", &name) < 0) {
        MUST(errno == ENOENT);
        return;
    }
    MUST(name.text[0] && memchr(name.text, 0, sizeof name.text));
    MUST(strlen(name.id) == 71 && strspn(name.id + 7, "0123456789abcdef") == 64);
}

/* Code is given only for the very module that it was filed under. */
static void recall_code(struct input *input)
{
    ABX_AUTO_FREE char *module = take_text(input);
    ABX_AUTO_FD code = memfd_create("code", MFD_CLOEXEC);
    size_t length = strlen(module);
    content = *input;
    bool filed = content.size > length && memcmp(content.data, module, length) == 0;
    MUST(abx_recall_code(-1, "key", module, length, code) == filed);
    MUST(lseek(code, 0, SEEK_END) == (off_t)(filed ? content.size - length : 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const parts[])(struct input *) = {join_tenant, read_name, recall_code};
    int before = count_descriptors();
    struct input input = {data, size};
    content = (struct input){0};
    parts[take_byte(&input) % ABX_COUNT(parts)](&input);
    MUST(count_descriptors() == before);
    return 0;
}
