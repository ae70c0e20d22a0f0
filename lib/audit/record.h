/* One line of the audit log, as it is being put together. docs/audit.md has the format. */
#pragma once

#include <limits.h>

#include "wire/messages.h"

/* No longer than a pipe takes at once, so that no other writer's bytes can land inside. */
struct abx_record {
    size_t length;
    char text[PIPE_BUF];
};

void abx_record_begin(struct abx_record *record, const struct abx_tag *tag, const char *event);
void abx_record_end(struct abx_record *record);
size_t abx_record_room(const struct abx_record *record);

/* `key` is NULL inside a list. A string takes at most ABX_LONGEST_STRING, and is cut to that. */
#define ABX_LONGEST_STRING 1000
void abx_record_string(struct abx_record *record, const char *key,
                       const char *value); /* NULL: null */
void abx_record_number(struct abx_record *record, const char *key,
                       uint64_t value); /* unlimited: null */
void abx_record_billionths(struct abx_record *record, const char *key,
                           int64_t value); /* never: null */
void abx_record_flag(struct abx_record *record, const char *key, bool value);
void abx_record_digest(struct abx_record *record, const char *key, const struct abx_digest *digest);
void abx_record_names(struct abx_record *record, const char *key, uint64_t bits,
                      const char *(*name_of)(uint64_t bit));

/* Of a list or an object. */
void abx_record_open(struct abx_record *record, const char *key, const char *bracket);
void abx_record_close(struct abx_record *record, const char *bracket);
