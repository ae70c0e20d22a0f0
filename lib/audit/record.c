#include "audit/record.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"

enum {
    FORMAT_VERSION = 1,
    DAY = 86400
};

size_t abx_record_room(const struct abx_record *record)
{
    return sizeof record->text - record->length;
}

/* The callers' fields are bounded so that all of them fit. */
static void add(struct abx_record *record, const char *text)
{
    size_t length = ABX_MIN(strlen(text), abx_record_room(record));
    memcpy(record->text + record->length, text, length);
    record->length += length;
}

static void add_field(struct abx_record *record, const char *key, const char *value)
{
    if (!strchr("{[", record->text[record->length - 1]))
        add(record, ",");
    if (key) {
        add(record, "\"");
        add(record, key);
        add(record, "\":");
    }
    add(record, value);
}

void abx_record_string(struct abx_record *record, const char *key, const char *value)
{
    char quoted[ABX_LONGEST_STRING] = "null";
    if (value)
        abx_quote(quoted, sizeof quoted, value);
    add_field(record, key, quoted);
}

void abx_record_number(struct abx_record *record, const char *key, uint64_t value)
{
    char text[24] = "null";
    if (value < SANDBOX_UNLIMITED)
        (void)snprintf(text, sizeof text, "%llu", (unsigned long long)value);
    add_field(record, key, text);
}

void abx_record_billionths(struct abx_record *record, const char *key, int64_t value)
{
    char text[32] = "null";
    if (value >= 0 && value != ABX_NEVER)
        (void)snprintf(text, sizeof text, "%lld.%06lld", (long long)(value / ABX_SECOND),
                       (long long)(value % ABX_SECOND / 1000));
    add_field(record, key, text);
}

void abx_record_flag(struct abx_record *record, const char *key, bool value)
{
    add_field(record, key, value ? "true" : "false");
}

void abx_record_digest(struct abx_record *record, const char *key, const struct abx_digest *digest)
{
    char text[2 * sizeof digest->bytes + 1] = "";
    for (size_t i = 0; i < 2 * sizeof digest->bytes; i++)
        text[i] = "0123456789abcdef"[digest->bytes[i / 2] >> (i % 2 ? 0 : 4) & 0xf];
    abx_record_string(record, key, text);
}

void abx_record_names(struct abx_record *record, const char *key, uint64_t bits,
                      const char *(*name_of)(uint64_t bit))
{
    abx_record_open(record, key, "[");
    for (uint64_t bit = 1; name_of(bit); bit <<= 1)
        if (bits & bit)
            abx_record_string(record, NULL, name_of(bit));
    abx_record_close(record, "]");
}

void abx_record_open(struct abx_record *record, const char *key, const char *bracket)
{
    add_field(record, key, bracket);
}

void abx_record_close(struct abx_record *record, const char *bracket)
{
    add(record, bracket);
}

static int days_in(int year, int month)
{
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return month == 2 ? 28 + leap : 30 + (month + month / 8) % 2;
}

/* gmtime would first read the time zone's files. */
static void add_time(struct abx_record *record)
{
    char text[96];
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int months = 1970 * 12;
    int day = (int)(now.tv_sec / DAY);
    int second = (int)(now.tv_sec % DAY);
    for (int length; day >= (length = days_in(months / 12, months % 12 + 1)); months++)
        day -= length;
    (void)snprintf(text, sizeof text, "\"%d-%02d-%02dT%02d:%02d:%02d.%06ldZ\"", months / 12,
                   months % 12 + 1, day + 1, second / 3600, second / 60 % 60, second % 60,
                   now.tv_nsec / 1000);
    add_field(record, "time", text);
}

void abx_record_begin(struct abx_record *record, const struct abx_tag *tag, const char *event)
{
    char id[sizeof tag->id + 2];
    abx_quote(id, sizeof id, tag->id);
    record->length = 0;
    add(record, "{");
    abx_record_number(record, "version", FORMAT_VERSION);
    add_time(record);
    abx_record_string(record, "event", event);
    add_field(record, "sandbox_id", id);
    add_field(record, "labels", tag->labels);
}

void abx_record_end(struct abx_record *record)
{
    add(record, "}\n");
}
