#include "project.h"

SUITE(volumes);

#define DATA host_path("data")
#define STORE(owner)                                                                               \
    (&(sandbox_store){sizeof(sandbox_store), .data_folder = DATA, .tenant = (owner)})
#define WITH(...) OPTIONS(.data_folder = DATA, .state_folder = host_path("state"), __VA_ARGS__)

static const char *names_of(const char *tenant)
{
    sandbox_catalog *catalog = NULL;
    const char *names = "";
    OK(sandbox_volume_list(STORE(tenant), &catalog, &err));
    for (size_t i = 0; i < catalog->count; i++)
        names = text("%s%s ", names, catalog->list[i]->name);
    sandbox_catalog_free(catalog);
    return names;
}

Test(volumes, keep_files_between_sandboxes_in_each_mode)
{
    sandbox *box = new_box(WITH(.volumes = ARGV("session")), NULL);
    cr_assert(sh(box, "mkdir -m 700 d; echo one > d/f")->ok);
    OK(destroy(box));
    SAME(inside(new_box(WITH(.volumes = ARGV("session:/v")), NULL),
                "echo two >> /v/d/f; cat /v/d/f"),
         "one\ntwo\n");
    HAS(inside(new_box(WITH(.volumes = ARGV("session:ro")), NULL), "touch d/f"), "Read-only");
    sandbox_changes *changes =
        changes_after(new_box(WITH(.volumes = ARGV("session:cow")), NULL), "echo three > d/f");
    SAME(read_host(text("%s/d/f", changes->root)), "one\ntwo\n");
    OK(sandbox_changes_apply(changes, NULL, &err));
    SAME(inside(new_box(WITH(.volumes = ARGV("session")), NULL), "echo four >> d/f; cat d/f"),
         "three\nfour\n");
}

Test(volumes, are_separate_by_tenant_and_closed_to_other_users)
{
    for (const char *const *tenant = ARGV("a", "..", "-"); *tenant; tenant++)
        SAME(inside(new_box(WITH(.volumes = ARGV("v"), .tenant = *tenant), NULL), "ls; touch f"),
             "");
    SAME(names_of(NULL), "");
    SAME(names_of("a"), "v ");
    SAME(inside(new_box(WITH(.volumes = ARGV("v")), NULL), "ls"), "");
    SAME(inside(new_box(WITH(.volumes = ARGV("v"), .tenant = "a"), NULL), "ls"), "f\n");
    SAME(on_host(text("stat -c %%a %s/*; chmod 755 %s/*", DATA, DATA)), "700\n");
    FAILS(sandbox_volume_create(STORE(NULL), "w", &err), SANDBOX_ERR_UNAVAILABLE,
          "closed to others");
}

Test(volumes, are_removed_whatever_they_hold_but_not_while_in_use)
{
    const char *canary = host_file("canary", "kept");
    sandbox_pool *pool = new_pool(WITH(.volumes = ARGV("v")), POOLING(.pool_size = 1));
    sandbox *box = acquire(pool, NULL);
    cr_assert(
        sh(box, text("ln -s %s up; mkdir -p $(seq -s/ 100); chmod 0 1/2 1 .", host_path("")))->ok);
    OK(destroy_pool(pool));
    FAILS_WITH(sandbox_volume_remove(STORE(NULL), "v", &err), EBUSY);
    OK(destroy(box));
    OK(sandbox_volume_remove(STORE(NULL), "v", &err));
    FAILS_WITH(sandbox_volume_remove(STORE(NULL), "v", &err), ENOENT);
    SAME(on_host(text("ls -A %s/*/-", DATA)), "");
    SAME(read_host(canary), "kept");
}

Test(volumes, a_name_is_no_path)
{
    sandbox *box = NULL;
    for (const char *const *name = ARGV("", "..", "a/b", ".hidden", "-flag", "a b"); *name;
         name++) {
        FAILS(sandbox_volume_create(STORE(NULL), *name, &err), SANDBOX_ERR_POLICY, "a name is");
        FAILS(try_box(WITH(.volumes = ARGV(*name)), NULL, &box), SANDBOX_ERR_POLICY, "a name is");
    }
    FAILS(sandbox_volume_create(STORE("../x"), "v", &err), SANDBOX_ERR_POLICY, "tenant");
    FAILS(try_box(WITH(.volumes = ARGV("v:relative")), NULL, &box), SANDBOX_ERR_POLICY,
          "NAME[:GUEST]");
}

/* The layout is a stored format. */
Test(volumes, the_command_manages_them_in_the_xdg_folder)
{
    const char *script =
        "$agentbox volume create b; $agentbox volume create a; $agentbox volume create a; "
        "$agentbox volume create c --tenant t; $agentbox run --volume a touch f; "
        "$agentbox volume remove b; $agentbox volume list | cut -d' ' -f1; "
        "cd $XDG_DATA_HOME; find . -mindepth 5 | sort; $agentbox volume remove b";
    SAME(on_host(text("export XDG_DATA_HOME=%s; %s", DATA, script)),
         "a\n./agentbox/volumes-1/+t/c/files\n./agentbox/volumes-1/-/a/files\n./agentbox/volumes-1/"
         "-/a/files/f\nagentbox: there is no volume b\n");
}

Test(volumes, are_listed_as_json_wherever_they_lie)
{
    const char *script = "$agentbox volume create a; $agentbox volume list --json";
    HAS(on_host(text("export XDG_DATA_HOME='%s/\t\377\"'; %s", DATA, script)),
        "/\\u0009\\udcff\\\"/agentbox/");
}
