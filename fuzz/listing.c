/* A folder listing from inside: whatever is accepted has names that are safe to create. */
#include "host/entries.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct abx_entries entries;
    if (abx_entries_parse(&entries, (const char *)data, size, true) == 0) {
        for (size_t i = 0; i < entries.count; i++) {
            const char *name = entries.sorted[i]->name;
            MUST(name[0] && !strchr(name, '/') && strcmp(name, "..") != 0);
            MUST(strlen(entries.sorted[i]->target) < size);
            MUST(i == 0 || strcmp(entries.sorted[i - 1]->name, name) < 0);
        }
    }
    abx_entries_free(&entries);
    return 0;
}
