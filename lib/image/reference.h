/* What a string that names an image means. */
#pragma once

#include <agentbox.h>
#include <stdbool.h>

#define ABX_IMAGE_STEP "image"
#define ABX_ID_PREFIX "sha256:"

enum {
    ABX_IMAGE_ID_SIZE = 72,
    ABX_IMAGE_NAME_SIZE = 900, /* with an id and a stamp, it fits a symbolic link on XFS */
};

static inline bool abx_is_image_path(const char *given)
{
    return given[0] == '/' || given[0] == '.';
}

/* "sha256:" and 64 digits; and the same with as few as 12. */
bool abx_is_image_id(const char *text);
bool abx_is_id_prefix(const char *text);

/* Checks a registry's reference, and writes the one short form that Docker would show for it. */
int abx_read_reference(char name[ABX_IMAGE_NAME_SIZE], const char *given, sandbox_error *err);
