/* libarchive shows no tar's raw bytes, so one reader decompresses and feeds a second. */
#include "unpacker/tar.h"

#include <string.h>

#include "base/file.h"
#include "unpacker/failure.h"

enum {
    RECORD = 512,
    HEADER_ALLOWANCE = 16 << 10,
    END_ALLOWANCE = 1 << 20,
};

static int explain(const struct abx_tar *tar, sandbox_error *err)
{
    if (tar->length > tar->most)
        return abx_too_large(err, "%s expands past max_size; raise that if you trust it",
                             tar->title);
    const char *cause = abx_archive.error_string(tar->broken ? tar->bytes : tar->entries);
    return abx_reject(err, "%s is damaged, or is no tar (plain, gzip or zstd): %.200s", tar->title,
                      cause ?: "it ends too soon");
}

static la_ssize_t decompress(struct abx_tar *tar)
{
    la_ssize_t got =
        tar->ended ? 0 : abx_archive.read_data(tar->bytes, tar->block, sizeof tar->block);
    tar->ended = got == 0;
    tar->broken = got < 0;
    if (got <= 0)
        return got;
    SHA256Update(&tar->context, tar->block, (size_t)got);
    tar->length += (uint64_t)got;
    return tar->length > tar->most ? ARCHIVE_FATAL : got;
}

static la_ssize_t feed(struct archive *reader, void *context, const void **data)
{
    (void)reader;
    struct abx_tar *tar = context;
    *data = tar->block;
    la_ssize_t got = decompress(tar);
    if (got != 0 || !tar->between_entries || tar->length % RECORD == 0)
        return got;
    /* `umoci insert` leaves out the last file's padding, which container tools put up with. */
    size_t padding = RECORD - tar->length % RECORD;
    memset(tar->block, 0, padding);
    tar->length += padding;
    return (la_ssize_t)padding;
}

static int open_bytes(struct abx_tar *tar, int file)
{
    struct archive_entry *whole = NULL;
    abx_archive.read_support_filter_gzip(tar->bytes);
    abx_archive.read_support_filter_zstd(tar->bytes);
    abx_archive.read_support_format_raw(tar->bytes);
    abx_archive.read_support_format_empty(tar->bytes);
    ABX_TRY(abx_archive.read_open_fd(tar->bytes, file, sizeof tar->block));
    int status = abx_archive.read_next_header(tar->bytes, &whole);
    tar->ended = status == ARCHIVE_EOF;
    return status;
}

int abx_tar_open(struct abx_tar *tar, int file, sandbox_error *err)
{
    tar->most += END_ALLOWANCE;
    SHA256Init(&tar->context);
    tar->bytes = abx_archive.read_new();
    tar->entries = abx_archive.read_new();
    if (!tar->bytes || !tar->entries)
        return abx_no_memory(err);
    abx_archive.read_support_format_tar(tar->entries);
    abx_archive.read_support_format_empty(tar->entries);
    tar->broken = open_bytes(tar, file) < 0;
    if (tar->broken || abx_archive.read_open(tar->entries, tar, NULL, feed, NULL) < 0)
        return explain(tar, err);
    return 0;
}

int abx_tar_next(struct abx_tar *tar, struct archive_entry **entry, sandbox_error *err)
{
    tar->most += HEADER_ALLOWANCE;
    tar->between_entries = true;
    int status = abx_archive.read_next_header(tar->entries, entry);
    tar->between_entries = false;
    /* In the C locale a name outside ASCII draws a warning and keeps its bytes. In a UTF-8 locale
     * libarchive would normalise it. */
    if (status == ARCHIVE_OK || status == ARCHIVE_WARN)
        return 1;
    return status == ARCHIVE_EOF ? 0 : explain(tar, err);
}

int abx_tar_extract(struct abx_tar *tar, int file, int64_t size, sandbox_error *err)
{
    int64_t end = 0;
    while (end < size) {
        const void *data = NULL;
        size_t length = 0;
        la_int64_t at = 0;
        int status = abx_archive.read_data_block(tar->entries, &data, &length, &at);
        if (status == ARCHIVE_EOF)
            break;
        if (status != ARCHIVE_OK)
            return explain(tar, err);
        /* Only `size` was charged, and a sparse file's map can say anything. */
        if (at < end || at > size || length > (uint64_t)(size - at))
            return abx_reject(err, "%s has a sparse file with data outside it", tar->title);
        if ((at > end && lseek(file, at, SEEK_SET) < 0) || abx_write_all(file, data, length) < 0)
            return abx_fail_errno(err, ABX_STEP, "write to the data folder");
        end = at + (int64_t)length;
    }
    if (end < size && ftruncate(file, size) < 0)
        return abx_fail_errno(err, ABX_STEP, "write to the data folder");
    return 0;
}

int abx_tar_finish(struct abx_tar *tar, struct abx_sum *sum, sandbox_error *err)
{
    while (!tar->ended)
        if (decompress(tar) < 0)
            return explain(tar, err);
    *sum = abx_finish_sum(&tar->context);
    return 0;
}

void abx_tar_close(struct abx_tar *tar)
{
    abx_archive.read_free(tar->entries);
    abx_archive.read_free(tar->bytes);
}
