#!/usr/bin/env python3
"""Finds which files of lib/ a default sandbox runs, by running some, and counts their lines.

Usage, as root, in a checkout that anyone may read: trace.py [CHECKOUT]

With no argument it traces this checkout, and fails unless those are the files that check.py counts.
"""

import os
import subprocess
import sys
from pathlib import Path

from check import default_sources, read_folders
from lines import ROOT, count, with_headers

HERE = Path(__file__).resolve().parent
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
PROGRAMS = ["lib/compile_filters", "libexec/agentbox-helper", "workload"]

# What a default sandbox can need, though the workload may not show it. These always count.
ELSEWHERE = [
    "cgroup/scope.c",  # these two under systemd
    "cgroup/systemd.c",
    "confine/syscalls.c",  # which is only a table
    "keeper/obstacles.c",  # where namespaces are refused
    "policy/text.c",  # for a host that works beneath /usr
    "runner/keys.c",  # for a command on a terminal
]


def run(*command, **how):
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, **how)
    if done.returncode != 0:
        sys.exit(f"{done.stdout[-4000:]}trace: {command[0]} failed")
    return done.stdout


def build(root, out):
    (out / "marks").mkdir(parents=True, exist_ok=True)
    for program in PROGRAMS:
        marks = out / "marks" / Path(program).name
        marks.write_bytes(b"")
        marks.chmod(0o666)
    hook = out / "marks.o"
    run(
        "cc", "-D_GNU_SOURCE", f'-DMARKS="{out}/marks"', "-fPIC", "-c", HERE / "marks.c", "-o", hook
    )
    options = ["BUILD_TYPE=Debug", "C_FLAGS=-finstrument-functions", f"EXE_LINKER_FLAGS={hook}"]
    run("cmake", "-S", root, "-B", out, "-G", "Ninja", *(f"-DCMAKE_{each}" for each in options))
    (out / PROGRAMS[0]).unlink(missing_ok=True)  # so that it runs again
    run("cmake", "--build", out, "--target", "agentbox_static")
    parts = [HERE / "workload.c", hook, out / "lib/libagentbox.a"]
    run("cc", "-pie", "-pthread", f"-I{root}/include", *parts, "-o", out / "workload")


def sources_run(out, program):
    marks = (out / "marks" / Path(program).name).read_bytes()
    addresses = [hex(at) for at, mark in enumerate(marks) if mark]
    if not addresses:
        sys.exit(f"trace: nothing ran in {program}")
    places = run("addr2line", "-e", out / program, *addresses).splitlines()
    return {Path(place.rpartition(":")[0]).resolve() for place in places}


def trace(root):
    os.environ["CCACHE_DISABLE"] = "1"  # which would give another folder's paths
    out = root / "build/traced"
    build(root, out)
    run(out / "workload")
    run(out / "workload", **NOBODY)  # who has no cgroup, and so has the watchdog
    return set().union(*(sources_run(out, program) for program in PROGRAMS))


def main():
    root = Path(sys.argv[1]).resolve() if sys.argv[1:] else ROOT
    lib = root / "lib"
    ran = trace(root) | {lib / name for name in ELSEWHERE}
    trusted = with_headers(lib, ran)
    for path in sorted(trusted):
        print(f"{count([path]):6} {path.relative_to(root)}")
    print(f"{count(trusted):6} in {len(trusted)} files, of {count(lib.rglob('*.[ch]'))} in lib")
    if sys.argv[1:]:
        return None
    differing = trusted ^ with_headers(lib, default_sources(lib, read_folders()))
    complaints = [
        f"trace: {path.relative_to(root)} "
        + ("runs, but check.py leaves it out" if path in trusted else "never ran; set it apart")
        for path in sorted(differing)
    ]
    return "\n".join(complaints) or None


if __name__ == "__main__":
    sys.exit(main())
