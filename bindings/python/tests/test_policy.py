"""Policy files, and keywords over them."""

import asyncio
import ctypes
import gc
import os
import subprocess
import sys

import pytest

import agentbox
from agentbox import PolicyError
from agentbox import _structs as c
from agentbox._settings import _elements
from support import LINGER, PATIENCE


@pytest.fixture
def policy(tmp_path):
    def write(*lines):
        (path := tmp_path / "agent.policy").write_text("\n".join(lines))
        return path

    return write


def test_keywords_override_the_file(make, policy):
    path = policy("open-files = 40", "max_output = 4", "explain = yes")
    argv = ["sh", "-c", "ulimit -n; echo more; python3 -c 'import os; os.chroot(\".\")'"]
    for box in make(policy=path), make(policy=str(path), open_files=None):
        result = box.exec(argv)
        assert (result.stdout, result.refused_calls) == (b"40e\n", ("chroot",))
    result = make(open_files=50, max_output="1m", explain=False, policy=path).exec(argv)
    assert (result.stdout, result.refused_calls) == (b"50\nmore\n", ())


def test_the_file_chooses_the_level(make, policy, level):
    path = policy(f"isolation = {level}")
    assert make(policy=path).isolation == level
    assert make(policy=path, isolation="namespaces").isolation == "namespaces"


def test_lists_add_to_the_files(make, policy, level, tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(name)
    path = policy("mount = a", "env = A=file", "env = B=file", "env = C=file", "unset-env = LANG")
    box = make(policy=path, isolation=level, mounts=[tmp_path / "b"], env={"B": "own", "C": None})
    assert [box.read_file(box.guest_path(tmp_path / name)) for name in "ab"] == [b"a", b"b"]
    assert box.shell("echo $A $B ${C-unset} ${LANG-unset}").stdout == b"file own unset unset\n"


def test_allow_imports_replaces_the_files_so_that_it_can_narrow(make, policy):
    path = policy("allow-imports = json, re")
    for given, allowed in (None, [True, True]), (["re"], [False, True]), ([], [False, False]):
        box = make(policy=path, allow_imports=given)
        assert [box.run_code(f"import {name}").ok for name in ("json", "re")] == allowed


def test_a_mount_cannot_replace_the_files(make, policy, tmp_path):
    path = policy("mount = .:/data")
    assert make(policy=path, mounts=[f"{tmp_path}:/other:rw"]).stat("/data").is_dir()
    with pytest.raises(PolicyError, match="/data"):
        make(policy=path, mounts=[f"{tmp_path}:/data:rw"])


def test_require_adds_to_the_files(make, policy):
    (absent,) = {"watchdog", "cgroup_memory"} - make().layers
    for in_file, given in (absent, "seccomp"), ("seccomp", absent):
        with pytest.raises(agentbox.UnavailableError, match=absent):
            make(policy=policy(f"require = {in_file}"), require=[given])


def test_the_files_cwd_is_the_default_of_commands(make, policy):
    box = make(policy=(path := policy("cwd = /usr")))
    assert box.shell("pwd").stdout == box.spawn(["pwd"]).stdout.read() == b"/usr\n"
    assert box.shell("pwd", cwd=".").stdout_text == f"{box.workspace}\n"
    assert agentbox.run(["pwd"], policy=path).stdout == b"/usr\n"
    assert agentbox.run(["pwd"], policy=path, cwd="/etc").stdout == b"/etc\n"


def test_the_files_timeout_is_the_default_of_commands(make, policy):
    box = make(policy=(path := policy("timeout = 50ms")))
    assert "0.05s" in box.exec(["sleep", LINGER]).message
    assert box.spawn(["sleep", LINGER]).wait(PATIENCE).reason == "timeout"
    assert box.exec(["sleep", "0.1"], timeout=PATIENCE).ok
    assert box.spawn(["sleep", "0.1"], timeout="unlimited").wait().ok
    assert make(policy=path, exec_timeout=PATIENCE).exec(["sleep", "0.1"]).ok
    assert make(policy=path, spawn_timeout=PATIENCE).spawn(["sleep", "0.1"]).wait().ok


def test_which_python_wins(policy, tmp_path):
    def prefix(path, **options):
        argv = ["python3", "-c", "import sys; print(sys.prefix, end='')"]
        return agentbox.run(argv, policy=path, **options).stdout_text

    venv = tmp_path / "venv"
    base = os.path.realpath(sys.executable)
    subprocess.run([base, "-m", "venv", "--without-pip", venv], check=True)
    assert prefix(policy("# nothing")) == sys.prefix
    path = policy("python = venv")
    assert prefix(path) == prefix(path, python=None) == str(venv)
    assert prefix(path, python=True) == prefix(path, python=sys.executable) == sys.prefix
    assert prefix(path, python=False) == prefix(None, python=False)


def test_the_files_strings_last_until_a_late_start(policy, tmp_path):
    async def use(sandbox):
        async with sandbox as box:
            return await box.shell("cat /a; echo $A")

    (tmp_path / "a").write_text("a")
    sandbox = agentbox.AsyncSandbox(policy=policy("env = A=1", "mount = a:/a"), mounts=[])
    gc.collect()
    agentbox.AsyncSandbox(policy=policy("env = A=2", "mount = b:/b"))  # would reuse freed memory
    assert asyncio.run(use(sandbox)).stdout == b"a1\n"


def test_a_mistake_names_the_file_the_line_and_the_nearest_name(make, policy):
    with pytest.raises(PolicyError, match=r"agent.policy:2: .*memroy.*memory"):
        make(policy=policy("# limits", "memroy = 1g"))
    with pytest.raises(PolicyError, match="/no/such/policy"):
        make(policy="/no/such/policy")
    with pytest.raises(PolicyError, match="NUL"):
        make(policy="a\0")
    with pytest.raises(TypeError, match="policy must be"):
        make(policy={"memory": "1g"})


def test_a_policy_that_was_read_ignores_later_edits_and_keywords(make, policy):
    path = policy("env = A=first")
    once = agentbox.Policy(path)
    policy("env = A=second")
    assert make(policy=once, env={"B": "!"}).shell("echo $A$B").stdout == b"first!\n"
    assert make(policy=once).shell("echo $A$B").stdout == b"first\n"
    assert make(policy=path).shell("echo $A$B").stdout == b"second\n"


def test_a_newer_librarys_arrays_are_stepped_through_by_their_own_size():
    class Longer(ctypes.Structure):
        _fields_ = (("host", c.sandbox_host), ("newer", ctypes.c_uint64))

    size = ctypes.sizeof(Longer)
    array = (Longer * 2)(Longer((size, b"a", 1)), Longer((size, b"b", 2)))
    hosts = ctypes.cast(array, ctypes.POINTER(c.sandbox_host))
    ours = ctypes.sizeof(c.sandbox_host)
    assert [(h.size, h.name) for h in _elements(hosts, 2)] == [(ours, b"a"), (ours, b"b")]
    array[1].newer = 1
    with pytest.raises(PolicyError, match="newer than this package"):
        _elements(hosts, 2)
