"""The scenarios that C and Go run too."""

import pytest

from support import REPOSITORY

LINES = (REPOSITORY / "tests/scenarios.tsv").read_text().splitlines()
ROWS = [
    ["" if cell == "-" else cell for cell in line.split("\t")]
    for line in LINES
    if not line.startswith("#")
]


def keywords(option):
    return dict([option.split("=", 1)]) if option else {}


def unescape(text):
    return text.replace("\\n", "\n").encode()


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[0])
def test_scenario(make, row):
    _, for_sandbox, for_command, given, script, reason, exit_code, stdout, limit = row
    box = make(**keywords(for_sandbox))
    result = box.exec(["sh", "-c", script], input=unescape(given), **keywords(for_command))
    assert (result.reason, result.exit_code) == (reason, int(exit_code))
    assert result.ok == (exit_code == "0")
    assert result.stdout == unescape(stdout)
    assert result.limits_hit == set(limit.split())
