/* Logging and charging a command before it starts. */
#include "keeper/optional/calls.h"

static int spend(struct abx_keeper *keeper, sandbox_error *err)
{
    return abx_has_tenant(keeper) ? abx_spend_exec(keeper, err) : 0;
}

static void refund(struct abx_keeper *keeper)
{
    if (abx_has_tenant(keeper))
        abx_refund_exec(keeper);
}

/* Nothing runs before it is in the log. */
int abx_admit_command(struct abx_keeper *keeper, const struct abx_job *job, sandbox_error *err)
{
    ABX_TRY(abx_check_log(keeper, err));
    keeper->chronicle.commands++;
    int status = spend(keeper, err);
    if (status == 0 && (status = abx_record_start(keeper, job, err)) < 0)
        refund(keeper);
    if (status < 0)
        abx_record_error(keeper, keeper->chronicle.commands, err);
    return status;
}

void abx_retract_command(struct abx_keeper *keeper, const sandbox_error *why)
{
    refund(keeper);
    abx_record_error(keeper, keeper->chronicle.commands, why);
}

/* It may run the guest's start-up files, so it doesn't start where its first cell would be refused.
 */
int abx_admit_interpreter(struct abx_keeper *keeper, sandbox_error *err)
{
    keeper->had_interpreter = true;
    if (keeper->pooling.waiting)
        return 0;
    ABX_TRY(abx_check_log(keeper, err));
    int status = spend(keeper, err);
    if (status < 0) {
        abx_record_error(keeper, ++keeper->chronicle.commands, err);
        return status;
    }
    refund(keeper);
    abx_ring_steward(keeper, ABX_NEWS_COLD_START);
    return 0;
}
