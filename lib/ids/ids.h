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

/* From now on files are opened with this user's rights and no capability, or with NULL as at first.
 */
void abx_look_as(const struct abx_ids *ids);

/* Writes the maps of the new user namespace of `name`, a folder in `proc`. Returns 0, or -1 with
 * errno set. */
int abx_map_ids(int proc, const char *name, const struct abx_ids *inside,
                const struct abx_ids *outside);

/* The steps of abx_map_ids, for maps of several ranges. */
struct abx_maps {
    char users[4096], groups[4096];
};

void abx_add_range(struct abx_maps *maps, const struct abx_ids *inside,
                   const struct abx_ids *outside, uint32_t count);
int abx_write_maps(int proc, const char *name, const struct abx_maps *maps);
