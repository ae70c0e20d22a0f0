/*
 * The changes of a sandbox's cow mounts as one file, which a clerk writes and the host reads. Users
 * store it, so a change of layout takes a new version. Numbers are little-endian.
 *
 * After the header come records, each followed by its path and then its content. One of the kind
 * ROOT has the real path of a mount on the host, and those after it are relative to that.
 */
#pragma once

#include <stdint.h>

#define ABX_CHANGES_FAMILY "agentbox-changes "
#define ABX_CHANGES_MAGIC ABX_CHANGES_FAMILY "1\n"

/* What a `changes` folder holds: that file, its draft, and a mark that nothing in it is pending. */
#define ABX_CHANGES_FILE "agentbox-changes"
#define ABX_CHANGES_DRAFT ABX_CHANGES_FILE ".new"
#define ABX_CHANGES_MARK ABX_CHANGES_FILE ".applied"

struct abx_changes_header {
    char magic[24];
    int64_t since;  /* a host's file with this ctime or a later one has changed meanwhile */
    uint64_t count; /* of changes */
};

enum abx_change_record_kind {
    ABX_RECORD_ROOT = 1,
    ABX_RECORD_CONTENT,
    ABX_RECORD_MODE,      /* nothing else has changed, but the content follows all the same */
    ABX_RECORD_OVERSIZED, /* its content, or what lies in it, was left out */
};

struct abx_change_record {
    uint32_t kind;
    uint32_t path_length;
    uint32_t mode, old_mode;     /* type and permissions, or 0 where there is no file */
    uint64_t length, old_length; /* of a file, or of a link's target */
    int64_t mtime, old_mtime;
    int64_t old_ctime; /* or that of a folder above, which the host may have moved there since */
    uint64_t old_links;
};
