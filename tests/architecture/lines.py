"""Counts lines as docs/architecture.md says: whole files, with every header that they reach."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def includes_of(path):
    return re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE)


def with_headers(lib, sources):
    found, waiting = set(), list(sources)
    while waiting:
        path = waiting.pop()
        if path not in found and path.exists():  # one that doesn't is made during the build
            found.add(path)
            waiting += [lib / name for name in includes_of(path)]
    return found


def count(paths):
    return sum(path.read_text().count("\n") for path in paths)
