/* A quiet sandbox beside one that takes all that it can of something. */
#include <stdio.h>
#include <string.h>

#include "soak.h"

#define TIMEOUT 0.05
#define LONGEST_DELAY 0.1

enum {
    SHORT_VISITS = 3,
    TIMED_VISITS = 50
};

static sandbox *new_neighbour(void)
{
    static const sandbox_mount hog = {.size = sizeof hog, .spec = "hog:/hog"};
    return new_box(
        (sandbox_options){.memory = 128 << 20, .lifetime = 120, .mounts = &hog, .mount_count = 1});
}

static sandbox_job *start_hog(sandbox *box, const char *appetite)
{
    char said[8] = "";
    sandbox_job *job = NULL;
    sandbox_command command = {.size = sizeof command, .stderr_mode = SANDBOX_IO_MERGE};
    OK(sandbox_spawn(box, ARGV("/hog", appetite), &command, &job, &err));
    OK(sandbox_job_read(job, SANDBOX_STDOUT, said, sizeof said - 1, 60, &err));
    if (strcmp(said, "full") != 0)
        fail("the hog of %s never met a limit", appetite);
    return job;
}

/* Returns how late the timeout was, as the caller sees it. */
static double time_out(sandbox *box)
{
    sandbox_result *result = NULL;
    sandbox_command command = {.size = sizeof command, .timeout = TIMEOUT};
    double began = seconds();
    OK(sandbox_exec(box, ARGV("sleep", "60"), &command, &result, &err));
    double delay = seconds() - began - TIMEOUT;
    if (result->reason != SANDBOX_REASON_TIMEOUT)
        fail("a command that should have timed out: %s", result->message);
    sandbox_result_free(result);
    return delay;
}

static double visit(sandbox *box, size_t number)
{
    write_number(box, number);
    expect_number(box, number);
    expect_output(box, ARGV("/hog", "a-little-of-each"), "");
    return time_out(box);
}

static void live_beside(const char *appetite, const struct plan *plan)
{
    size_t visits = plan->timed ? TIMED_VISITS : SHORT_VISITS;
    double worst = 0;
    sandbox *quiet = new_neighbour();
    sandbox *greedy = new_neighbour();
    sandbox_job *hog = start_hog(greedy, appetite);
    sandbox *newcomer = new_neighbour();
    for (size_t i = 0; i < visits; i++) {
        double delay = visit(i % 2 ? newcomer : quiet, i);
        worst = delay > worst ? delay : worst;
    }
    if (sandbox_job_wait(hog, 0, NULL, &err) != SANDBOX_ERR_AGAIN)
        fail("the hog of %s ended early", appetite);
    OK(sandbox_destroy(greedy, &err));
    OK(sandbox_destroy(newcomer, &err));
    OK(sandbox_destroy(quiet, &err));
    sandbox_job_free(hog);

    printf("beside a hog of %s: %zu visits worked", appetite, visits);
    if (plan->timed)
        printf(", and a timeout was at most %.1f ms late", worst * 1e3);
    printf("\n");
    if (plan->timed && worst > LONGEST_DELAY)
        fail("that is more than %.0f ms", LONGEST_DELAY * 1e3);
}

void run_neighbours(const struct plan *plan)
{
    for (const char *const *appetite = ARGV("memory", "cpu", "tasks", "counts"); *appetite;
         appetite++)
        live_beside(*appetite, plan);
}
