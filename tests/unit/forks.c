/* What another thread's fork may have to wait for. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "base/file.h"
#include "host/sandbox.h"

static atomic_int asker;

static void *ask(void *box)
{
    static sandbox_error err;
    sandbox_usage usage = {.size = sizeof usage};
    asker = gettid();
    sandbox_get_usage(box, &usage, &err);
    return &err;
}

static bool is_asleep(int thread)
{
    char path[64];
    char text[512];
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    return abx_read_text_at(AT_FDCWD, path, text, sizeof text) >= 0 && strstr(text, ") S ");
}

Test(forks, go_on_while_a_keeper_clears_up, .timeout = 20)
{
    int keeper = -1;
    pthread_t thread;
    sandbox_error *err = NULL;
    sandbox *box = abx_sandbox_new();
    cr_assert(abx_socket_pair(SOCK_SEQPACKET, &box->control, &keeper) == 0);
    box->answered = true;
    cr_assert(shutdown(keeper, SHUT_RD) == 0);
    cr_assert(pthread_create(&thread, NULL, ask, box) == 0);
    while (!is_asleep(asker))
        sched_yield();

    pid_t child = fork();
    if (child == 0)
        _exit(0);
    cr_assert(waitpid(child, NULL, 0) == child);

    close(keeper);
    pthread_join(thread, (void **)&err);
    cr_assert(err->kind == SANDBOX_ERR_LOST && strstr(err->message, "killed"), "%s", err->message);
    abx_sandbox_release(box);
}
