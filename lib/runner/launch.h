/* The last step: from the runner to the command's own program. */
#pragma once

#include "runner/plumbing.h"

#define ABX_LISTENER_LOST (-2)

/* Returns the child, or 0. If the program didn't start, `report` has the stage and the errno. A
 * supervised command's calls arrive on `*listener`. If that is lost, the program may have run. */
pid_t abx_launch(struct abx_task *task, const struct abx_plumbing *plumbing, int *listener,
                 struct abx_report *report);
