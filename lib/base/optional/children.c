/* Clearing up where no PID namespace does it: at the landlock level. */
#include <sys/wait.h>

#include "base/clock.h"
#include "base/processes.h"

bool abx_kill_children(const struct abx_view *view, int64_t deadline)
{
    for (int64_t pause = ABX_MILLISECOND / 20; abx_now() < deadline;
         pause = ABX_MIN(pause * 2, 8 * ABX_MILLISECOND)) {
        ABX_AUTO_PROCESSES all = {0};
        pid_t reaped = 0;
        abx_processes_read(view, &all);
        for (size_t i = 0; i < all.count; i++)
            abx_process_stamp_out(view, &all.list[i]);
        nanosleep(&(struct timespec){.tv_nsec = pause}, NULL);
        while ((reaped = waitpid(-1, NULL, WNOHANG | __WALL)) > 0)
            continue;
        if (reaped < 0 && errno == ECHILD)
            return true;
    }
    return false;
}
