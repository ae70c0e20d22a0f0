#include "policy/optional/holds.h"

#include <stdatomic.h>
#include <sys/file.h>

#include "wire/channel.h"

struct abx_holds {
    atomic_uint holders;
    pid_t owner;
    struct abx_fds locks;
};

bool abx_holds_add(struct abx_holds *_Atomic *holds, int lock)
{
    struct abx_holds *set = *holds;
    if (!set && (set = malloc(sizeof *set))) {
        *set = (struct abx_holds){1, getpid()};
        *holds = set;
    }
    if (set)
        abx_fds_add(&set->locks, lock);
    else
        close(lock);
    return set;
}

struct abx_holds *abx_holds_share(struct abx_holds *holds)
{
    if (holds)
        holds->holders++;
    return holds;
}

/* Closing isn't enough, since a forked child or a keeper may have the descriptor too. */
void abx_holds_drop(struct abx_holds *holds)
{
    if (!holds || --holds->holders > 0)
        return;
    for (size_t i = 0; i < holds->locks.count && holds->owner == getpid(); i++)
        flock(holds->locks.fd[i], LOCK_UN);
    abx_fds_close(&holds->locks);
    free(holds);
}
