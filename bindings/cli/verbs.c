/* The verbs. tests/formats/command.txt pins them. */
#include "verbs.h"

#include <stdint.h>

const struct verb verbs[] = {
    {RUN, "run", "-- COMMAND [ARG...]", 1, SIZE_MAX,
     "run runs COMMAND in a fresh sandbox, which has the host's programs but none of its files,\n"
     "variables or network. On a terminal the command gets a private one. As with ssh, stdin\n"
     "is read whether or not the command wants it; add </dev/null in a loop."},
    {RUN_CODE, "run-code", "[FILE|-]", 0, 1,
     "run-code runs Python from FILE or stdin as a notebook's cell, in a fresh sandbox. It then\n"
     "prints the output and the last expression's value, and exits with 1 if the cell raised."},
    {MCP, "mcp", "", 0, 0,
     "mcp serves one sandbox to a model, by the Model Context Protocol on stdin and stdout.\n"
     "It needs the Python package, with its extra mcp."},
    {DOCTOR, "doctor", "", 0, 0,
     "doctor starts a sandbox, lists each level and layer as in force or absent, and says how\n"
     "to close each gap. It exits with 0 if a sandbox with these options works, or else 1."},
    {DIFF, "diff", "FOLDER [PATH...]", 1, SIZE_MAX,
     "diff prints, as a patch, the changes that --changes saved and that apply would write."},
    {APPLY, "apply", "FOLDER [PATH...]", 1, SIZE_MAX,
     "apply writes saved changes to the host. It holds back what would run there later. It\n"
     "refuses files that have changed there meanwhile, and then exits with 1."},
    {DISCARD, "discard", "FOLDER", 1, 1, "discard removes saved changes."},
    {VOLUME_CREATE, "volume create", "NAME", 1, 1,
     "volume create makes a folder that outlasts sandboxes, unless it is there."},
    {VOLUME_LIST, "volume list", "", 0, 0, "volume list shows the volumes."},
    {VOLUME_REMOVE, "volume remove", "NAME", 1, 1,
     "volume remove deletes a volume that no sandbox has."},
    {IMAGE_PULL, "image pull", "REFERENCE", 1, 1,
     "image pull stores an image from a registry. It needs skopeo."},
    {IMAGE_IMPORT, "image import", "PATH", 1, 1,
     "image import stores one from an OCI layout or an archive."},
    {IMAGE_LIST, "image list", "", 0, 0, "image list shows the stored images."},
    {IMAGE_REMOVE, "image remove", "NAME", 1, 1, "image remove deletes one, by its name or id."},
    {KERNEL_PREPARE, "kernel prepare", "[PACKAGE.deb|FOLDER]", 0, 1,
     "kernel prepare makes the guest kernel for microvm and emulated, from a package or an\n"
     "unpacked one, the one that is installed, or else by apt-get download."},
    {TENANT_USAGE, "tenant usage", "NAME", 1, 1, "tenant usage shows what a tenant has used."},
    {TENANT_RESET, "tenant reset", "NAME", 1, 1,
     "tenant reset makes a tenant's budgets whole again, and shows what it had used."},
    {AUDIT, "audit", "FILE|-", 1, 1,
     "audit summarises an audit log. For several, write: cat FILE... | agentbox audit -"},
    {0},
};
