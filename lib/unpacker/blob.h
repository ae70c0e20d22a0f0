/* The files of a layout or of an extracted archive, checked against what names them. */
#pragma once

#include <agentbox.h>
#include <jansson.h>

#include "base/cleanup.h"
#include "unpacker/digest.h"

#define ABX_AUTO_JSON ABX_CLEANUP(abx_drop_json) json_t

struct abx_blob {
    char path[256];
    struct abx_sum sum; /* empty if nothing gives one */
    int64_t size;       /* or -1 */
};

/* From an OCI descriptor, and from a path, whose last part may be a digest. */
int abx_blob_described(struct abx_blob *blob, const json_t *descriptor, sandbox_error *err);
int abx_blob_at(struct abx_blob *blob, const char *path, sandbox_error *err);

/* Returns a descriptor, once the size and digest are found right. */
int abx_open_blob(int folder, const struct abx_blob *blob, sandbox_error *err);

/* The same for a document. It fills in the blob's `sum`. */
int abx_load_blob(int folder, struct abx_blob *blob, json_t **document, sandbox_error *err);

/* The string, or "" for anything else, and for one with a NUL in it. */
const char *abx_text_of(const json_t *value);
const char *abx_text_at(const json_t *object, const char *key);

static inline void abx_drop_json(json_t **value)
{
    json_decref(*value);
}
