/* `agentbox mcp`: the official SDK is in Python, so this hands the checked flags to the package. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

static const char launcher[] =
    "import sys\n"
    /* The working folder is often a project that a guest has written to. */
    "sys.path[:] = [folder for folder in sys.path if folder]\n"
    "try:\n"
    "    from agentbox.mcp._command import main\n"
    "except ImportError as error:\n"
    "    print('agentbox: mcp needs the Python package with its extra:', sys.executable,\n"
    "          \"-m pip install '/path/to/libagentbox[mcp]'\",\n"
    "          '(%s)' % (error.__cause__ or error), file=sys.stderr)\n"
    "    sys.exit(125)\n"
    "sys.exit(main())\n";

/* A wheel puts this program beside its interpreter, which a client's PATH seldom leads to. */
static const char *find_python(char path[PATH_MAX])
{
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - sizeof "python3");
    char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;
    if (!slash)
        return "python3";
    memcpy(slash + 1, "python3", sizeof "python3");
    bool is_systems =
        strcmp(path, "/usr/bin/python3") == 0 || strcmp(path, "/usr/local/bin/python3") == 0;
    return !is_systems && access(path, X_OK) == 0 ? path : "python3";
}

/* As name=value. */
static char *spell(const struct setting *setting)
{
    char *name = option_name(setting->flag);
    char *start = join(name, "=");
    char *whole = join(start, setting->value);
    free(name);
    free(start);
    return whole;
}

int mcp(const struct order *order)
{
    char path[PATH_MAX];
    sandbox_options options;
    size_t count = 0;
    read_options(order, &options);
    if (is_audit_log(STDOUT_FILENO, &options))
        fail("the protocol takes stdout; give the audit log a file or a descriptor of its own");
    while (order->settings[count].flag)
        count++;
    const char **argv = (const char **)allocate(count + 4, sizeof *argv);
    argv[0] = find_python(path);
    argv[1] = "-c";
    argv[2] = launcher;
    for (size_t i = 0; i < count; i++)
        argv[3 + i] = spell(&order->settings[i]);
    if (!options.cgroup_parent)
        step_into_leaf();
    execvp(argv[0], (char *const *)argv);
    fail_errno("mcp", "mcp needs Python 3.10 or later: start %s", argv[0]);
}
