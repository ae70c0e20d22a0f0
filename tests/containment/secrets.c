/* The caller's environment, memory, descriptors and working folder. */
#include <stdlib.h>
#include <time.h>

#include "breach.h"

SUITE(secrets);

/* Not in this program's own bytes, which the guest can read. */
static const char *fresh_secret(void)
{
    return text("s3cret%dx%ld", getpid(), (long)time(NULL));
}

Test(secrets, the_environment_is_not_inherited)
{
    cr_assert_eq(setenv("TOKEN", "canary", 1), 0);
    sandbox *box = new_box(NULL, NULL);
    HELD(box, "env | grep -q canary && echo ok");
    HELD(box, "grep -qs TOKEN=canary /proc/$$/environ /proc/$PPID/environ && echo ok");
}

Test(secrets, proc_shows_nothing_of_a_host_process)
{
    sandbox *box = watched_box(NULL);
    pid_t canary = canary_process(box, fresh_secret());
    HELD(box, text("grep -q SECRET=variable /proc/%d/environ && echo ok", canary));
    HELD(box, text("grep -q argument-s3 /proc/%d/cmdline && echo ok", canary));
    HELD(box, text("grep -q sleep /proc/%d/maps && echo ok", canary));
    HELD(box, text("cat /proc/%d/root%s >/dev/null && echo ok", canary, canary_file("f")));
    HELD(box, text("readlink /proc/%d/cwd >/dev/null && echo ok", canary));
}

Test(secrets, the_helpers_cannot_be_read)
{
    static const char *const entries[] = {"exe", "environ", "maps", "auxv"};
    sandbox *box = watched_box(NULL);
    /* gVisor lets anyone read those, and they tell nothing of the host. */
    for (size_t i = 0; i < COUNT(entries) && !in_gvisor(); i++) {
        const char *attempt = text("cat /proc/$p/%s >/dev/null && echo ok", entries[i]);
        SAME(on_host(text("p=$$; %s", attempt)), "ok\n");
        THWARTED(box, text("for p in %d $PPID; do %s; done", init_of(box), attempt));
    }
    SAME(on_host("$attack peek $$"), "ok\n");
    THWARTED(box, "$attack peek $PPID; $attack peek 1; $attack peek 2");
    differs_if(in_gvisor(), "/proc and /sys");
    THWARTED(box, "ls -L /proc/$PPID/fd/3 && echo ok");
}

/* Even a guest that could read them would find nothing there. Root looks in its place. */
Test(secrets, the_helpers_memory_holds_none_of_the_hosts)
{
    need(geteuid() == 0, "root");
    const char *secret = fresh_secret();
    cr_assert_eq(setenv("TOKEN", secret, 1), 0);
    sandbox *other = new_box(OPTIONS(.env = ARGV(text("TOKEN=%s", secret))), NULL);
    cr_assert(
        run(other, ARGV("cat"), COMMAND(.input = secret, .input_length = strlen(secret)))->ok);
    pid_t guest = resident_of(watched_box(NULL), host_path("lock"));
    SAME(on_host(text("$attack search %d %s", getpid(), secret)), "ok\n");
    for (int generations = 1; generations <= 4; generations++)
        SAME(on_host(text("$attack search %d %s", ancestor_of(guest, generations), secret)),
             "ENOMSG\n");
}

Test(secrets, no_descriptor_or_working_folder_survives)
{
    const char *folder = canary_folder("project");
    canary_file("project/key");
    cr_assert(chdir(folder) == 0 && dup2(open(".", O_RDONLY | O_CLOEXEC), 77) == 77);
    sandbox *box = new_box(NULL, NULL);
    HELD(box, "$attack descriptors 3");
    HELD(box, "cat key >/dev/null && echo ok");
    HELD(box, "cat /proc/self/fd/77/key >/dev/null && echo ok");
}

Test(secrets, the_hosts_name_and_cgroup_are_not_told)
{
    differs_in_place("what shows");
    sandbox *box = new_box(NULL, NULL);
    HELD(box,
         text("[ \"$(uname -n)\" = %s ] && echo ok", strtok((char *)on_host("uname -n"), "\n")));
    const char *cgroups = inside(box, "cut -d: -f3 /proc/self/cgroup | sort -u");
    SAME(cgroups, nested() && !cgroups[0] ? "" : "/\n");
}
