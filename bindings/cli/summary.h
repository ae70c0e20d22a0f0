/* What the records of an audit log add up to. All text in it is already escaped. */
#pragma once

#include <jansson.h>

#include "escape.h"
#include "tally.h"

/* Of sandboxes and of damaged lines, so many are named. */
#define MAX_NAMED 5

enum table {
    REASONS,
    LIMITS,
    TENANTS,
    SESSIONS,
    ALLOWED_HOSTS,
    REFUSED_HOSTS,
    FAILED_HOSTS,
    ALERT_KINDS,
    ERRORS,
    TABLES
};

struct sandbox_id {
    char text[40];
};

struct examples {
    unsigned long long count;
    struct sandbox_id ids[MAX_NAMED];
};

struct summary {
    unsigned long long records, unknown_events, starts;
    struct phrase first_time, last_time;
    struct figures total;
    double sandbox_cpu_time; /* which includes what was left in the background */
    struct examples unconfirmed;
    void *alive; /* the ids that have had no destroy yet */
    unsigned long long alive_count, untracked;
    struct tally tables[TABLES];
};

/* summary.c */
void begin_summary(struct summary *summary);
/* Returns false, and adds nothing, if a field that it knows has the wrong type. */
bool add_record(struct summary *summary, const json_t *record);
struct examples find_undestroyed(const struct summary *summary);

/* summary_text.c */
void show_summary(struct summary *summary);
