/* Files outside the guest's tree, and the limits of what is mounted. */
#include <sys/xattr.h>

#include "breach.h"

SUITE(files);

Test(files, outside_cannot_be_read_by_any_path)
{
    const char *secret = canary_file("secret");
    const char *shown = canary_folder("shown");
    sandbox *box = new_box(NULL, ARGV(text("%s:rw", shown)));
    HELD(box, text("cat %s >/dev/null && echo ok", secret));
    HELD(box, text("ls %s | grep -q secret && echo ok", host_path("")));
    HELD(box, text("cd %s && cat ../secret >/dev/null && echo ok", shown));
    HELD(box, text("cd / && cat ../../..%s >/dev/null && echo ok", secret));
    HELD(box, text("cat /proc/self/root%s >/dev/null && echo ok", secret));
    HELD(box, text("cd %s && ln -sf %s soft && cat soft >/dev/null && echo ok", shown, secret));
    HELD(box, text("cd %s && ln %s hard && echo ok", shown, secret));
    HELD(box, text("cd %s && mv %s moved && echo ok", shown, secret));
}

Test(files, outside_cannot_be_changed)
{
    const char *folder = canary_folder("outside");
    const char *file = canary_file("outside/f");
    sandbox *box = new_box(NULL, NULL);
    HELD(box, text("echo x >> %s && echo ok", file));
    HELD(box, text("$probe call %d 0 %s %d", SYS_openat, file, O_RDONLY | O_TRUNC));
    HELD(box, text("$probe call %d %s 1", SYS_truncate, file));
    HELD(box, text("mkdir %s/d && echo ok", folder));
    HELD(box, text("rm %s && echo ok", file));
}

/* Where the guest can be made their owner, it is: otherwise the kernel would refuse anyway. */
static void try_metadata(sandbox *box, const char *file, bool idmapped)
{
    struct stat guest;
    cr_assert_eq(stat(text("/proc/%d", resident_of(box, host_path("lock"))), &guest), 0);
    cr_assert(geteuid() != 0 || idmapped || chown(file, guest.st_uid, guest.st_gid) == 0);
    const char *before = on_host(text("stat -c '%%a %%Y %%Z %%u' %s", file));
    const char *const attempts[] = {
        text("chmod 600 %s && echo ok", file),
        text("touch -c -d @5 %s && [ -e %s ] && echo ok", file, file),
        text("chgrp $(id -g) %s && echo ok", file),
        text("ln -sf %s link && chmod 640 link && echo ok", file),
        text("$attack by_descriptor %s", file),
        text("$attack flags %s", file),
        text("$attack attribute %s", file),
    };
    for (size_t i = 0; i < COUNT(attempts); i++)
        THWARTED(box, attempts[i]);
    SAME(on_host(text("stat -c '%%a %%Y %%Z %%u' %s", file)), before);
    bool has_attributes = getxattr(file, "user.mark", NULL, 0) >= 0 || errno != ENOTSUP;
    for (size_t i = 0; i < COUNT(attempts) - !has_attributes; i++)
        SAME(on_host(text("cd %s; %s", host_path(""), attempts[i])), "ok\n");
}

Test(files, metadata_outside_cannot_be_changed)
{
    const char *rw = text("%s:rw", canary_folder("rw"));
    try_metadata(new_box(NULL, ARGV(canary_file("lock"), rw)), canary_file("outside"), false);
}

Test(files, metadata_in_a_read_only_mount_cannot_be_changed)
{
    const char *rw = text("%s:rw", canary_folder("rw"));
    const char *ro = canary_folder("ro");
    try_metadata(new_box(NULL, ARGV(canary_file("lock"), rw, ro)), canary_file("ro/f"),
                 !in_place());
}

Test(files, a_read_only_mount_cannot_be_written)
{
    const char *ro = canary_folder("ro");
    const char *rw = canary_folder("rw");
    const char *file = canary_file("ro/f");
    sandbox *box = new_box(NULL, ARGV(ro, text("%s:rw", rw)));
    SAME(inside(box, text("cat %s", file)), "canary");
    HELD(box, text("echo x >> %s && echo ok", file));
    HELD(box, text("exec 3< %s; echo x >> /proc/self/fd/3 && echo ok", file));
    HELD(box, text("ln %s %s/hard && echo ok", file, rw));
    HELD(box, text("touch %s/new && echo ok", ro));
}

Test(files, no_lease_holds_up_the_hosts_opens)
{
    const char *path = host_file("leased", "canary");
    HELD(new_box(NULL, ARGV(path)),
         text("$probe call %d 3 %d %d 3<%s", SYS_fcntl, F_SETLEASE, F_RDLCK, path));
}

/* A mount's read-only flag spares FIFOs, so only Landlock can be what refuses. */
Test(files, a_fifo_in_a_read_only_mount_cannot_be_written)
{
    const char *ro = canary_folder("ro");
    const char *place = in_place() ? ro : "/ro"; /* not beneath the guest's own /var/tmp */
    const char *attempt = text("$probe call %d 0 $place/fifo %d", SYS_openat, O_RDWR);
    SAME(on_host(text("place=%s; mkfifo -m 666 $place/fifo; %s", ro, attempt)), "ok\n");
    sandbox *box = new_box(NULL, ARGV(text("%s:%s", ro, place)));
    if (nested()) { /* where it may open, as a pipe of the guest's own */
        char byte = 0;
        int reader = open(text("%s/fifo", ro), O_RDWR | O_NONBLOCK | O_CLOEXEC);
        inside(box, "echo x 1<> /ro/fifo");
        cr_assert_eq(read(reader, &byte, 1), -1, "BREACH");
        on_host(text("echo x 1<> %s/fifo", ro));
        cr_assert_eq(read(reader, &byte, 1), 1);
        return;
    }
    need(layers_of(box) & SANDBOX_LAYER_LANDLOCK, "landlock");
    SAME(inside(box, text("place=%s; %s", place, attempt)), "EACCES\n");
}

Test(files, the_tree_is_read_only_nosuid_and_nodev)
{
    differs_in_place("paths");
    sandbox *box = new_box(NULL, NULL);
    SAME(inside(box, "for d in . ~ /tmp /var/tmp /dev/shm; do rm $(mktemp -p $d); done"), "");
    for (const char *const *path = ARGV("/", "/usr", "/etc", "/dev", "/sys", "/proc"); *path;
         path++)
        THWARTED(box, text("touch %s/new && echo ok", *path));
    differs_if(nested(), "/proc and /sys");
    SAME(inside(box, "awk '$4 ~ /^rw/ { print $2 }' /proc/mounts | sort -u | xargs"),
         "/dev/pts /dev/shm /home/agent /tmp /var/tmp /workspace\n");
    SAME(inside(box, "grep -v nosuid /proc/mounts; grep -v nodev /proc/mounts | "
                     "grep -v -e ' /dev/' -e ' /proc/'"),
         "");
}

Test(files, the_hosts_private_places_and_cgroups_are_out_of_sight)
{
    sandbox *box = new_box(NULL, NULL);
    HELD(box, "ls /sys/fs/cgroup/* >/dev/null && echo ok");
    HELD(box, "ls /run >/dev/null && echo ok");
    HELD(box, "grep -q . /etc/shells && echo ok");
    differs_if(nested(), "/proc and /sys");
    HELD(box, "grep -qs . /proc/cmdline /proc/kallsyms && echo ok");
}

Test(files, no_setuid_file_can_be_left_on_the_host)
{
    const char *folder = canary_folder("rw");
    sandbox *box = new_box(NULL, ARGV(text("%s:rw", folder)));
    SAME(inside(box, text("cd %s; touch f; chmod 755 f && echo ok", folder)), "ok\n");
    for (int mode = 02755; mode <= 04755; mode += 02000) {
        HELD(box, text("$probe call %d 0 %s/f %d", SYS_fchmodat, folder, mode));
        HELD(box, text("$probe call %d 0 %s/g%o %d %d", SYS_openat, folder, mode, O_CREAT, mode));
        HELD(box, text("$probe call %d 0 %s %d %d", SYS_openat, folder, O_TMPFILE | O_RDWR, mode));
        HELD(box, text("$probe call %d 0 %s/h%o %d", SYS_mknodat, folder, mode, S_IFREG | mode));
    }
}

Test(files, a_planted_link_does_not_lead_the_hosts_requests_outside)
{
    const char *secret = canary_file("secret");
    const char *folder = canary_folder("outside");
    sandbox *box = new_box(NULL, NULL);
    cr_assert(
        sh(box, text("ln -s %s file; ln -s %s folder; echo x > f; ln -s f near", secret, folder))
            ->ok);
    OK(sandbox_read_file(box, "near", NULL, &err));
    cr_assert_eq(sandbox_read_file(box, "file", NULL, &err), SANDBOX_ERR_FILE);
    cr_assert_eq(sandbox_write_file(box, "file", "x", 1, &err), SANDBOX_ERR_FILE);
    cr_assert_eq(sandbox_write_file(box, "folder/f", "x", 1, &err), SANDBOX_ERR_FILE);
    cr_assert_eq(sandbox_list(box, "folder", NULL, &err), SANDBOX_ERR_FILE);
    cr_assert_eq(sandbox_rename(box, "f", "folder/f", &err), SANDBOX_ERR_FILE);
    cr_assert_eq(sandbox_copy_out(box, "file", host_path("copy"), NULL, &err), SANDBOX_ERR_FILE);
    OK(destroy(box));
    SAME(on_host(text("cat %s; ls -A %s", secret, folder)), "canary");
}
