/* Many sandboxes alive at once, each of which works and keeps its own files. */
#include <stdio.h>
#include <unistd.h>

#include "soak.h"

enum {
    CROWD = 1000
};

static sandbox *boxes[CROWD];

static void arrive(size_t number)
{
    boxes[number] = new_box((sandbox_options){0});
    write_number(boxes[number], number);
}

static void answer(size_t number)
{
    expect_number(boxes[number], number);
}

static void leave(size_t number)
{
    OK(sandbox_destroy(boxes[number], &err));
}

static double time_all(void (*work)(size_t number))
{
    double began = seconds();
    share_out(CROWD, work);
    return seconds() - began;
}

void run_crowd(const struct plan *plan)
{
    (void)plan;
    limit_descriptors(USUAL_DESCRIPTORS + CROWD);
    double making = time_all(arrive);
    double running = time_all(answer);
    size_t descriptors = count_descriptors(getpid());
    double destroying = time_all(leave);
    printf("%d sandboxes alive at once, with %zu host descriptors\n"
           "  made in %.1f s, a command in each in %.1f s, destroyed in %.1f s\n",
           CROWD, descriptors, making, running, destroying);
}
