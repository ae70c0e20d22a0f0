"""The scenarios that C and Go run too."""

import pytest

from support import REPOSITORY

LINES = (REPOSITORY / "tests/scenarios.tsv").read_text().splitlines()
ROWS = [
    ["" if cell == "-" else cell for cell in line.split("\t")]
    for line in LINES
    if not line.startswith("#")
]


# Paths and scratch space, which docs/levels.md lists as differing at the landlock level.
NAMESPACES_ONLY = {"workspace", "cwd", "read_only_tree", "scratch_size", "tmp_size"}
CASES = [
    pytest.param(level, row, id=f"{level}-{row[0]}")
    for level in ("namespaces", "landlock")
    for row in ROWS
    if level == "namespaces" or row[0] not in NAMESPACES_ONLY
]


def keywords(option):
    return dict([option.split("=", 1)]) if option else {}


def unescape(text):
    return text.replace("\\n", "\n").encode()


@pytest.mark.parametrize(("level", "row"), CASES, indirect=["level"])
def test_scenario(make, level, row):
    _, for_sandbox, for_command, given, script, reason, exit_code, stdout, limit = row
    box = make(isolation=level, **keywords(for_sandbox))
    result = box.exec(["sh", "-c", script], input=unescape(given), **keywords(for_command))
    assert (result.reason, result.exit_code) == (reason, int(exit_code))
    assert result.ok == (exit_code == "0")
    assert result.stdout == unescape(stdout)
    assert result.limits_hit == set(limit.split())
