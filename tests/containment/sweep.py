#!/usr/bin/env python3
"""Asks a running sandbox's filter about every system call, and compares with docs/syscalls.md.

Usage: sweep.py KIT
"""

import ctypes
import errno
import itertools
import os
import platform
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

MANUAL = Path(__file__).parents[2] / "docs/syscalls.md"
ALLOWED = -1
BROKERED = -2
ANSWERS = {"allowed": ALLOWED, "ignored": 0, "brokered": BROKERED}
HIGH = 1 << 32
# x86-64's uretprobe and uprobe, which the kernel shows to no filter. Only its code can use them.
UNFILTERED = {335, 336} if platform.machine() == "x86_64" else set()

NEWER_THAN_LIBSECCOMP = {b"fchmodat2": 452, b"map_shadow_stack": 453, b"mseal": 462}
SECCOMP = ctypes.CDLL("libseccomp.so.2")

TESTS = {
    "is": lambda given, value: given % HIGH == value,
    "has": lambda given, value: given & value == value,
    "has any of": lambda given, value: given & value != 0,
    "lacks": lambda given, value: given & value != value,
    "ends in": lambda given, value: given & 0xF == value,
    "above": lambda given, value: given > value,
    "below": lambda given, value: given < value,
}


def resolve(name):
    number = NEWER_THAN_LIBSECCOMP.get(name) or SECCOMP.seccomp_syscall_resolve_name(name)
    if number == -1:
        sys.exit(f"there is no system call {name}")
    return number


def parse_test(text):
    argument, rest = text.split(" ", 1)
    verb = max((verb for verb in TESTS if rest.startswith(verb)), key=len)
    values = [getattr(os, word, None) or int(word, 0) for word in rest[len(verb) :].split()]
    return int(argument[1:]), TESTS[verb], values


def read_rules(headings):
    """For each call's number, its rows in order: alternatives of tests, and the answer."""
    sections = dict(part.split("\n", 1) for part in MANUAL.read_text().split("\n## ")[1:])
    rules = {}
    for heading in headings:
        for line in [line for line in sections[heading].splitlines() if line.startswith("| ")][1:]:
            calls, when, answer = (cell.strip() for cell in line.split("|")[1:4])
            ways = [[parse_test(t) for t in way.split(" and ") if t] for way in when.split(", or ")]
            outcome = ANSWERS[answer] if answer in ANSWERS else getattr(errno, answer)
            for call in calls.split():
                rules.setdefault(resolve(call.encode()), []).append((ways, outcome))
    return rules


def expected(rows, arguments):
    """The first matching row's answer. With high bits set, any matching refusal may come first."""
    answers = [
        answer
        for ways, answer in rows
        if any(all(any(test(arguments[i], v) for v in vs) for i, test, vs in way) for way in ways)
    ] or [errno.ENOSYS]
    return answers[:1] + [a for a in answers if a != ALLOWED and max(arguments) >= HIGH]


def cases(rows):
    """Every mix of the values that the rows name, and around some, each bit and small number."""
    named = [{0} for _ in range(4)]
    for index, _, values in (test for ways, _ in rows for way in ways for test in way):
        for value in values:
            named[index] |= {value, value + 1, max(value - 1, 0), value | HIGH}
    yield from itertools.product(*named)
    others = [1, 2, 1000, HIGH - 1, HIGH * HIGH - 1]
    if any(len(values) > 1 for values in named):
        others += [*range(64), *(1 << bit for bit in range(64))]
    for index, value, rest in itertools.product(range(4), others, (0, 1000)):
        yield tuple(value if i == index else rest for i in range(4))


def sweep(kit, flags, headings):
    rules = read_rules(headings)
    numbers = [number for number in range(1024) if number not in UNFILTERED]
    asked = [(number, *case) for number in numbers for case in cases(rules.get(number, []))]
    # A brokered call is really made, so kill keeps only its signal 0, which sends nothing.
    asked = [call for call in asked if call[0] != resolve(b"kill") or call[2] == 0]
    program = f"{kit}/verdicts"
    command = [f"{kit}/agentbox", "run", "--timeout=5m", f"--mount={program}", *flags, program]
    packed = b"".join(struct.pack("5Q", *call) for call in asked)
    answers = subprocess.run(command, input=packed, stdout=subprocess.PIPE, check=True).stdout
    wrong = 0
    for (number, *arguments), answer in zip(asked, map(int, answers.split()), strict=True):
        wanted = expected(rules.get(number, []), arguments)
        # The broker's answer to such arguments is anything but the filter's own two.
        brokered = wanted[0] == BROKERED and answer not in (ALLOWED, errno.ENOSYS)
        if answer not in wanted and not brokered and (wrong := wrong + 1) <= 20:
            print(f"call {number}{[hex(a) for a in arguments]}: {answer}, but documented {wanted}")
    title = " ".join(flags) or "default"
    print(f"{title}: {len(asked)} calls of {len(numbers)} numbers, {wrong} differ")
    return wrong


def main(kit):
    always = ["Refused", *(["Refused on arm64"] if platform.machine() == "aarch64" else [])]
    writable = "Refused when the guest can write to the host"
    usual = "Refused at the namespaces level"
    in_place = "Refused at the landlock level"
    supervised = "Refused at the landlock level, and with `explain`"
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        plans = [
            ([], [usual]),
            ([f"--mount={folder}:rw"], [writable, usual]),
            (["--explain"], [supervised, usual]),
        ]
        if ctypes.CDLL(None).syscall(444, None, 0, 1) >= 6:  # Landlock's ABI
            plans += [
                (["--isolation=landlock", *more], [writable, supervised, in_place])
                for more in ([], ["--explain"])
            ]
        return sum(sweep(kit, flags, [*always, *rows, "Allowed"]) for flags, rows in plans) > 0


if __name__ == "__main__":
    sys.exit(main(os.path.abspath(sys.argv[1])))
