/* An audit log's summary, for people. */
#include <stdio.h>
#include <sys/param.h>

#include "summary.h"

enum {
    ROWS_SHOWN = 10
};

struct cell {
    char text[64];
};

static struct cell as_count(double count)
{
    struct cell cell;
    (void)snprintf(cell.text, sizeof cell.text, "%.0f", count);
    return cell;
}

static struct cell as_time(double seconds)
{
    struct cell cell;
    (void)snprintf(cell.text, sizeof cell.text, "%.*fs", seconds < 1000 ? 3 : 0, seconds);
    return cell;
}

static struct cell as_size(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    struct cell cell;
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < sizeof units / sizeof *units; unit++)
        bytes /= 1024;
    (void)snprintf(cell.text, sizeof cell.text, "%.*f %s", unit > 0, bytes, units[unit]);
    return cell;
}

static const struct column {
    const char *title;
    int width;
    struct cell (*write)(double value);
} columns[FIGURES] = {
    [COUNT] = {"count", 9, as_count},       [SANDBOXES] = {"sandboxes", 9, as_count},
    [EXECS] = {"execs", 9, as_count},       [FAILURES] = {"failed", 7, as_count},
    [CPU_TIME] = {"CPU", 9, as_time},       [WALL_TIME] = {"wall", 9, as_time},
    [PEAK_MEMORY] = {"peak", 10, as_size},  [REFUSALS] = {"refused", 7, as_count},
    [ALERTS] = {"alerts", 6, as_count},     [SENT] = {"sent", 10, as_size},
    [RECEIVED] = {"received", 10, as_size},
};

#define OF_EXECS                                                                                   \
    (1U << EXECS | 1U << FAILURES | 1U << CPU_TIME | 1U << WALL_TIME | 1U << PEAK_MEMORY)
#define OF_OWNERS (OF_EXECS | 1U << SANDBOXES | 1U << REFUSALS | 1U << ALERTS)
#define OF_HOSTS (1U << COUNT | 1U << SENT | 1U << RECEIVED)

static const struct layout {
    const char *title, *subject;
    unsigned figures;
} layouts[TABLES] = {
    [REASONS] = {"Execs by reason", "reason", OF_EXECS},
    [LIMITS] = {"Limits hit", "limit", 1U << EXECS},
    [TENANTS] = {"Tenants, by CPU time", "tenant", OF_OWNERS},
    [SESSIONS] = {"Sessions, by CPU time", "session", OF_OWNERS},
    [ALLOWED_HOSTS] = {"Hosts allowed", "host", OF_HOSTS},
    [REFUSED_HOSTS] = {"Hosts refused", "host and cause", OF_HOSTS},
    [FAILED_HOSTS] = {"Hosts allowed but not reached", "host and cause", OF_HOSTS},
    [ALERT_KINDS] = {"Alerts", "alert", 1U << COUNT},
    [ERRORS] = {"Errors", "kind and message", 1U << COUNT},
};

/* With no `figures`, the titles. The name comes last, so that a long one shifts nothing. */
static void show_row(const struct layout *layout, const struct figures *figures, const char *name)
{
    for (size_t i = 0; i < FIGURES; i++) {
        struct cell cell = columns[i].write(figures ? figures->of[i] : 0);
        if (layout->figures >> i & 1)
            printf(" %*s", columns[i].width, figures ? cell.text : columns[i].title);
    }
    printf("  %s\n", name);
}

static void show_rest(const struct layout *layout, const struct tally *tally)
{
    char name[128];
    struct figures rest = tally->dropped;
    for (size_t i = ROWS_SHOWN; i < tally->count; i++)
        add_figures(&rest, &tally->rows[i]->figures);
    (void)snprintf(name, sizeof name, "(%zu more)", tally->count - ROWS_SHOWN);
    show_row(layout, &rest,
             tally->overflowed ? "(too many more to track; the rows above may be low)" : name);
}

static void show_table(const struct layout *layout, struct tally *tally)
{
    if (tally->count == 0)
        return;
    sort_tally(tally);
    printf("\n%s\n", layout->title);
    show_row(layout, NULL, layout->subject);
    for (size_t i = 0; i < MIN(tally->count, ROWS_SHOWN); i++)
        show_row(layout, &tally->rows[i]->figures, tally->rows[i]->name);
    if (tally->count > ROWS_SHOWN)
        show_rest(layout, tally);
}

static void show_examples(const char *what, const struct examples *examples)
{
    if (examples->count == 0)
        return;
    printf("             %llu with %s:", examples->count, what);
    for (size_t i = 0; i < MIN(examples->count, MAX_NAMED); i++)
        printf(" %s", examples->ids[i].text);
    puts(examples->count > MAX_NAMED ? " ..." : "");
}

static void show_totals(const struct summary *summary)
{
    const double *total = summary->total.of;
    printf("Execs        %.0f, of which %.0f failed\n", total[EXECS], total[FAILURES]);
    if ((double)summary->starts > total[EXECS])
        printf("             %.0f more with a start and no end\n",
               (double)summary->starts - total[EXECS]);
    printf("CPU time     %s in execs; %s in destroyed sandboxes as a whole\n",
           as_time(total[CPU_TIME]).text, as_time(summary->sandbox_cpu_time).text);
    printf("Wall time    %s in execs\n", as_time(total[WALL_TIME]).text);
    printf("Peak memory  %s\n", as_size(total[PEAK_MEMORY]).text);
    printf("Network      %s sent, %s received, %.0f refused\n", as_size(total[SENT]).text,
           as_size(total[RECEIVED]).text, total[REFUSALS]);
    printf("Alerts       %.0f\n", total[ALERTS]);
}

void show_summary(struct summary *summary)
{
    struct examples undestroyed = find_undestroyed(summary);
    printf("Records      %llu\n", summary->records);
    if (summary->records == 0)
        return;
    if (summary->unknown_events)
        printf("             %llu of events that this release doesn't know\n",
               summary->unknown_events);
    if (summary->first_time.length)
        printf("Period       %s to %s\n", summary->first_time.text, summary->last_time.text);
    printf("Sandboxes    %.0f\n", summary->total.of[SANDBOXES]);
    show_examples("no destroy", &undestroyed);
    show_examples("an unconfirmed destroy", &summary->unconfirmed);
    show_totals(summary);
    for (size_t i = 0; i < TABLES; i++)
        show_table(&layouts[i], &summary->tables[i]);
}
