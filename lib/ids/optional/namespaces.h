/* User namespaces that hold no sandbox: for a mount's owner, and for a pool. */
#pragma once

#include "ids/ids.h"

/* Returns a descriptor for a new, empty user namespace with these maps, or -1. */
int abx_mapping_namespace(const struct abx_ids *inside, const struct abx_ids *outside);

/*
 * Returns a user namespace for a pool's template and sandboxes, or -1 with errno set. In it
 * ABX_GUEST_ID is `*own`, the template's user, and a guest with ids of its own has the same there.
 */
int abx_pool_namespace(struct abx_ids *own);
