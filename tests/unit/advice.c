/* The fixes for machines that the tests don't run on. */
#include "host/doctor/advice.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define LAYER(name) SANDBOX_LAYER_##name
#define ALL (LAYER(CGROUP_MEMORY) | LAYER(CGROUP_CPU) | LAYER(CGROUP_PIDS))
#define V1 .cgroup_version = 1, .controllers = ALL
#define V2 .cgroup_version = 2, .controllers = ALL
#define LOGIN V2, .uid = 1000, .systemd = true

static const struct example {
    uint64_t layer;
    const char *words; /* NULL if it is no gap */
    struct abx_survey machine;
    sandbox_info found;
    sandbox_options options;
} examples[] = {
    {LAYER(CGROUP_MEMORY), "mount -t cgroup2"},
    {LAYER(CGROUP_MEMORY), "sudo chown 7 $d", {V1, .uid = 7}},
    {LAYER(CGROUP_MEMORY), "docker run --memory", {V2, .cgroup_read_only = true}},
    {LAYER(CGROUP_MEMORY),
     "ProtectControlGroups=no",
     {V2, .cgroup_read_only = true, .service = "a.service"}},
    {LAYER(CGROUP_MEMORY), "cgroup_enable=memory", {.cgroup_version = 2}},
    {LAYER(CGROUP_MEMORY),
     "`systemctl edit a.service`, set `Delegate=yes` and `DelegateSubgroup=main`",
     {LOGIN, .service = "a.service"}},
    {LAYER(CGROUP_MEMORY),
     "systemctl --user edit a.service",
     {LOGIN, .service = "a.service", .user_service = true}},
    {LAYER(CGROUP_MEMORY), "enable-linger 1000", {LOGIN}},
    {LAYER(CGROUP_MEMORY), "systemd-run --user --scope", {LOGIN, .user_manager = true}},
    {LAYER(CGROUP_MEMORY),
     "/sys/fs/cgroup/sandboxes`, and set cgroup_parent",
     {V2, .systemd = true}},
    {LAYER(CGROUP_MEMORY), "cgroup_parent=/sys/fs/cgroup/app/boxes", {V2, .container = true}},
    {LAYER(CGROUP_MEMORY), NULL, .options = {.memory = SANDBOX_UNLIMITED}},
    {LAYER(CGROUP_CPU),
     "Delegate=cpu memory pids",
     {LOGIN, .user_manager = true},
     {.cgroup_version = 2}},
    {LAYER(CGROUP_PIDS),
     "echo +pids > /c\\x0a/../cgroup.subtree_control",
     {V2},
     .options = {.cgroup_parent = "/c\n"}},
    {LAYER(CGROUP_SWAP), "swapaccount=1", {.swap = true}, {.layers = LAYER(CGROUP_MEMORY)}},
    {LAYER(CGROUP_SWAP), NULL},
    {LAYER(WATCHDOG), NULL},
    {LAYER(WATCHDOG), "required, but", .options = {.require = LAYER(WATCHDOG)}},
    {LAYER(LANDLOCK), "`lsm=landlock,yama`", {.landlock_errno = EOPNOTSUPP, .modules = "yama"}},
    {LAYER(LANDLOCK), "CONFIG_SECURITY_LANDLOCK=y", {.landlock_errno = ENOSYS}},
    {LAYER(CLOSED_SOCKETS), "offers 6", .found = {.landlock_abi = 6}},
    {LAYER(OWN_PROC), "systempaths=unconfined", {.container = true}},
    {LAYER(OWN_PROC), "ProtectKernelTunables=no", {.service = "a.service"}},
    {LAYER(OWN_KERNEL), NULL},
    {LAYER(OWN_KERNEL), "isolation=gvisor", .options = {.require = LAYER(OWN_KERNEL)}},
    {LAYER(OWN_USER), "sudo", {.uid = 1000}},
    {LAYER(OWN_USER), "--cap-add SETUID"},
    {LAYER(NOT_ROOT), "chown -R", {.may_change_user = true, .all_ids = true}},
};

Test(advice, fits_the_situation)
{
    for (const struct example *example = examples; example < examples + COUNT(examples);
         example++) {
        struct abx_situation situation = {&example->options, example->found, example->machine};
        struct abx_fix fix = abx_advise(example->layer, &situation);
        cr_assert(example->words ? strstr(fix.text, example->words) != NULL : !fix.text[0],
                  "example %td: %s", example - examples, fix.text);
        cr_assert_lt(strlen(fix.text), sizeof fix.text - 32, "nearly cut short: %s", fix.text);
    }
}

Test(advice, the_innermost_unit_counts)
{
    struct {
        char membership[128];
        const char *service;
    } cases[] = {
        {"0::/system.slice/a.service/part\n", "a.service"},
        {"4:memory:/b.service\n0::/user.slice/user@7.service/app.slice/a.service\n", "a.service"},
        {"0::/user.slice/user@7.service/app.slice/terminal.scope\n", ""},
        {"0::/user.slice/session-3.scope\n", ""},
        {"", ""},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct abx_survey survey = {0};
        abx_find_service(&survey, cases[i].membership);
        cr_assert_str_eq(survey.service, cases[i].service);
    }
}
