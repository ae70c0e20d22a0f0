/* The flags of `agentbox run`, `doctor` and `mcp`. The library checks their values. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "spelling.h"

static void set_option(struct arguments *arguments, const char *name, const char *value)
{
    sandbox_error err;
    if (sandbox_options_set(&arguments->options, name, value, &err) < 0)
        fail("%s", err.message);
}

static void set_command(struct arguments *arguments, const char *name, const char *value)
{
    sandbox_error err;
    if (sandbox_command_set(&arguments->command, name, value, &err) < 0)
        fail("%s", err.message);
}

static void set_guidance(struct arguments *arguments, const char *name, const char *value)
{
    if (!arguments->mcp)
        fail("%s guides Python cells and no command, so it belongs to agentbox mcp", name);
    if (!strstr(name, "_imports")) /* the package reads those */
        set_option(arguments, name, value);
}

static void add_variable(struct arguments *arguments, const char *name, const char *value)
{
    bool sets = strcmp(name, "env") == 0;
    if (sets && !strchr(value, '='))
        fail("--env %s: write NAME=VALUE; to pass on your own, --env %s=\"$%s\"", value, value,
             value);
    if (!sets && strchr(value, '='))
        fail("--unset-env takes a name alone");
    arguments->env.words[arguments->env.count++] = value;
}

static void add_mount(struct arguments *arguments, const char *name, const char *value)
{
    (void)name;
    arguments->mounts[arguments->options.mount_count++] =
        (sandbox_mount){.size = sizeof(sandbox_mount), .spec = value};
}

static void add_host(struct arguments *arguments, const char *name, const char *value)
{
    (void)name;
    arguments->hosts[arguments->options.allow_host_count++] =
        (sandbox_host){.size = sizeof(sandbox_host), .name = value};
}

static void add_word(struct arguments *arguments, const char *name, const char *value)
{
    struct word_list *list = strcmp(name, "label") == 0    ? &arguments->labels
                             : strcmp(name, "hide") == 0   ? &arguments->hide
                             : strcmp(name, "volume") == 0 ? &arguments->volumes
                                                           : &arguments->read_only;
    list->words[list->count++] = value;
}

/* Later, a descriptor of this program's own could have that number, and get the records. */
static void set_audit_fd(struct arguments *arguments, const char *name, const char *value)
{
    set_option(arguments, name, value);
    if (arguments->options.audit_fd > INT32_MAX ||
        fcntl((int)arguments->options.audit_fd, F_GETFD) < 0)
        fail("--audit-fd %s isn't open; open it as in: --audit-fd 3 3>>FILE", value);
}

static bool read_port(const char **text, unsigned *port)
{
    size_t digits = strspn(*text, "0123456789");
    *port = (unsigned)strtoul(*text, NULL, 10);
    *text += digits;
    return digits > 0 && digits <= 5 && *port <= 65535;
}

static void add_port(struct arguments *arguments, const char *name, const char *value)
{
    struct published_port *port = &arguments->ports[arguments->port_count++];
    const char *rest = value;
    bool valid = read_port(&rest, &port->host);
    port->guest = port->host;
    if (valid && *rest == ':') {
        rest++;
        valid = read_port(&rest, &port->guest);
    }
    if (!valid || *rest || port->guest == 0)
        fail("--%s %s: write PORT or HOST_PORT:GUEST_PORT, each up to 65535", name, value);
}

static void set_result(struct arguments *arguments, const char *name, const char *value)
{
    (void)name;
    arguments->result_path = value;
}

static void set_policy(struct arguments *arguments, const char *name, const char *value)
{
    if (arguments->policy_path)
        fail("--%s is given twice; one run takes one file", name);
    arguments->policy_path = value;
}

static void set_json(struct arguments *arguments, const char *name, const char *value)
{
    if (!arguments->doctor)
        fail("--%s belongs to agentbox doctor and tenant; a run takes --result FILE", name);
    if (strcmp(value, "yes") != 0)
        fail("--%s takes no value", name);
    arguments->json = true;
}

static const struct flag {
    const char *name, *value, *help;
    void (*apply)(struct arguments *arguments, const char *name, const char *value);
    const char *heading; /* of the group that starts here */
} flags[] = {
    {"memory", "SIZE", "for all processes and scratch files (512m)", set_option, "Limits"},
    {"cpus", "N", "CPUs' worth of time, such as 0.5 (1)", set_option},
    {"pids", "N", "processes and threads (256)", set_option},
    {"open-files", "N", "descriptors for each process (1024)", set_option},
    {"scratch-size", "SIZE", "for /workspace, home and /tmp (half of memory)", set_option},
    {"tmp-size", "SIZE", "give /tmp a size of its own", set_option},
    {"timeout", "TIME", "wall time (30s; none on a terminal)", set_command},
    {"exec-timeout", "TIME", "the same, unless --timeout is given", set_option},
    {"spawn-timeout", "TIME", "the same, over --exec-timeout", set_option},
    {"lifetime", "TIME", "wall time of the whole sandbox (unlimited)", set_option},
    {"cpu-time", "TIME", "CPU time of the whole command (unlimited)", set_command},
    {"max-output", "SIZE", "pass only the head and tail of each stream (unlimited)", set_command},
    {"cwd", "PATH", "where the command starts (/workspace)", set_command, "What the guest sees"},
    {"env", "NAME=VALUE", "set a variable; none comes from the host", add_variable},
    {"unset-env", "NAME", "remove one of the default variables", add_variable},
    {"mount", "HOST[:GUEST][:ro|rw|cow]",
     "show a host folder or file; cow keeps writes from the host", add_mount},
    {"changes", "FOLDER", "save what changed in cow mounts, for diff and apply", set_option},
    {"hide", "PATH", "show it as empty; a relative one is in each mount", add_word},
    {"read-only", "PATH", "keep it from being changed, likewise", add_word},
    {"volume", "NAME[:GUEST][:ro|rw|cow]", "mount a named volume (/workspace, rw)", add_word},
    {"workspace-link", "PATH", "make this lead to /workspace, such as /home/user", set_option},
    {"image", "NAME|PATH", "make a container image or a folder the root", set_option},
    {"pull", "missing|never", "when to pull an image that isn't stored (missing)", set_option},
    {"data-folder", "PATH", "for images, volumes, kernel (~/.local/share/agentbox)", set_option},
    {"python", "PATH", "make this interpreter or environment the guest's python3", set_option},
    {"allow-imports", "MODULE,...", "mcp: guide run_code to import only these", set_guidance},
    {"block-imports", "MODULE,...", "mcp: or not these; @system is a preset", set_guidance},
    {"restrict-builtins", "", "mcp: and not to use eval, exec or compile", set_guidance},
    {"allow-host", "NAME[:PORT]", "allow TCP to a name, *.domain or address (ports 80, 443)",
     add_host, "Network"},
    {"max-connections", "N", "attempts in all, refused ones included (10000)", set_option},
    {"max-traffic", "SIZE", "both ways together (4g)", set_option},
    {"upstream-proxy", "URL", "connect through this HTTP proxy; env for https_proxy", set_option},
    {"upstream-resolves", "", "send it names; it must then refuse private addresses", set_option},
    {"trace-network", "", "also note UDP and IPv6 attempts; takes root", set_option},
    {"publish", "[HOST_PORT:]PORT", "reach a guest's port at 127.0.0.1; 0:PORT picks one",
     add_port},
    {"isolation", "LEVEL", "the kind of boundary; see below (namespaces)", set_option, "Isolation"},
    {"explain", "", "name the system calls that were refused", set_option},
    {"require", "LAYER,...", "fail without these, such as cgroup_memory,landlock", set_option},
    {"cgroup-parent", "PATH", "the cgroup v2 folder to work beneath", set_option},
    {"audit", "FILE", "append a line of JSON for each event", set_option, "Audit log"},
    {"audit-fd", "N", "write those lines to an open descriptor instead", set_audit_fd},
    {"label", "NAME=VALUE", "put this on every record and error", add_word},
    {"tenant", "NAME", "share caps and budgets with others of this name", set_option,
     "Tenants (a setting stays with the tenant)"},
    {"tenant-memory", "SIZE", "for all its sandboxes together", set_option},
    {"tenant-cpus", "N", "CPUs' worth of time for them all", set_option},
    {"tenant-pids", "N", "processes and threads in them all", set_option},
    {"tenant-sandboxes", "N", "how many may be alive at once", set_option},
    {"tenant-cpu-weight", "N", "its share of a busy machine, from 1 to 10000 (100)", set_option},
    {"tenant-memory-reservation", "SIZE", "memory that is reclaimed last", set_option},
    {"tenant-cpu-budget", "TIME", "CPU time until a reset", set_option},
    {"tenant-exec-budget", "N", "commands until a reset", set_option},
    {"state-folder", "PATH", "for tenants and sessions (/tmp/agentbox-state-UID)", set_option},
    {"policy", "FILE", "read options from lines of name = value; flags override it", set_policy,
     "Options and results"},
    {"result", "FILE", "write how it ended, as one JSON object", set_result},
    {"json", "", "doctor and tenant: print one JSON object", set_json},
    {0},
};

static void print_flag(const struct flag *flag)
{
    enum {
        COLUMN = 31
    };
    if (flag->heading)
        printf("\n%s\n", flag->heading);
    int width = printf("  --%s %s", flag->name, flag->value);
    printf("%s%*s %s\n", width > COLUMN ? "\n" : "", width > COLUMN ? COLUMN : COLUMN - width, "",
           flag->help);
}

void print_help(void)
{
    puts("Usage: agentbox run [OPTION...] -- COMMAND [ARG...]\n"
         "       agentbox doctor [--json] [OPTION...]\n"
         "       agentbox mcp [OPTION...]\n"
         "       agentbox diff FOLDER [PATH...] [--list | --json] [--allow-risky] [--force]\n"
         "       agentbox apply FOLDER [PATH...] [--allow-risky] [--force]\n"
         "       agentbox discard FOLDER\n"
         "       agentbox volume create NAME | remove NAME | list [--json]  [--tenant NAME]\n"
         "       agentbox image pull REFERENCE | import PATH | remove NAME | list [--json]\n"
         "       agentbox kernel prepare [--data-folder PATH] [PACKAGE.deb | FOLDER]\n"
         "       agentbox audit FILE\n"
         "       agentbox tenant usage|reset NAME [--json] [--state-folder PATH]\n"
         "       agentbox --version\n\n"
         "Runs COMMAND in a fresh sandbox, which has the host's programs but none of its files,\n"
         "variables or network. On a terminal the command gets a private one. As with ssh, stdin\n"
         "is read whether or not the command wants it; add </dev/null in a loop.\n\n"
         "doctor starts a sandbox, lists each level and layer as in force or absent, and says how\n"
         "to close each gap. It exits with 0 if a sandbox with these options works, or else 1.\n\n"
         "mcp serves one sandbox to a model, by the Model Context Protocol on stdin and stdout.\n"
         "It needs the Python package, with its extra mcp.\n\n"
         "diff prints the changes that --changes saved as a patch, and apply writes them to the "
         "host.\n"
         "Both leave out what would run there later, unless --allow-risky, and files that changed\n"
         "there meanwhile, unless --force; they then exit with 1. discard removes the changes.\n\n"
         "volume and image take --data-folder. pull and import take --name, --max-size, "
         "--max-files,\n"
         "--timeout and --quiet, and pull --insecure.\n\n"
         "kernel prepares the guest kernel for microvm and emulated, from the one that is\n"
         "installed, a package or an unpacked one, or else by apt-get download.\n\n"
         "audit summarises an audit log; FILE can be - for stdin.\n\n"
         "tenant shows what a tenant has used. A reset then makes its budgets whole again.");
    for (const struct flag *flag = flags; flag->name; flag++)
        print_flag(flag);
    puts("\nA LEVEL is one of:\n"
         "  namespaces  the host's kernel, with namespaces, seccomp and Landlock\n"
         "  landlock    for places with no user namespaces\n"
         "  auto        the first of those two that starts\n"
         "  gvisor      a second kernel in user space; needs runsc\n"
         "  microvm     a virtual machine; needs QEMU, KVM and agentbox kernel\n"
         "  emulated    the same without KVM, for tests: it adds no boundary\n"
         "  wasm        WASI modules and Pyodide, and no native programs");
    puts("\nA SIZE reads as 512m or 1.5g, and a TIME as 30, 500ms or 2m. Any limit can be\n"
         "'unlimited'. --env, --unset-env, --mount, --hide, --read-only, --volume, --allow-host,\n"
         "--publish and --label can be repeated.\n\n"
         "The exit status is the command's, or else:\n"
         "  124  out of time            126  couldn't be started    128+N  killed by signal N\n"
         "  125  agentbox itself failed 127  no such program        137    out of memory");
}

void offer_help(const char *word)
{
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
        print_help();
        exit(0);
    }
}

static const char *nearest_flag(const char *word, size_t length)
{
    const struct flag *nearest = flags;
    size_t dashes = strspn(word, "-");
    for (const struct flag *flag = flags; flag->name; flag++)
        if (slips_between(word + dashes, length - dashes, flag->name) <
            slips_between(word + dashes, length - dashes, nearest->name))
            nearest = flag;
    return nearest->name;
}

static const struct flag *find_flag(const char *word, int length)
{
    for (const struct flag *flag = flags; flag->name && word[1] == '-'; flag++)
        if ((int)strlen(flag->name) == length - 2 &&
            strncmp(flag->name, word + 2, (size_t)length - 2) == 0)
            return flag;
    fail("there is no option %.*s; the nearest is --%s. See agentbox --help, and put -- before "
         "the command",
         length, word, nearest_flag(word, (size_t)length));
}

static void add_setting(struct word_list *settings, const char *name, const char *value)
{
    char *setting = NULL;
    if (asprintf(&setting, "%s=%s", name, value) < 0)
        fail("out of memory");
    settings->words[settings->count++] = setting;
}

/* Returns the number of words taken. */
static int apply_flag(struct arguments *arguments, char **words)
{
    int length = (int)strcspn(words[0], "=");
    const struct flag *flag = find_flag(words[0], length);
    bool joined = words[0][length] == '=';
    bool bare = !joined && !flag->value[0];
    const char *value = joined ? words[0] + length + 1 : bare ? "yes" : words[1];
    if (!value || (!joined && strcmp(value, "--") == 0))
        fail("--%s needs a value: --%s %s", flag->name, flag->name, flag->value);

    char name[32];
    (void)snprintf(name, sizeof name, "%s", flag->name);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    flag->apply(arguments, name, value);
    if (arguments->mcp)
        add_setting(&arguments->settings, name, value);
    return joined || bare ? 1 : 2;
}

static void check_rest(const struct arguments *arguments)
{
    const char *other = arguments->doctor ? "doctor" : arguments->mcp ? "mcp" : NULL;
    if (!other && !arguments->argv[0])
        fail("say what to run, as in: agentbox run -- bash");
    if (other && arguments->argv[0])
        fail("%s runs no command of yours; leave out '%s'", other, arguments->argv[0]);
    if (arguments->mcp &&
        (arguments->result_path || arguments->port_count || arguments->command.cwd))
        fail("--result, --publish and --cwd belong to agentbox run");
    if (arguments->doctor && (arguments->result_path || arguments->port_count))
        fail("--result and --publish belong to agentbox run; doctor takes --json");
}

void parse_arguments(struct arguments *arguments, int argc, char **argv)
{
    size_t most = (size_t)argc + 1;
    arguments->options.size = sizeof arguments->options;
    arguments->command.size = sizeof arguments->command;
    arguments->options.env = arguments->env.words = (const char **)allocate(most, sizeof(char *));
    arguments->options.labels = arguments->labels.words =
        (const char **)allocate(most, sizeof(char *));
    arguments->options.hide = arguments->hide.words = (const char **)allocate(most, sizeof(char *));
    arguments->options.read_only = arguments->read_only.words =
        (const char **)allocate(most, sizeof(char *));
    arguments->options.volumes = arguments->volumes.words =
        (const char **)allocate(most, sizeof(char *));
    arguments->options.mounts = arguments->mounts = allocate(most, sizeof *arguments->mounts);
    arguments->options.allow_hosts = arguments->hosts = allocate(most, sizeof *arguments->hosts);
    arguments->ports = allocate(most, sizeof *arguments->ports);
    if (arguments->mcp)
        arguments->settings.words = (const char **)allocate(most, sizeof(char *));

    while (*argv && **argv == '-' && strcmp(*argv, "--") != 0) {
        offer_help(*argv);
        argv += apply_flag(arguments, argv);
    }
    argv += *argv && strcmp(*argv, "--") == 0;
    arguments->argv = (const char *const *)argv;
    check_rest(arguments);
}
