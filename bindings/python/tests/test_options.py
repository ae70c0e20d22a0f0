"""Options, arguments and the errors for bad ones."""

import math
import pickle
from datetime import timedelta
from pathlib import Path, PurePosixPath

import pytest

import agentbox
from agentbox import Mount, PolicyError
from support import LINGER, run_script


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"memory": 512}, "did you mean 512m"),
        ({"memory": 0}, "can't be zero"),
        ({"cpus": 0.0}, "can't be zero"),
        ({"cpus": math.nan}, "cpus: 'nan' is not"),
        ({"pids": -1}, "pids: '-1' is not"),
        ({"pids": True}, "pids: 'True' is not"),
        ({"timeout": 5}, "timeout belongs to a command"),
        ({"memroy": None}, "there is no option 'memroy'"),
        ({"isolation": "vm"}, "not one of namespaces, landlock, auto, gvisor, microvm, emulated"),
        ({"pull": "always"}, "not one of missing, never"),
        ({"explain": "perhaps"}, "neither yes nor no"),
        ({"require": ["seccomp", "moat"]}, "'moat' is not one of"),
        ({"python": "/no/such/python"}, "there is no interpreter"),
        ({"memory": "1g\0"}, "memory has an embedded NUL"),
        ({"env": {"A": "b\0"}}, r"env\['A'\] has an embedded NUL"),
        ({"env": {"A=B": "c"}}, "can't hold '='"),
        ({"mounts": ["/no/such/folder"]}, "/no/such/folder"),
        ({"mounts": [Mount("/usr", mode="wr")]}, "'wr' is not one of ro, rw"),
    ],
)
def test_a_bad_sandbox_option_is_refused(make, options, message):
    with pytest.raises(PolicyError, match=message):
        make(**options)


@pytest.mark.parametrize(
    "options",
    [
        dict.fromkeys(agentbox.SandboxOptions.__annotations__),
        {"memory": 64 << 20, "cpus": 0.5, "pids": 16},
        {"memory": 1e9, "cpus": "500m", "lifetime": timedelta(minutes=1)},
        {"lifetime": math.inf, "exec_timeout": "unlimited", "isolation": "namespaces"},
        {"require": {"seccomp", "rlimits"}},
        {"require": "seccomp,rlimits"},
    ],
)
def test_good_sandbox_options_are_taken(make, options):
    assert make(**options).exec(["true"]).ok


def test_bad_command_arguments_are_refused(box):
    assert box.exec(["true"], **dict.fromkeys(agentbox.CommandOptions.__annotations__)).ok
    for argv, options, error, message in [
        ("ls -l", {}, TypeError, "must be a list.*shell"),
        (Path("/bin/ls"), {}, TypeError, "must be a list"),
        (["sleep", 1], {}, TypeError, r"argv\[1\] must be str"),
        (["echo", "a\0b"], {}, ValueError, r"argv\[1\] has an embedded NUL"),
        ([], {}, PolicyError, "empty"),
        (["true"], {"timeout": 0}, PolicyError, "can't be zero"),
        (["true"], {"timeout": [1]}, TypeError, "timeout can't be a list"),
        (["true"], {"cwd": "a\0"}, PolicyError, "embedded NUL"),
        (["true"], {"input": 3}, TypeError, "input must be"),
        (["true"], {"env": ["A=1"]}, TypeError, "env must map"),
        (["true"], {"memory": "1g"}, PolicyError, "no option 'memory'"),
        (["true"], {"stdout": "stream"}, PolicyError, "use spawn"),
        (["true"], {"stdout": "pipe"}, PolicyError, "not one of"),
        (["true"], {"terminal": True, "rows": 2**32 + 24}, PolicyError, "rows can't be"),
    ]:
        with pytest.raises(error, match=message):
            box.exec(argv, **options)


def test_arguments_may_be_paths_or_any_bytes(box):
    result = box.exec([Path("/bin/echo"), b"\xff", "\udcfe", "é"], cwd=Path("/tmp"))
    assert result.stdout == b"\xff \xfe \xc3\xa9\n"


def test_a_tiny_float_is_not_sent_with_an_exponent(box):
    assert box.exec(["sleep", LINGER], timeout=1e-05).reason == "timeout"


def test_exec_and_spawn_each_have_their_own_timeout(make):
    box = make(exec_timeout=0.01)
    spawned = box.spawn(["sleep", LINGER])
    assert box.exec(["sleep", LINGER]).reason == "timeout"
    assert spawned.poll() is None
    for exec_timeout in None, "unlimited":
        box = make(spawn_timeout=0.01, exec_timeout=exec_timeout)
        assert box.spawn(["sleep", LINGER]).wait().reason == "timeout"
        assert box.exec(["sleep", "0.05"]).ok


def test_exec_has_a_timeout_by_default():
    records = []
    agentbox.run(["true"], audit=records.append)
    assert [record["timeout"] for record in records if record["event"] == "start"] == [30]


def test_cwd_is_the_default_of_commands_and_cells(make):
    box = make(cwd="/usr")
    assert box.shell("pwd").stdout == b"/usr\n"
    assert box.shell("pwd", cwd="/etc").stdout == b"/etc\n"
    assert box.run_code("import os; os.getcwd()").text == "'/usr'"


def test_env_merges_and_unsets_and_takes_nothing_from_the_host(make, monkeypatch):
    monkeypatch.setenv("CANARY", "host")
    box = make(env={"A": "box", "B": "box", "LANG": None})
    script = 'echo "$A $B ${LANG-unset} ${CANARY-unset}"'
    assert box.shell(script, env={"B": Path("own")}).stdout == b"box own unset unset\n"


def test_mounts_in_each_form(make, tmp_path):
    odd = tmp_path / "a:rw"
    odd.mkdir()
    (odd / "file").write_text("x")
    box = make(mounts=[f"{tmp_path}:/ro", f"{tmp_path}:/rw:rw", Mount(odd, "/odd", "rw"), odd])
    for folder in "/ro/a:rw", "/rw/a:rw", "/odd", odd:
        assert box.read_file(f"{folder}/file") == b"x"
    for folder in "/rw", "/odd":
        box.write_file(f"{folder}/new", "y")
    assert (tmp_path / "new").read_text() == (odd / "new").read_text() == "y"
    for folder in "/ro", odd:
        with pytest.raises(OSError, match="Read-only"):
            box.write_file(f"{folder}/new", "z")
    with pytest.raises(TypeError, match="mounts must be a list"):
        make(mounts=str(tmp_path))


def test_run_shares_out_its_keywords():
    script = "ulimit -n; pwd; echo $A; cat"
    result = agentbox.run(
        ["sh", "-c", script], open_files=40, cwd="/tmp", env={"A": "1"}, input="in", timeout=20
    )
    assert result.stdout == b"40\n/tmp\n1\nin"


def test_info_and_usage(box):
    assert {"namespaces", "seccomp"} <= box.layers
    assert ("watchdog" in box.layers) != ("cgroup_memory" in box.layers)
    assert ("landlock" in box.layers) == (box.info.landlock_abi > 0)
    assert box.workspace == PurePosixPath("/workspace")
    before = box.usage()
    box.write_file("file", bytes(1 << 20))
    after = box.usage()
    assert after.scratch - before.scratch >= 1 << 20
    assert after.age > before.age


def test_a_layer_that_is_absent_is_unavailable(make):
    absent = {"watchdog", "cgroup_memory"} - make().layers
    with pytest.raises(agentbox.UnavailableError):
        make(require=absent)


def test_a_spent_lifetime_is_a_budget_error(make):
    box = make(lifetime=2)
    assert "lifetime" in box.exec(["sleep", LINGER]).limits_hit
    with pytest.raises(agentbox.BudgetError):
        box.exec(["true"])


def test_running_out_of_descriptors_is_a_capacity_error():
    source = """
        import agentbox, resource
        with agentbox.Sandbox() as box:
            usual = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (3, usual[1]))
            try:
                box.exec(["true"])
            except agentbox.CapacityError:
                resource.setrlimit(resource.RLIMIT_NOFILE, usual)
                print(box.exec(["true"]).ok)
    """
    assert run_script(source) == "True\n"


def test_an_error_names_its_step_and_can_be_pickled():
    with pytest.raises(agentbox.SandboxError) as caught:
        agentbox.Sandbox(memory=512)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), copy.step) == (PolicyError, str(caught.value), "memory")


def test_info_gives_the_defaults_of_commands(make):
    info = make(max_output="1k", spawn_timeout="1m").info
    assert info.spawn_timeout == 60
    assert (info.exec_timeout, info.cpu_time, info.max_output) == (30, float("inf"), 1024)


def test_run_and_run_code_write_files_first():
    assert agentbox.run(["sh", "d/t.sh"], files={"d/t.sh": "echo 42"}).stdout == b"42\n"
    assert agentbox.run_code(source="import m; m.n", files={Path("m.py"): b"n = 42"}).text == "42"
    with pytest.raises(TypeError, match="files must map"):
        agentbox.run(["true"], files=["t.sh"])
    with pytest.raises(OSError, match="Read-only"):
        agentbox.run(["true"], files={"/usr/t.sh": ""})


def test_a_result_names_its_sandbox(box):
    assert box.exec(["true"]).sandbox_id == box.run_code("1").sandbox_id == box.id
