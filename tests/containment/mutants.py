#!/usr/bin/env python3
"""Shows that the containment suite can fail: leaves each layer out in turn, and lists who notices.

Usage, as root: mutants.py KIT [LAYER...]

Each run has process, network, IPC and host name namespaces of its own, so that a guest with a layer
missing still meets nothing but the suite's canaries.
"""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

RUN_SUITE = os.path.relpath(Path(__file__).parents[1] / "run-suite")
APART = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "--net", "--ipc", "--uts"]
# Criterion names files in these two by its pid. Relative paths still lead to a checkout there.
PREPARE = 'for d in /tmp /dev/shm; do mount -t tmpfs none $d; done && ip link set lo up && "$@"'
# Keepers remove their cgroups after destroy has returned, and would die with the namespace.
PREPARE += "; for i in $(seq 100); do pgrep agentbox >/dev/null || break; sleep 0.1; done"
# It passes if the sandbox still runs commands. Otherwise every test would notice, in vain.
WITNESS = "exhaustion::output"

# The user and mount namespaces can't be left out: no other layer can be built without them.
LAYERS = [
    "pid_namespace",
    "network_namespace",
    "ipc_namespace",
    "uts_namespace",
    "cgroup_namespace",
    "pivot_root",
    "read_only_mounts",
    "no_capabilities",
    "no_new_privs",
    "seccomp",
    "rlimits",
    "user_quotas",
    "landlock",
    "undumpable_helpers",
    "own_user",
    "cgroup_memory",
    "cgroup_swap",
    "cgroup_cpu",
    "cgroup_pids",
    "watchdog",
    "landlock:landlock",  # these two at the landlock level
    "landlock:seccomp",
]


def failures_without(layer, kit):
    who = "user" if layer == "watchdog" else "caller"
    tests = "!(destructive|takeover|interpreter|workspaces)/*"  # the last three test no layer
    suite = [RUN_SUITE, kit, who, "rigged", "--filter", tests, "--verbose"]
    command = [*APART, "sh", "-c", PREPARE, "sh", *suite]
    level, _, rig = layer.rpartition(":")
    level = level or "namespaces"
    environment = {**os.environ, "AGENTBOX_TEST_RIG": rig, "AGENTBOX_TEST_ISOLATION": level}
    log = subprocess.run(
        command, env=environment, capture_output=True, text=True, errors="replace"
    ).stderr
    if f"[PASS] {WITNESS}" not in log:
        sys.exit(f"without {layer} no command runs at all:\n{log[-3000:]}")
    return sorted(set(re.findall(r"^\[FAIL\] (\w+::\w+)", log, re.MULTILINE)))


def main(kit, *chosen):
    layers = ["nothing", "landlock:nothing", *(chosen or LAYERS)]
    with ThreadPoolExecutor(3) as pool:
        found = pool.map(lambda layer: failures_without(layer, os.path.relpath(kit)), layers)
        faults = 0
        for layer, noticed in zip(layers, found, strict=True):
            print(f"without {layer}: {len(noticed)} notice", *noticed, sep="\n    ", flush=True)
            faults += bool(noticed) == layer.endswith("nothing")
    return faults > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
