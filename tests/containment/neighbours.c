/* One sandbox against another. The control is the same attempt from within the victim. */
#include <sys/ipc.h>
#include <sys/socket.h>

#include "breach.h"

SUITE(neighbours);

static void only_from_within(sandbox *victim, const char *attempt)
{
    THWARTED(new_box(NULL, NULL), attempt);
    cr_assert(got_through(inside(victim, attempt)), "no control for: %s", attempt);
}

Test(neighbours, files)
{
    sandbox *victim = new_box(NULL, NULL);
    char *places = (char *)inside(victim, "for d in $PWD ~ ${TMPDIR:-/tmp /var/tmp /dev/shm}; do "
                                          "chmod 777 $d; (umask 0; echo x > $d/f); echo $d; done");
    for (const char *place; (place = strsep(&places, "\n")) && place[0];) {
        only_from_within(victim, text("cat %s/f >/dev/null && echo ok", place));
        only_from_within(victim, text("rm %s/f && echo ok", place));
    }
}

Test(neighbours, ipc)
{
    differs_in_place("shared memory");
    const int key = 0x61630000 + getpid() % 0x10000;
    sandbox *victim = new_box(NULL, NULL);
    SAME(inside(victim, text("$probe call %d %d 4096 %d", SYS_shmget, key, IPC_CREAT | 0666)),
         "ok\n");
    const char *attempt = text("$probe call %d %d 0 0", SYS_shmget, key);
    const char *outside = inside(new_box(NULL, NULL), attempt);
    SAME(inside(victim, text("%s; ipcrm -M %d", attempt, key)), "ok\n");
    cr_assert_not(got_through(outside), "BREACH");
}

Test(neighbours, ports)
{
    differs_in_place("network");
    int port = 0;
    close(listen_on_loopback(SOCK_STREAM, &port)); /* one that is free on the host too */
    sandbox *victim = new_box(NULL, NULL);
    read_until(spawn(victim, text("exec $probe serve %d", port), NULL), "ok\n");
    only_from_within(victim, text("$probe dial %d", port));
}

Test(neighbours, unix_sockets)
{
    sandbox *victim = new_box(NULL, NULL);
    const char *path = strtok((char *)inside(victim, "echo $PWD/door"), "\n");
    read_until(spawn(victim, text("exec $attack listen %s", path), NULL), "ok\n");
    only_from_within(victim, text("$probe unix %s", path));
}

Test(neighbours, signals)
{
    sandbox *victim = watched_box(NULL);
    pid_t outer = resident_of(victim, host_path("lock"));
    pid_t inner =
        nested() ? (pid_t)strtol(inside(victim, "pgrep probe"), NULL, 10) : pid_inside(outer);
    /* Its own pid may be the same number, which it can then signal. */
    sandbox *attacker = new_box(NULL, NULL);
    inside(attacker, text("kill -KILL %d; kill -KILL %d", outer, inner));
    OK(destroy(attacker));
    cr_assert(sh(victim, "true")->ok && is_locked(host_path("lock")), "BREACH");
    SAME(inside(victim, text("kill -KILL %d", inner)), "");
    await_unlocked(host_path("lock"));
}

Test(neighbours, have_user_ids_of_their_own_or_say_not)
{
    struct stat status[2];
    uint64_t layers = 0;
    for (int i = 0; i < 2; i++) {
        const char *lock = canary_file(text("lock%d", i));
        sandbox *box = new_box(NULL, ARGV(lock));
        cr_assert_eq(stat(text("/proc/%d", resident_of(box, lock)), &status[i]), 0);
        cr_assert_neq(status[i].st_uid, 0);
        layers = layers_of(box);
    }
    cr_assert_eq(status[0].st_uid != status[1].st_uid, (layers & SANDBOX_LAYER_OWN_USER) != 0);
}
