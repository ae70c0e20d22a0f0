/* Which user the guest is on the host. */
#pragma once

#include <agentbox.h>
#include <stdbool.h>
#include <sys/types.h>

struct abx_ids {
    uid_t uid;
    gid_t gid;
    bool unique; /* no other live sandbox, and no account, has them */
};

/* How a guest sees itself at the namespaces level. */
extern const struct abx_ids abx_inner_ids;

/* An ordinary user's guest is that user. Root's never is root. */
int abx_choose_ids(struct abx_ids *ids, sandbox_error *err);

/*
 * Returns a user namespace for a pool's template and sandboxes, or -1 with errno set. In it
 * ABX_GUEST_ID is `*own`, the template's user, and a guest with ids of its own has the same there.
 */
int abx_pool_namespace(struct abx_ids *own);

/* From now on files are opened with this user's rights and no capability, or with NULL as at first.
 */
void abx_look_as(const struct abx_ids *ids);

/* Writes the maps of the new user namespace of `name`, a folder in `proc`. Returns 0, or -1 with
 * errno set. */
int abx_map_ids(int proc, const char *name, const struct abx_ids *inside,
                const struct abx_ids *outside);

/* Returns a descriptor for a new, empty user namespace with these maps, or -1. */
int abx_mapping_namespace(const struct abx_ids *inside, const struct abx_ids *outside);
