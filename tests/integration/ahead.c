/* Spare keepers and the mold: a sandbox made from them is the same as any, and is never out of
 * date. */
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>

#include "support.h"

SUITE(ahead);

#define PLAIN(...) OPTIONS(.cgroup_parent = getenv("AGENTBOX_TEST_CGROUP_PARENT"), __VA_ARGS__)

/* A mold has a /proc of its own, which the sandbox's covers. */
static bool is_molded(sandbox *box)
{
    return strcmp(inside(box, "grep -c ' /proc proc ' /proc/mounts"), "2\n") == 0;
}

static sandbox *molded_box(const sandbox_options *options)
{
    sandbox *box = NULL;
    for (int tries = 0; tries < 200; tries++) {
        OK(sandbox_create(options, &box, &err));
        if (is_molded(box))
            return box;
        OK(sandbox_destroy(box, &err));
    }
    cr_assert_fail("no sandbox came from a mold");
    return NULL;
}

static const char *portrait(sandbox *box)
{
    return inside(
        box,
        "cut -d' ' -f2-4 /proc/mounts | sed 's/,[ug]id=[0-9]*//g' | sort -u; "
        "find / -xdev -printf '%p %y %m %l\\n' | sort; cat /proc/meminfo /proc/self/limits "
        "/sys/devices/system/cpu/online /proc/sys/user/max_inotify_*; cut -d: -f3 "
        "/proc/self/cgroup; "
        "grep -E '^(Uid|Gid|Groups|Cap|NoNew|Seccomp|Sig[BI])' /proc/self/status; ls "
        "/proc/self/fd; "
        "for f in /f /etc/passwd /etc/f /usr/src/f /dev/f /proc/meminfo; do (echo >> $f) 2>&1; "
        "chmod u+r $(dirname $f) 2>&1; done; set -- /proc/[0-9]*; echo $#");
}

Test(ahead, a_copy_of_the_mold_is_like_a_first_sandbox)
{
    sandbox *first = NULL;
    const sandbox_options *options = PLAIN(.memory = 48 * MIB, .cpus = 1.5);
    OK(sandbox_create(options, &first, &err));
    cr_assert_not(is_molded(first));
    sandbox *later = molded_box(options);
    cr_assert_eq(layers_of(later), layers_of(first));
    SAME(portrait(later), portrait(first));
    HAS(inside(later, text("cat %s /proc/%d/cmdline", host_file("secret", "canary"), getpid())),
        "No such file");
    ENDED(sh(later, "exec dd if=/dev/zero of=/dev/null bs=128M count=200"), SANDBOX_REASON_MEMORY,
          137);
    OK(sandbox_destroy(first, &err));
    OK(sandbox_destroy(later, &err));
}

Test(ahead, copies_of_the_mold_share_nothing_and_take_their_own_limits)
{
    const char *names = "readlink /proc/self/ns/[cimnu]* /proc/self/ns/pid";
    sandbox *one = molded_box(PLAIN());
    char *theirs = (char *)inside(
        one, text("for d in . ~ /tmp /var/tmp /dev/shm; do touch $d/f; done; %s", names));
    sandbox *other = molded_box(PLAIN(.memory = 100 * MIB));
    SAME(inside(other, "find . ~ /tmp /var/tmp /dev/shm -name f; head -1 /proc/meminfo"),
         "MemTotal: 102400 kB\n");
    const char *ours = inside(other, names);
    for (const char *name; (name = strsep(&theirs, "\n")) && name[0];)
        cr_assert_null(strstr(ours, name), "%s", name);
    OK(sandbox_destroy(one, &err));
    OK(sandbox_destroy(other, &err));
}

/* In a mount namespace of the test's own. */
Test(ahead, a_change_on_the_host_shows_in_the_very_next_sandbox)
{
    sandbox *box = NULL;
    need(geteuid() == 0, "root");
    cr_assert(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
    OK(sandbox_destroy(molded_box(PLAIN()), &err));
    cr_assert_eq(mount("tmpfs", "/usr/local", "tmpfs", 0, "mode=755"), 0);
    on_host("echo new > /usr/local/f");
    OK(sandbox_create(PLAIN(), &box, &err));
    SAME(inside(box, "cat /usr/local/f"), "new\n");
    OK(sandbox_destroy(box, &err));

    OK(sandbox_destroy(molded_box(PLAIN()), &err));
    on_host("mkdir /usr/local/src; echo canary > /usr/local/src/key");
    OK(sandbox_create(PLAIN(), &box, &err));
    HAS(inside(box, "cat /usr/local/src/key"), "No such file");
    OK(sandbox_destroy(box, &err));
}

Test(ahead, a_spare_takes_any_mounts_and_its_errors_are_the_usual_ones)
{
    sandbox *box = NULL;
    const char *folder = host_folder("folder");
    cr_assert_eq(setenv("AGENTBOX_TEST_WARM", "1", 1), 0);
    cr_assert(sh(new_box(NULL, ARGV(text("%s:/workspace/in:rw", folder))), "echo x > in/f")->ok);
    SAME(read_host(host_path("folder/f")), "x\n");
    FAILS(try_box(NULL, ARGV(text("%s:/usr/new", folder)), &box), SANDBOX_ERR_POLICY, "read-only");
}

Test(ahead, an_idle_host_is_left_with_its_spawner_alone)
{
    cr_assert_eq(prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), 0);
    OK(sandbox_destroy(molded_box(PLAIN()), &err));
    long spawner = strtol(read_host(text("/proc/self/task/%d/children", getpid())), NULL, 10);
    cr_assert_gt(spawner, 0);
    const char *children = text("/proc/%ld/task/%ld/children", spawner, spawner);
    for (int tenths = 0; read_host(children)[0]; tenths++) {
        cr_assert_lt(tenths, patience() * 30);
        usleep(100000);
    }
    OK(sandbox_destroy(molded_box(PLAIN()), &err));
}
