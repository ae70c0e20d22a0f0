#include "summary.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

#define LARGEST_NUMBER 0x1p64

enum {
    MAX_ALIVE = 100000
};

static double number(const json_t *record, const char *key)
{
    return json_number_value(json_object_get(record, key));
}

static bool says(const json_t *record, const char *key, const char *word)
{
    return strcmp(json_string_value(json_object_get(record, key)) ?: "", word) == 0;
}

/* Adds nothing unless `value` is a string. */
static void add_string(struct phrase *phrase, const char *before, const json_t *value)
{
    if (!json_is_string(value))
        return;
    add_escaped(phrase, before, strlen(before));
    add_escaped(phrase, json_string_value(value), json_string_length(value));
}

static struct phrase phrase_of(const json_t *value)
{
    struct phrase phrase = {0};
    add_string(&phrase, "", value);
    return phrase;
}

static struct phrase field(const json_t *record, const char *key)
{
    return phrase_of(json_object_get(record, key));
}

static void count(struct summary *summary, enum table table, const struct phrase *name,
                  struct figures figures)
{
    figures.of[COUNT] = 1;
    add_to_tally(&summary->tables[table], name->length ? name->text : "(none)", &figures);
}

static int by_id(const void *one, const void *other)
{
    return strcmp(one, other);
}

static struct sandbox_id id_of(const json_t *record)
{
    struct sandbox_id id = {0};
    struct phrase text = field(record, "sandbox_id");
    size_t length = strnlen(text.text, sizeof id.text - 1);
    while (length > 0 && (text.text[length] & 0xc0) == 0x80) /* not within a character */
        length--;
    memcpy(id.text, text.text, length);
    return id;
}

/* Returns whether it is new. In a rotated log, its first record needn't be a create. */
static bool meet_sandbox(struct summary *summary, const json_t *record)
{
    struct sandbox_id id = id_of(record);
    if (tfind(&id, &summary->alive, by_id))
        return false;
    if (summary->untracked > 0 || summary->alive_count == MAX_ALIVE) {
        summary->untracked += says(record, "event", "create");
        return says(record, "event", "create");
    }
    if (!tsearch(memcpy(allocate(1, sizeof id), &id, sizeof id), &summary->alive, by_id))
        fail("out of memory");
    summary->alive_count++;
    return true;
}

static void add_example(struct examples *examples, const struct sandbox_id *id)
{
    if (examples->count < MAX_NAMED)
        examples->ids[examples->count] = *id;
    examples->count++;
}

static void add_if_due(const void *node, VISIT visit, void *examples)
{
    if (visit == postorder || visit == leaf)
        add_example(examples, *(struct sandbox_id *const *)node);
}

struct examples find_undestroyed(const struct summary *summary)
{
    struct examples examples = {0};
    twalk_r(summary->alive, add_if_due, &examples);
    examples.count += summary->untracked;
    return examples;
}

static void take_start(struct summary *summary, const json_t *record, struct figures *figures)
{
    (void)record;
    (void)figures;
    summary->starts++;
}

static void take_exec(struct summary *summary, const json_t *record, struct figures *figures)
{
    const json_t *limits = json_object_get(record, "limits_hit");
    struct phrase reason = field(record, "reason");
    figures->of[EXECS] = 1;
    figures->of[FAILURES] = number(record, "exit_code") != 0;
    figures->of[CPU_TIME] = number(record, "cpu_time");
    figures->of[WALL_TIME] = number(record, "wall_time");
    figures->of[PEAK_MEMORY] = number(record, "peak_memory");
    count(summary, REASONS, &reason, *figures);
    for (size_t i = 0; i < json_array_size(limits); i++) {
        struct phrase limit = phrase_of(json_array_get(limits, i));
        count(summary, LIMITS, &limit, *figures);
    }
}

static struct phrase target_of(const json_t *record)
{
    char port[32];
    struct phrase name = field(record, "name");
    struct phrase target = {0};
    bool has_port = number(record, "port") > 0;
    bool bracketed = has_port && strchr(name.text, ':') && name.text[0] != '[';
    int length =
        snprintf(port, sizeof port, "%s:%.0f", bracketed ? "]" : "", number(record, "port"));
    add_string(&target, bracketed ? "[" : "", json_object_get(record, "name"));
    add_escaped(&target, port, has_port ? (size_t)length : 0);
    if (says(record, "protocol", "udp"))
        add_escaped(&target, "/udp", strlen("/udp"));
    add_string(&target, "  ", json_object_get(record, "cause"));
    return target;
}

static void take_network(struct summary *summary, const json_t *record, struct figures *figures)
{
    struct phrase target = target_of(record);
    enum table table = says(record, "verdict", "allowed")   ? ALLOWED_HOSTS
                       : says(record, "verdict", "refused") ? REFUSED_HOSTS
                                                            : FAILED_HOSTS;
    figures->of[REFUSALS] = table == REFUSED_HOSTS;
    figures->of[SENT] = number(record, "bytes_sent");
    figures->of[RECEIVED] = number(record, "bytes_received");
    count(summary, table, &target, *figures);
}

static void take_alert(struct summary *summary, const json_t *record, struct figures *figures)
{
    struct phrase alert = field(record, "alert");
    figures->of[ALERTS] = 1;
    count(summary, ALERT_KINDS, &alert, *figures);
}

static void take_error(struct summary *summary, const json_t *record, struct figures *figures)
{
    struct phrase error = field(record, "kind");
    add_string(&error, ": ", json_object_get(record, "message"));
    count(summary, ERRORS, &error, *figures);
}

static void take_destroy(struct summary *summary, const json_t *record, struct figures *figures)
{
    struct sandbox_id id = id_of(record);
    struct sandbox_id **found = tfind(&id, &summary->alive, by_id);
    (void)figures;
    summary->sandbox_cpu_time += number(record, "cpu_time");
    if (!json_is_true(json_object_get(record, "confirmed")))
        add_example(&summary->unconfirmed, &id);
    if (!found) {
        summary->untracked -= summary->untracked > 0;
        return;
    }
    struct sandbox_id *kept = *found;
    tdelete(&id, &summary->alive, by_id);
    free(kept);
    summary->alive_count--;
}

static const struct event {
    const char *name;
    bool proves_sandbox; /* an error may be that of a create which made none */
    void (*take)(struct summary *summary, const json_t *record, struct figures *figures);
} events[] = {
    {"create", true, NULL},       {"policy", true, NULL},          {"start", true, take_start},
    {"exec", true, take_exec},    {"network", true, take_network}, {"alert", true, take_alert},
    {"error", false, take_error}, {"destroy", true, take_destroy}, {0},
};

static bool has_sound_numbers(const json_t *record)
{
    static const char *const keys[] = {"exit_code", "cpu_time",   "wall_time",     "peak_memory",
                                       "port",      "bytes_sent", "bytes_received"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        const json_t *value = json_object_get(record, keys[i]);
        if ((value && !json_is_null(value) && !json_is_number(value)) ||
            json_number_value(value) < 0 || json_number_value(value) > LARGEST_NUMBER)
            return false;
    }
    return true;
}

/* Times are all in UTC and of one width, so they sort as text. Keepers write out of order. */
static void widen_period(struct summary *summary, const json_t *record)
{
    struct phrase time = field(record, "time");
    if (time.length &&
        (!summary->first_time.length || strcmp(time.text, summary->first_time.text) < 0))
        summary->first_time = time;
    if (strcmp(time.text, summary->last_time.text) > 0)
        summary->last_time = time;
}

/* Two users' sessions may have one name. */
static void charge_owners(struct summary *summary, const json_t *labels,
                          const struct figures *figures)
{
    struct phrase tenant = field(labels, "tenant");
    struct phrase session = field(labels, "session");
    add_figures(&summary->total, figures);
    if (tenant.length)
        count(summary, TENANTS, &tenant, *figures);
    if (!session.length)
        return;
    add_string(&session, "  user=", json_object_get(labels, "user"));
    add_string(&session, "  tenant=", json_object_get(labels, "tenant"));
    count(summary, SESSIONS, &session, *figures);
}

void begin_summary(struct summary *summary)
{
    summary->tables[TENANTS].order = summary->tables[SESSIONS].order = CPU_TIME;
}

bool add_record(struct summary *summary, const json_t *record)
{
    struct figures figures = {0};
    const struct event *event = events;
    while (event->name && !says(record, "event", event->name))
        event++;
    if (event->name && !has_sound_numbers(record))
        return false;
    summary->records++;
    summary->unknown_events += !event->name;
    widen_period(summary, record);
    if (!event->name)
        return true;
    figures.of[SANDBOXES] = event->proves_sandbox && meet_sandbox(summary, record);
    if (event->take)
        event->take(summary, record, &figures);
    charge_owners(summary, json_object_get(record, "labels"), &figures);
    return true;
}
