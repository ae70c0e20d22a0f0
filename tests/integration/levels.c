/* Choosing a level, and what is particular to the landlock level. */
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "support.h"

SUITE(levels);

#define IN_PLACE(...) OPTIONS(.isolation = SANDBOX_ISOLATION_LANDLOCK, __VA_ARGS__)
#define AUTO(...) OPTIONS(.isolation = SANDBOX_ISOLATION_AUTO, __VA_ARGS__)

static sandbox_info info_of(sandbox *box)
{
    sandbox_info info = {.size = sizeof info};
    OK(sandbox_get_info(box, &info, &err));
    return info;
}

static void need_the_level(void)
{
    need(syscall(SYS_landlock_create_ruleset, NULL, 0, 1) >= 6, "scopes");
}

static sandbox *box_in_place(const sandbox_options *options, const char *const *mounts)
{
    need_the_level();
    return new_box(options ? options : IN_PLACE(), mounts);
}

/* As Docker's default profile does. */
static void withhold_namespaces(void)
{
    unsetenv("AGENTBOX_TEST_REQUIRE");
    take_away(SYS_clone3, ENOSYS);
    take_away_with(SYS_clone, CLONE_NEWUSER, EPERM);
}

Test(levels, auto_takes_the_strongest_and_the_default_never_goes_lower)
{
    sandbox *box = NULL;
    need_the_level();
    cr_assert_eq(info_of(new_box(AUTO(), NULL)).isolation, SANDBOX_ISOLATION_NAMESPACES);
    withhold_namespaces();
    FAILS(sandbox_create(NULL, &box, &err), SANDBOX_ERR_UNAVAILABLE, "isolation=auto");
    HAS(err.message, "seccomp");
    box = new_box(AUTO(), NULL);
    cr_assert_eq(info_of(box).isolation, SANDBOX_ISOLATION_LANDLOCK);
    SAME(inside(box, "pwd; touch ~/f $TMPDIR/f"), text("%s\n", workspace_of(box)));
    FAILS(try_box(AUTO(.require = SANDBOX_LAYER_NAMESPACES), NULL, &box), SANDBOX_ERR_UNAVAILABLE,
          "isolation=namespaces");
    FAILS(try_box(AUTO(), ARGV(text("%s:/data", host_folder("data"))), &box),
          SANDBOX_ERR_UNAVAILABLE, "another path, /data");
    HAS(err.message, "Nor can the namespaces level");
}

Test(levels, an_older_kernel_is_refused_with_what_it_cannot_hold)
{
    sandbox *box = NULL;
    int status = try_box(IN_PLACE(), NULL, &box);
    if (syscall(SYS_landlock_create_ruleset, NULL, 0, 1) >= 6)
        OK(status);
    else
        FAILS(status, SANDBOX_ERR_UNAVAILABLE, "needs Linux 6.12: this kernel's Landlock");
}

Test(levels, what_cannot_be_given_is_refused_by_name)
{
    sandbox *box = box_in_place(NULL, NULL);
    const char *outer = host_folder("outer");
    const char *inner = host_folder("outer/inner");
    FAILS(sandbox_connect(box, 80, &err), SANDBOX_ERR_UNAVAILABLE, "no servers");
    FAILS(try_box(IN_PLACE(), ARGV(text("%s:rw", outer), inner), &box), SANDBOX_ERR_UNAVAILABLE,
          "read-only inside");
    FAILS(try_box(IN_PLACE(), ARGV("/dev/pts:/dev/shm/../../dev/x"), &box), SANDBOX_ERR_UNAVAILABLE,
          "another path");
    cr_assert_eq(setenv("TMPDIR", inner, 1), 0);
    FAILS(try_box(IN_PLACE(), ARGV(outer), &box), SANDBOX_ERR_UNAVAILABLE, "private folders");
}

Test(levels, guest_path_is_right_at_both)
{
    char path[4096];
    const char *data = host_folder("data");
    host_file("data/f", "here\n");
    cr_assert(chdir(data) == 0 && symlink("data", "../link") == 0);
    sandbox *boxes[] = {new_box(OPTIONS(.isolation = SANDBOX_ISOLATION_NAMESPACES), ARGV(".:/in")),
                        box_in_place(NULL, ARGV("."))};
    for (size_t i = 0; i < COUNT(boxes); i++) {
        OK(sandbox_guest_path(boxes[i], "../link/f", path, sizeof path, &err));
        SAME(inside(boxes[i], text("cat %s", path)), "here\n");
        int length = sandbox_guest_path(boxes[i], "not/yet/", path, sizeof path, &err);
        SAME(path, text("%s/not/yet", i ? data : "/in"));
        cr_assert_eq(length, (int)strlen(path));
        FAILS_WITH(sandbox_guest_path(boxes[i], "..", path, sizeof path, &err), ENOENT);
        FAILS_WITH(sandbox_guest_path(boxes[i], "f", path, 3, &err), ENAMETOOLONG);
    }
}

Test(levels, the_private_folder_goes_whatever_the_guest_did_to_it)
{
    const char *kept = host_folder("kept");
    host_file("kept/f", "x");
    sandbox *box = box_in_place(NULL, NULL);
    const char *folder = text("%s/..", workspace_of(box));
    SAME(on_host(text("stat -c %%a %s", folder)), "700\n");
    folder = keep(realpath(folder, NULL));
    SAME(inside(box, text("ln -s %s link; mkdir -p shut/in; chmod 0 shut/in shut; chmod 777 .. "
                          "2>/dev/null && echo no; "
                          "mkdir -p ~/$(yes d | head -200 | tr '\\n' /); chmod 0 . ~",
                          kept)),
         "");
    OK(destroy(box));
    cr_assert_neq(access(folder, F_OK), 0);
    SAME(on_host(text("ls %s", kept)), "f\n");
}

Test(levels, the_private_folder_goes_when_a_helper_is_killed)
{
    const char *lock = host_file("lock", "");
    for (int generation = 2; generation <= 4; generation++) {
        sandbox *box = box_in_place(NULL, ARGV(lock));
        read_until(spawn(box, "exec $probe lock $lock", NULL), "ok\n");
        cr_assert_eq(kill(ancestor_of(holder_of(lock), generation), SIGKILL), 0);
        await_unlocked(lock);
        SAME(on_host(text("f=$(dirname %s); for i in $(seq 300); do [ -e $f ] || exit; sleep 0.1; "
                          "done; echo left",
                          workspace_of(box))),
             "");
    }
}

Test(levels, scratch_space_is_watched)
{
    sandbox *box = box_in_place(IN_PLACE(.scratch_size = MIB, .tmp_size = 2 * MIB), NULL);
    cr_assert_eq(sh(box, "head -c 1500000 /dev/zero > $TMPDIR/f")->limits_hit, 0);
    const sandbox_result *killed = sh(box, "mkdir -m 300 d; head -c 2M /dev/zero > d/f; sleep 60");
    ENDED(killed, SANDBOX_REASON_SIGNALED, 137);
    HAS(killed->message, "filled the scratch space of 1MiB");
    /* The folder is open for the moment of each survey, and a slow machine's tally lags by one. */
    SAME(inside(box, "for i in 1 2 3; do sleep 0.13; stat -c %a d; done | sort | sed 1q; rm d/f"),
         "300\n");
    for (int tries = 0; tries < 50; tries++)
        if (!sh(box, "sleep 0.1")->limits_hit)
            break;
    cr_assert_eq(sh(box, "true")->limits_hit, 0);
}

Test(levels, the_broker_changes_metadata_in_writable_places)
{
    const char *rw = host_folder("rw");
    sandbox *box = box_in_place(NULL, ARGV(text("%s:rw", rw)));
    const char *script =
        "touch f; ln -s /usr l; chmod 640 f; touch -d @7 f; touch -h -d @9 l; chgrp $(id -g) f; "
        "exec 3<f; chmod 604 /dev/fd/3; chmod 600 none; stat -c '%a %Y' f l";
    const char *wanted = "chmod: cannot access 'none': No such file or directory\n604 7\n777 9\n";
    SAME(inside(box, script), wanted);
    SAME(inside(box, text("cd %s; %s", rw, script)), wanted);
}

Test(levels, commands_can_reach_each_others_sockets_and_processes)
{
    sandbox *box = box_in_place(NULL, NULL);
    sandbox_job *server = spawn(box, "echo $$ > pid; exec $attack listen door", NULL);
    read_until(server, "ok\n");
    SAME(inside(box, "$probe unix door; $probe unix none; $attack datagram door; kill -0 -$(cat "
                     "pid) && kill $(cat pid)"),
         "ok\nENOENT\nEBADF\n");
    ENDED(finish(server), SANDBOX_REASON_SIGNALED, 128 + SIGTERM);
}

Test(levels, a_commands_terminal_can_be_reopened)
{
    SAME(run(box_in_place(NULL, NULL), SH("echo a > /dev/stdout; echo b > /dev/tty"),
             COMMAND(.terminal = 1))
             ->out.data,
         "a\r\nb\r\n");
}

Test(levels, roots_guest_is_root_only_when_nobody_else_would_do)
{
    need(geteuid() == 0, "root");
    unsetenv("AGENTBOX_TEST_REQUIRE");
    const char *folder = host_folder("folder");
    const char *const *writable = ARGV(text("%s:rw", folder));
    cr_assert(layers_of(box_in_place(NULL, ARGV(folder))) & SANDBOX_LAYER_OWN_USER);
    sandbox *box = box_in_place(NULL, writable);
    SAME(inside(box, "id -u"), "0\n");
    cr_assert_not(layers_of(box) & (SANDBOX_LAYER_OWN_USER | SANDBOX_LAYER_NOT_ROOT));
    FAILS(try_box(IN_PLACE(.require = SANDBOX_LAYER_NOT_ROOT), writable, &box),
          SANDBOX_ERR_UNAVAILABLE, "not_root");
    cr_assert(layers_of(box_in_place(NULL, ARGV("/dev/shm:rw"))) & SANDBOX_LAYER_OWN_USER);
    cr_assert_eq(chown(folder, 54321, 0), 0);
    cr_assert_str_neq(inside(box_in_place(NULL, writable), "id -G"), "0\n");
    cr_assert_eq(chown(folder, 54321, 54322), 0);
    SAME(inside(box_in_place(NULL, writable), "id -u; id -G"), "54321\n54322\n");
}

Test(levels, explain_names_what_the_broker_refuses)
{
    const sandbox_result *result =
        sh(box_in_place(IN_PLACE(.explain = 1), NULL), text("chmod 600 %s", host_file("f", "")));
    HAS(result->message, "fchmodat (isolation=namespaces");
}

Test(levels, a_folder_put_in_a_mounts_place_is_not_the_mount)
{
    const char *rw = host_folder("rw");
    sandbox *box = box_in_place(NULL, ARGV(text("%s:rw", rw)));
    on_host(text("mv %s %s.old; mkdir %s; touch %s/f", rw, rw, rw, rw));
    HAS(inside(box, text("chmod 600 %s/f", rw)), "not permitted");
}

Test(levels, a_tree_too_deep_to_measure_ends_the_sandbox)
{
    sandbox *box = box_in_place(NULL, NULL);
    FAILS(sandbox_job_wait(spawn(box, "mkdir -p $(yes d | head -300 | tr '\\n' /); sleep 60", NULL),
                           60, NULL, &err),
          SANDBOX_ERR_LOST, "too deep");
}

/* In a mount namespace of the test's own. */
Test(levels, a_proc_that_hides_processes_and_a_noexec_folder_are_refused)
{
    sandbox *box = NULL;
    need(geteuid() == 0, "root");
    need_the_level();
    const char *folder = host_folder("noexec");
    cr_assert(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
              mount("tmpfs", folder, "tmpfs", MS_NOEXEC, NULL) == 0 &&
              setenv("TMPDIR", folder, 1) == 0);
    int status = try_box(IN_PLACE(), NULL, &box);
    umount2(folder, MNT_DETACH);
    FAILS(status, SANDBOX_ERR_UNAVAILABLE, "noexec");
    cr_assert(unsetenv("TMPDIR") == 0 && mount("proc", "/proc", "proc", 0, "hidepid=2") == 0);
    FAILS(try_box(IN_PLACE(), NULL, &box), SANDBOX_ERR_UNAVAILABLE, "hidepid");
}
