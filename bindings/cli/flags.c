/* The flags, in the order of --help and the man page. tests/formats/command.txt pins them. */
#include "verbs.h"

#define OPTION MAKERS, TO_OPTIONS
#define LIST MAKERS, TO_LIST
#define CELLS (RUN_CODE | MCP)

const struct flag flags[] = {
    {"memory", "SIZE", "for all processes and scratch files (512m)", OPTION, "Limits"},
    {"cpus", "N", "CPUs' worth of time, such as 0.5 (1)", OPTION},
    {"pids", "N", "processes and threads (256)", OPTION},
    {"open-files", "N", "descriptors for each process (1024)", OPTION},
    {"scratch-size", "SIZE", "for /workspace, home and /tmp (half of memory)", OPTION},
    {"tmp-size", "SIZE", "give /tmp a size of its own", OPTION},
    {"timeout", "TIME", "wall time (30s; none for a run on a terminal)", MAKERS},
    {"spawn-timeout", "TIME", "the same, unless --timeout is given", RUN | DOCTOR, TO_OPTIONS},
    {"exec-timeout", "TIME", "the same, unless another timeout is given", OPTION},
    {"lifetime", "TIME", "wall time of the whole sandbox (unlimited)", OPTION},
    {"cpu-time", "TIME", "CPU time of the whole command (unlimited)", OPTION},
    {"max-output", "SIZE", "pass only each stream's head and tail (8m; none for run)", OPTION},

    {"cwd", "PATH", "where the command starts (/workspace)", RUNS | DOCTOR, TO_OPTIONS,
     "What the guest sees"},
    {"env", "NAME=VALUE", "set a variable; none comes from the host", LIST},
    {"unset-env", "NAME", "remove one of the default variables", LIST},
    {"mount", "HOST[:GUEST][:ro|rw|cow]",
     "show a host folder or file; cow keeps writes from the host", LIST},
    {"changes", "FOLDER", "save what changed in cow mounts, for diff and apply", OPTION},
    {"hide", "PATH", "show it as empty; a relative one is in each mount", LIST},
    {"read-only", "PATH", "keep it from being changed, likewise", LIST},
    {"copy-in", "HOST[:GUEST]", "copy a file or tree in, before the command", RUNS, TO_LIST},
    {"copy-out", "GUEST[:HOST]", "copy one out, after the command", RUNS, TO_LIST},
    {"volume", "NAME[:GUEST][:ro|rw|cow]", "mount a named volume (/workspace, rw)", LIST},
    {"workspace-link", "PATH", "make this lead to /workspace, such as /home/user", OPTION},
    {"image", "NAME|PATH", "make a container image or a folder the root", OPTION},
    {"pull", "missing|never", "when to pull an image that isn't stored (missing)", OPTION},
    {"python", "PATH", "make this interpreter or environment the guest's python3", OPTION},
    {"terminal", "yes|no|auto", "give it a private terminal (auto: if you are on one)", RUN},

    {"allow-imports", "MODULE,...", "let cells import only these", CELLS, TO_LIST,
     "Guidance for Python cells, and no boundary"},
    {"block-imports", "MODULE,...", "or not these; @system is a preset", CELLS, TO_LIST},
    {"restrict-builtins", "", "no eval, exec or compile", CELLS, TO_OPTIONS},

    {"allow-host", "NAME[:PORT]", "allow TCP to a name, *.domain or address (ports 80, 443)", LIST,
     "Network"},
    {"max-connections", "N", "attempts in all, refused ones included (10000)", OPTION},
    {"max-traffic", "SIZE", "both ways together (4g)", OPTION},
    {"upstream-proxy", "URL", "connect through this HTTP proxy; env for https_proxy", OPTION},
    {"upstream-resolves", "", "send it names; it must then refuse private addresses", OPTION},
    {"trace-network", "", "also note UDP and IPv6 attempts; takes root", OPTION},
    {"publish", "[HOST_PORT:]PORT", "reach a guest's port at 127.0.0.1; 0:PORT picks one", RUNS,
     TO_LIST},

    {"isolation", "LEVEL", "the kind of boundary; see below (namespaces)", OPTION, "Isolation"},
    {"explain", "", "name the system calls that were refused", OPTION},
    {"require", "LAYER,...", "fail without these, such as cgroup_memory,landlock", LIST},
    {"cgroup-parent", "PATH", "the cgroup v2 folder to work beneath", OPTION},

    {"audit", "FILE", "append a line of JSON for each event", OPTION, "Audit log"},
    {"audit-fd", "N", "write those lines to an open descriptor instead", OPTION},
    {"label", "NAME=VALUE", "put this on every record and error", LIST},

    {"tenant", "NAME", "a group with caps, budgets and volumes of its own", MAKERS | VOLUMES,
     TO_OPTIONS, "Tenants"},
    {"tenant-memory", "SIZE", "for all its sandboxes; this and the next stay with it", OPTION},
    {"tenant-cpus", "N", "CPUs' worth of time for them all", OPTION},
    {"tenant-pids", "N", "processes and threads in them all", OPTION},
    {"tenant-sandboxes", "N", "how many may be alive at once", OPTION},
    {"tenant-cpu-weight", "N", "its share of a busy machine, from 1 to 10000 (100)", OPTION},
    {"tenant-memory-reservation", "SIZE", "memory that is reclaimed last", OPTION},
    {"tenant-cpu-budget", "TIME", "CPU time until a reset", OPTION},
    {"tenant-exec-budget", "N", "commands until a reset", OPTION},

    {"data-folder", "PATH", "for images, volumes, kernel (~/.local/share/agentbox)",
     MAKERS | VOLUMES | IMAGES | KERNEL_PREPARE, TO_OPTIONS, "Where things are kept"},
    {"state-folder", "PATH", "for tenants and sessions (/tmp/agentbox-state-UID)",
     MAKERS | TENANT_VERBS, TO_OPTIONS},

    {"list", "", "print a line for each change, and no patch", DIFF, TO_VERB, "Saved changes"},
    {"allow-risky", "", "also what would run later on the host, or links out", DIFF | APPLY},
    {"force", "", "also files that have changed on the host meanwhile", DIFF | APPLY},

    {"name", "NAME", "store it under this name", FETCHES, TO_VERB, "Pulling and importing"},
    {"max-size", "SIZE", "of its files, unpacked (16g)", FETCHES},
    {"max-files", "N", "how many it may have (2000000)", FETCHES},
    {"timeout", "TIME", "wall time (1h)", FETCHES},
    {"insecure", "", "let a pull use plain HTTP, or any certificate", IMAGE_PULL},
    {"quiet", "", "show no progress", FETCHES},

    {"policy", "FILE", "read options from lines of name = value; flags override it", MAKERS,
     TO_VERB, "Options and results"},
    {"result", "FILE", "write how it ended, as one JSON object", RUNS},
    {"json", "", "print one JSON object",
     DOCTOR | DIFF | APPLY | VOLUME_LIST | FETCHES | IMAGE_LIST | TENANT_VERBS},
    {0},
};
