#include "host/files/entries.h"

#include <limits.h>
#include <string.h>

#include "base/buffer.h"
#include "wire/messages.h"

static bool is_string(const char *text, size_t size)
{
    return size > 0 && strnlen(text, size) == size - 1;
}

static bool is_component(const char *name)
{
    return name[0] && !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

/* Returns the number of bytes that the entry takes, or 0 if it is malformed. */
static size_t parse_one(sandbox_entry *entry, const char *data, size_t length, bool named)
{
    struct abx_entry head;
    if (length < sizeof head)
        return 0;
    memcpy(&head, data, sizeof head);
    size_t size = sizeof head + head.name_size + head.target_size;
    if (size > length || head.name_size > NAME_MAX + 1 || head.target_size > PATH_MAX)
        return 0;

    const char *name = data + sizeof head;
    const char *target = name + head.name_size;
    if (!is_string(name, head.name_size) || !is_string(target, head.target_size) ||
        (named ? !is_component(name) : name[0] != '\0'))
        return 0;
    *entry = (sandbox_entry){name, target, head.length, head.mtime, head.mode};
    return size;
}

static int by_name(const void *left, const void *right)
{
    return strcmp((*(const sandbox_entry *const *)left)->name,
                  (*(const sandbox_entry *const *)right)->name);
}

int abx_entries_parse(struct abx_entries *entries, const char *data, size_t length, bool named)
{
    ABX_AUTO_BUFFER items = {0};
    *entries = (struct abx_entries){0};
    for (size_t at = 0, size = 0; at < length; at += size) {
        sandbox_entry entry;
        size = parse_one(&entry, data + at, length - at, named);
        if (size == 0)
            return EBADMSG;
        if (!abx_buffer_add(&items, &entry, sizeof entry))
            return ENOMEM;
    }

    size_t count = items.length / sizeof(sandbox_entry);
    entries->items = (sandbox_entry *)(void *)items.data;
    items = (struct abx_buffer){0};
    entries->sorted = calloc(count + 1, sizeof(void *));
    if (!entries->sorted)
        return ENOMEM;
    for (size_t i = 0; i < count; i++)
        entries->sorted[i] = &entries->items[i];
    qsort(entries->sorted, count, sizeof(void *), by_name);
    for (size_t i = 1; i < count; i++)
        if (by_name(&entries->sorted[i - 1], &entries->sorted[i]) == 0)
            return EBADMSG;
    entries->count = count;
    return named || count == 1 ? 0 : EBADMSG;
}

void abx_entries_free(struct abx_entries *entries)
{
    free(entries->items);
    free(entries->sorted);
    *entries = (struct abx_entries){0};
}
