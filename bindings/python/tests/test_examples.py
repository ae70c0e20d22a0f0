"""The examples, and the code in the manual."""

import contextlib
import re
import sqlite3
import subprocess
import sys

import pytest

from support import PATIENCE, REPOSITORY, WITHOUT_NAMESPACES, run_script

MANUAL = (REPOSITORY / "docs/python.md").read_text()
SNIPPETS = re.findall(r"^```python\n(.*?)^```", MANUAL, flags=re.DOTALL | re.MULTILINE)


@pytest.fixture
def run_example(level):
    """The examples ask for "auto", so it is the machine that picks their level."""
    source = WITHOUT_NAMESPACES if level == "landlock" else ""
    source += "import runpy, sys; del sys.argv[0]; runpy.run_path(sys.argv[0], None, '__main__')"

    def run(name, text, *arguments):
        argv = [sys.executable, "-c", source, REPOSITORY / "examples" / name, *arguments]
        return subprocess.check_output(argv, input=text, text=True, timeout=PATIENCE)

    return run


def test_agent_tool(run_example):
    answer = run_example("agent_tool.py", "print(6 * 7)\n1 / 0\n")
    assert re.fullmatch(r"42\nTraceback.*ZeroDivisionError.*\[.*status 1]\n", answer, re.DOTALL)


def test_sql_tool(run_example, tmp_path):
    database, other = tmp_path / "shop #1?.db", tmp_path / "other.db"
    for path in database, other:
        with contextlib.closing(sqlite3.connect(path)) as connection:
            connection.executescript("CREATE TABLE t(n); INSERT INTO t VALUES (20), (22);")
    before = database.read_bytes()

    def ask(sql):
        return run_example("sql_tool.py", sql, database)

    assert ask("SELECT sum(n) AS total FROM t").startswith("total\n42\n")
    assert "SQL error: attempt to write a readonly database" in ask("DELETE FROM t")
    assert "SQL error" not in ask(f"ATTACH '{database.as_uri()}?mode=ro' AS other")
    assert "SQL error: unable to open" in ask(f"ATTACH '{other.as_uri()}?mode=ro' AS other")
    assert database.read_bytes() == before


@pytest.mark.parametrize("snippet", SNIPPETS, ids=range(len(SNIPPETS)))
def test_a_snippet_prints_what_its_comments_say(snippet, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/numbers.txt").write_text("20\n22\n")
    expected = re.findall(r"print\(.*\)  # (.*)", snippet)
    assert expected
    assert run_script(f"import agentbox\n{snippet}", cwd=tmp_path).splitlines() == expected
