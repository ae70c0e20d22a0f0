#include <agentbox.h>
#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <uchar.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MIB (UINT64_C(1) << 20)

static sandbox_error err;
static sandbox_policy *policy;
static sandbox_options loaded = {sizeof loaded};
/* With a colon, which the shorthand for mounts can't spell. */
static char folder[] = "/tmp/agentbox:policy-XXXXXX";
static char path[64];

static void make_folder(void)
{
    cr_assert(mkdtemp(folder));
    (void)snprintf(path, sizeof path, "%s/p.conf", folder);
}

static void remove_folder(void)
{
    sandbox_policy_free(policy);
    unlink(path);
    rmdir(folder);
}

TestSuite(policy, .init = make_folder, .fini = remove_folder, .timeout = 60);

static int load_bytes(const void *bytes, size_t length)
{
    FILE *file = fopen(path, "we");
    cr_assert(file && fwrite(bytes, 1, length, file) == length && fclose(file) == 0);
    sandbox_policy_free(policy);
    return sandbox_policy_load(path, &loaded, &policy, &err);
}

static const sandbox_options *load(const char *text)
{
    cr_assert_eq(load_bytes(text, strlen(text)), 0, "%s", err.message);
    return &loaded;
}

static void refused(int status, const char *words)
{
    cr_assert(status == SANDBOX_ERR_POLICY && !policy, "not refused with '%s'", words);
    cr_assert(strstr(err.message, words), "no '%s' in '%s'", words, err.message);
}

static void check_sample(void)
{
    cr_assert_eq(loaded.tmp_size, 64 * MIB);
    cr_assert_str_eq(loaded.env[0], "A=\u00e9 \u20ac\U0001f600");
    cr_assert_null(loaded.env[1]);
}

Test(policy, files_as_editors_save_them_and_people_type_them)
{
#define VALUE "\u00e9 \u20ac\U0001f600"
    static const char *const files[] = {
        "tmp-size = 64m\nenv = A=" VALUE "\n",
        "\ufefftmp_size=64m\r\nenv=A=" VALUE,
        "\ufeff# caf\xe9\r\n\r\n  TMP-Size\t=\t64 MB \r\n\t env = A = " VALUE " \r\n \r\n",
        "# old Mac\rtmp-size = 64m # why\renv = A=" VALUE "\t# why\r",
        "tmp_size = \"64m\"# why\nenv = 'A=" VALUE "'\n",
        "; why\ntmp-size: '64m'\nenv = A=\"" VALUE "\" # why\n",
        "\u00a0tmp-size\u00a0=\u00a064m\u00a0 \nenv = A=" VALUE "\u00a0\n",
    };
    for (size_t i = 0; i < COUNT(files); i++) {
        load(files[i]);
        check_sample();
    }
}

Test(policy, utf16_in_either_order)
{
    char16_t wide[] = u"\ufefftmp-size = 64m\r\nenv = A=" VALUE "\r\n";
    size_t length = sizeof wide - sizeof *wide;
    for (int order = 0; order < 2; order++) {
        cr_assert_eq(load_bytes(wide, length), 0, "%s", err.message);
        check_sample();
        refused(load_bytes(wide + 1, length - 2), "no byte order mark");
        refused(load_bytes(wide, length - 1), "damaged");
        for (size_t i = 0; i < COUNT(wide); i++)
            wide[i] = __builtin_bswap16(wide[i]);
    }
}

Test(policy, values_keep_what_is_theirs)
{
    static const char *const cases[][2] = {
        {"env = A=b#c ;d", "A=b#c ;d"},       {"env = \"A= b # c \"", "A= b # c "},
        {"env = A='#\"'", "A=#\""},           {"env = A=", "A="},
        {"env = A=[b]=c:\\n", "A=[b]=c:\\n"}, {"Unset_Env = 'LANG'", "LANG"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        cr_assert_str_eq(load(cases[i][0])->env[0], cases[i][1]);

    static char line[100000] = "env = A=";
    memset(line + strlen(line), 'x', sizeof line - 1 - strlen(line));
    cr_assert_str_eq(load(line)->env[0], line + strlen("env = "));
}

Test(policy, relative_paths_start_at_the_file)
{
    char wanted[128];
    const sandbox_options *options = load("mount = a/../b\nmount = .:/w//:rw\nmount = /srv:ro\n"
                                          "python = .venv\ncwd = sub\n");
    cr_assert_eq(options->mount_count, 3);
    (void)snprintf(wanted, sizeof wanted, "%s/b", folder);
    cr_assert_str_eq(options->mounts[0].guest, wanted);
    (void)snprintf(wanted, sizeof wanted, "%s/.", folder);
    cr_assert_str_eq(options->mounts[1].host, wanted);
    cr_assert_str_eq(options->mounts[1].guest, "/w");
    cr_assert(options->mounts[1].mode == SANDBOX_MOUNT_RW && options->mounts[2].mode == 0);
    cr_assert_str_eq(options->mounts[2].host, "/srv");
    (void)snprintf(wanted, sizeof wanted, "%s/.venv", folder);
    cr_assert_str_eq(options->python, wanted);
    cr_assert_str_eq(loaded.cwd, "sub");
}

Test(policy, hosts_and_labels_are_lists)
{
    const sandbox_options *options =
        load("allow-host = pypi.org # why\r\nAllow_Host = '*.example.com:8443'\nallow-host = "
             "[fd00::5]:443\n"
             "label = user=u1\nlabel = \"note=a # b\"\nlabel = user = 'u 2'\n");
    cr_assert_eq(options->allow_host_count, 3);
    cr_assert_str_eq(options->allow_hosts[0].name, "pypi.org");
    cr_assert_str_eq(options->allow_hosts[1].name, "*.example.com:8443");
    cr_assert_str_eq(options->allow_hosts[2].name, "[fd00::5]:443");
    cr_assert_str_eq(options->labels[0], "user=u1");
    cr_assert_str_eq(options->labels[1], "note=a # b");
    cr_assert_str_eq(options->labels[2], "user=u 2");
    cr_assert_null(options->labels[3]);
    cr_assert_null(load("")->labels);
}

Test(policy, hosts_stop_at_the_most_that_a_sandbox_takes)
{
    static const char line[] = "allow-host = a.example\n";
    static char text[257 * sizeof line];
    for (size_t i = 0; i < 257; i++)
        memcpy(text + i * strlen(line), line, sizeof line);
    cr_assert_eq(load_bytes(text, 256 * strlen(line)), 0, "%s", err.message);
    refused(load_bytes(text, strlen(text)), "p.conf:257: a sandbox takes at most 256 hosts");
}

Test(policy, logs_and_tenants)
{
    char wanted[128];
    const sandbox_options *options =
        load("audit = a.jsonl\nstate-folder = state\ntenant = acme\ntenant-memory = 64m\n"
             "tenant-cpu-budget = 2m\nmax-traffic = 1m\nupstream-proxy = env\nupstream-resolves = "
             "yes\n");
    (void)snprintf(wanted, sizeof wanted, "%s/a.jsonl", folder);
    cr_assert_str_eq(options->audit, wanted);
    (void)snprintf(wanted, sizeof wanted, "%s/state", folder);
    cr_assert_str_eq(options->state_folder, wanted);
    cr_assert_str_eq(options->tenant, "acme");
    cr_assert_str_eq(options->upstream_proxy, "env");
    cr_assert(options->tenant_memory == 64 * MIB && options->tenant_cpu_budget == 120);
    cr_assert(options->max_traffic == MIB && options->upstream_resolves);
}

Test(policy, a_commands_limits_reach_the_options)
{
    const sandbox_options *options = load("timeout = 2m\ncpu-time = 5\nmax-output = 1m\n");
    cr_assert(options->exec_timeout == 120 && options->cpu_time == 5 && options->max_output == MIB);
    cr_assert(options->spawn_timeout == 120);
    cr_assert(load("exec_timeout = 7\ntimeout = 9\n")->exec_timeout == 7 &&
              loaded.spawn_timeout == 9);
    cr_assert(load("timeout = 9\nspawn-timeout = 7\n")->exec_timeout == 9 &&
              loaded.spawn_timeout == 7);
    cr_assert(load("")->exec_timeout == 0 && loaded.memory == 0);
}

Test(policy, lists_of_modules)
{
    const char *const *allowed =
        load("Allow-Imports = json,  xml.dom,\nallow_imports = time\n")->allow_imports;
    cr_assert(strcmp(allowed[1], "xml.dom") == 0 && strcmp(allowed[2], "time") == 0 && !allowed[3]);
    cr_assert_null(loaded.block_imports);
    cr_assert_null(load("allow_imports = ''\n")->allow_imports[0]);
    cr_assert_null(load("block_imports = @System\n")->allow_imports);
    cr_assert_str_eq(loaded.block_imports[0], "@System");
}

Test(policy, mistakes_give_the_line_and_no_secret)
{
    static const char *const cases[][2] = {
        {"\r\n# why\r\nmemroy = 1g",
         "p.conf:3: there is no option 'memroy'; the nearest is memory"},
        {"block_imports = os, scikit-learn", "p.conf:1: block_imports: 'scikit-learn'"},
        {"pull = always", "not one of missing, never"},
        {"mem = 1g", "nearest is memory"},
        {"--pids = 9", "nearest is pids"},
        {"mounts = a", "nearest is mount"},
        {"environment = A=secret", "nearest is env"},
        {"cpus = 1\nmemory = lots\nbad", "p.conf:2: memory: 'lots'"},
        {"bad\nmemory = lots", "p.conf:1: write name = value"},
        {"require = landlock, cgroup_memroy", "nearest is cgroup_memory"},
        {"cpu_time = 1\n\nCPU-time = 1", "p.conf:3: cpu_time is already set on line 1"},
        {"mount = a:/x\nmount = b:/x/", "p.conf:2: mount: line 1 already"},
        {"mount = a:b", "GUEST absolute"},
        {"mount = ~/a", "aren't expanded"},
        {"mount = [\"a\"]", "no [lists]"},
        {"cgroup-parent = app", "absolute"},
        {"memory = # why", "memory has no value"},
        {"Publish = 80", "give the flag --publish"},
        {"result = r", "give the flag --result"},
        {"policy = p", "give the flag --policy"},
        {"audit-fd = 3", "give the flag --audit-fd"},
        {"audit = ~/log", "aren't expanded"},
        {"allow-hosts = a.example", "nearest is allow_host"},
        {"allow-host = a.example, b.example", "one host a line"},
        {"allow-host = [\"a.example\"]", "one host a line"},
        {"pids = 9\nallow-host = https://a.example/", "p.conf:2: allow_hosts 'https://a.example/'"},
        {"labels = a=b", "nearest is label"},
        {"label = user", "NAME=VALUE"},
        {"label = a/b=c", "letters, digits"},
        {"[env]\nA = secret", "p.conf:2: a policy has no sections"},
        {"env = secret", "NAME=VALUE"},
        {"env = {A = \"secret\"}", "NAME=VALUE"},
        {"env A secret=", "'env ...'"},
        {"env = A=b\n  secret", "p.conf:2: write name = value"},
        {"env = \"A=secret", "isn't closed"},
        {"env = \"A=\\\"secret\"", "no escapes"},
        {"env = A=#secret", "in quotes"},
        {"env = A=\u201csecret\u201d", "straight quotes"},
        {"env = A=secret\xe9", "isn't UTF-8"},
        {"unset-env = A=secret", "one name alone"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        refused(load_bytes(cases[i][0], strlen(cases[i][0])), cases[i][1]);
        cr_assert_null(strstr(err.message, "secret"), "%s", err.message);
    }
}

Test(policy, what_is_no_small_text_file_is_refused)
{
    static char large[MIB + 1];
    memset(large, '#', sizeof large);
    cr_assert_eq(load_bytes(large, MIB), 0, "%s", err.message);
    refused(load_bytes(large, MIB + 1), "larger than");
    refused(load_bytes("pids = 9\0\ncpus = 1", 18), "NUL");
    refused(sandbox_policy_load(folder, &loaded, &policy, &err), "a folder");
    refused(sandbox_policy_load("/dev/zero", &loaded, &policy, &err), "larger than");
    refused(sandbox_policy_load(NULL, &loaded, &policy, &err), "NULL");

    cr_assert(unlink(path) == 0);
    refused(sandbox_policy_load(path, &loaded, &policy, &err), "No such file");
    cr_assert(mkfifo(path, 0600) == 0);
    refused(sandbox_policy_load(path, &loaded, &policy, &err), "FIFO");
    int writer = open(path, O_RDWR | O_CLOEXEC);
    cr_assert_eq(write(writer, "pids = 9\n", 9), 9);
    refused(sandbox_policy_load(path, &loaded, &policy, &err), "FIFO");
    close(writer);
}
