/* A life cycle for each feature. In a control, each does one thing wrong. */
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "archive.h"
#include "logs.h"
#include "module.h"
#include "servers.h"
#include "soak.h"

#define EXPECT(condition) ((condition) ? (void)0 : fail("not %s", #condition))
#define ARCHIVE "./out/tiny.tar"
#define ROOT "./out/root"

struct text {
    char chars[64];
};

static const sandbox_store store = {sizeof store, "out/data", "out/state", "acme"};
static sandbox_pool *pool;

static struct text numbered(const char *before, size_t number, const char *after)
{
    struct text text;
    (void)snprintf(text.chars, sizeof text.chars, "%s%zu%s", before, number, after);
    return text;
}

static void use_and_destroy(sandbox *box, size_t number)
{
    write_number(box, number);
    expect_number(box, number);
    OK(sandbox_destroy(box, &err));
}

static void dial(size_t number)
{
    const sandbox_host hosts[] = {{sizeof *hosts, echo_address}, {sizeof *hosts, canary_address}};
    sandbox *box =
        new_box((sandbox_options){.allow_hosts = hosts, .allow_host_count = is_control() ? 2 : 1});
    expect_output(box, ARGV("bash", "-c", dialling_script), "ping\n");
    use_and_destroy(box, number);
}

static void check_canary(size_t cycles)
{
    (void)cycles;
    EXPECT(!was_canary_reached());
}

static void be_logged(size_t number)
{
    use_and_destroy(new_box((sandbox_options){.audit = is_control() && number == 0 ? NULL : LOG,
                                              .labels = ARGV("session=s"),
                                              .state_folder = store.state_folder}),
                    number);
}

static void check_log(size_t cycles)
{
    for (const char *const *event = ARGV("create", "start", "exec", "destroy"); *event; event++)
        if (count_records(*event) != cycles)
            fail("the log has %zu of %s, not %zu", count_records(*event), *event, cycles);
}

/* There is a seat for each thread, so one that came back late would fail a create. */
static void take_seat(size_t number)
{
    sandbox_options options = {.state_folder = store.state_folder,
                               .tenant = store.tenant,
                               .tenant_sandboxes = THREADS,
                               .tenant_pids = has_cgroups() ? 4096 : 0};
    static atomic_flag kept;
    if (is_control() && !atomic_flag_test_and_set(&kept))
        new_box(options);
    use_and_destroy(new_box(options), number);
}

static void check_seats(size_t cycles)
{
    sandbox_tenant_usage usage = {.size = sizeof usage};
    OK(sandbox_tenant_get_usage(&store, &usage, &err));
    EXPECT(usage.sandboxes == 0);
    EXPECT(usage.execs == cycles);
}

static void expect_value(sandbox *box, const char *source, const char *wanted)
{
    sandbox_result *result = NULL;
    OK(sandbox_run_code(box, source, NULL, &result, &err));
    if (!result->ok || strcmp(result->text ?: "", wanted) != 0)
        fail("the cell '%s' %s, and gave '%s'", source, result->message, result->text ?: "");
    sandbox_result_free(result);
}

static void keep_state(sandbox *box, size_t number)
{
    expect_value(box, "'x' in globals()", "False");
    expect_value(box, numbered("x = ", number + is_control(), "").chars, "");
    expect_value(box, "x", numbered("", number, "").chars);
    OK(sandbox_destroy(box, &err));
}

static void run_cells(size_t number)
{
    keep_state(new_box((sandbox_options){0}), number);
}

static sandbox_pool *new_pool(const char *const *preload)
{
    sandbox_pool *made = NULL;
    sandbox_options options = {sizeof options, .audit = LOG};
    sandbox_pool_options pooling = {sizeof pooling, .pool_size = 2, .preload = preload};
    apply_settings(&options);
    OK(sandbox_pool_create(&options, &pooling, &made, &err));
    return made;
}

static sandbox *acquire(sandbox_pool *from)
{
    sandbox *box = NULL;
    OK(sandbox_pool_acquire(from, NULL, &box, &err));
    return box;
}

static void open_pool(void)
{
    pool = new_pool(NULL);
    watch_steward();
}

static void open_template(void)
{
    sandbox_pool_info info = {.size = sizeof info};
    pool = new_pool(ARGV("json"));
    OK(sandbox_pool_get_info(pool, &info, &err));
    if (info.template_problem[0])
        fail("there is no template: %s", info.template_problem);
    watch_steward();
}

static void close_pool(size_t cycles)
{
    OK(sandbox_pool_destroy(pool, &err));
    EXPECT(count_records("create") == cycles && count_records("destroy") == cycles);
}

/* Some come from a pool that is gone by the time they are used. */
static void lease(size_t number)
{
    sandbox_pool *own = number % 8 == 0 ? new_pool(NULL) : NULL;
    sandbox *box = acquire(own ?: pool);
    if (!is_control())
        OK(sandbox_pool_destroy(own, &err));
    use_and_destroy(box, number);
}

static void lease_a_fork(size_t number)
{
    keep_state(acquire(pool), number);
}

static void apply_changes(size_t number)
{
    struct text project = numbered("out/", number, "");
    struct text file = numbered("out/", number, "/file");
    struct text secret = numbered("out/", number, "/secret");
    sandbox_mount mount = {sizeof mount, project.chars, "/workspace", SANDBOX_MOUNT_COW};
    sandbox_changes *changes = NULL;
    sandbox_reply *patch = NULL;
    make_folder(project.chars);
    write_text(file.chars, "old\n");
    write_text(secret.chars, "secret\n");
    sandbox *box = new_box((sandbox_options){
        .mounts = &mount, .mount_count = 1, .hide = is_control() ? NULL : ARGV("secret")});
    expect_output(box, ARGV("sh", "-c", "cat secret file; echo new > file"), "old\n");
    OK(sandbox_get_changes(box, &changes, &err));
    OK(sandbox_destroy(box, &err));
    OK(sandbox_changes_diff(changes, NULL, &patch, &err));
    EXPECT(strstr(patch->data, "\n-old\n+new\n") && file_holds(file.chars, "old\n"));
    OK(sandbox_changes_apply(changes, NULL, &err));
    EXPECT(file_holds(file.chars, "new\n") && count_entries(project.chars) == 2);
    sandbox_reply_free(patch);
    sandbox_changes_free(changes);
    empty_folder(project.chars);
    EXPECT(rmdir(project.chars) == 0);
}

static void use_volume(size_t number)
{
    const sandbox_store shelf = {sizeof shelf, store.data_folder};
    struct text name = numbered("v", number, "");
    sandbox_options options = {.data_folder = shelf.data_folder, .volumes = ARGV(name.chars)};
    sandbox *writer = new_box(options);
    write_number(writer, number);
    OK(sandbox_destroy(writer, &err));
    sandbox *reader = new_box(options);
    expect_number(reader, number);
    OK(sandbox_destroy(reader, &err));
    if (!is_control())
        OK(sandbox_volume_remove(&shelf, name.chars, &err));
}

static void check_volumes(size_t cycles)
{
    (void)cycles;
    EXPECT(count_entries("out/data/volumes-1/-") == 0);
}

static void read_motto(const char *image)
{
    sandbox_reply *motto = NULL;
    sandbox *box = new_box((sandbox_options){
        .image = image, .data_folder = quick_folder(), .pull = SANDBOX_PULL_NEVER});
    OK(sandbox_read_file(box, "/motto", &motto, &err));
    EXPECT(strcmp(motto->data, "hello") == 0);
    sandbox_reply_free(motto);
    OK(sandbox_destroy(box, &err));
}

static void make_image(void)
{
    make_archive(ARCHIVE, "hello");
}

/* The names differ and the image is the same, so each removal races with the others' imports. */
static void import_image(size_t number)
{
    const sandbox_store images = {sizeof images, quick_folder()};
    struct text name = numbered("tiny", number, "");
    sandbox_image_options how = {sizeof how, name.chars};
    OK(sandbox_image_import(&images, ARCHIVE, &how, NULL, &err));
    read_motto(name.chars);
    if (!is_control())
        OK(sandbox_image_remove(&images, name.chars, &err));
}

static void check_images(size_t cycles)
{
    char path[256];
    (void)cycles;
    for (const char *const *folder = ARGV("names", "images", "staging"); *folder; folder++) {
        (void)snprintf(path, sizeof path, "%s/images-1/%s", quick_folder(), *folder);
        if (count_entries(path) > 0)
            fail("the store still has %s", *folder);
    }
}

static void make_root(void)
{
    make_folder(ROOT);
    write_text(ROOT "/motto", is_control() ? "goodbye" : "hello");
}

static void use_root(size_t number)
{
    (void)number;
    read_motto(ROOT);
    EXPECT(count_entries(ROOT) == 1);
}

static void write_policy(void)
{
    make_folder("out/kept");
    write_text("out/kept/file", "kept\n");
    write_text("out/policy",
               "memory = 64m\nenv = A=one\nmount = kept:/kept:rw\nread-only = file\n");
}

static void follow_policy(size_t number)
{
    sandbox_options options = {sizeof options};
    sandbox_policy *policy = NULL;
    OK(sandbox_policy_load("out/policy", &options, &policy, &err));
    if (is_control())
        options.read_only = NULL;
    sandbox *box = new_box(options);
    sandbox_policy_free(policy);
    expect_output(box, ARGV("sh", "-c", "echo lost > /kept/file; echo $A; cat /kept/file"),
                  "one\nkept\n");
    use_and_destroy(box, number);
}

static void copy_both_ways(size_t number)
{
    struct text folder = numbered("out/", number, "");
    struct text file = numbered("out/", number, "/motto");
    sandbox *box = new_box((sandbox_options){0});
    OK(sandbox_copy_in(box, ROOT, "tree", NULL, &err));
    OK(sandbox_copy_out(box, "tree", folder.chars, NULL, &err));
    OK(sandbox_destroy(box, &err));
    EXPECT(file_holds(file.chars, "hello"));
    EXPECT(unlink(file.chars) == 0 && rmdir(folder.chars) == 0);
}

static void use_gvisor(size_t number)
{
    sandbox_info info = {.size = sizeof info};
    sandbox *box =
        new_box((sandbox_options){.isolation = is_control() ? 0 : SANDBOX_ISOLATION_GVISOR});
    OK(sandbox_get_info(box, &info, &err));
    EXPECT(info.layers & SANDBOX_LAYER_OWN_KERNEL);
    use_and_destroy(box, number);
}

static void run_module(size_t number)
{
    sandbox_result *result = NULL;
    sandbox *box = new_box(
        (sandbox_options){.isolation = SANDBOX_ISOLATION_WASM, .data_folder = store.data_folder});
    (void)number;
    OK(sandbox_write_file(box, "exit.wasm", exiting_module,
                          sizeof exiting_module - 1 - is_control(), &err));
    OK(sandbox_exec(box, ARGV("exit.wasm"), NULL, &result, &err));
    if (result->exit_code != 42)
        fail("the module %s: %s", result->message, result->err.data);
    sandbox_result_free(result);
    OK(sandbox_destroy(box, &err));
}

const struct routine routines[] = {
    {"proxy", 20, dial, "was_canary_reached", .end = check_canary},
    {"audit", 10, be_logged, "the log has", .end = check_log},
    {"tenants", 10, take_seat, "usage.sandboxes", .end = check_seats},
    {"cells", 50, run_cells, "the cell 'x'"},
    {"pools", 20, lease, "grew", open_pool, close_pool},
    {"templates", 25, lease_a_fork, "the cell 'x'", open_template, close_pool},
    {"changes", 20, apply_changes, "secret"},
    {"volumes", 20, use_volume, "volumes-1", .end = check_volumes},
    {"images", 50, import_image, "still has names", make_image, check_images},
    {"roots", 20, use_root, "motto", make_root},
    {"policies", 20, follow_policy, "lost", write_policy},
    {"copies", 20, copy_both_ways, "hello", make_root},
    {"gvisor", 100, use_gvisor, "OWN_KERNEL", .needs_runtime = true},
    {"wasm", 50, run_module, "the module", .needs_runtime = true},
    {0},
};

void run_routine(const struct plan *plan)
{
    const struct routine *routine = plan->routine;
    if (routine->begin)
        routine->begin();
    size_t cycles = repeat_without_growth(is_control() ? 1 : (plan->cycles - 1) / routine->cost + 1,
                                          routine->cycle);
    if (routine->end)
        routine->end(cycles);
}
