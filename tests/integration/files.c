#include <stdlib.h>
#include <sys/statvfs.h>

#include "support.h"

SUITE(files);

static const char *content_of(sandbox *box, const char *path)
{
    sandbox_reply *reply = NULL;
    OK(sandbox_read_file(box, path, &reply, &err));
    const char *content = text("%s", reply->data);
    sandbox_reply_free(reply);
    return content;
}

Test(files, write_makes_parents_and_the_guest_sees_it)
{
    sandbox *box = new_box(NULL, NULL);
    OK(sandbox_write_file(box, "a/b/c", "first, and longer", 17, &err));
    OK(sandbox_write_file(box, "a/b/c", "one", 3, &err));
    OK(sandbox_call(box,
                    REQUEST(.action = SANDBOX_ACTION_WRITE,
                            .path = text("%s/a/b/c", workspace_of(box)), .data = "two", .length = 3,
                            .flags = SANDBOX_REQUEST_APPEND, .mode = 0750),
                    NULL, &err));
    OK(sandbox_write_file(box, "empty", NULL, 0, &err));
    SAME(inside(box, "cat a/b/c empty; stat -c ' %a' a/b/c; [ -O a/b/c ] && echo own"),
         "onetwo 750\nown\n");
    SAME(content_of(box, "a/b/c"), "onetwo");
    SAME(content_of(box, "empty"), "");
}

Test(files, stat_and_list_describe_entries)
{
    sandbox_reply *reply = NULL;
    sandbox *box = new_box(NULL, NULL);
    cr_assert(sh(box, "mkdir z; printf abc > 'a\n\377'; touch -d @1000 a*; ln -s z m")->ok);
    OK(sandbox_list(box, ".", &reply, &err));
    const sandbox_entry *const *entry = reply->entries;
    cr_assert(reply->count == 3 && strcmp(entry[0]->name, "a\n\377") == 0 && entry[0]->size == 3);
    cr_assert(entry[0]->mtime_ns == 1000000000000 && entry[0]->mode == (S_IFREG | 0644));
    cr_assert(S_ISLNK(entry[1]->mode) && strcmp(entry[1]->target, "z") == 0 &&
              S_ISDIR(entry[2]->mode));
    sandbox_reply_free(reply);

    OK(sandbox_stat(box, "m", &reply, &err));
    cr_assert(reply->count == 1 && S_ISDIR(reply->entries[0]->mode));
    sandbox_reply_free(reply);
    OK(sandbox_call(
        box, REQUEST(.action = SANDBOX_ACTION_STAT, .path = "m", .flags = SANDBOX_REQUEST_NOFOLLOW),
        &reply, &err));
    cr_assert(S_ISLNK(reply->entries[0]->mode));
    sandbox_reply_free(reply);

    cr_assert(sh(box, "cd z; seq 5000 | xargs touch")->ok);
    OK(sandbox_list(box, "z", &reply, &err));
    cr_assert_eq(reply->count, 5000);
    sandbox_reply_free(reply);
    FAILS_WITH(sandbox_call(box,
                            REQUEST(.action = SANDBOX_ACTION_LIST, .path = "z", .max_size = 1000),
                            &reply, &err),
               EFBIG);
}

Test(files, folders_are_made_renamed_and_removed)
{
    sandbox *box = new_box(NULL, NULL);
    FAILS_WITH(sandbox_mkdir(box, "a/b", 0, &err), ENOENT);
    OK(sandbox_mkdir(box, "a/b/", SANDBOX_REQUEST_RECURSIVE, &err));
    OK(sandbox_mkdir(box, "a/b", SANDBOX_REQUEST_RECURSIVE, &err));
    FAILS_WITH(sandbox_mkdir(box, "a/b", 0, &err), EEXIST);
    cr_assert(sh(box, "mkdir kept; touch kept/f a/b/f; ln -s ../kept a/link")->ok);
    OK(sandbox_rename(box, "a", "c", &err));
    FAILS_WITH(sandbox_remove(box, "c", 0, &err), ENOTEMPTY);
    FAILS_WITH(sandbox_remove(box, "c/..", SANDBOX_REQUEST_RECURSIVE, &err), EINVAL);
    OK(sandbox_remove(box, "c", SANDBOX_REQUEST_RECURSIVE, &err));
    SAME(inside(box, "find . | sort"), ".\n./kept\n./kept/f\n");
}

Test(files, errors_are_the_guests_own)
{
    sandbox *box = new_box(OPTIONS(.scratch_size = MIB), NULL);
    cr_assert(sh(box, "touch locked; chmod 0 locked; ln -s loop loop")->ok);
    FAILS_WITH(sandbox_read_file(box, "missing", NULL, &err), ENOENT);
    HAS(err.message, "read missing: No such file");
    FAILS_WITH(sandbox_read_file(box, "locked", NULL, &err), EACCES);
    FAILS_WITH(sandbox_read_file(box, "loop", NULL, &err), ELOOP);
    FAILS_WITH(sandbox_read_file(box, ".", NULL, &err), EISDIR);
    FAILS_WITH(sandbox_list(box, "locked", NULL, &err), ENOTDIR);
    struct statvfs etc;
    cr_assert_eq(statvfs("/etc", &etc), 0);
    FAILS_WITH(sandbox_write_file(box, "/etc/new", "x", 1, &err),
               in_place() && !(etc.f_flag & ST_RDONLY) ? EACCES : EROFS);
    differs_in_place("scratch space");
    FAILS_WITH(sandbox_write_file(box, "big", pattern(4 * MIB), 4 * MIB, &err), ENOSPC);
    FAILS(sandbox_read_file(box, NULL, NULL, &err), SANDBOX_ERR_POLICY, "NULL");
}

Test(files, what_the_guest_planted_cannot_redirect_hang_or_exhaust)
{
    const char *secret = host_file("secret", "canary");
    sandbox *box = new_box(NULL, NULL);
    cr_assert(
        sh(box, text("ln -s %s link; mkfifo fifo; ln -s /dev/zero endless; truncate -s 1T sparse; "
                     "ln -s /proc/self/exe exe; ln -s /proc/self/maps maps; echo fine > plain; "
                     "ln -s plain good",
                     secret))
            ->ok);
    SAME(content_of(box, "good"), "fine\n");
    FAILS_WITH(sandbox_read_file(box, "link", NULL, &err), UNREACHABLE);
    FAILS_WITH(sandbox_write_file(box, "link", "x", 1, &err), UNREACHABLE);
    SAME(read_host(secret), "canary");
    FAILS_WITH(sandbox_read_file(box, "fifo", NULL, &err), EINVAL);
    FAILS_WITH(sandbox_write_file(box, "fifo", "x", 1, &err), EINVAL);
    FAILS_WITH(sandbox_read_file(box, "endless", NULL, &err), EINVAL);
    FAILS_WITH(sandbox_read_file(box, "maps", NULL, &err), EINVAL);
    FAILS_WITH(sandbox_read_file(box, "sparse", NULL, &err), EFBIG);
    HAS(err.message, "raise max_size");
    differs_if(nested(), "/proc and /sys");
    FAILS_WITH(sandbox_read_file(box, "exe", NULL, &err), EINVAL);
}

Test(files, a_stalled_request_times_out)
{
    sandbox_job *job = NULL;
    sandbox *box = new_box(NULL, NULL);
    OK(sandbox_submit(box,
                      REQUEST(.action = SANDBOX_ACTION_WRITE, .path = "f",
                              .flags = SANDBOX_REQUEST_STREAMED, .timeout = 0.1),
                      &job, &err));
    FAILS_WITH(sandbox_job_reply(job, 60, NULL, &err), ETIMEDOUT);
    sandbox_job_free(job);
    OK(sandbox_write_file(box, "f", "x", 1, &err));
}

Test(files, a_request_given_up_does_not_fail_the_next)
{
    sandbox *box = new_box(NULL, NULL);
    for (unsigned i = 0; i < 300; i += nested() ? 11 : 1) {
        sandbox_job *job = NULL;
        OK(sandbox_submit(box, REQUEST(.action = SANDBOX_ACTION_STAT, .path = "."), &job, &err));
        usleep(i % 100);
        sandbox_job_free(job);
        OK(sandbox_stat(box, ".", NULL, &err));
    }
}

Test(files, a_tree_goes_in_and_comes_out_the_same)
{
    const char *source = host_folder("source");
    const char *back = host_path("back");
    const char *describe = "find . -printf '%p %y %m %l\\n' | sort; stat -c %Y d/run; cat d/run";
    SAME(on_host(text(
             "cd %s; mkdir -p d/empty; echo hi > d/run; chmod 555 d/run; touch -d @1000 d/run; "
             "ln -s ../d/run d/link; : > 'with space'",
             source)),
         "");
    sandbox_copy copy = {.size = sizeof copy};
    sandbox *box = new_box(NULL, NULL);
    for (int twice = 0; twice < 2; twice++) {
        OK(sandbox_copy_in(box, source, "deep/tree", &copy, &err));
        OK(sandbox_copy_out(box, "deep/tree", back, &copy, &err));
        cr_assert(copy.files == 6 && copy.bytes == 3 && copy.skipped == 0);
        SAME(on_host(text("cd %s; %s", back, describe)),
             on_host(text("cd %s; %s", source, describe)));
    }
    OK(sandbox_copy_out(box, "deep/tree/d/link", host_path("single"), NULL, &err));
    SAME(read_host(host_path("single")), "hi\n");
    FAILS_WITH(sandbox_copy_in(box, "/no/such", "x", NULL, &err), ENOENT);
}

Test(files, copying_in_follows_no_link)
{
    const char *source = host_folder("source");
    on_host(
        text("ln -s %s %s/link; mkfifo %s/fifo", host_file("secret", "canary"), source, source));
    sandbox_copy copy = {.size = sizeof copy};
    sandbox *box = new_box(NULL, NULL);
    OK(sandbox_copy_in(box, source, "tree", &copy, &err));
    cr_assert(copy.skipped == 1 && copy.bytes == 0);
    HAS(inside(box, "cat tree/link"), strerror(UNREACHABLE));
}

Test(files, a_hostile_tree_cannot_reach_outside_its_destination)
{
    const char *secret = host_file("secret", "canary");
    const char *elsewhere = host_folder("elsewhere");
    const char *out = host_folder("out");
    sandbox_copy copy = {.size = sizeof copy};
    sandbox *box = new_box(NULL, NULL);
    on_host(text("cd %s; ln -s %s planted; ln -s %s folder", out, secret, elsewhere));
    cr_assert(sh(box, text("mkdir -p t/d; cd t; echo x > planted; chmod 755 planted; chmod +s "
                           "planted; mkfifo fifo; "
                           "ln -s %s far; ln -s ../secret near; ln -s .. d/up; "
                           "ln -s d/up/../secret sly",
                           secret))
                  ->ok);
    OK(sandbox_copy_out(box, "t", out, &copy, &err));
    cr_assert_eq(copy.skipped, 4);
    SAME(on_host(text("cd %s; ls -A . d | xargs; stat -c %%a planted", out)),
         ".: d folder planted d: up\n755\n");
    SAME(read_host(secret), "canary");

    cr_assert(sh(box, "mkdir t/folder; touch t/folder/f")->ok);
    FAILS_WITH(sandbox_copy_out(box, "t", out, NULL, &err), ENOTDIR);
    SAME(on_host(text("ls -A %s", elsewhere)), "");
}

Test(files, copying_out_is_bounded_and_keeps_what_it_cannot_replace)
{
    const char *out = host_folder("out");
    host_file("out/big", "old");
    sandbox *box = new_box(NULL, NULL);
    cr_assert(sh(box,
                 "mkdir size count; truncate -s 2M size/big; (cd count; seq 50 | xargs touch); "
                 "mkdir -p deep/$(yes d | head -70 | tr '\\n' /)")
                  ->ok);
    FAILS_WITH(sandbox_copy_out(box, "size", out,
                                &(sandbox_copy){sizeof(sandbox_copy), .max_size = MIB}, &err),
               EFBIG);
    SAME(on_host(text("ls -A %s; cat %s/big", out, out)), "big\nold");
    FAILS_WITH(sandbox_copy_out(box, "count", out,
                                &(sandbox_copy){sizeof(sandbox_copy), .max_files = 20}, &err),
               EFBIG);
    OK(sandbox_copy_out(box, "count", out, &(sandbox_copy){sizeof(sandbox_copy), .max_files = 51},
                        &err));
    FAILS_WITH(sandbox_copy_out(box, "deep", out, NULL, &err), ELOOP);
}
