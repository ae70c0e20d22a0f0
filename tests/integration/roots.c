/* A plain folder as the guest's root. Stored images are in tests/images. */
#include "project.h"

SUITE(roots);

/* With the host's shell and cat, and a /lib that is a link. */
static const char *make_root(void)
{
    SAME(on_host(text("cd %s; mkdir -p usr/bin usr/lib etc; ln -s usr/bin bin; ln -s /usr/lib lib; "
                      "cp /bin/sh /bin/cat usr/bin; "
                      "for f in $(ldd /bin/sh | grep -o '/[^ ]*'); do cp -L --parents $f $(case $f "
                      "in /lib/*) echo usr;; *) echo .;; esac); done; "
                      "echo mine > etc/release; echo theirs > etc/hostname",
                      host_folder("root"))),
         "");
    return host_path("root");
}

Test(roots, a_folder_is_the_whole_read_only_system)
{
    const char *root = make_root();
    const char *before = on_host(text("find %s", root));
    for (int warm = 0; warm < 2; warm++) {
        sandbox *box = new_box(OPTIONS(.image = root), NULL);
        SAME(inside(box, "cat /etc/release /etc/hostname /dev/null; echo /usr/bin/* $PWD; echo a > "
                         "f; echo b > /tmp/f; cat f /tmp/f"),
             "mine\nsandbox\n/usr/bin/cat /usr/bin/sh /workspace\na\nb\n");
        for (const char *const *path = ARGV("/new", "/etc/release", "/dev/new", "/../new"); *path;
             path++)
            HAS(inside(box, text("echo > %s", *path)), nested() ? "cannot create" : "Read-only");
        cr_assert(nested() || !strstr(inside(box, "cat /proc/mounts"), "sysfs"));
        cr_assert(layers_of(box) & SANDBOX_LAYER_READ_ONLY_ROOT);
        warm_up(OPTIONS(.image = root));
    }
    SAME(on_host(text("find %s", root)), before);
}

Test(roots, mounts_get_places_but_not_through_the_images_links)
{
    const char *file = host_file("f", "file\n");
    sandbox *box = new_box(
        OPTIONS(.image = make_root(), .hide = ARGV("/etc/release")),
        ARGV(text("%s:/usr/lib/new/f", file), text("%s:/srv/app/f", file), project_mount()));
    SAME(inside(box, "cat /lib/new/f /srv/app/f /etc/release"), "file\nfile\n");
    SAME(listed(changes_after(box, "echo > made")), "added pending made\n");
    FAILS(try_box(OPTIONS(.image = host_path("root")), ARGV(text("%s:/lib/f", file)), &box),
          SANDBOX_ERR_POLICY, "symbolic link");
}

Test(roots, a_pool_can_have_one)
{
    sandbox_pool *pool = new_pool(OPTIONS(.image = make_root()), POOLING(.pool_size = 1));
    for (int again = 0; again < 2; again++) {
        sandbox *box = acquire(pool, NULL);
        SAME(inside(box, "cat /etc/release"), "mine\n");
        HAS(run_code(box, "1", NULL)->message, "python3");
    }
}

Test(roots, an_images_python_is_never_a_template)
{
    const char *root = make_root();
    sandbox_pool *pool = NULL;
    cr_assert_eq(chmod(host_file("root/usr/bin/python3",
                                 "#!/bin/sh\nwhile read a b; do [ $a = Seccomp: ] && echo filter "
                                 "$b >&2; done < /proc/self/status; exit 1"),
                       0755),
                 0);
    FAILS(try_pool(OPTIONS(.image = root), POOLING(.preload = ARGV("json")), &pool),
          SANDBOX_ERR_POLICY, "filter 2");
}

Test(roots, what_cannot_go_with_one_is_refused)
{
    sandbox *box = NULL;
    const char *root = make_root();
    FAILS(try_box(OPTIONS(.image = root, .python = "/usr/bin/python3"), NULL, &box),
          SANDBOX_ERR_POLICY, "image or python");
    FAILS(try_box(OPTIONS(.image = root, .isolation = SANDBOX_ISOLATION_LANDLOCK), NULL, &box),
          SANDBOX_ERR_UNAVAILABLE, "image needs the namespaces level");
    cr_assert_lt(try_box(OPTIONS(.image = "/"), NULL, &box), 0);
    FAILS(try_box(OPTIONS(.image = host_path("root"), .workspace_link = "/app"), NULL, &box),
          SANDBOX_ERR_POLICY, "in an image");
}
