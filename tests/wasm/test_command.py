"""The level from the command line."""

import json
import subprocess

import pytest
from modules import TOOL


@pytest.fixture
def run(tools):
    def run(*words, **options):
        command = ["agentbox", "run", "--isolation", "wasm", "--mount", tools, *words]
        return subprocess.run(command, capture_output=True, **{"input": b""} | options)

    return run


def test_streams_and_status_pass_through(run):
    assert run(TOOL, "cat", input=b"hello").stdout == b"hello"
    assert run(TOOL, "exit", "9").returncode == 9


def test_limits_reach_the_result(run, tmp_path):
    assert run("--timeout=200ms", f"--result={tmp_path}/r", TOOL, "spin", "on").returncode == 124
    assert json.loads((tmp_path / "r").read_text())["reason"] == "timeout"


def test_a_native_program_is_explained(run):
    done = run("python3")
    assert done.returncode == 126
    assert b"use run_code for Python" in done.stderr


@pytest.mark.parametrize(
    ("flag", "name"), [("--allow-host=a.test", b"allow_hosts"), ("--publish=0:80", b"--publish")]
)
def test_what_it_cannot_honour_is_refused(run, flag, name):
    done = run(flag, TOOL)
    assert (done.returncode, done.stdout) == (125, b"")
    assert name + b" can't be honoured at the wasm level" in done.stderr
