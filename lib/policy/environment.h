/* The guest's environment, kept packed as in wire/strings.h. None of it comes from the host's. */
#pragma once

#include <agentbox.h>

#include "base/buffer.h"
#include "policy/optional/python.h"

/* The defaults with `changes` applied. `folder` is the private one of the landlock level, or NULL.
 */
int abx_make_environment(struct abx_buffer *out, const struct abx_python *python,
                         const char *folder, const char *const *changes, sandbox_error *err);

/* Appends `base` to `out` with `changes`, which may be NULL, applied. The last change wins. */
int abx_merge_environment(struct abx_buffer *out, const struct abx_buffer *base,
                          const char *const *changes, sandbox_error *err);

/* The kernel's bound on one argument or variable, its NUL included. */
size_t abx_longest_string(void);

/* The same with an image's variables, packed like `out`, in between. */
int abx_make_image_environment(struct abx_buffer *out, const struct abx_buffer *image,
                               const char *const *changes, sandbox_error *err);
