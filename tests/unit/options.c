#include <agentbox.h>
#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#include "policy/optional/mounts.h"
#include "policy/options.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MIB (UINT64_C(1) << 20)

static sandbox_error err;

static sandbox_options with(const char *name, const char *value)
{
    sandbox_options options = {.size = sizeof options};
    cr_assert_eq(sandbox_options_set(&options, name, value, &err), 0, "%s", err.message);
    return options;
}

Test(options, sizes_as_people_type_them)
{
    static const char *const spellings[] = {"512m",        "512M", "512MB", "512Mi",   "512MiB",
                                            " 512 mb\r\n", "0.5g", ".5G",   "524288k", "536870912"};
    for (size_t i = 0; i < COUNT(spellings); i++)
        cr_assert_eq(with("memory", spellings[i]).memory, 512 * MIB, "%s", spellings[i]);
    cr_assert_eq(with("memory", "Unlimited").memory, SANDBOX_UNLIMITED);
}

Test(options, times_cpus_and_layers)
{
    cr_assert(with("lifetime", "30").lifetime == 30 && with("lifetime", "30s").lifetime == 30);
    cr_assert(with("lifetime", "500ms").lifetime == 0.5 && with("lifetime", "2m").lifetime == 120);
    cr_assert(with("cpus", "0.5").cpus == 0.5 && with("cpus", "500m").cpus == 0.5);
    cr_assert_eq(with("require", "Landlock, seccomp").require,
                 SANDBOX_LAYER_LANDLOCK | SANDBOX_LAYER_SECCOMP);
}

Test(options, nonsense_is_refused_with_its_cause)
{
    static const char *const cases[][3] = {
        {"memory", "512", "did you mean 512m?"},
        {"memory", "0", "'unlimited'"},
        {"memory", "-1g", "such as 512m"},
        {"memory", "", "such as 512m"},
        {"memory", "1,5g", "'1,5g'"},
        {"memory", "9999999999t", "such as"},
        {"memory", "1m", "the least, 4MiB"},
        {"pids", "1.5", "whole number"},
        {"cpus", "99999", "the most"},
        {"lifetime", "nan", "such as 30"},
        {"timeout", "5", "exec_timeout"},
        {"memroy", "1g", "the nearest is memory"},
        {"require", "magic", "landlock"},
        {"isolation", "none", "namespaces"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        sandbox_options options = {.size = sizeof options};
        cr_assert_eq(sandbox_options_set(&options, cases[i][0], cases[i][1], &err),
                     SANDBOX_ERR_POLICY);
        cr_assert(strstr(err.message, cases[i][2]), "%s", err.message);
    }
    sandbox_options settled;
    cr_assert_lt(abx_read_options(&settled, &(sandbox_options){sizeof settled, .cpus = NAN}, &err),
                 0);
}

Test(options, defaults)
{
    sandbox_options got;
    cr_assert_eq(abx_read_options(&got, NULL, &err), 0);
    cr_assert(got.memory == 512 * MIB && got.cpus == 1 && got.pids == 256 &&
              got.open_files == 1024);
    cr_assert(got.scratch_size == 256 * MIB && got.exec_timeout == 30 && got.max_output == 8 * MIB);
}

Test(options, a_struct_may_be_newer_but_not_cut_short)
{
    sandbox_options got;
    struct {
        sandbox_options known;
        uint64_t later;
    } newer = {{.size = sizeof newer, .pids = 7}, 0};
    cr_assert(abx_read_options(&got, &newer.known, &err) == 0 && got.pids == 7);
    newer.later = 1;
    cr_assert(abx_read_options(&got, &newer.known, &err) < 0 && strstr(err.message, "newer"));
    newer.known.size = sizeof(void *);
    cr_assert(abx_read_options(&got, &newer.known, &err) < 0 && strstr(err.message, "sizeof"));
    cr_assert_lt(sandbox_options_set(&newer.known, "pids", "8", &err), 0);
}

Test(options, mount_shorthand)
{
    static const struct {
        const char *spec, *host, *guest;
        uint64_t mode;
    } cases[] = {
        {"/a", "/a", "/a", false},
        {"/a:rw", "/a", "/a", SANDBOX_MOUNT_RW},
        {"x:/b/", "x", "/b", false},
        {"/a:/b//c/./d/..:RO", "/a", "/b/c", false},
        {"/a:/../b:rw", "/a", "/b", SANDBOX_MOUNT_RW},
        {"", NULL},
        {":/b", NULL},
        {"/a:b", NULL},
        {"/a:/b:xx", NULL},
        {"/a:/", NULL},
        {"/a:/x/../proc/1", NULL},
        {"/a:/b:cow", "/a", "/b", SANDBOX_MOUNT_COW},
        {"/a:/b:copy", NULL},
        {"/a:/dev", NULL},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct abx_mount mount;
        int status = abx_read_mount(
            &mount, &(sandbox_mount){sizeof(sandbox_mount), .spec = cases[i].spec}, &err);
        cr_assert_eq(status == 0, cases[i].host != NULL, "%s", cases[i].spec);
        cr_assert(status < 0 ||
                      (strcmp(mount.host, cases[i].host) == 0 &&
                       strcmp(mount.guest, cases[i].guest) == 0 && mount.mode == cases[i].mode),
                  "%s", cases[i].spec);
    }
}

Test(options, each_failure_has_a_name)
{
    cr_assert_str_eq(sandbox_status_name(SANDBOX_ERR_POLICY), "policy");
    cr_assert_str_eq(sandbox_status_name(SANDBOX_ERR_AGAIN), "again");
    cr_assert(!sandbox_status_name(SANDBOX_OK) && !sandbox_status_name(SANDBOX_ERR_AGAIN - 1) &&
              !sandbox_status_name(INT32_MIN));
}
