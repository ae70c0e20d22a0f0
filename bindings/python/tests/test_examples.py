"""The examples."""

import contextlib
import re
import runpy
import sqlite3
import subprocess
import sys

import pytest

import agentbox
from support import PATIENCE, REPOSITORY, WITHOUT_NAMESPACES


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


def test_review_changes(tmp_path):
    (tmp_path / "a.txt").write_text("old\n")
    (tmp_path / ".env").write_text("secret\n")
    script = "cat .env; echo new >a.txt; echo rm >.envrc; printf 'x\\033[2J\\n' >b.txt"

    def review(answer):
        argv = [sys.executable, REPOSITORY / "examples/review_changes.py", tmp_path]
        argv += ["sh", "-c", script]
        return subprocess.check_output(argv, input=answer, text=True, timeout=PATIENCE)

    shown = review("n\n")
    assert "-old\n+new\n" in shown
    assert "+x\\x1b[2J\n" in shown
    assert "secret" not in shown
    assert (tmp_path / "a.txt").read_text() == "old\n"
    assert "held back (runs_later): '.envrc'" in review("y\n")
    assert (tmp_path / "a.txt").read_text() == "new\n"
    assert sorted(path.name for path in tmp_path.iterdir()) == [".env", "a.txt", "b.txt"]


def grade_solutions(*arguments):
    """Give the exit status, the table as {variant: {verdict: count}}, and the progress."""
    argv = [sys.executable, REPOSITORY / "examples/grade_solutions.py", *arguments]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=2 * PATIENCE)
    (_, *verdicts), *rows = (re.split(r"  +", line) for line in done.stdout.splitlines())
    table = {
        variant: {v: int(count) for v, count in zip(verdicts, counts, strict=True) if count != "-"}
        for variant, *counts in rows
    }
    return done.returncode, table, done.stderr


def test_grade_solutions_tells_the_endings_apart():
    status, table, progress = grade_solutions("--count", "40")
    assert (status, sum(table.pop("total").values())) == (0, 40)
    assert {variant: list(counts) for variant, counts in table.items()} == {
        "right": ["passed"],
        "wrong": ["wrong answer"],
        "raises": ["error"],
        "loops": ["timeout"],
        "hogs memory": ["memory"],
        "exit(0)": ["early exit"],
        "sys.exit(0)": ["early exit"],
        "os._exit(0)": ["early exit"],
        "claims a pass": ["wrong answer"],
    }
    assert "40/40" in progress.splitlines()[-1]
    assert len(progress.splitlines()) <= 11


def test_grade_solutions_reports_a_sandbox_failure_as_such(tmp_path):
    policy = tmp_path / "policy"
    policy.write_text(f"tenant = t\ntenant_exec_budget = 2\nstate_folder = {tmp_path}/state\n")
    status, table, progress = grade_solutions("--count", "9", "--jobs", "1", "--policy", policy)
    assert (status, table["total"]) == (1, {"passed": 1, "wrong answer": 1, "sandbox failure": 7})
    assert "budget" in progress


def test_grade_solutions_retries_a_sandbox_failure_once():
    example = runpy.run_path(REPOSITORY / "examples/grade_solutions.py")
    (right,) = example["generate"](1, seed=0)

    class InTurn:
        def __init__(self, *pools):
            self.pools = list(pools)

        def run_code(self, *args, **kwargs):
            return self.pools.pop(0).run_code(*args, **kwargs)

    with agentbox.Pool(1) as working, agentbox.Pool(1) as closed:
        closed.close()
        assert example["grade"](InTurn(closed, working), right).verdict == "passed"
        assert example["grade"](InTurn(closed, closed, working), right).verdict == "sandbox failure"
