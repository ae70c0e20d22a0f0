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
# With no PID namespace a guest outlives destroy, and so do its cgroups. On v1 this removes them.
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


def run_tests(level, who, rig, kit, tests):
    """Returns what they print."""
    suite = [RUN_SUITE, kit, who, "rigged", "--filter", tests, "--verbose"]
    command = [OWN_CGROUPS, *APART, "sh", "-c", PREPARE, "sh", *suite]
    environment = {**os.environ, "AGENTBOX_TEST_RIG": rig, "AGENTBOX_TEST_ISOLATION": level}
    done = subprocess.run(
        command, env=environment, capture_output=True, text=True, errors="replace"
    )
    if done.returncode != 0 or f"[PASS] {WITNESS}" not in done.stderr:
        sys.exit(f"without {rig} no command runs, or a cgroup stays:\n{done.stderr[-3000:]}")
    return done.stderr


def those_that(verdict, log):
    return set(re.findall(rf"^\[{verdict}\] (\w+::\w+)", log, re.MULTILINE))


def is_missed(layer, kit, whole):
    test = LAYERS[layer]
    tests = EVERY_TEST if whole else f"@({WITNESS}|{test})".replace("::", "/")
    level, _, rig = layer.rpartition(":")
    setting = (level or "namespaces", "user" if rig == "watchdog" else "caller")
    control = run_tests(*setting, "nothing", kit, tests)
    passing = those_that("PASS", control)
    if test not in passing:
        print(f"FAIL: {test} doesn't pass even with {layer}:\n{control[-3000:]}", flush=True)
        return False
    noticed = sorted(passing & those_that("FAIL", run_tests(*setting, rig, kit, tests)))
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
