/* Listing, showing, applying and discarding what a guest changed. */
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "project.h"

SUITE(changes);

#define RUN "$agentbox run --mount .:/workspace:cow --changes ../saved "

Test(changes, are_listed_by_kind_and_a_mere_touch_is_none)
{
    in_project("mkdir -p d/e remade; for f in a b c same d/e/f remade/old remade/same; do echo $f "
               "> $f; done");
    sandbox_changes *changes =
        changes_after(cow_box(NULL), "echo more >> a; chmod +x b; rm -r c d remade; mkdir c remade "
                                     "d.x; touch same; echo remade/same > remade/same");
    SAME(changes->root, host_path("project"));
    SAME(listed(changes),
         "modified pending a\nmode pending b\nmodified pending c\ndeleted pending d\ndeleted "
         "pending d/e\ndeleted pending d/e/f\nadded pending d.x\ndeleted pending remade/old\n");
    cr_assert(changes->list[0]->size == 7 && changes->list[1]->mode == (S_IFREG | 0755) &&
              changes->list[1]->old_mode == (S_IFREG | 0644) && changes->list[3]->mode == 0);
}

Test(changes, the_patch_has_the_shortest_hunks)
{
    in_project("seq 30 > f; cp f ../old");
    const char *edit = "sed -i -e 2d -e 9s/^/x/ -e '20a new' f";
    const char *patch = patch_of(changes_after(cow_box(NULL), edit), NULL);
    SAME(patch, text("diff --git a/f b/f\n--- a/f\n+++ b/f\n%s",
                     in_project(text("%s; diff -u ../old f | tail -n +3", edit))));
}

Test(changes, a_text_that_differs_everywhere_still_gives_a_patch)
{
    in_project("seq 200000 > f; cp -a . ../copy");
    const char *edit = "sed -i s/7$/x/ f";
    host_file("patch", patch_of(changes_after(cow_box(NULL), edit), NULL));
    SAME(in_project(
             text("git apply ../patch; cd ../copy; %s; cmp f ../project/f && echo same", edit)),
         "same\n");
}

Test(changes, chosen_paths_are_applied_with_the_folders_that_they_need)
{
    in_project("mkdir old; touch old/a old/b");
    sandbox_changes *changes =
        changes_after(cow_box(NULL), "mkdir -p d/e dd; touch d/e/f d/g dd/h; rm -r old");
    FAILS(sandbox_changes_apply(changes, SELECT(.paths = ARGV("dd", "d/no")), &err),
          SANDBOX_ERR_POLICY, "no change at 'd/no'");
    OK(sandbox_changes_apply(changes, SELECT(.paths = ARGV(NULL)), &err));
    SAME(in_project("ls"), "old\n");
    SAME(patch_of(changes, SELECT(.paths = ARGV("dd/"))),
         "diff --git a/dd/h b/dd/h\nnew file mode 100644\n");
    OK(sandbox_changes_apply(changes, SELECT(.paths = ARGV("./d/e", host_path("project/old/a"))),
                             &err));
    SAME(in_project("find * | sort"), "d\nd/e\nd/e/f\nold\nold/b\n");
    HAS(listed(changes), "added applied d/e/f\nadded pending d/g\n");
}

Test(changes, a_file_that_changed_on_the_host_is_refused_and_the_rest_applied)
{
    in_project(
        "mkdir d gone; for f in early late removed fine d/old gone/f; do echo old > $f; done");
    sandbox *box = cow_box(NULL);
    in_project("cp -p early ../time; echo OLD > early; touch -r ../time early");
    sandbox_changes *changes = changes_after(
        box, "for f in early late fine both gone/new; do echo guest > $f; done; rm -r removed d");
    in_project("for f in late removed both d/new; do echo host > $f; done; rm -r gone");
    FAILS_WITH(sandbox_changes_apply(changes, NULL, &err), ESTALE);
    HAS(err.message, "6 of the changes");
    SAME(listed(changes), "added conflict both\ndeleted conflict d\ndeleted applied "
                          "d/old\nmodified conflict early\nmodified applied fine\nadded conflict "
                          "gone/new\nmodified conflict late\ndeleted conflict removed\n");
    SAME(in_project("cat early late removed both d/new fine"),
         "OLD\nhost\nhost\nhost\nhost\nguest\n");

    FAILS_WITH(sandbox_changes_apply(changes, SELECT(.force = 1), &err), ESTALE);
    SAME(in_project("cat early late both gone/new d/new; test -e removed || echo gone"),
         "guest\nguest\nguest\nguest\nhost\ngone\n");
}

Test(changes, a_folder_that_the_host_moved_in_is_a_conflict)
{
    in_project("mkdir build src ../thesis ../new; touch ../thesis/one src/a ../new/a; touch -d @5 "
               "../thesis ../new");
    sandbox *box = cow_box(NULL);
    in_project("mv ../thesis build; mv src ../old; mv ../new src");
    FAILS_WITH(
        sandbox_changes_apply(changes_after(box, "rm -r build; echo guest > src/a"), NULL, &err),
        ESTALE);
    SAME(in_project("cat build/thesis/one src/a"), "");
}

Test(changes, a_file_moved_to_where_it_is_held_back_stays)
{
    in_project(
        "mkdir d; truncate -s 200M d/disk; mkfifo d/pipe; ln -s /etc d/link; echo > d/plain");
    sandbox_changes *changes = changes_after(cow_box(NULL), "mv d e");
    OK(sandbox_changes_apply(changes, NULL, &err));
    SAME(in_project("echo */*"), "d/disk d/link d/pipe e/plain\n");
    OK(sandbox_changes_apply(changes, SELECT(.allow_risky = 1, .force = 1), &err));
    SAME(in_project("echo */*"), "d/disk d/pipe e/link e/plain\n");
}

Test(changes, a_rename_that_is_cut_short_loses_no_file)
{
    in_project("mkdir d; cd d; seq 3000 | xargs touch");
    sandbox *box = cow_box(OPTIONS(.changes = host_path("saved")));
    spawn(box, "mv d e", NULL);
    sh(box, "until [ -e e ] || [ -n \"$(ls moving-* 2>/dev/null)\" ]; do :; done");
    OK(destroy(box));
    OK(sandbox_changes_apply(saved_changes(host_path("saved")), NULL, &err));
    SAME(in_project("find . -type f | wc -l"), "3000\n");
}

Test(changes, two_names_of_one_file_are_applied_one_by_one)
{
    in_project("touch a; ln a b");
    sandbox_changes *changes = changes_after(cow_box(NULL), "echo a > a; echo b > b");
    OK(sandbox_changes_apply(changes, SELECT(.paths = ARGV("a")), &err));
    OK(sandbox_changes_apply(changes, NULL, &err));
    SAME(in_project("cat a b"), "a\nb\n");
}

Test(changes, a_file_that_cannot_be_saved_costs_no_other)
{
    const char *small = host_folder("small");
    need(geteuid() == 0, "root");
    cr_assert(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
    cr_assert_eq(mount("tmpfs", small, "tmpfs", 0, "size=1m"), 0);
    sandbox *box = cow_box(OPTIONS(.changes = small));
    cr_assert(sh(box, "echo > a; head -c 2M /dev/zero > large; echo > z")->ok);
    FAILS(destroy(box), SANDBOX_ERR_CAPACITY, "didn't fit");
    SAME(listed(saved_changes(small)), "added pending a\nadded oversized large\nadded pending z\n");
    umount2(small, MNT_DETACH);
}

Test(changes, a_live_sandbox_can_be_applied_again_and_again)
{
    in_project("echo 0 > f");
    sandbox *box = cow_box(NULL);
    for (int round = 1; round <= 3; round++) {
        OK(sandbox_changes_apply(changes_after(box, text("echo %d | tee -a f new", round)), NULL,
                                 &err));
        SAME(listed(changes_after(box, "true")), "");
    }
    SAME(in_project("cat f new; echo host > f"), "0\n1\n2\n3\n1\n2\n3\n");
    FAILS_WITH(sandbox_changes_apply(changes_after(box, "echo 4 >> f"), NULL, &err), ESTALE);
}

Test(changes, closed_files_and_folders_are_applied)
{
    in_project("mkdir fixed; chmod 555 fixed");
    sandbox_changes *changes = changes_after(
        cow_box(NULL),
        "mkdir d; echo x > d/f; chmod 0 d/f d; chmod 755 fixed; touch fixed/new; chmod 555 fixed");
    for (int again = 0; again < 2; again++)
        OK(sandbox_changes_apply(changes, NULL, &err));
    SAME(in_project("stat -c '%a %s' d/f; stat -c %a d fixed; ls fixed"), "0 2\n500\n555\nnew\n");
}

Test(changes, what_root_applies_belongs_to_the_projects_owner)
{
    need(geteuid() == 0, "root");
    in_project("touch old; chown -R 4242:4343 .");
    OK(sandbox_changes_apply(changes_after(cow_box(NULL), "mkdir d; echo > old; ln -s ../old d/l"),
                             NULL, &err));
    SAME(in_project("stat -c %u:%g old d d/l | uniq"), "4242:4343\n");
}

Test(changes, several_mounts_share_a_root)
{
    sandbox *box = new_box(NULL, ARGV(project_mount(), text("%s:/lib2:cow", host_folder("pro"))));
    sandbox_changes *changes = changes_after(box, "touch a /lib2/b; ln -s ../pro/b across");
    SAME(text("%s/", changes->root), host_path(""));
    SAME(listed(changes),
         "added pending pro/b\nadded pending project/a\nadded leads_out project/across\n");
}

Test(changes, are_saved_however_the_sandbox_ends_and_never_overwritten)
{
    sandbox *box = NULL;
    sandbox_changes *changes = NULL;
    const char *folder = host_path("new/saved");
    FAILS(try_box(OPTIONS(.changes = folder), NULL, &box), SANDBOX_ERR_POLICY, "no mount is cow");
    FAILS(sandbox_get_changes(new_box(NULL, NULL), &changes, &err), SANDBOX_ERR_POLICY, "has none");
    box = cow_box(OPTIONS(.changes = folder, .lifetime = 1.5));
    FAILS(sandbox_changes_open(folder, &changes, &err), SANDBOX_ERR_FILE, "still running");
    FAILS(try_box(OPTIONS(.changes = folder), ARGV(project_mount()), &(sandbox *){NULL}),
          SANDBOX_ERR_POLICY, "another sandbox");
    ENDED(sh(box, "touch f; sleep 100"), SANDBOX_REASON_TIMEOUT, 124);
    OK(destroy(box));
    FAILS(try_box(OPTIONS(.changes = folder), ARGV(project_mount()), &box), SANDBOX_ERR_POLICY,
          "haven't been applied");
    SAME(listed(changes = saved_changes(folder)), "added pending f\n");

    OK(sandbox_changes_apply(changes, NULL, &err));
    for (int again = 0; again < 2; again++)
        OK(destroy(cow_box(OPTIONS(.changes = folder))));
    SAME(listed(saved_changes(folder)), "");
    OK(sandbox_changes_discard(folder, &err));
    FAILS_WITH(sandbox_changes_open(folder, &changes, &err), ENOENT);
    SAME(on_host(text("ls %s", host_path("new"))), "");
}

Test(changes, are_saved_when_the_caller_is_killed)
{
    SAME(in_project("mkfifo ../ready; " RUN
                    "sh -c 'touch f; echo; sleep 100' > ../ready & read x < ../ready; kill -9 $!; "
                    "flock ../saved $agentbox diff ../saved --list"),
         "added     pending   f\n");
}

Test(changes, an_apply_that_is_killed_leaves_whole_files_and_can_be_repeated)
{
    const char *folder = host_path("saved");
    const char *sums = "cksum * | cut -d' ' -f1 | sort -u | wc -l";
    in_project("for i in $(seq 100 299); do yes old | head -c 100000 > $i; done; " RUN
               "sh -c 'for f in *; do yes new | head -c 200000 > $f; done'");
    pid_t child = fork();
    if (child == 0)
        _exit(sandbox_changes_apply(saved_changes(folder), NULL, NULL) < 0);
    /* It is stopped between looks, so that it can't finish unseen. */
    for (struct stat first = {0}; first.st_size != 200000; stat(host_path("project/110"), &first))
        cr_assert(kill(child, SIGCONT) == 0 && usleep(100) == 0 && kill(child, SIGSTOP) == 0 &&
                  waitpid(child, NULL, WUNTRACED) == child);
    cr_assert(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
    SAME(in_project(sums), "2\n");
    SAME(in_project(text("$agentbox apply ../saved > /dev/null; %s; ls -A | wc -l", sums)),
         "1\n200\n");
}

Test(changes, a_limit_on_file_size_is_an_error_and_no_signal)
{
    sandbox_changes *changes = changes_after(cow_box(NULL), "head -c 2000000 /dev/zero > f");
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB, RLIM_INFINITY}), 0);
    FAILS_WITH(sandbox_changes_apply(changes, NULL, &err), EFBIG);
    SAME(in_project("ls -A"), "");
}

/* As version 1 wrote it. It must open in every later release. */
static const char *write_version_1(const char *path, const char *more)
{
    const char *script = "import struct, sys\n"
                         "def record(kind, path, mode, data): return struct.pack('<4I2Q3qQ', kind, "
                         "len(path), mode, 0, len(data), 0, 5 * 10**9, 0, 0, 0) + path + data\n"
                         "file = struct.pack('<24sqQ', b'agentbox-changes 1\\n', 1, 1)\n"
                         "file += record(1, sys.argv[1].encode(), 0, b'') + record(2, "
                         "sys.argv[2].encode(), 0o100640, b'hi')\n";
    host_file("write.py",
              text("%s%s\nopen('../agentbox-changes', 'wb').write(file)\n", script, more));
    SAME(in_project(text("/usr/bin/python3 -IS ../write.py $PWD '%s'", path)), "");
    return host_path("");
}

Test(changes, a_stored_file_opens_and_a_damaged_one_is_refused)
{
    static const char *const damage[][3] = {
        {"../f", "", "damaged"},
        {"/f", "", "damaged"},
        {"a//f", "", "damaged"},
        {"", "", "damaged"},
        {"f", "file = file[:-1]", "cut short"},
        {"f", "file = file[:-67]", "cut short"},
        {"f", "file = b''", "cut short"},
        {"f", "file = file.replace(b's 1', b's 2', 1)", "later version"},
        {"f", "file = bytes(99)", "no changes"}};
    sandbox_changes *changes = NULL;
    for (size_t i = 0; i < COUNT(damage); i++)
        FAILS(sandbox_changes_open(write_version_1(damage[i][0], damage[i][1]), &changes, &err),
              SANDBOX_ERR_FILE, damage[i][2]);
    OK(sandbox_changes_apply(saved_changes(write_version_1("f", "")), NULL, &err));
    SAME(in_project("stat -c '%a %Y' f; cat f"), "640 5\nhi");
}

Test(changes, the_command_shows_applies_and_discards)
{
    in_project("git init -q; echo old > f; echo old > g; " RUN
               "sh -c 'echo new | tee f g .git/hooks/pre-push; printf \"\\033[2J\\n\" > \"$(printf "
               "\"e\\033\\377\")\"'; echo host > g");
    SAME(in_project("$agentbox diff ../saved --list"),
         "added     held      .git/hooks/pre-push\nadded     pending   e\\x1b\\xff\nmodified  "
         "pending   f\nmodified  conflict  g\n");
    SAME(in_project("$agentbox diff --json ../saved | /usr/bin/python3 -c 'import json, os, sys; "
                    "print(os.fsencode(json.load(sys.stdin)[\"changes\"][1][\"path\"]))'"),
         "b'e\\x1b\\xff'\n");
    HAS(in_project("/usr/bin/python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' $agentbox diff "
                   "../saved"),
        "+\\x1b[2J");
    SAME(in_project("$agentbox diff ../saved 2>/dev/null | git apply --numstat"),
         "1\t0\t\"e\\033\\377\"\n1\t1\tf\n");
    const char *said = in_project("$agentbox apply ../saved; echo $?; cat f g");
    HAS(said, ".git/hooks/pre-push: held back");
    HAS(said, "g: refused");
    HAS(said, text("2 of 4 changes are applied to %s\n1\nnew\nhost\n", host_path("project")));
    HAS(in_project("$agentbox apply ../saved --force --allow-risky g .git; echo $?; cat g "
                   ".git/hooks/pre-push"),
        "\n0\nnew\nnew\n");
    HAS(in_project("$agentbox discard ../saved; $agentbox diff ../saved; echo $?"),
        "No such file or directory\n125\n");
}

Test(changes, the_command_warns_where_git_would_skip_the_patch)
{
    in_project("git init -q ..; " RUN "touch f");
    HAS(in_project("$agentbox diff ../saved"), "git apply --directory=project\n");
    SAME(in_project("$agentbox diff ../saved 2>/dev/null | git apply --directory=project; ls"),
         "f\n");
}

Test(changes, a_policy_file_names_them_all)
{
    host_file("policy", "mount = project:/workspace:COW\nchanges = saved\nhide = .env\nread-only = "
                        "kept\nvolume = v:/v\ndata_folder = data\n");
    SAME(in_project("echo secret | tee .env other > kept; $agentbox run --policy ../policy --hide "
                    "other --audit ../log sh -c 'cat .env other; rm kept; touch f /v/f' 2>&1 | cut "
                    "-d: -f3; $agentbox diff ../saved --list; ls ../data/*/*/v/files"),
         " Device or resource busy\nadded     pending   f\nf\n");
    SAME(in_log("[(p['mounts'][1]['mode'], p['hide'][1:], p['read_only']) for p in "
                "[R[0]['policy']]][0]"),
         "('cow', ['/workspace/.env', '/v/other', '/v/.env'], ['/workspace/kept', '/v/kept'])");
}
