/* The Landlock rules of the namespaces level, and the parts that init/optional/rings.c shares. */
#pragma once

#include <limits.h>

#include "confine/confine.h"
#include "init/tree.h"

/*
 * A second wall behind the mounts: only the guest's tree can be reached, even through a stray
 * descriptor, and only its writable places can be changed.
 */
int abx_wall_tree(struct abx_confinement *plan, const struct abx_blueprint *blueprint,
                  const struct abx_tree *tree);

enum {
    ABX_MAX_HIDDEN = 8
};

/* Landlock can only allow. So what is hidden has its siblings allowed, and their folder not. */
struct abx_showing {
    const struct abx_ruleset *ruleset;
    char hidden[ABX_MAX_HIDDEN][PATH_MAX];
    size_t count;
};

int abx_show(const char *path, void *context); /* a struct abx_showing */
int abx_allow_each(const struct abx_ruleset *ruleset, const char *const *paths,
                   enum abx_access access);
int abx_allow_mounts(const struct abx_ruleset *ruleset, const struct abx_blueprint *blueprint);
