/* Applying one tar to a tree, by the rules of the OCI image specification's layer.md. */
#pragma once

#include <agentbox.h>

#include "unpacker/digest.h"
#include "unpacker/tree.h"

/* `*sum` is that of the uncompressed tar. */
int abx_apply_layer(struct abx_flat_tree *tree, int file, const char *title, struct abx_sum *sum,
                    sandbox_error *err);
