/* What the keeper writes to the audit log, and when it raises an alert. */
#include "audit/policy.h"
#include "base/clock.h"
#include "keeper/optional/calls.h"
#include "ledger/streaks.h"
#include "wire/sentry.h"

#define LONGEST_WAIT (2 * ABX_SECOND)
#define RETRY (20 * ABX_MILLISECOND)

enum {
    FAILURES_FOR_ALERT = 3
};

static bool begin(const struct abx_keeper *keeper, struct abx_record *record, const char *event)
{
    if (keeper->chronicle.log.open)
        abx_record_begin(record, &keeper->guest.policy->tag, event);
    return keeper->chronicle.log.open;
}

static void note_fate(struct abx_keeper *keeper, bool kept)
{
    keeper->chronicle.gapped |= !kept;
    if (!kept)
        abx_end_sandbox(
            keeper, SANDBOX_ERR_CAPACITY, "audit",
            "too many records were waiting for the audit log, so the sandbox was killed");
    if (keeper->chronicle.log.backlog.length > 0)
        abx_plan_patrol(keeper, RETRY);
}

static void add(struct abx_keeper *keeper, struct abx_record *record)
{
    note_fate(keeper, abx_log_add(&keeper->chronicle.log, record));
}

/* A slow reader is waited for, but never past another command's deadline. */
static int flush(struct abx_keeper *keeper, const char *consequence, sandbox_error *err)
{
    int64_t deadline = abx_after(LONGEST_WAIT);
    for (const struct abx_slot *slot = keeper->slots; slot && !keeper->ending; slot = slot->next)
        if (slot->busy)
            deadline = ABX_MIN(deadline, abx_after(RETRY));
    if (abx_log_flush(&keeper->chronicle.log, deadline) == 0 && !keeper->chronicle.gapped)
        return 0;
    errno = keeper->chronicle.gapped ? ENOBUFS : errno;
    return abx_fail_errno(err, "audit", "%s, because the audit log can't be written%s", consequence,
                          errno == EAGAIN ? " until it is read" : "");
}

int abx_check_log(struct abx_keeper *keeper, sandbox_error *err)
{
    return flush(keeper, "the command is refused", err);
}

int abx_record_create(struct abx_keeper *keeper, sandbox_error *err)
{
    const struct abx_guest *guest = &keeper->guest;
    const struct abx_accounts *accounts = keeper->tenancy.ledger.accounts;
    struct abx_record record;
    uint64_t terms[ABX_TERMS];
    if (!begin(keeper, &record, "create"))
        return 0;
    if (guest->policy->session && (keeper->chronicle.streaks = abx_open_streaks(
                                       guest->policy->text + guest->policy->state_folder)) < 0)
        return abx_fail_errno(err, "state_folder", "open the table of sessions in %s",
                              guest->policy->text + guest->policy->state_folder);
    for (size_t i = 0; accounts && i < ABX_TERMS; i++)
        terms[i] = accounts->terms[i];
    abx_record_string(&record, "isolation", sandbox_isolation_name(abx_level_of(guest)));
    abx_record_names(&record, "layers", guest->layers, sandbox_layer_name);
    note_fate(keeper, abx_log_policy(&keeper->chronicle.log, &record, guest->policy,
                                     accounts ? terms : NULL));
    return flush(keeper, "no sandbox is made", err);
}

int abx_record_start(struct abx_keeper *keeper, const struct abx_job *job, sandbox_error *err)
{
    struct abx_record record;
    if (!begin(keeper, &record, "start"))
        return 0;
    abx_record_number(&record, "exec", keeper->chronicle.commands);
    abx_record_digest(&record, "argv_sha256", &job->argv);
    abx_record_billionths(&record, "timeout", job->timeout);
    add(keeper, &record);
    return abx_check_log(keeper, err);
}

static void begin_alert(const struct abx_keeper *keeper, struct abx_record *record,
                        const char *alert)
{
    begin(keeper, record, "alert");
    abx_record_string(record, "alert", alert);
}

static void alert_on(struct abx_keeper *keeper, const char *alert, uint64_t command, uint32_t count)
{
    struct abx_record record;
    begin_alert(keeper, &record, alert);
    abx_record_number(&record, "exec", command);
    if (count > 0)
        abx_record_number(&record, "count", count);
    add(keeper, &record);
}

static uint32_t extend_streak(struct abx_keeper *keeper, bool failed)
{
    struct abx_chronicle *chronicle = &keeper->chronicle;
    uint64_t session = keeper->guest.policy->session;
    chronicle->failures = failed ? chronicle->failures + 1 : 0;
    return session ? abx_extend_streak(chronicle->streaks, session, failed) : chronicle->failures;
}

static void raise_alerts(struct abx_keeper *keeper, const struct abx_errand *errand,
                         const struct abx_outcome *outcome, uint64_t limits_hit)
{
    if (outcome->reason == SANDBOX_REASON_TIMEOUT || outcome->reason == SANDBOX_REASON_CPU_TIME)
        alert_on(keeper, "timeout", errand->number, 0);
    if (limits_hit & SANDBOX_LIMIT_MAX_OUTPUT)
        alert_on(keeper, "max_output", errand->number, 0);
    if (outcome->reason == SANDBOX_REASON_CANCELLED) /* which was the caller's doing */
        return;
    uint32_t streak = extend_streak(keeper, abx_exit_code_of(outcome) != 0);
    if (streak >= FAILURES_FOR_ALERT)
        alert_on(keeper, "repeated_failures", errand->number, streak);
}

void abx_record_exec(struct abx_keeper *keeper, const struct abx_errand *errand,
                     const struct abx_outcome *outcome)
{
    const struct abx_job *asked = &errand->asked;
    struct abx_record record;
    if (!abx_is_logged(errand) || !begin(keeper, &record, "exec"))
        return;
    bool capped =
        outcome->written[0] > asked->max_output[0] || outcome->written[1] > asked->max_output[1];
    uint64_t limits_hit = outcome->limits_hit | (capped ? SANDBOX_LIMIT_MAX_OUTPUT : 0);
    abx_record_number(&record, "exec", errand->number);
    abx_record_digest(&record, "argv_sha256", &asked->argv);
    abx_record_digest(&record, "input_sha256", &asked->input);
    abx_record_number(&record, "input_bytes", asked->input.length);
    abx_record_string(&record, "reason", sandbox_reason_name(outcome->reason));
    abx_record_number(&record, "exit_code", (uint64_t)abx_exit_code_of(outcome));
    abx_record_number(&record, "signal", (uint64_t)outcome->signal ?: SANDBOX_UNLIMITED);
    abx_record_billionths(&record, "wall_time", outcome->wall_time);
    abx_record_billionths(&record, "cpu_time", outcome->cpu_time);
    abx_record_number(&record, "peak_memory", outcome->peak_memory);
    abx_record_number(&record, "stdout_total", outcome->written[0]);
    abx_record_number(&record, "stderr_total", outcome->written[1]);
    abx_record_names(&record, "limits_hit", limits_hit, sandbox_limit_name);
    add(keeper, &record);
    raise_alerts(keeper, errand, outcome, limits_hit);
}

void abx_record_error(struct abx_keeper *keeper, uint64_t command, const sandbox_error *error)
{
    struct abx_record record;
    if (!begin(keeper, &record, "error"))
        return;
    abx_record_number(&record, "exec", command ?: SANDBOX_UNLIMITED);
    abx_record_string(&record, "kind", sandbox_status_name(error->kind));
    abx_record_string(&record, "step", error->step);
    abx_record_string(&record, "message", error->message);
    add(keeper, &record);
}

static void add_target(struct abx_record *record, const struct abx_attempt *attempt)
{
    abx_record_string(record, "name", attempt->name);
    abx_record_number(record, "port", attempt->port ?: SANDBOX_UNLIMITED);
    abx_record_string(record, "cause", abx_cause_name(attempt->cause));
}

void abx_record_attempt(struct abx_keeper *keeper, const struct abx_attempt *attempt)
{
    static const char *const protocols[ABX_PROTOCOLS] = {"dns", "tcp", "udp"};
    bool refused = attempt->cause != ABX_NO_CAUSE && attempt->cause != ABX_UNREACHABLE;
    struct abx_record record;
    keeper->chronicle.attempts++;
    keeper->chronicle.sent += attempt->sent;
    keeper->chronicle.received += attempt->received;
    if (!begin(keeper, &record, "network"))
        return;
    abx_record_string(&record, "protocol", protocols[attempt->protocol]);
    abx_record_string(&record, "verdict",
                      refused          ? "refused"
                      : attempt->cause ? "failed"
                                       : "allowed");
    add_target(&record, attempt);
    abx_record_string(&record, "address", attempt->address[0] ? attempt->address : NULL);
    abx_record_string(&record, "detail", attempt->detail[0] ? attempt->detail : NULL);
    abx_record_number(&record, "bytes_sent", attempt->sent);
    abx_record_number(&record, "bytes_received", attempt->received);
    add(keeper, &record);
    if (!refused)
        return;
    begin_alert(keeper, &record, "refused_connection");
    add_target(&record, attempt);
    add(keeper, &record);
}

int abx_record_destroy(struct abx_keeper *keeper, bool confirmed, sandbox_error *err)
{
    const struct abx_chronicle *chronicle = &keeper->chronicle;
    struct abx_record record;
    if (!begin(keeper, &record, "destroy"))
        return 0;
    abx_record_flag(&record, "confirmed", confirmed);
    abx_record_string(&record, "message", keeper->why.message);
    abx_record_billionths(&record, "age", abx_now() - keeper->born);
    abx_record_billionths(&record, "cpu_time", (int64_t)abx_cpu_used(keeper, NULL));
    abx_record_number(&record, "execs", chronicle->commands);
    abx_record_number(&record, "connections", chronicle->attempts);
    abx_record_number(&record, "bytes_sent", chronicle->sent);
    abx_record_number(&record, "bytes_received", chronicle->received);
    add(keeper, &record);
    return flush(keeper, "the guest is gone, but some of its records are lost", err);
}

/* The host tells of input before it sends it, so none that the command read is missed. */
void abx_take_last_input(struct abx_slot *slot)
{
    struct abx_order order;
    while (abx_expect(slot->host.fd, ABX_ORDER, &order, sizeof order, NULL, MSG_DONTWAIT) == 0)
        if (order.kind == ABX_INPUT)
            slot->errand.asked.input = order.input;
}
