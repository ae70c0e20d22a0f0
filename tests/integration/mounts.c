#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>

#include "support.h"

SUITE(mounts);

Test(mounts, are_read_only_unless_asked_and_outlive_the_sandbox)
{
    struct stat status;
    const char *volume = host_folder("volume");
    sandbox *box = new_box(NULL, ARGV(text("%s:rw", volume)));
    cr_assert(sh(box, text("cd %s && mkdir d && echo kept > d/f", volume))->ok);
    OK(destroy(box));
    cr_assert(stat(text("%s/d/f", volume), &status) == 0 && status.st_uid == geteuid());

    box = new_box(NULL, ARGV(volume));
    SAME(inside(box, text("cat %s/d/f", volume)), "kept\n");
    HAS(inside(box, text("echo changed > %s/d/f", volume)), strerror(in_place() ? EACCES : EROFS));
    HAS(inside(box, text("chmod 600 %s/d/f", volume)), strerror(in_place() ? EPERM : EROFS));
}

Test(mounts, a_link_to_the_workspace_is_made_only_in_the_guests_own_root)
{
    sandbox *box = NULL;
    const sandbox_options *linked = OPTIONS(.workspace_link = "/home//user/");
    if (in_place()) {
        FAILS(try_box(linked, NULL, &box), SANDBOX_ERR_UNAVAILABLE, "workspace_link");
        return;
    }
    for (int warm = 0; warm < 2; warm++) {
        SAME(inside(new_box(linked, NULL), "echo a > /home/user/f; cat f"), "a\n");
        warm_up(linked);
    }
    HAS(inside(new_box(NULL, NULL), "ls /home/user"), strerror(ENOENT));

    const char *folder = host_folder("data");
    const char *const *mounts = ARGV(text("%s:/data:rw", folder));
    for (const char *const *path = ARGV("/data", "/data/l", "/data/d/l", "/tmp/l", "/bin/l"); *path;
         path++)
        FAILS(try_box(OPTIONS(.workspace_link = *path), mounts, &box), SANDBOX_ERR_POLICY, *path);
    SAME(on_host(text("ls -A %s", folder)), "");
    for (const char *const *path = ARGV("user", "/", "/a/.."); *path; path++)
        FAILS(try_box(OPTIONS(.workspace_link = *path), NULL, &box), SANDBOX_ERR_POLICY,
              "absolute");
}

Test(mounts, files_and_nested_folders_in_any_order)
{
    differs_in_place("remapped mounts");
    const char *outer = host_folder("outer");
    const char *inner = host_folder("inner");
    const char *file = host_file("file", "old\n");
    sandbox *box =
        new_box(NULL, ARGV(text("%s:/workspace/in:ro", inner), text("%s:/workspace:rw", outer),
                           text("%s:/etc/app/file:rw", file)));
    SAME(inside(box, "touch made; touch in/no 2>/dev/null; echo new > /etc/app/file; ls . in"),
         ".:\nin\nmade\n\nin:\n");
    SAME(read_host(file), "new\n");
}

Test(mounts, a_relative_path_under_a_private_home)
{
    const char *home = host_folder("home");
    on_host(
        text("cd %s; mkdir -m 700 venv; echo here > venv/f; chmod 600 venv/f; chmod 700 .", home));
    cr_assert_eq(chdir(home), 0);
    sandbox *box = new_box(NULL, ARGV("./venv/../venv"));
    SAME(inside(box, text("cat %s/venv/f; ls %s 2>/dev/null | grep -v venv", home, home)),
         "here\n");
}

Test(mounts, links_in_a_folder_stay_inside_the_guest)
{
    const char *secret = host_file("secret", "canary");
    const char *folder = host_folder("shared");
    SAME(on_host(text("cd %s; ln -s %s far; ln -s ../secret near; cat far near", folder, secret)),
         "canarycanary");
    SAME(inside(new_box(NULL, ARGV(folder)), text("cd %s; cat far near 2>/dev/null", folder)), "");
}

Test(mounts, a_planted_link_cannot_redirect_a_later_mount)
{
    differs_in_place("remapped mounts");
    sandbox *box = NULL;
    const char *const *mounts =
        ARGV(text("%s:/data:rw", host_folder("volume")), text("%s:/data/sub/x", host_folder("x")));
    OK(destroy(new_box(NULL, mounts)));
    cr_assert(sh(new_box(NULL, ARGV(mounts[0])), "rm -r /data/sub && ln -s /etc /data/sub")->ok);
    FAILS(try_box(NULL, mounts, &box), SANDBOX_ERR_POLICY, "symbolic link");
}

/* In a mount namespace of the test's own, which ends with it. */
static void mount_privately(const char *type, const char *path)
{
    need(geteuid() == 0, "root");
    cr_assert(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
    cr_assert_eq(mount(type, path, type, 0, "mode=777"), 0);
}

Test(mounts, restrictions_hold_for_submounts)
{
    differs_in_place("devices");
    const char *folder = host_folder("outer");
    const char *below = host_folder("outer/below");
    mount_privately("tmpfs", below);
    SAME(on_host(text("cd %s; mknod -m 666 zero c 1 5; head -c 1 zero | wc -c", below)), "1\n");
    sandbox *box = new_box(NULL, ARGV(text("%s:/data", folder)));
    umount2(below, MNT_DETACH);
    HAS(inside(box, "touch /data/below/f"), "Read-only");
    HAS(inside(box, "head -c 1 /data/below/zero"), "Permission denied");
    differs_if(nested(), "/proc and /sys");
    HAS(inside(box, "grep /data/below /proc/mounts"), "ro,nosuid,nodev");
}

Test(mounts, root_is_refused_a_writable_folder_that_cannot_be_idmapped)
{
    differs_in_place("root's guest");
    sandbox *box = NULL;
    const char *folder = host_folder("ramfs");
    mount_privately("ramfs", folder);
    int read_only = try_box(NULL, ARGV(folder), &box);
    int writable = try_box(NULL, ARGV(text("%s:rw", folder)), &box);
    umount2(folder, MNT_DETACH);
    cr_assert_eq(read_only, 0);
    FAILS(writable, SANDBOX_ERR_UNAVAILABLE, "must be idmapped");
}

Test(mounts, a_project_under_usr_is_hidden_when_the_caller_works_there)
{
    mount_privately("tmpfs", "/usr/local");
    on_host("mkdir -p /usr/local/app/run /usr/local/real; ln -s /usr/local/real /usr/local/src; "
            "echo canary | tee /usr/local/app/.env "
            "/usr/local/src/.env");
    const char *script =
        "cat /usr/local/app/.env /usr/local/src/.env /usr/local/real/.env 2>/dev/null";
    SAME(inside(new_box(NULL, NULL), script), "canary\n");
    cr_assert_eq(chdir("/usr/local/app/run"), 0);
    SAME(inside(new_box(NULL, NULL), script), "");
    differs_in_place("what shows");
    SAME(inside(new_box(NULL, ARGV(".")),
                "ls -A /usr/local/app; touch /usr/local/app/f 2>/dev/null"),
         "run\n");
}

Test(mounts, what_would_open_the_host_is_refused)
{
    sandbox *box = NULL;
    const char *fifo = host_path("fifo");
    cr_assert_eq(mkfifo(fifo, 0666), 0);
    FAILS(try_box(NULL, ARGV(fifo), &box), SANDBOX_ERR_POLICY, "door to the host");
    FAILS(try_box(NULL, ARGV("/:/host"), &box), SANDBOX_ERR_POLICY, "narrower");
    FAILS(try_box(NULL, ARGV("/proc/self:/p"), &box), SANDBOX_ERR_POLICY, "proc filesystem");
    FAILS(try_box(NULL, ARGV("/sys/fs/cgroup:/c"), &box), SANDBOX_ERR_POLICY, "filesystem");
}

Test(mounts, mistakes_are_named)
{
    differs_in_place("remapped mounts");
    sandbox *box = NULL;
    const char *folder = host_folder("folder");
    FAILS(try_box(NULL, ARGV("/no/such"), &box), SANDBOX_ERR_POLICY,
          "/no/such: no such file or folder");
    FAILS(try_box(NULL, ARGV(text("%s:/usr/new", folder)), &box), SANDBOX_ERR_POLICY, "read-only");
    FAILS(try_box(NULL, ARGV(text("%s:/etc/hosts", folder)), &box), SANDBOX_ERR_POLICY, "a folder");
    FAILS(try_box(NULL, ARGV(folder, folder), &box), SANDBOX_ERR_POLICY, "already mounted");
}

Test(mounts, python_brings_its_environment_but_not_its_settings)
{
    sandbox *box = NULL;
    const char *venv = host_path("project");
    SAME(
        on_host(text("/usr/bin/python3 -m venv --without-pip %s && cd %s && touch pip.conf .env && "
                     "cd lib/python3*/site-packages && echo 'answer = 42' > mine.py",
                     venv, venv)),
        "");
    const char *script = "python3 -c 'import mine; print(mine.answer)'";
    HAS(inside(new_box(NULL, NULL), script), "No module named");
    box = new_box(OPTIONS(.python = venv), NULL);
    SAME(inside(box, script), "42\n");
    SAME(inside(box, text("cd %s; for f in pyvenv.cfg pip.conf .env; do cat $f >/dev/null 2>&1 && "
                          "echo $f; done",
                          venv)),
         "pyvenv.cfg\n");
    cr_assert_eq(chdir(venv), 0);
    SAME(inside(new_box(OPTIONS(.python = "."), ARGV(".")), script), "42\n");

    const char *nested = host_path("nested");
    on_host(text("mkdir -p %s/bin; cp pyvenv.cfg %s; ln -s $PWD/bin/python3 %s/bin", nested, nested,
                 nested));
    SAME(inside(new_box(OPTIONS(.python = nested), NULL), "command -v python3"),
         text("%s/bin/python3\n", nested));

    /* As an earlier guest could have left it. */
    on_host(text("mkdir -p %s/bin; cd %s; echo canary > bin/python3; ln -s $PWD/bin %s/share; "
                 "echo home = $PWD/bin >> %s/pyvenv.cfg",
                 host_path("secret"), host_path("secret"), venv, venv));
    SAME(on_host("cat share/python3"), "canary\n");
    SAME(inside(new_box(OPTIONS(.python = venv), NULL),
                text("cat %s/share/python3 %s/bin/python3 2>/dev/null", venv, host_path("secret"))),
         "");
    FAILS(try_box(OPTIONS(.python = "/no/python"), NULL, &box), SANDBOX_ERR_POLICY,
          "no interpreter");
}
