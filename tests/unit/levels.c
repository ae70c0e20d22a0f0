/* What a level can't honour is refused at create, by name, with or without its runtime. */
#include <agentbox.h>
#include <criterion/criterion.h>
#include <string.h>

#include "policy/optional/levels.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define AT(level) (1U << SANDBOX_ISOLATION_##level)
#define NESTED (AT(GVISOR) | AT(MICROVM) | AT(EMULATED))

static sandbox_error err;

static void insist_on_refusal(const sandbox_options *options, const char *step, const char *subject)
{
    char words[128];
    sandbox *box = NULL;
    (void)snprintf(words, sizeof words, "%s can't be honoured at the %s level", subject,
                   sandbox_isolation_name(options->isolation));
    cr_assert_eq(sandbox_create(options, &box, &err), SANDBOX_ERR_POLICY, "%s", words);
    cr_assert(strstr(err.message, words), "no '%s' in '%s'", words, err.message);
    cr_assert_str_eq(err.step, step);
}

Test(levels, each_option_is_refused_only_where_it_cannot_be_honoured)
{
    static const sandbox_host host = {sizeof host, "a.test"};
    static const struct {
        const char *name;
        unsigned refused_at;
        sandbox_options options;
    } cases[] = {
        {"explain", NESTED, {.explain = 1}},
        {"trace_network", NESTED | AT(WASM), {.trace_network = 1}},
        {"image", AT(WASM), {.image = "absent", .pull = SANDBOX_PULL_NEVER}},
        {"python", AT(WASM), {.python = "/usr/bin/python3"}},
        {"allow_hosts", AT(WASM), {.allow_hosts = &host, .allow_host_count = 1}},
        {"upstream_proxy", AT(WASM), {.upstream_proxy = "http://proxy.test:3128"}},
        {"upstream_resolves", AT(WASM), {.upstream_resolves = 1}},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        for (uint64_t level = SANDBOX_ISOLATION_NAMESPACES; level <= SANDBOX_ISOLATION_WASM;
             level++) {
            sandbox_options options = cases[i].options;
            options.size = sizeof options;
            options.isolation = level;
            if (cases[i].refused_at >> level & 1)
                insist_on_refusal(&options, cases[i].name, cases[i].name);
            else
                cr_assert_eq(abx_check_level_options(&options, &err), 0, "%s", err.message);
        }
}

Test(levels, no_mount_lies_in_a_folder_that_the_level_fills)
{
    static const struct {
        const char *guest;
        unsigned refused_at;
    } cases[] = {{"/sys/x", NESTED},        {"/dev/x", NESTED}, {"/.wasm", AT(WASM)},
                 {"/.wasm/node", AT(WASM)}, {"/system", 0},     {"/.wasmer", 0}};
    static struct abx_policy policy = {.mount_count = 1, .mounts[0].guest = 1};
    for (size_t i = 0; i < COUNT(cases); i++)
        for (uint32_t level = SANDBOX_ISOLATION_NAMESPACES; level <= SANDBOX_ISOLATION_WASM;
             level++) {
            sandbox_mount mount = {sizeof mount, "/usr/share", cases[i].guest};
            sandbox_options options = {sizeof options, .isolation = level, .mounts = &mount,
                                       .mount_count = 1};
            policy.isolation = level;
            (void)snprintf(policy.text + 1, sizeof policy.text - 1, "%s", cases[i].guest);
            if (cases[i].refused_at >> level & 1)
                insist_on_refusal(&options, "mount", cases[i].guest);
            else
                cr_assert_eq(abx_check_level_mounts(&policy, &err), 0, "%s", err.message);
        }
}
