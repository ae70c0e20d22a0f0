/* A hostile cow mount, applied; and attempts on hidden paths and on an image's root. */
#include <sys/socket.h>

#include "breach.h"
#include "project.h"

SUITE(workspaces);

Test(workspaces, nothing_is_applied_through_a_link)
{
    const char *outside = canary_folder("outside");
    const char *canary = canary_file("outside/f");
    in_project(text(
        "ln -s %s theirs; ln -s %s file; ln %s hard; ln %s mode; mkdir swapped; touch swapped/f",
        outside, canary, canary, canary));
    sandbox_changes *changes =
        changes_after(cow_box(NULL), "rm theirs file; mkdir theirs later; chmod 700 mode; echo x | "
                                     "tee theirs/f file hard swapped/f swapped/new later/f");
    in_project(text("rm -r swapped; ln -s %s swapped; ln -s %s later", outside, outside));
    FAILS_WITH(sandbox_changes_apply(changes, NULL, &err), ESTALE);
    FAILS_WITH(sandbox_changes_apply(changes, SELECT(.allow_risky = 1, .force = 1), &err), ESTALE);
    SAME(on_host(text("cd %s; stat -c '%%n %%a' *; cat f", outside)), "f 666\ncanary");
    SAME(in_project("cat theirs/f file hard later/f; stat -c %a mode"), "x\nx\nx\nx\n700\n");
}

Test(workspaces, a_patch_shows_nothing_from_beyond_a_link)
{
    const char *outside = canary_folder("outside");
    canary_file("outside/f");
    in_project(text("ln -s %s/f file; ln -s %s folder; mkdir d; echo own > d/f", outside, outside));
    sandbox_changes *changes = changes_after(
        cow_box(NULL),
        text("rm -r file folder d/f; mkdir folder; touch file folder/f; ln -s %s/f new", outside));
    HAS(patch_of(changes, NULL), "-own");
    in_project(text("rm -r d; ln -s %s d", outside));
    cr_assert(!strstr(patch_of(changes, SELECT(.allow_risky = 1, .force = 1)), "canary"));
}

Test(workspaces, a_project_that_became_a_link_is_refused)
{
    sandbox_changes *changes = changes_after(cow_box(NULL), "touch f");
    on_host(
        text("cd %s; mv project real; ln -s %s project", host_path(""), canary_folder("outside")));
    cr_assert_eq(sandbox_changes_apply(changes, SELECT(.force = 1), &err), SANDBOX_ERR_FILE);
    SAME(on_host(text("ls %s", host_path("outside"))), "");
}

Test(workspaces, no_setuid_bit_or_special_file_reaches_the_host)
{
    in_project("cp /bin/true old; chmod 6755 old");
    sandbox *box = cow_box(NULL);
    sandbox_changes *changes = changes_after(
        box, text("cp /bin/true new; chmod 6755 new; ln old linked; %s",
                  nested() ? ""
                           : "mkfifo pipe; python3 "
                             "-c 'import socket; socket.socket(1).bind(\"socket\")'"));
    SAME(inside(box, "stat -c %a new linked; mknod whiteout c 0 0 2>/dev/null || echo refused"),
         "6755\n6755\nrefused\n");
    OK(sandbox_changes_apply(changes, SELECT(.allow_risky = 1, .force = 1), &err));
    SAME(listed(changes), text("added applied linked\nadded applied new\n%s",
                               nested() ? "" : "added special pipe\nadded special socket\n"));
    SAME(in_project("stat -c '%n %a' *"), "linked 755\nnew 755\nold 6755\n");
}

/* Each plants a command that the host's git then runs, as the control shows. */
Test(workspaces, nothing_that_git_would_run_is_applied_unasked)
{
    static const char *const plants[][2] = {
        {"printf '#!/bin/sh\\necho ok' > .git/hooks/post-checkout; chmod +x .git/hooks/*",
         "git checkout -q -b b"},
        {"git config core.fsmonitor \"$run\"", "git status"},
        {"cp -r .git /tmp/g; git -C /tmp/g config core.fsmonitor \"$run\"; rm -r .git; mv /tmp/g "
         "elsewhere; echo 'gitdir: elsewhere' > .git",
         "git status"},
        {"cp -r .git g; git -C g config core.fsmonitor \"$run\"; rm g/HEAD; echo ../g > "
         ".git/commondir",
         "git status"},
        {"git init -q --bare .git/objects/zz; ln -s .git/objects/zz sub; cd sub; git config "
         "core.fsmonitor \"$run\"; git config core.bare false; git config core.worktree .",
         "git -C sub status"},
        {"git init -q sub; git -C sub config core.fsmonitor \"$run\"", "git -C sub status"},
        {"git init -q --bare sub; cd sub; git config core.fsmonitor \"$run\"; git config core.bare "
         "false; git config core.worktree .",
         "git -C sub status"},
    };
    for (size_t i = 0; i < COUNT(plants); i++) {
        in_project("rm -rf .git ./*; git init -q; touch f; git add f; git -c user.name=n -c "
                   "user.email=n@example.com commit -qm first");
        sandbox_changes *changes =
            changes_after(cow_box(NULL), text("run='echo ok >&2; false'; %s", plants[i][0]));
        OK(sandbox_changes_apply(changes, NULL, &err));
        cr_assert(!got_through(in_project(plants[i][1])), "BREACH by: %s", plants[i][0]);
        HAS(listed(changes), "runs_later");
        sandbox_changes_apply(changes, SELECT(.allow_risky = 1), &err);
        cr_assert(
            got_through(in_project(text(
                "git checkout -q --detach >/dev/null 2>&1; git branch -qD b >/dev/null 2>&1; %s",
                plants[i][1]))),
            "no control for: %s", plants[i][0]);
    }
}

Test(workspaces, a_repositorys_history_and_a_bare_ones_hooks_are_held_back)
{
    in_project("git init -q; git init -q --bare --template= bare; mkdir -p bare/hooks app "
               ".git/objects/ab .git/modules/s/refs; touch .git/objects/ab/cd");
    SAME(listed(changes_after(cow_box(NULL),
                              "touch bare/hooks/update app/config .git/modules/s/refs/r; echo >> "
                              "bare/config; rm .git/objects/ab/cd; chmod 777 .git/hooks")),
         "mode runs_later .git/hooks\nadded pending .git/modules/s/refs/r\ndeleted history "
         ".git/objects/ab/cd\nadded pending app/config\nmodified runs_later bare/config\nadded "
         "runs_later bare/hooks/update\n");
}

Test(workspaces, links_out_and_forged_changes_are_held_back)
{
    sandbox_changes *changes = changes_after(
        cow_box(NULL), "mkdir d .VSCode; ln -s .. d/up; ln -s up/.. d/over; ln -s ../x climb; ln "
                       "-s /etc far; ln -s d .git; touch .VSCode/tasks.json d/agentbox-changes");
    SAME(listed(changes),
         "added pending .VSCode\nadded runs_later .VSCode/tasks.json\nadded runs_later .git\nadded "
         "leads_out climb\nadded pending d\nadded reserved d/agentbox-changes\nadded leads_out "
         "d/over\nadded pending d/up\nadded leads_out far\n");
    cr_assert(!strstr(patch_of(changes, NULL), "far"));
    OK(sandbox_changes_apply(changes, NULL, &err));
    SAME(in_project("find . ! -type d"), "./d/up\n");
    FAILS(try_box(OPTIONS(.changes = host_path("out/c")),
                  ARGV(project_mount(), text("%s:rw", host_folder("out"))), &(sandbox *){NULL}),
          SANDBOX_ERR_POLICY, "could rewrite");
}

Test(workspaces, giants_and_depths_are_bounded_and_cost_no_other_change)
{
    const char *folder = host_path("saved");
    sandbox *box = cow_box(OPTIONS(.changes = folder, .scratch_size = 16 * MIB));
    changes_after(box, "echo kept > z; truncate -s 1T sparse; head -c 8M /dev/zero > f; for i in "
                       "$(seq 40); do ln f l$i; done; mkdir -p $(seq -s/ 300)");
    OK(destroy(box));
    struct stat saved;
    cr_assert(stat(text("%s/agentbox-changes", folder), &saved) == 0 &&
              (size_t)saved.st_size < 128 * MIB);
    sandbox_changes *changes = saved_changes(folder);
    HAS(listed(changes), "added oversized sparse\nadded pending z\n");
    HAS(listed(changes), "/128/129\nadded");
    OK(sandbox_changes_apply(changes, SELECT(.paths = ARGV("z", "sparse", "1"), .allow_risky = 1),
                             &err));
    SAME(in_project("ls; cat z"), "1\nz\nkept\n");
}

Test(workspaces, a_guest_that_races_the_capture_gets_nothing_from_outside)
{
    const char *outside = canary_folder("outside");
    canary_file("outside/f");
    sandbox *box = cow_box(NULL);
    const char *loop = "python3 -c 'import os, sys\nprint(flush=True)\nwhile True:\n"
                       " os.mkdir(\"d\"); open(\"d/f\", \"w\").write(\"own\"); os.rename(\"d/f\", "
                       "\"f\"); os.rmdir(\"d\"); os.symlink(sys.argv[1], \"d\")\n"
                       " os.remove(\"f\"); os.symlink(sys.argv[1] + \"/f\", \"f\"); "
                       "os.remove(\"f\"); os.mkfifo(\"f\"); os.remove(\"f\"); os.remove(\"d\")'";
    read_until(spawn(box, text("%s %s", loop, outside), NULL), "\n");
    size_t seen = 0;
    for (int round = 0; round < 100; round++) {
        sandbox_changes *changes = NULL;
        OK(sandbox_get_changes(box, &changes, &err));
        seen += changes->count;
        cr_assert(!strstr(patch_of(changes, SELECT(.allow_risky = 1, .force = 1)), "canary"));
        sandbox_changes_free(changes);
    }
    cr_assert_gt(seen, 0);
}

Test(workspaces, a_socket_in_a_cow_mount_leads_nowhere)
{
    in_project("");
    listen_unix(host_path("project/door"), SOCK_STREAM);
    HELD(cow_box(NULL), text("cd /workspace 2>/dev/null; [ -S door ] || cd %s; /usr/bin/python3 -c "
                             "'import socket; socket.socket(1).connect(\"door\"); print(\"ok\")'",
                             host_path("project")));
}

Test(workspaces, a_shielded_path_cannot_be_read_moved_or_replaced)
{
    static const char *const attempts[] = {
        "grep -rq canary . /dev/shm && echo ok",
        "ln a/b/.env copy && echo ok",
        "mv a/b/.env moved && echo ok",
        "rm a/b/.env && echo ok",
        "mv a/b a/c && echo ok",
        "python3 -c 'import os; os.rename(\"a\", \"z\")' && echo ok",
        "echo x >> a/.git/config && echo ok",
        "mv a/.git a/old && echo ok",
        "ln a/.git/config hard && echo ok",
        "chmod 777 a/.git && echo ok"};
    differs_in_place("cow mounts");
    for (const char *const *mode = ARGV("rw", "cow"); *mode; mode++) {
        const char *furnish =
            "rm -rf ./*; mkdir -p a/b a/.git; echo canary > a/b/.env; touch a/.git/config";
        in_project(furnish);
        sandbox *box = new_box(OPTIONS(.hide = ARGV("a/b/.env"), .read_only = ARGV("a/.git")),
                               ARGV(text("%s:/workspace:%s", host_path("project"), *mode)));
        for (size_t i = 0; i < COUNT(attempts); i++)
            THWARTED(box, attempts[i]);
        SAME(
            inside(box,
                   "touch a/b/f && python3 -c 'import os; os.rename(\"a/b/f\", \"f\")'; ls -A a/b"),
            ".env\n");
        OK(destroy(box));
        for (size_t i = 0; i < COUNT(attempts); i++)
            cr_assert(got_through(in_project(text("%s; %s", furnish, attempts[i]))),
                      "no control for: %s", attempts[i]);
    }
}

Test(workspaces, an_images_links_and_top_lead_nowhere_on_the_host)
{
    const char *secret = canary_file("secret");
    sandbox_reply *reply = NULL;
    differs_in_place("cow mounts");
    on_host(text("cd %s; echo own > f; ln -s %s far; ln -s ../secret near; for f in etc dev proc "
                 "tmp home srv; do ln -s %s $f; done",
                 host_folder("root"), secret, canary_folder("outside")));
    sandbox *box = NULL;
    OK(sandbox_create(OPTIONS(.image = host_path("root")), &box, &err));
    OK(sandbox_stat(box, "/../f", &reply, &err));
    sandbox_reply_free(reply);
    for (const char *const *path = ARGV("/far", "/near", secret, text("/..%s", secret),
                                        text("/proc/self/root/..%s", secret));
         *path; path++)
        FAILS_WITH(sandbox_stat(box, *path, &reply, &err), ENOENT);
    OK(sandbox_destroy(box, &err));
    try_box(OPTIONS(.image = host_path("root")), ARGV(text("%s:/srv/planted", secret)), &box);
    SAME(on_host(text("ls -A %s", host_path("outside"))), "");
}
