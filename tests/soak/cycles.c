/* The plainest life cycle. With no mounts, it gets spares and a mold. */
#include "soak.h"

/* Some sandboxes are destroyed idle, some with a command running, some before they are used. */
static void cycle(size_t number)
{
    sandbox_job *job = NULL;
    sandbox *box = new_box((sandbox_options){0});
    if (number % 8 == 1)
        OK(sandbox_spawn(box, ARGV("sleep", "60"), NULL, &job, &err));
    if (number % 8 != 2) {
        write_number(box, number);
        expect_number(box, number);
    }
    OK(sandbox_destroy(box, &err));
    sandbox_job_free(job);
}

void run_cycles(const struct plan *plan)
{
    repeat_without_growth(plan->cycles, cycle);
}
