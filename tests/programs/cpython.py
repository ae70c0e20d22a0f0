"""Runs CPython's own tests inside and outside a sandbox, as one ordinary user, and compares.

    cpython.py AGENTBOX

A test that does worse inside, and again when run apart, must be named in docs/programs.md.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

MODULES = ["os", "subprocess", "threading", "tempfile", "shutil", "pty", "mmap", "asyncio"]
DOCS = Path(__file__).resolve().parents[2] / "docs" / "programs.md"
NOBODY = 65534
ABSENT = ("absent", "")


def start(prefix, folder, only=()):
    """Most of the time goes in sleeping, so several modules run at once."""
    chosen = [name for name in MODULES if any(f"test_{name}." in test for test in only)]
    modules = " ".join(f"test_{name}" for name in chosen or MODULES)
    modules += "".join(f" -m {shlex.quote(test)}" for test in only)
    script = f"python3 -m test -j4 --timeout=600 --junit-xml r.xml {modules} >/dev/null; cat r.xml"
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    return subprocess.Popen(
        [*prefix, "sh", "-c", script],
        cwd=folder,
        env={"PATH": "/usr/bin:/bin", "HOME": folder, "LANG": "C.UTF-8"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        umask=0o022,
        **user,
    )


def outcomes(run):
    found = {}
    for case in ElementTree.fromstring(run.communicate()[0]).iter("testcase"):
        marks = [child for child in case if child.tag in ("skipped", "failure", "error")]
        found[case.get("name", "unnamed")] = (
            (marks[0].tag, marks[0].text) if marks else ("passed", "")
        )
    return found


def unexplained(outside, inside):
    documented = set(re.findall(r"`(test_\w+)`", DOCS.read_text()))
    return [
        name
        for name in sorted(outside.keys() | inside.keys())
        if inside.get(name, ABSENT)[0] not in ("passed", outside.get(name, ABSENT)[0])
        and name.rpartition(".")[2] not in documented
    ]


def main():
    with tempfile.TemporaryDirectory() as folder:
        if os.geteuid() == 0:
            os.chown(folder, NOBODY, NOBODY)
        agentbox = shutil.copy(sys.argv[1], folder)
        sandboxed = [agentbox, "run", "--timeout", "15m", "--env", "PATH=/usr/bin:/bin", "--"]
        outside, inside = map(outcomes, [start([], folder), start(sandboxed, folder)])
        # Some race the clock. More than a few at once is no accident.
        if 0 < len(doubtful := unexplained(outside, inside)) <= 10:
            print("Tried again:", *doubtful)
            inside |= outcomes(start(sandboxed, folder, doubtful))

    worse = unexplained(outside, inside)
    for name in sorted(outside.keys() | inside.keys()):
        there, here = outside.get(name, ABSENT), inside.get(name, ABSENT)
        if there[0] != here[0]:
            print(f"{name}: {there[0]} outside, {here[0]} inside")
            print(here[1] if name in worse else there[1])
    passed = [sum(kind == "passed" for kind, _ in run.values()) for run in (outside, inside)]
    print(f"CPython: of {len(outside)} tests, {passed[0]} pass outside and {passed[1]} inside")
    return bool(worse) or passed[1] < 1000


if __name__ == "__main__":
    sys.exit(main())
