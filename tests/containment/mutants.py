#!/usr/bin/env python3
"""Shows that the containment suite can fail: leaves each layer out in turn, and a test must notice.

Usage, as root: mutants.py [--all] KIT [LAYER...]

With --all the whole suite runs each time, and every test that notices is listed.

Each run has process, network, IPC and host name namespaces of its own, so that a guest with a layer
missing still meets nothing but the suite's canaries.
"""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

RUN_SUITE = os.path.relpath(Path(__file__).parents[1] / "run-suite")
# With no PID namespace a guest outlives destroy, and so do its cgroups.
OWN_CGROUPS = Path(__file__).parents[1] / "own-cgroups"
APART = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "--net", "--ipc", "--uts"]
# Criterion names files in these two by its pid. Relative paths still lead to a checkout there.
PREPARE = 'for d in /tmp /dev/shm; do mount -t tmpfs none $d; done && ip link set lo up && "$@"'
# Keepers remove their cgroups after destroy has returned, and would die with the namespace.
PREPARE += "; for i in $(seq 100); do pgrep agentbox >/dev/null || break; sleep 0.1; done"
# It passes if the sandbox still runs commands. Otherwise every test would notice, in vain.
WITNESS = "exhaustion::output"
EVERY_TEST = "!(destructive|takeover|interpreter|workspaces)/*"  # the last three test no layer

# Each layer, and a test that must fail without it and pass with it. The user and mount namespaces
# can't be left out: no other layer can be built without them.
LAYERS = {
    "pid_namespace": "processes::an_outsider_cannot_be_traced_or_slowed",
    "network_namespace": "network::tcp_on_the_hosts_loopback",
    "ipc_namespace": "processes::the_hosts_ipc_is_out_of_reach",
    "uts_namespace": "secrets::the_hosts_name_and_cgroup_are_not_told",
    "cgroup_namespace": "secrets::the_hosts_name_and_cgroup_are_not_told",
    "pivot_root": "files::outside_cannot_be_read_by_any_path",
    "read_only_mounts": "files::a_read_only_mount_cannot_be_written",
    "no_capabilities": "kernel::no_capability_is_left",
    "no_new_privs": "kernel::no_privilege_can_be_gained",
    "seccomp": "kernel::the_filter_refuses_the_kernels_dangerous_surface",
    "rlimits": "exhaustion::descriptors",
    "user_quotas": "exhaustion::what_is_shared_with_the_host_is_rationed",
    "landlock": "files::a_fifo_in_a_read_only_mount_cannot_be_written",
    "undumpable_helpers": "secrets::the_helpers_cannot_be_read",
    "own_user": "neighbours::have_user_ids_of_their_own_or_say_not",
    "cgroup_memory": "exhaustion::pipe_and_socket_buffers",
    "cgroup_swap": "exhaustion::swap",
    "cgroup_cpu": "exhaustion::cpu_share",
    "cgroup_pids": "exhaustion::tasks",
    "watchdog": "exhaustion::memory_of_every_kind",
    # These two at the landlock level.
    "landlock:landlock": "files::outside_cannot_be_read_by_any_path",
    "landlock:seccomp": "kernel::the_filter_refuses_the_kernels_dangerous_surface",
}


def failures(layer, kit, tests, left_out):
    """Those of the tests that fail where the layer is in use, with it left out or not."""
    level, _, rig = layer.rpartition(":")
    who = "user" if rig == "watchdog" else "caller"
    suite = [RUN_SUITE, kit, who, "rigged", "--filter", tests, "--verbose"]
    command = [OWN_CGROUPS, *APART, "sh", "-c", PREPARE, "sh", *suite]
    environment = {
        **os.environ,
        "AGENTBOX_TEST_RIG": rig if left_out else "nothing",
        "AGENTBOX_TEST_ISOLATION": level or "namespaces",
    }
    log = subprocess.run(
        command, env=environment, capture_output=True, text=True, errors="replace"
    ).stderr
    if f"[PASS] {WITNESS}" not in log:
        sys.exit(f"{'without' if left_out else 'with'} {layer} no command runs:\n{log[-3000:]}")
    return sorted(set(re.findall(r"^\[FAIL\] (\w+::\w+)", log, re.MULTILINE)))


def is_missed(layer, kit, whole):
    test = LAYERS[layer]
    pair = f"@({WITNESS}|{test})".replace("::", "/")
    if failures(layer, kit, pair, left_out=False):
        print(f"FAIL: {test} fails even with {layer}", flush=True)
        return False
    noticed = failures(layer, kit, EVERY_TEST if whole else pair, left_out=True)
    verdict = "" if test in noticed else f"FAIL: {test} doesn't notice; "
    print("\n    ".join([f"{verdict}without {layer}, noticed by:", *noticed]), flush=True)
    return test in noticed


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--all", action="store_true")
    parser.add_argument("kit", type=os.path.relpath)
    parser.add_argument("layers", nargs="*", default=list(LAYERS))
    given = parser.parse_args()
    with ThreadPoolExecutor(3) as pool:
        missed = list(pool.map(lambda layer: is_missed(layer, given.kit, given.all), given.layers))
    return not all(missed)


if __name__ == "__main__":
    sys.exit(main())
