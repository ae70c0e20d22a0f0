/* From checked options to the message that a sandbox is built from. */
#pragma once

#include <agentbox.h>

#include "base/buffer.h"
#include "wire/messages.h"

/* How things look to the guest, which the host keeps. The last two are for the landlock level. */
struct abx_outlook {
    struct abx_holds *_Atomic holds; /* or NULL */
    struct abx_buffer cwd;           /* a string, if the options or an image give one */
    struct abx_buffer modules;       /* see policy/optional/modules.h */
    struct abx_buffer mounts;  /* pairs of strings: the real path on the host, and the guest's */
    struct abx_wasm *wasm;     /* at that level, or NULL */
    struct abx_buffer folders; /* see policy/optional/wasm.h */
    struct abx_buffer environment;
    struct abx_buffer environment_in_place;
    char *workspace_in_place;
};

/* An image that has been opened. */
struct abx_root {
    int folder;
    int *lock; /* which is taken */
    const char *id, *start_folder;
    const struct abx_buffer *environment;
};

/* Fills `policy` and `outlook`, and opens the descriptors that it brings into `sources`, with the
 * caller's own rights. `pool` is NULL for a single sandbox, and `root` without an image. */
int abx_make_policy(struct abx_policy *policy, struct abx_fds *sources, struct abx_outlook *outlook,
                    const sandbox_options *options, const sandbox_pool_options *pool,
                    const struct abx_root *root, const struct abx_tag *tag, sandbox_error *err);
void abx_outlook_free(struct abx_outlook *outlook);

/* Gives a sandbox its id and labels. `options` needn't have been checked. */
int abx_make_tag(struct abx_tag *tag, const sandbox_options *options, sandbox_error *err);
