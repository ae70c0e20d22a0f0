/* Killing everything in a sandbox, and clearing it away. */
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/kernel.h"
#include "keeper/guest.h"
#include "keeper/optional/in_place.h"

/* A process that has been sent SIGKILL can't fork. So if no new one has come by the second look,
 * none will. */
bool abx_guest_silence(const struct abx_guest *guest,
                       bool (*is_runner)(const void *context, int pid), const void *context)
{
    ABX_AUTO_PROCESSES before = {0};
    ABX_AUTO_PROCESSES after = {0};
    if (guest->runtime || !(guest->layers & SANDBOX_LAYER_OWN_PROC) ||
        abx_processes_read(&guest->view, &before) < 0)
        return false;
    for (size_t i = 0; i < before.count; i++)
        if (!is_runner(context, before.list[i].pid) ||
            !abx_process_kill(&guest->view, &before.list[i]))
            return false;
    if (abx_pidfd_kill(guest->init, SIGKILL) < 0 || abx_processes_read(&guest->view, &after) < 0)
        return false;
    for (size_t i = 0, at = 0; i < after.count; i++) {
        while (at < before.count && before.list[at].pid != after.list[i].pid)
            at++;
        if (at == before.count)
            return false;
    }
    return true;
}

static void kill_all_in_view(const struct abx_view *view)
{
    ABX_AUTO_PROCESSES all = {0};
    abx_processes_read(view, &all);
    for (size_t i = 0; i < all.count; i++)
        abx_process_kill(view, &all.list[i]);
}

/*
 * The kernel lets init be reaped only after every other process in its namespace. But it kills them
 * only after init has closed its files, and one of them can hold that up by a pipe's lock.
 */
static bool await_init(const struct abx_guest *guest)
{
    int64_t deadline = abx_after(ABX_SLOWEST_EXIT);
    while (guest->init >= 0 && abx_poll_one(guest->init, POLLIN, abx_after(ABX_QUICK_EXIT)) <= 0) {
        if (abx_now() >= deadline)
            return false;
        abx_cgroup_release_cpu(&guest->cgroup);
        if (guest->windows[ABX_WINDOW_PROC] >= 0 && guest->view.init > 0)
            kill_all_in_view(&guest->view);
    }
    return waitpid(guest->init_pid, NULL, 0) == guest->init_pid;
}

/* The channel stays open, for the reason in strays.h. */
bool abx_guest_end(struct abx_guest *guest)
{
    if (guest->init_pid > 0 && guest->in_place)
        abx_let_init_clear_up(guest);
    if (guest->init_pid > 0) /* which isn't reaped yet, and so is nobody else's */
        kill(guest->init_pid, SIGKILL);
    bool gone =
        guest->init_pid == 0 || (guest->in_place ? abx_clear_in_place(guest) : await_init(guest));
    for (int i = 0; i < ABX_WINDOWS; i++)
        abx_close(&guest->windows[i]);
    guest->view = (struct abx_view){0};
    abx_close(&guest->init);
    guest->init_pid = 0;
    abx_cgroup_remove(&guest->cgroup);
    return gone;
}
