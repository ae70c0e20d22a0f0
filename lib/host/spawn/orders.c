/* Orders to a job that is running. */
#include <signal.h>

#include "base/error.h"
#include "host/job.h"
#include "host/sandbox.h"

int abx_job_order(sandbox_job *job, struct abx_order order, sandbox_error *err)
{
    order.type = ABX_ORDER;
    ABX_TRY(abx_job_check(job, err));
    if (abx_send(job->status, &order, sizeof order, NULL, 0) < 0 && errno != EPIPE)
        return abx_fail_errno(err, "job", "send to the job");
    return 0;
}

int sandbox_job_signal(sandbox_job *job, int signal, sandbox_error *err)
{
    ABX_ERRORS_OF(job);
    if (signal < 1 || signal >= NSIG)
        return abx_refuse(err, "signal", "there is no signal %d", signal);
    return abx_job_order(job, (struct abx_order){.kind = ABX_SIGNAL, .signal = (uint32_t)signal},
                         err);
}

int sandbox_job_resize(sandbox_job *job, uint32_t rows, uint32_t columns, sandbox_error *err)
{
    ABX_ERRORS_OF(job);
    if (job && !job->asked.terminal)
        return abx_refuse(err, "resize", "%s has no terminal to resize", job->subject);
    if (rows < 1 || rows > UINT16_MAX || columns < 1 || columns > UINT16_MAX)
        return abx_refuse(err, "resize", "a terminal can't be %u by %u", rows, columns);
    return abx_job_order(
        job, (struct abx_order){.kind = ABX_RESIZE, .rows = rows, .columns = columns}, err);
}

int sandbox_job_cancel(sandbox_job *job, sandbox_error *err)
{
    ABX_ERRORS_OF(job);
    return abx_job_order(job, (struct abx_order){.kind = ABX_KILL}, err);
}
