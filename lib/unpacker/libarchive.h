/* The host's libarchive. It is loaded by hand so that its absence can be explained. */
#pragma once

#include <agentbox.h>
#include <archive.h>
#include <archive_entry.h>

/* clang-format off */
#define ABX_ARCHIVE_CALLS(X) \
    X(read_new) X(read_free) X(read_open) X(read_open_fd) X(read_next_header) X(read_data) \
    X(read_data_block) X(read_support_filter_gzip) X(read_support_filter_zstd) \
    X(read_support_format_raw) X(read_support_format_empty) X(read_support_format_tar) \
    X(error_string) X(entry_pathname) X(entry_hardlink) X(entry_symlink) X(entry_mode) \
    X(entry_size) X(entry_mtime) X(entry_mtime_nsec)
/* clang-format on */

#define ABX_DECLARE_CALL(name) __typeof__(archive_##name) *(name);
extern struct abx_libarchive {
    ABX_ARCHIVE_CALLS(ABX_DECLARE_CALL)
} abx_archive;

int abx_load_libarchive(sandbox_error *err);
