/* A file of changes opens with safe paths or is refused, and hunks turn one text into the other. */
#include <sys/mman.h>

#include "base/text.h"
#include "changes/changes.h"
#include "changes/formats.h"
#include "target.h"

/* It would look at whatever the input names. */
int abx_update_states(struct abx_changes *changes, sandbox_error *err)
{
    (void)changes;
    (void)err;
    return 0;
}

static void check_change(const struct abx_changes *changes, size_t index)
{
    char path[3 * PATH_MAX];
    const struct abx_change *change = abx_change_at(changes, index);
    (void)snprintf(path, sizeof path, "%s/%s", changes->root, change->public.path);
    MUST(is_normal_path(path) && abx_path_within(path, change->mount));
    MUST(!(change->public.mode & (S_ISUID | S_ISGID)) &&
         sandbox_change_kind_name(change->public.kind));
    MUST(abx_find_change(changes, change->public.path) == index);
    MUST(!change->parent || abx_path_within(change->public.path, change->parent->public.path));
}

static void open_file(const struct input *input)
{
    sandbox_error err;
    sandbox_changes *changes = NULL;
    int file = memfd_create("changes", MFD_CLOEXEC);
    MUST(file >= 0 && write(file, input->data, input->size) == (ssize_t)input->size);
    int status = abx_load_changes(file, NULL, &changes, &err);
    if (status < 0)
        check_error(status, &err);
    for (size_t i = 0; status == 0 && i < changes->count; i++)
        check_change((const struct abx_changes *)changes, i);
    sandbox_changes_free(changes);
}

/* Copies lines of `*old` until it is at line `wanted`. */
static void copy_lines(const char **old, long *line, long wanted, char **made)
{
    for (; **old && *line < wanted; ++*old) {
        *(*made)++ = **old;
        *line += **old == '\n';
    }
}

static void apply_hunks(const char *hunks, const char *old, char *made)
{
    long line = 1;
    for (const char *next; *hunks; hunks = next) {
        next = strchr(hunks, '\n') + 1;
        size_t length = (size_t)(next - hunks) - 1 - (*next == '\\');
        if (*hunks == '@') {
            char *comma = NULL;
            long start = strtol(hunks + strlen("@@ -"), &comma, 10);
            copy_lines(&old, &line, start + (comma[1] == '0'), &made);
        }
        if (*hunks == ' ' || *hunks == '-') {
            MUST(strncmp(old, hunks + 1, length) == 0);
            old += length;
            line++;
        }
        if (*hunks == ' ' || *hunks == '+')
            made = mempcpy(made, hunks + 1, length);
    }
    copy_lines(&old, &line, INT32_MAX, &made);
}

static void compare_texts(struct input *input)
{
    ABX_AUTO_BUFFER hunks = {0};
    ABX_AUTO_FREE char *old = take_text(input);
    ABX_AUTO_FREE char *new = take_text(input);
    MUST(abx_add_hunks(&hunks, &(struct abx_buffer){old, strlen(old)},
                       &(struct abx_buffer){new, strlen(new)}) &&
         abx_buffer_add(&hunks, "", 1));
    ABX_AUTO_FREE char *made = calloc(strlen(old) + hunks.length, 1);
    MUST(made);
    apply_hunks(hunks.data, old, made);
    MUST(strcmp(made, new) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    if (take_byte(&input) % 2)
        compare_texts(&input);
    else
        open_file(&input);
    return 0;
}
