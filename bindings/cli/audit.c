/* agentbox audit: sorts a log's lines into records and damage. */
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "cli.h"
#include "lines.h"
#include "summary.h"

#define RECORD_START "{\"version\":"

enum {
    KNOWN_VERSION = 1,
    HOPELESS = 10000 /* lines with no record among them */
};

struct reading {
    struct lines lines;
    struct summary summary;
    unsigned long long damaged, damaged_lines[MAX_NAMED];
    unsigned long long cut_line;
    unsigned long long newer, first_newer_line;
    double newer_version;
};

static void open_log(struct lines *lines, const char *path)
{
    bool standard = strcmp(path, "-") == 0;
    lines->name = standard ? "stdin" : path;
    lines->fd = standard ? STDIN_FILENO : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (lines->fd < 0)
        fail_errno("audit", "audit %s", path);
}

/* Returns false if it is no record. A newer one may have renamed a field. */
static bool take_record(struct reading *reading, const json_t *record)
{
    double version = json_number_value(json_object_get(record, "version"));
    bool has_event = json_is_string(json_object_get(record, "event"));
    bool has_sandbox = json_is_string(json_object_get(record, "sandbox_id"));
    if (version <= KNOWN_VERSION || !(has_event || has_sandbox))
        return version == KNOWN_VERSION && has_event && add_record(&reading->summary, record);
    if (reading->newer++ == 0) {
        reading->first_newer_line = reading->lines.number;
        reading->newer_version = version;
    }
    return true;
}

/* Without a record before it, only its start can tell a cut record from another kind of file. */
static bool is_cut_record(const struct reading *reading, const struct line *line,
                          const json_error_t *error)
{
    return !line->ended && !line->overlong &&
           json_error_code(error) != json_error_end_of_input_expected &&
           (reading->summary.records > 0 ||
            memcmp(line->text, RECORD_START, MIN(line->length, strlen(RECORD_START))) == 0);
}

static void take_line(struct reading *reading, const struct line *line)
{
    json_error_t error;
    json_t *record =
        json_loadb(line->text, line->length, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
    if (!record && is_cut_record(reading, line, &error)) {
        reading->cut_line = reading->lines.number;
    } else if (!record || !take_record(reading, record)) {
        if (reading->damaged < MAX_NAMED)
            reading->damaged_lines[reading->damaged] = reading->lines.number;
        reading->damaged++;
    }
    json_decref(record);
}

static void show_damage(const struct reading *reading)
{
    const char *plural = reading->damaged == 1 ? "" : "s";
    if (reading->damaged || reading->cut_line)
        putchar('\n');
    if (reading->damaged) {
        printf("Skipped %llu damaged line%s: line%s", reading->damaged, plural, plural);
        for (size_t i = 0; i < MIN(reading->damaged, MAX_NAMED); i++)
            printf("%s %llu", i ? "," : "", reading->damaged_lines[i]);
        puts(reading->damaged > MAX_NAMED ? ", ..." : "");
    }
    if (reading->cut_line)
        printf("Skipped the last line, %llu, which is cut short\n", reading->cut_line);
}

static bool has_no_record(const struct reading *reading)
{
    return reading->summary.records == 0 && reading->newer == 0;
}

static int conclude(struct reading *reading)
{
    if (reading->damaged && has_no_record(reading))
        fail("%s isn't an audit log, which has a JSON object with \"version\" and \"event\" on "
             "each line, in UTF-8. For a compressed one, write: zcat FILE | agentbox audit -",
             reading->lines.name);
    if (reading->summary.records || !reading->newer) {
        show_summary(&reading->summary);
        show_damage(reading);
        finish_output("the summary");
    }
    if (reading->newer)
        fail("%s:%llu: this record has version %g, and agentbox %s reads version %d; upgrade it. "
             "Records left out: %llu",
             reading->lines.name, reading->first_newer_line, reading->newer_version,
             sandbox_version(), KNOWN_VERSION, reading->newer);
    return 0;
}

int audit(const struct order *order)
{
    static struct reading reading;
    struct line line;
    open_log(&reading.lines, order->operands[0]);
    begin_summary(&reading.summary);
    while (!(reading.damaged >= HOPELESS && has_no_record(&reading)) &&
           next_line(&reading.lines, &line))
        if (line.length > 0 || line.overlong)
            take_line(&reading, &line);
    return conclude(&reading);
}
