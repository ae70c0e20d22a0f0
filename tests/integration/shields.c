/* The options `hide` and `read_only`. The attempts on them are in the containment suite. */
#include "project.h"

SUITE(shields);

Test(shields, hold_in_every_kind_of_mount)
{
    in_project(
        "mkdir -p .git keys/old; echo secret | tee .env keys/old/k > .git/config; echo open > f");
    for (const char *const *mode = ARGV("ro", "rw", "cow"); *mode; mode++) {
        const char *mount = text("%s:/workspace:%s", host_path("project"), *mode);
        sandbox *box =
            new_box(OPTIONS(.hide = ARGV("keys", "/workspace/.env", "keys/old/k", "-absent"),
                            .read_only = ARGV("./.git/", "-/absent")),
                    ARGV(mount));
        SAME(inside(box, "cat .env f .git/config; ls -A keys"), "open\nsecret\n");
        HAS(inside(box, "touch .git/new"), "Read-only");
        cr_assert_eq(sh(box, "touch f")->ok, strcmp(*mode, "ro") != 0);
    }
}

Test(shields, a_system_file_can_be_hidden_even_when_sandboxes_are_made_ahead)
{
    sandbox *box = NULL;
    const sandbox_options *options = OPTIONS(.hide = ARGV("/usr/bin/id"));
    warm_up(options);
    OK(sandbox_create(options, &box, &err));
    SAME(inside(box, "wc -c < /usr/bin/id"), "0\n");
    OK(sandbox_destroy(box, &err));
}

Test(shields, an_optional_path_is_looked_for_by_each_sandbox_of_a_pool)
{
    sandbox_mount mount = {sizeof mount, .spec = project_mount()};
    sandbox_pool *pool =
        new_pool(OPTIONS(.mounts = &mount, .mount_count = 1, .hide = ARGV("-.env")),
                 POOLING(.pool_size = 1));
    in_project("echo secret > .env");
    acquire(pool, NULL);
    SAME(inside(acquire(pool, NULL), "cat .env"), "");
}

Test(shields, a_path_that_would_protect_nothing_is_refused)
{
    static const char *const cases[][2] = {{".evn", "no mounted folder has it"},
                                           {"*.pem", "patterns aren't expanded"},
                                           {"-id_?sa", "patterns aren't expanded"},
                                           {"/workspace/no", "no such path"},
                                           {"link", "symbolic link"},
                                           {"link/f", "symbolic link"},
                                           {"../f", "inside a mount"},
                                           {"/", "inside a mount"},
                                           {"/proc/stat", "inside a mount"},
                                           {"-", "empty"}};
    sandbox *box = NULL;
    in_project("mkdir d; touch d/f; ln -s d link");
    for (size_t i = 0; i < COUNT(cases); i++)
        FAILS(try_box(OPTIONS(.hide = ARGV(cases[i][0])), ARGV(project_mount()), &box),
              SANDBOX_ERR_POLICY, cases[i][1]);
    FAILS(try_box(OPTIONS(.read_only = ARGV("d"), .isolation = SANDBOX_ISOLATION_LANDLOCK),
                  ARGV(host_path("project")), &box),
          SANDBOX_ERR_UNAVAILABLE, "read_only needs the namespaces level");
}
