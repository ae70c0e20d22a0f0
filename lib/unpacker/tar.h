/* Reading a tar that may be compressed, and taking the digest of its uncompressed bytes. */
#pragma once

#include "base/cleanup.h"
#include "unpacker/digest.h"
#include "unpacker/libarchive.h"

#define ABX_AUTO_TAR ABX_CLEANUP(abx_tar_close) struct abx_tar

struct abx_tar {
    const char *title; /* for errors */
    uint64_t most;     /* of uncompressed bytes, beside an allowance for each entry's headers */
    struct archive *bytes, *entries;
    SHA2_CTX context;
    uint64_t length;
    bool ended, broken, between_entries;
    uint8_t block[1 << 16];
};

/* Set `title` and `most` first, and zero the rest. */
int abx_tar_open(struct abx_tar *tar, int file, sandbox_error *err);

/* Returns 1, or 0 at the end. */
int abx_tar_next(struct abx_tar *tar, struct archive_entry **entry, sandbox_error *err);

/* Writes the current entry's `size` bytes. Holes stay holes. */
int abx_tar_extract(struct abx_tar *tar, int file, int64_t size, sandbox_error *err);

/* Reads whatever follows the last entry, since the digest covers that too. */
int abx_tar_finish(struct abx_tar *tar, struct abx_sum *sum, sandbox_error *err);

void abx_tar_close(struct abx_tar *tar);
