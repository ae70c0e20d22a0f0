/* `agentbox mcp`: the official SDK is in Python, so this hands the checked flags to the package. */
#include <errno.h>
#include <limits.h>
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

int mcp(const struct arguments *arguments)
{
    char path[PATH_MAX];
    if (is_audit_log(STDOUT_FILENO, &arguments->options))
        fail("the protocol takes stdout; give the audit log a file or a descriptor of its own");
    const struct word_list *settings = &arguments->settings;
    const char **argv = (const char **)allocate(settings->count + 4, sizeof *argv);
    argv[0] = find_python(path);
    argv[1] = "-c";
    argv[2] = launcher;
    memcpy((void *)(argv + 3), (const void *)settings->words, settings->count * sizeof *argv);
    if (!arguments->options.cgroup_parent)
        step_into_leaf();
    execvp(argv[0], (char *const *)argv);
    fail("mcp needs Python 3.10 or later: start %s: %s", argv[0], strerror(errno));
}
