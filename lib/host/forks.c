#include "host/forks.h"

#include <pthread.h>

#include "host/link.h"

static pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void before_fork(void)
{
    pthread_rwlock_wrlock(&gate);
}

static void after_fork_in_parent(void)
{
    pthread_rwlock_unlock(&gate);
}

/* Only a new lock is of use here. The old is released for ThreadSanitizer, which tracks it. */
static void after_fork_in_child(void)
{
    pthread_rwlock_unlock(&gate);
    gate = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    abx_drop_link();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

int abx_hold_forks(void)
{
    return pthread_rwlock_rdlock(&gate);
}

void abx_release_forks(const int *held)
{
    if (*held == 0)
        pthread_rwlock_unlock(&gate);
}
