"""WASI modules as commands."""

import asyncio
import hashlib
import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from modules import MAGIC, TOOL, exiting, run_module

import agentbox


def test_it_runs_inside_the_layers_of_a_namespaces_sandbox(make):
    box = make()
    assert box.isolation == "wasm"
    assert box.layers == make(isolation="namespaces", python=False).layers
    assert {"namespaces", "seccomp"} <= box.layers


def test_arguments_arrive_as_given(box):
    assert box.exec([TOOL, "", "a b", "é"]).stdout_text == f"[{TOOL}]\n[]\n[a b]\n[é]\n"
    refused = box.exec([TOOL, b"\xff"])
    assert (refused.exit_code, refused.stderr) == (126, b"agentbox: argv: WASI takes only UTF-8\n")


def test_the_environment_is_the_modules_and_not_the_runtimes(make, monkeypatch):
    monkeypatch.setenv("SECRET", "canary")
    box = make(env={"A": "1=2", "LANG": None})
    result = box.exec([TOOL, "env"], env={"LD_PRELOAD": "/absent.so"})
    assert {"[A=1=2]", "[LD_PRELOAD=/absent.so]"} <= set(result.stdout_text.split())
    assert b"SECRET" not in result.stdout
    assert b"LANG" not in result.stdout
    assert result.stderr == b""


def test_the_hosts_other_users_cannot_read_the_environment(box):
    argument, secret = uuid.uuid4().hex, uuid.uuid4().hex
    public = ""
    with box.spawn([TOOL, "cat", "-", argument], env={"KEY": secret}) as cat:
        cat.stdin.write(b"hello\n")
        assert cat.stdout.readline() == b"hello\n"
        for path in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                public += (path / "cmdline").read_text(errors="replace")
    assert (argument in public, secret in public) == (True, False)


def test_streams(box):
    data = bytes(range(256)) * 8192
    assert box.exec([TOOL, "cat"], input=data).stdout == data
    assert box.exec([TOOL, "cat"], input=data, max_output="1k").truncated
    assert box.exec([TOOL, "cat", "absent"]).stderr == b"absent: No such file or directory\n"
    assert box.exec([TOOL, "echo", "a"], terminal=True).stdout == b"[a]\r\n"
    with box.spawn([TOOL, "cat"]) as cat:
        cat.stdin.write(b"hello\n")
        assert cat.stdout.readline() == b"hello\n"
        cat.kill()
        assert cat.wait().reason == "cancelled"


@pytest.mark.parametrize("status", [0, 3, 200])
def test_exit_status(box, status):
    result = box.exec([TOOL, "exit", str(status)])
    assert (result.reason, result.exit_code, result.stderr) == ("exited", status, b"")


def test_a_trap_is_explained(box):
    result = box.exec([TOOL, "trap"])
    assert result.exit_code == 134
    assert b"unreachable" in result.stderr


@pytest.mark.parametrize("limit", ["timeout", "cpu_time"])
def test_time_is_bounded(box, limit):
    assert box.exec([TOOL, "echo"], **{limit: 20}).ok
    result = box.exec([TOOL, "spin", "on"], **{limit: 0.2})
    assert (result.reason, result.exit_code) == (limit, 124)


def test_memory_is_bounded(make):
    box = make(memory="64m")
    assert box.exec([TOOL, "fill", "16"]).ok
    assert box.exec([TOOL, "fill", "700"]).reason == "memory"
    assert box.exec([TOOL, "fill", "16"]).ok


def test_its_threads_do_not_grow_with_the_hosts_cpus(make):
    assert make(pids=3).exec([TOOL, "put", "a", "b"]).ok


def test_files_are_shared_with_the_host_and_later_commands(box):
    assert box.exec([TOOL, "put", "a", "one"]).ok
    assert box.read_file("a") == b"one"
    assert box.exec([TOOL, "cat", "/workspace/a"]).stdout == b"one"
    assert box.exec([TOOL, "put", "b", "two"], cwd="/tmp").ok
    assert box.read_file("/tmp/b") == b"two"


@pytest.mark.parametrize(("mode", "takes", "keeps"), [("ro", 0, 0), ("rw", 1, 1), ("cow", 1, 0)])
def test_mounts(make, folder, mode, takes, keeps):
    box = make([f"{folder}:/data:{mode}"])
    assert box.exec([TOOL, "cat", "/data/note"]).stdout == b"canary"
    assert box.exec([TOOL, "put", "/data/new", "x"]).ok == takes
    assert (folder / "new").exists() == keeps


def test_a_read_only_mount_holds_within_a_writable_folder(make, folder):
    box = make([f"{folder}:/workspace/data"])
    assert box.exec([TOOL, "put", "new", "x"]).ok
    assert box.exec([TOOL, "put", "data/note", "x"]).exit_code == 1
    assert box.exec([TOOL, "cat", "data/note"]).stdout == b"canary"


def test_a_read_only_workspace_refuses_as_other_mounts_do(make, folder):
    box = make([f"{folder}:/workspace", f"{folder}:/data"])
    here, there = (box.exec([TOOL, "put", "new", "x"], cwd=cwd) for cwd in ("/workspace", "/data"))
    assert (here.exit_code, here.stderr) == (1, there.stderr)
    assert b"I/O error" not in here.stderr


def test_a_hidden_file_is_hidden(make, folder):
    box = make([f"{folder}:/data"], hide=["/data/note"])
    assert b"canary" not in box.exec([TOOL, "cat", "/data/note"]).stdout
    assert make([f"{folder}:/data"]).exec([TOOL, "cat", "/data/note"]).stdout == b"canary"


def test_a_single_file_needs_a_folder(make, folder):
    assert make([f"{folder}/note:/data/n"]).exec([TOOL, "cat", "/data/n"]).stdout == b"canary"
    with pytest.raises(agentbox.PolicyError, match="give it a folder"):
        make([f"{folder}/note:/n"])


@pytest.mark.parametrize("path", ["/etc/passwd", "/usr/bin/env", "/.wasm/libwasmtime.so"])
def test_a_module_sees_nothing_of_the_tree_around_it(box, path):
    assert box.stat(path).size > 0
    box.symlink("link", path)
    for way in path, f"..{path}", "link":
        result = box.exec([TOOL, "cat", way])
        assert (result.exit_code, result.stdout) == (1, b"")


def test_no_working_folder_shows_it_more(box):
    box.symlink("link", "/proc/self")
    for cwd in "/", "/proc/self", "/workspace/link":
        assert b"a module can't start in" in box.exec([TOOL], cwd=cwd).stderr
    assert box.exec([TOOL], cwd="/tools").ok


def test_a_module_is_found_on_path(box):
    assert box.exec(["tool.wasm"], env={"PATH": "/absent:/tools"}).ok
    absent = box.exec(["tool.wasm"])
    assert (absent.reason, absent.exit_code) == ("exec_failed", 127)


def test_no_native_program_runs(make):
    box = make()
    for result in box.exec(["true"]), box.shell("true"), run_module(box, b"#!/bin/sh\n"):
        assert (result.reason, result.exit_code) == ("exec_failed", 126)
        assert "isn't a WASI module" in result.message
    assert make(isolation="namespaces").exec(["true"]).ok


@pytest.mark.parametrize(
    ("module", "words"),
    [
        (exiting(7)[:-3], b"the module is invalid"),
        (MAGIC, b"exports no function _start"),
        (exiting(7, entry=b"main"), b"exports no function _start"),
        (exiting(7, source=b"env"), b"env::proc_exit"),
    ],
)
def test_a_bad_module_is_explained(box, module, words):
    result = run_module(box, module)
    assert result.exit_code == 126
    assert words in result.stderr
    assert run_module(box, exiting(7)).exit_code == 7


def test_there_is_nothing_to_connect_to(box):
    with pytest.raises(agentbox.UnavailableError, match="wasm level"):
        box.connect(8000)


def test_commands_run_side_by_side(make, tmp_path):
    box = make(data_folder=tmp_path)
    with ThreadPoolExecutor(4) as threads:
        results = threads.map(lambda i: box.exec([TOOL, "exit", str(i)]).exit_code, range(12))
        assert list(results) == list(range(12))


def test_asyncio(tools):
    async def main():
        async with agentbox.AsyncSandbox(isolation="wasm", mounts=[tools]) as box:
            return await box.exec([TOOL, "cat"], input=b"hello")

    assert asyncio.run(main()).stdout == b"hello"


def test_a_run_is_logged_and_charged_once(make, tmp_path):
    options = {"data_folder": tmp_path / "data", "state_folder": tmp_path / "state"}
    box = make(audit=tmp_path / "log", tenant="acme", tenant_exec_budget=2, **options)
    assert box.exec([TOOL]).ok
    assert box.exec([TOOL]).ok
    with pytest.raises(agentbox.BudgetError):
        box.exec([TOOL])
    box.close()
    records = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert records[0]["isolation"] == "wasm"
    digest = hashlib.sha256(TOOL.encode() + b"\0").hexdigest()
    assert [r["argv_sha256"] for r in records if r["event"] == "exec"] == [digest] * 2
