#include "store/catalog.h"

#include <string.h>

#include "base/buffer.h"

struct catalog {
    sandbox_catalog public;
    struct abx_buffer items; /* pointers */
};

sandbox_catalog *abx_catalog_new(void)
{
    struct catalog *catalog = calloc(1, sizeof *catalog);
    return catalog ? &catalog->public : NULL;
}

static sandbox_stored *copy_of(const sandbox_stored *item)
{
    sandbox_stored *copy =
        malloc(sizeof *copy + strlen(item->name) + strlen(item->id) + strlen(item->path) + 3);
    if (!copy)
        return NULL;
    char *name = (char *)(copy + 1);
    char *id = stpcpy(name, item->name) + 1;
    char *path = stpcpy(id, item->id) + 1;
    stpcpy(path, item->path);
    *copy = (sandbox_stored){name, id, path, item->size, item->stored_ns};
    return copy;
}

bool abx_catalog_add(sandbox_catalog *catalog, const sandbox_stored *item)
{
    struct abx_buffer *items = &((struct catalog *)catalog)->items;
    sandbox_stored *copy = copy_of(item);
    if (!copy || !abx_buffer_add(items, (const void *)&copy, sizeof(void *))) {
        free(copy);
        return false;
    }
    const sandbox_stored **list = (const sandbox_stored **)(void *)items->data;
    size_t at = catalog->count++;
    for (; at > 0 && strcmp(list[at - 1]->name, copy->name) > 0; at--)
        list[at] = list[at - 1];
    list[at] = copy;
    catalog->list = list;
    return true;
}

void sandbox_catalog_free(sandbox_catalog *catalog)
{
    if (!catalog)
        return;
    for (size_t i = 0; i < catalog->count; i++)
        free((void *)catalog->list[i]);
    abx_buffer_free(&((struct catalog *)catalog)->items);
    free(catalog);
}
