/* Reading the folder listing that a runner sent. Every byte of it is hostile. */
#pragma once

#include <agentbox.h>
#include <stdbool.h>

struct abx_entries {
    sandbox_entry *items; /* their strings lie in the bytes that were parsed */
    const sandbox_entry **sorted;
    size_t count;
};

/*
 * Names are checked to be single, distinct path components, or with `named` false, to be empty.
 * Returns an errno: EBADMSG, ENOMEM or 0. Either way `entries` must be freed.
 */
int abx_entries_parse(struct abx_entries *entries, const char *data, size_t length, bool named);
void abx_entries_free(struct abx_entries *entries);
