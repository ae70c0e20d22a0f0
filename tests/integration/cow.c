/* What a guest meets in a cow mount. */
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/utsname.h>

#include "project.h"

SUITE(cow);

#define RENAME "python3 -c 'import os, sys; os.rename(*sys.argv[1:])' "

Test(cow, takes_writes_and_leaves_the_host_untouched)
{
    const char *state = "find . -printf '%p %m %s %T@ %C@\\n' | sort; cat kept";
    const char *before =
        in_project(text("mkdir d; echo old > kept; echo x > d/gone; chmod 750 .; %s", state));
    sandbox *box = cow_box(NULL);
    SAME(inside(box,
                "echo new >> kept; rm -r d; mkdir e; chmod 600 kept; cat kept; ls; stat -c %a ."),
         "old\nnew\ne\nkept\n750\n");
    SAME(inside(cow_box(NULL), "cat kept; ls"), "old\nd\nkept\n");
    OK(destroy(box));
    SAME(in_project(state), before);
}

Test(cow, git_and_a_build_work_and_their_results_apply)
{
    differs_if(in_gvisor(), "cow mounts");
    in_project("git init -q; mkdir src; echo 'int main(void) { return 3; }' > src/main.c; "
               "printf 'app: lib/main.c\\n\\tcc $< -o $@\\n' > Makefile; git add .; "
               "git -c user.name=n -c user.email=n@example.com commit -qm first");
    sandbox_changes *changes =
        changes_after(cow_box(NULL), "git mv src lib; sed -i s/3/7/ lib/main.c; make -s; git add "
                                     "lib; git commit -qm second; git gc -q");
    OK(sandbox_changes_apply(changes, NULL, &err));
    cr_assert(!strstr(listed(changes), "runs_later"), "%s", listed(changes));
    SAME(in_project("git fsck; git log --format=%s; git status --short; ./app; echo $?"),
         "second\nfirst\n?? app\n7\n");
}

Test(cow, a_folder_can_be_renamed_by_a_program_or_a_request)
{
    differs_if(in_gvisor(), "cow mounts");
    in_project("mkdir -p a/b/c d/e f g; echo x > a/b/c/x; touch d/e/y f/z; chmod 555 a/b; touch -d "
               "@5 a/b");
    for (uint64_t explain = 0; explain < 2; explain++) {
        sandbox *box = cow_box(OPTIONS(.explain = explain));
        SAME(inside(box, RENAME "a/ g/n; cat g/n/b/c/x; stat -c '%a %Y' g/n/b"), "x\n555 5\n");
        HAS(inside(box, RENAME "d f"), "Directory not empty");
        HAS(inside(box, RENAME "f /tmp/f"), "cross-device");
        OK(sandbox_call(box, REQUEST(.action = SANDBOX_ACTION_RENAME, .path = "f", .target = "h"),
                        NULL, &err));
        SAME(inside(box, "find d h; ls -A"), "d\nd/e\nd/e/y\nh\nh/z\nd\ng\nh\n");
        cr_assert(!strstr(listed(changes_after(box, "true")), " d"));
    }
}

Test(cow, a_rename_that_does_not_fit_loses_nothing)
{
    in_project("mkdir d; for i in 1 2 3 4 5 6; do head -c 1000000 /dev/zero > d/$i; done");
    sandbox *box = cow_box(OPTIONS(.scratch_size = 3 * MIB));
    HAS(inside(box, RENAME "d e"), "cross-device");
    SAME(inside(box, "ls -A; cat d/* | wc -c"), "d\n6000000\n");
    SAME(listed(changes_after(box, "true")), "");
}

Test(cow, writes_count_against_the_scratch_size)
{
    in_project("head -c 9000000 /dev/zero > large");
    sandbox *box = cow_box(OPTIONS(.scratch_size = 4 * MIB));
    SAME(inside(box, "head -c 3000000 large > fits && echo fits"), "fits\n");
    const sandbox_result *result = sh(box, "cp large more");
    HAS(result->err.data, "No space left");
    cr_assert(result->limits_hit & SANDBOX_LIMIT_SCRATCH_SIZE);
}

Test(cow, a_file_of_another_owner_is_explained)
{
    need(geteuid() == 0, "root");
    in_project(
        "mkdir d; touch ours theirs d/ours; chown 4242 theirs; chgrp 4242 d; chmod 666 theirs");
    sandbox *box = cow_box(NULL);
    cr_assert(sh(box, "echo > ours")->ok);
    for (const char *const *path = ARGV("theirs", "d/ours"); *path; path++) {
        HAS(sh(box, text("echo > %s", *path))->message, "another owner or group");
        FAILS(sandbox_write_file(box, *path, "", 0, &err), SANDBOX_ERR_FILE,
              "another owner or group");
    }
}

Test(cow, what_an_overlay_cannot_do_is_refused_by_name)
{
    sandbox *box = NULL;
    in_project("mkdir inner");
    FAILS(try_box(NULL, ARGV(text("%s:/f:cow", host_file("f", ""))), &box), SANDBOX_ERR_POLICY,
          "only a folder");
    FAILS(
        try_box(NULL, ARGV(project_mount(), text("%s:/in:cow", host_path("project/inner"))), &box),
        SANDBOX_ERR_POLICY, "overlaps");
    FAILS(try_box(OPTIONS(.isolation = SANDBOX_ISOLATION_LANDLOCK), ARGV(project_mount()), &box),
          SANDBOX_ERR_UNAVAILABLE, "cow needs the namespaces level");
    if (geteuid() != 0) {
        FAILS(try_box(NULL, ARGV("/usr/include:/workspace:cow"), &box), SANDBOX_ERR_POLICY,
              "another owner");
        return;
    }
    cr_assert(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
    cr_assert_eq(mount("tmpfs", host_path("project/inner"), "tmpfs", 0, NULL), 0);
    FAILS(try_box(NULL, ARGV(project_mount()), &box), SANDBOX_ERR_POLICY, "mounted beneath it");
    umount2(host_path("project/inner"), MNT_DETACH);
}

/* tests/guest/suite runs this one on both sides of that. */
Test(cow, takes_linux_6_6)
{
    struct utsname system;
    sandbox *box = NULL;
    cr_assert_eq(uname(&system), 0);
    if (strverscmp(system.release, "6.6") < 0)
        FAILS(try_box(NULL, ARGV(project_mount()), &box), SANDBOX_ERR_UNAVAILABLE, "Linux 6.6");
    else
        SAME(listed(changes_after(cow_box(NULL), "touch f")), "added pending f\n");
}

Test(cow, other_mounts_can_lie_in_it_and_are_no_changes)
{
    sandbox *box =
        new_box(NULL, ARGV(project_mount(), text("%s:/workspace/out:rw", host_folder("out")),
                           text("%s:/workspace/f", host_file("f", "file\n"))));
    SAME(listed(changes_after(box, "cp f out/copy; cp f copy")), "added pending copy\n");
    SAME(read_host(host_path("out/copy")), "file\n");
}

Test(cow, each_sandbox_of_a_pool_has_changes_of_its_own)
{
    differs_if(in_gvisor(), "cow mounts");
    sandbox_pool *pool = NULL;
    sandbox_mount mount = {sizeof mount, .spec = project_mount()};
    in_project("mkdir d; touch d/f");
    FAILS(try_pool(OPTIONS(.mounts = &mount, .mount_count = 1, .changes = host_path("c")), NULL,
                   &pool),
          SANDBOX_ERR_POLICY, "can't share");
    pool = new_pool(OPTIONS(.mounts = &mount, .mount_count = 1),
                    POOLING(.pool_size = 2, .preload = ARGV("json")));
    sandbox *first = acquire(pool, NULL);
    value_of(first, "import os; os.rename('d', 'e')");
    SAME(listed(changes_after(acquire(pool, NULL), "echo > d/f")), "modified pending d/f\n");
    SAME(listed(changes_after(first, "true")),
         "deleted pending d\ndeleted pending d/f\nadded pending e\nadded pending e/f\n");
}

static void check_random_edits(int seed)
{
    const char *edits = text("/usr/bin/python3 -IS %s", kit("edits.py"));
    const char *edit = text("%s edit %d 60", edits, seed);
    in_project(text("rm -rf ../direct ../patched ./*; %s edit base%d 120; cp -r --preserve=mode . "
                    "../direct; rm -rf ./*; cp -a ../direct/. .; cp -a . ../patched; find "
                    "../patched -mindepth 1 -type d -empty -delete",
                    edits, seed));
    sandbox *box = cow_box(NULL);
    SAME(inside(box, edit), in_project(text("cd ../direct; %s", edit)));
    sandbox_changes *changes = changes_after(box, "true");
    OK(destroy(box));
    host_file("patch", patch_of(changes, SELECT(.allow_risky = 1)));
    SAME(in_project(
             text("cd ../patched; git apply --whitespace=nowarn ../patch; %s show git", edits)),
         in_project(text("cd ../direct; %s show git", edits)));
    for (int again = 0; again < 2; again++)
        OK(sandbox_changes_apply(changes, SELECT(.allow_risky = 1), &err));
    SAME(in_project(text("%s show", edits)), in_project(text("cd ../direct; %s show", edits)));
    SAME(patch_of(changes, SELECT(.allow_risky = 1, .force = 1)), "");
}

/* AGENTBOX_TEST_SEEDS runs more of them. */
Test(cow, random_edits_once_applied_equal_the_same_edits_made_directly)
{
    differs_if(in_gvisor(), "cow mounts");
    for (long seed = strtol(getenv("AGENTBOX_TEST_SEEDS")
                                ?: nested() ? "1"
                                            : "12",
                            NULL, 10);
         seed > 0; seed--)
        check_random_edits((int)seed);
}
