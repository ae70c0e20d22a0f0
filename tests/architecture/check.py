#!/usr/bin/env python3
"""Holds lib/ to docs/architecture.md: which folder may include which, and the count of lines."""

import re
import sys
from typing import NamedTuple

from lines import ROOT, count, includes_of, with_headers

PAGE = ROOT / "docs/architecture.md"
LEEWAY = 0.01  # so that a small change needn't touch the page


class Folder(NamedTuple):
    default: bool
    may_include: list


def read_folders(page=None):
    """The page's table, in its order."""
    row = r"^\| `lib/(\w+)` \|[^|]*\| *(yes)? *\|([^|]*)\|$"
    return {
        name: Folder(bool(default), re.findall(r"\w+", others))
        for name, default, others in re.findall(row, page or PAGE.read_text(), re.MULTILINE)
    }


def default_sources(lib, folders):
    """What lies in a subfolder is set apart."""
    names = [name for name, folder in folders.items() if folder.default]
    return [path for name in names for path in (lib / name).glob("*.c")]


def check_order(folders):
    above = []
    for name, folder in folders.items():
        for other in folder.may_include:
            if other not in above:
                yield f"lib/{name} may include lib/{other}, which isn't above it in the table"
        above.append(name)


def check_includes(lib, folders):
    for name in sorted(folders.keys() ^ {path.name for path in lib.iterdir() if path.is_dir()}):
        yield f"lib/{name} is in only one of the table and the tree"
    for name, folder in folders.items():
        used = {name}
        for path in sorted((lib / name).rglob("*.[ch]")):
            for header in filter(lambda header: "/" in header, includes_of(path)):
                used.add(other := header.partition("/")[0])
                if other not in [name, *folder.may_include]:
                    yield f"{path.relative_to(lib.parent)} includes {header}, against the table"
        for other in sorted(set(folder.may_include) - used):
            yield f"lib/{name} no longer includes lib/{other}; take it out of the table"


def measure(lib, folders):
    return {
        "the default path": count(with_headers(lib, default_sources(lib, folders))),
        "all of `lib/`": count(lib.rglob("*.[ch]")),
    }


def check_figures(page, figures):
    for name, lines in figures.items():
        stated = re.search(rf"^\| {re.escape(name)} \| ([\d,]+) \|", page, re.MULTILINE)
        if not stated or abs(int(stated[1].replace(",", "")) - lines) > lines * LEEWAY:
            yield f"the figure for {name} is stale; it is now {lines:,}"


def check_paths(lib, page, folders):
    for name in re.findall(r"`(?:lib/)?(\w+/[\w/]+\.\w+)`", page):
        if name.partition("/")[0] in folders and not (lib / name).exists():
            yield f"{name}: no such file in lib"


def complaints(lib, page):
    folders = read_folders(page)
    return [
        *check_order(folders),
        *check_includes(lib, folders),
        *check_paths(lib, page, folders),
        *check_figures(page, measure(lib, folders)),
    ]


def main():
    for name, lines in measure(ROOT / "lib", read_folders()).items():
        print(f"{lines:7,} lines in {name}")
    found = complaints(ROOT / "lib", PAGE.read_text())
    return "\n".join(f"docs/architecture.md: {each}" for each in found) or None


if __name__ == "__main__":
    sys.exit(main())
