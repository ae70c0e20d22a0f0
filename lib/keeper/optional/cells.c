/*
 * Measuring, logging and charging an interpreter's cells as commands. The host says when each
 * begins and ends, and leaves out the quick ones that succeed where nothing is logged or charged.
 */
#include "base/clock.h"
#include "keeper/optional/calls.h"

static int64_t cpu_so_far(const struct abx_keeper *keeper, const struct abx_slot *slot)
{
    ABX_AUTO_PROCESSES all = {0};
    if (!keeper->guest.runtime)
        abx_processes_read(&keeper->guest.view, &all);
    return abx_cpu_beneath(slot, abx_commands_in(keeper, &all));
}

uint64_t abx_cpu_of_interpreters(const struct abx_keeper *keeper, const struct abx_slot *slot)
{
    uint64_t used = 0;
    for (const struct abx_slot *other = keeper->slots; other; other = other->next)
        if (other != slot && abx_is_between_cells(other))
            used += (uint64_t)cpu_so_far(keeper, other);
    return used;
}

/* Limits that were hit since the last tally count for this cell, which may have hit them by now. */
static void begin(struct abx_keeper *keeper, struct abx_slot *slot, const struct abx_order *order)
{
    struct abx_errand *errand = &slot->errand;
    errand->in_cell = true;
    errand->number = keeper->chronicle.commands;
    errand->started = abx_now();
    errand->alone = abx_join_commands(keeper, slot);
    errand->before.cpu = abx_cgroup_read(&keeper->guest.cgroup, ABX_GAUGE_CPU);
    errand->cpu_before = cpu_so_far(keeper, slot);
    errand->cpu_before = ABX_MAX(errand->cpu_before, slot->reaped_cpu);
    errand->cpu_seen = 0;
    errand->cpu_limit = order->cpu_time;
    abx_make_newest(keeper, slot);
    keeper->ranked = false;
    abx_plan_patrol(keeper,
                    order->kind == ABX_CELL_BEGUN || !errand->alone ? 0 : 20 * ABX_MILLISECOND);
}

static void admit(struct abx_keeper *keeper, struct abx_slot *slot, const struct abx_order *order,
                  sandbox_error *err)
{
    struct abx_job *asked = &slot->errand.asked;
    asked->argv = order->argv;
    asked->input = order->input;
    asked->timeout = order->timeout;
    asked->max_output[0] = asked->max_output[1] = order->max_output;
    if (abx_admit_command(keeper, asked, err) == 0)
        begin(keeper, slot, order);
}

static void end(struct abx_keeper *keeper, struct abx_slot *slot, const struct abx_order *order,
                struct abx_outcome *tally)
{
    struct abx_errand *errand = &slot->errand;
    int64_t used = cpu_so_far(keeper, slot) - errand->cpu_before;
    errand->cpu_seen = ABX_MAX(errand->cpu_seen, used);
    abx_take_stock(keeper, errand);
    abx_measure(keeper, slot, tally);
    tally->reason = order->reason ?: SANDBOX_REASON_EXITED;
    tally->exit_status = (int32_t)order->raised;
    for (size_t i = 0; i < ABX_COUNT(tally->written); i++)
        errand->accounted_for[i] += tally->written[i] = order->written[i];
    abx_record_exec(keeper, errand, tally);

    errand->in_cell = false;
    errand->cpu_limit = ABX_NEVER;
    errand->before = keeper->counters;
    errand->limits_hit = 0;
    errand->refusals.count = 0;
}

/* An interpreter that is being killed gets no tally: its outcome is the cell's. */
void abx_take_cell_order(struct abx_keeper *keeper, struct abx_slot *slot,
                         const struct abx_order *order)
{
    struct abx_outcome tally = {.type = ABX_TALLY};
    if (slot->errand.verdict)
        return;
    if (keeper->guest.runtime)
        abx_consult_deputy(keeper, false);
    if (order->kind == ABX_CELL_ASK)
        admit(keeper, slot, order, &tally.error);
    else if (order->kind == ABX_CELL_BEGUN)
        begin(keeper, slot, order);
    else
        end(keeper, slot, order, &tally);
    /* A host that isn't told would wait for ever, past the cell's timeout. */
    if (order->kind != ABX_CELL_BEGUN &&
        abx_send(slot->host.fd, &tally, sizeof tally, NULL, MSG_DONTWAIT) < 0)
        shutdown(slot->host.fd, SHUT_WR);
}
