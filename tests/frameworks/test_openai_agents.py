import asyncio
import io
import json
import re
import tarfile
from pathlib import Path

import pytest
from agents import Agent, AgentsException, RunConfig, Runner, RunState, ShellTool
from agents.sandbox import Manifest, SandboxAgent, SandboxPathGrant, SandboxRunConfig, User, errors
from agents.sandbox.capabilities import Shell
from agents.sandbox.entries import File
from agents.sandbox.manifest import Environment
from agents.sandbox.snapshot import LocalSnapshotSpec, NoopSnapshotSpec
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseCustomToolCall, ResponseFunctionShellToolCall

from agentbox import AsyncSandbox, PolicyError, SandboxError
from agentbox.openai_agents import AgentboxSandboxClient, AgentboxShellExecutor, _snapshots

DONE = [assistant_message("done")]
# For a limit that something must beat. Only a busy machine gets past the first.
EVER_LONGER = (0.5, 5, 25)
at_both_levels = pytest.mark.parametrize("isolation", ["namespaces", "landlock"])


def shell(*commands, **action):
    return [
        ResponseFunctionShellToolCall(
            id="shell",
            call_id=str(commands),
            type="shell_call",
            status="completed",
            action={"commands": list(commands), **action},
        )
    ]


def command(cmd, **arguments):
    arguments = {"cmd": cmd, "yield_time_ms": 30_000, **arguments}
    return [function_call("exec_command", arguments, call_id=cmd)]


def patch(text):
    text = f"*** Begin Patch\n{text}\n*** End Patch\n"
    return [
        ResponseCustomToolCall(
            type="custom_tool_call", name="apply_patch", call_id="patch", input=text
        )
    ]


def outputs(result):
    """What the model was told."""
    items = result.to_input_list()
    return [item["output"] for item in items if item.get("type", "").endswith("_call_output")]


def config(client, **settings):
    return RunConfig(sandbox=SandboxRunConfig(client=client, **settings))


async def run_shell(executor, *steps):
    agent = Agent("a", model=ScriptedModel([*steps, DONE]), tools=[ShellTool(executor)])
    return outputs(await Runner.run(agent, "Go."))


def lives(records):
    return [record["event"] for record in records if record["event"] in ("create", "destroy")]


@pytest.fixture
async def session():
    async with await AgentboxSandboxClient(max_output=1000).create() as session:
        yield session


def test_the_manuals_snippet(snippet):
    add = "awk '{ sum += $1 } END { print sum }' numbers.txt"
    names = {"model": ScriptedModel([shell("echo $((6 * 7))"), DONE, command(add), DONE])}
    exec(snippet("OpenAI Agents SDK"), names)
    assert outputs(names["first"])[0][0]["stdout"] == "42\n"
    assert outputs(names["second"])[0].endswith("exited with code 0\nOutput:\n42\n")


@at_both_levels
async def test_a_run_with_the_shell_tool(isolation, tmp_path):
    (tmp_path / "secret").write_text("canary")
    async with AsyncSandbox(isolation=isolation, max_output=1000) as box:
        _, (secret, mine, long) = await run_shell(
            AgentboxShellExecutor(box),
            shell("echo control >mine"),
            shell(f"cat {tmp_path}/secret", "cat mine", "seq 10000"),
        )
    assert (secret["stdout"], secret["outcome"]) == ("", {"type": "exit", "exit_code": 1})
    assert (mine["stdout"], mine["outcome"]["exit_code"]) == ("control\n", 0)
    assert re.fullmatch(r"1\n.*\[47894 bytes left out\].*10000\n", long["stdout"], re.DOTALL)


@pytest.mark.parametrize("source", ["asked", "capped", "default"])
async def test_the_shell_tools_timeout(source):
    for seconds in EVER_LONGER:
        asked, max_timeout, exec_timeout = {
            "asked": (int(seconds * 1000), 600, 600),
            "capped": (10**400, seconds, 600),
            "default": (None, 600, seconds),
        }[source]
        async with AsyncSandbox(exec_timeout=exec_timeout) as box:
            executor = AgentboxShellExecutor(box, max_timeout=max_timeout)
            ((slow, quick),) = await run_shell(
                executor, shell("echo began; sleep 600", "true", timeout_ms=asked)
            )
        if slow["stdout"] and quick["outcome"]["type"] == "exit":
            break
    assert (slow["stdout"], slow["outcome"]) == ("began\n", {"type": "timeout"})
    assert quick["outcome"] == {"type": "exit", "exit_code": 0}


@at_both_levels
async def test_a_run_of_a_sandbox_agent(isolation, tmp_path):
    def answer_the_prompt(call):
        number = int(re.search(r"session ID (\d+)", call.input[-1]["output"])[1])
        typed = {"session_id": number, "chars": "21\n", "yield_time_ms": 30_000}
        return [function_call("write_stdin", typed, call_id="typed")]

    (tmp_path / "secret").write_text("canary")
    model = ScriptedModel(
        [
            patch("*** Update File: src/a.txt\n@@\n-old\n+new"),
            command("cat a.txt; echo $GREETING", workdir="src"),
            command(f"cat {tmp_path}/secret"),
            command("test -t 0 && read n && echo $((n * 2))", tty=True, yield_time_ms=0),
            ModelStep(responder=answer_the_prompt),
            command("sleep 600", yield_time_ms=0),
            DONE,
        ]
    )
    manifest = Manifest(
        entries={"src/a.txt": File(content=b"old\n")},
        environment=Environment(value={"GREETING": "hello"}),
    )
    records = []
    client = AgentboxSandboxClient(isolation=isolation, audit=records.append)
    agent = SandboxAgent("a", model=model, default_manifest=manifest)
    result = await Runner.run(agent, "Go.", run_config=config(client))
    _, patched, secret, _, typed, left = outputs(result)
    assert patched.endswith("Output:\nnew\nhello\n")
    assert "exited with code 1" in secret
    assert "canary" not in secret
    assert typed.endswith("exited with code 0\nOutput:\n21\r\n42\r\n")
    assert "Process running" in left
    assert lives(records) == ["create", "destroy"]


@at_both_levels
async def test_a_saved_run_resumes_in_a_new_sandbox(isolation, tmp_path):
    async def is_last(context, arguments, call_id):
        return arguments["cmd"] == "./link"

    def ask_first(tools):
        tools.exec_command.needs_approval = is_last

    first = "echo 'echo kept' >tool; chmod +x tool; ln -s tool link; ln -s /bin/sh outside"
    model = ScriptedModel([command(first), command("./link"), DONE])
    manifest = Manifest(entries={"key[1]": File(content=b"canary", ephemeral=True)})
    agent = SandboxAgent(
        "a", model=model, default_manifest=manifest, capabilities=[Shell(configure_tools=ask_first)]
    )
    records = []

    def afresh():
        client = AgentboxSandboxClient(isolation=isolation, audit=records.append)
        return config(client, snapshot=LocalSnapshotSpec(base_path=tmp_path))

    saved = (await Runner.run(agent, "Go.", run_config=afresh())).to_state().to_json()
    (archive,) = tmp_path.iterdir()
    with tarfile.open(archive) as tar:
        assert sorted(tar.getnames()) == [".", "./link", "./outside", "./tool"]
    state = await RunState.from_json(agent, json.loads(json.dumps(saved)))
    state.approve(*state.get_interruptions())
    result = await Runner.run(agent, state, run_config=afresh())
    assert outputs(result)[-1].endswith("Output:\nkept\n")
    assert lives(records) == ["create", "destroy"] * 2


async def test_resuming_a_running_session_finds_its_sandbox():
    client = AgentboxSandboxClient()
    async with await client.create(manifest=Manifest(root="/tmp/root")) as session:
        await session.exec("touch here")
        again = await client.resume(session.state)
        await again.start()
        assert (await again.exec("ls $PWD/*")).stdout == b"/tmp/root/here\n"
        await client.delete(again)
        with pytest.raises(errors.ExecTransportError, match="shut down"):
            await session.exec("true")


async def test_files(session):
    await session.write(Path("a/b"), io.BytesIO(b"\0\xff"))
    assert (await session.read(Path("a/b"))).read() == b"\0\xff"
    assert [entry.path for entry in await session.ls("a")] == ["/workspace/a/b"]
    await session.exec("truncate -s 1G giant; mkfifo pipe")
    assert await session.read_bounded(Path("giant"), max_bytes=3) == bytes(3)
    for name in "giant", "pipe":
        with pytest.raises(errors.WorkspaceArchiveReadError):
            await session.read(Path(name))
    with pytest.raises(errors.WorkspaceReadNotFoundError):
        await session.read(Path("missing"))
    with pytest.raises(errors.InvalidManifestPathError):
        await session.read(Path("../etc/passwd"))
    with pytest.raises(errors.WorkspaceArchiveWriteError, match="directory"):
        await session.write(Path("a"), io.BytesIO(b""))
    with pytest.raises(errors.WorkspaceArchiveWriteError, match="tar"):
        await session.hydrate_workspace(io.BytesIO(b"no archive" * 200_000))


async def test_a_link_leads_to_no_file_of_the_hosts(session, tmp_path):
    (tmp_path / "secret").write_text("canary")
    await session.exec(f"echo control >mine; ln -s mine in; ln -s {tmp_path}/secret out")
    assert (await session.read(Path("in"))).read() == b"control\n"
    with pytest.raises(errors.WorkspaceReadNotFoundError):
        await session.read(Path("out"))


async def test_commands(session):
    assert b"[47894 bytes left out]" in (await session.exec("seq 10000")).stdout
    missing = await session.exec("no-such-program", shell=False)
    assert (missing.exit_code, b"no-such-program" in missing.stderr) == (127, True)
    with pytest.raises(errors.ExecTimeoutError):
        await session.exec("sleep 600", timeout=0.1)

    flood = await session.pty_exec_start("head -c 3M /dev/zero; echo end >&2", yield_time_s=30)
    assert flood.output.replace(b"\0", b"") == b"\n[%d bytes left out]\nend\n" % ((2 << 20) + 4)

    waiting = await session.pty_exec_start("sleep 600", yield_time_s=0)
    with pytest.raises(RuntimeError, match=r"^stdin is not available for this process$"):
        await session.pty_write_stdin(session_id=waiting.process_id, chars="x")
    await session.pty_terminate_all()
    with pytest.raises(errors.PtySessionNotFoundError):
        await session.pty_write_stdin(session_id=waiting.process_id, chars="")


@pytest.mark.parametrize("tty", [False, True])
async def test_a_background_process_outlives_its_command(session, tty):
    started = await session.pty_exec_start(
        "trap '' HUP; sleep 600 & echo $!", tty=tty, yield_time_s=30
    )
    assert started.exit_code == 0
    assert (await session.exec(f"kill {int(started.output)}")).ok()


async def test_a_terminal_that_isnt_read_holds_nothing_up(session):
    deaf = await session.pty_exec_start("sleep 600", tty=True, yield_time_s=0)
    update = await session.pty_write_stdin(session_id=deaf.process_id, chars="x\n" * 1_000_000)
    assert b"didn't get all of its input" in update.output


async def test_spawn_timeout_ends_the_models_command():
    async with await AgentboxSandboxClient(spawn_timeout=1).create() as session:
        update = await session.pty_exec_start("sleep 600", yield_time_s=30)
    assert (update.exit_code, b"timeout" in update.output) == (124, True)


async def test_a_spent_lifetime_isnt_renewed():
    for lifetime in EVER_LONGER:
        records = []
        client = AgentboxSandboxClient(lifetime=lifetime, audit=records.append)
        model = ScriptedModel([command("sleep 600"), command("true"), DONE])
        settings = config(client, snapshot=NoopSnapshotSpec())
        with pytest.raises((AgentsException, errors.SandboxError, SandboxError)) as caught:
            await Runner.run(SandboxAgent("a", model=model), "Go.", run_config=settings)
        if len(model.calls) > 1:
            break
    assert len(model.calls) == 2
    caught.match("lifetime")
    assert lives(records) == ["create", "destroy"]


async def test_a_command_that_cant_be_passed_is_the_models_error(session):
    steps = [command("x" * 200_000), command("a\0b"), command("true", shell=""), command("echo ok")]
    agent = SandboxAgent("a", model=ScriptedModel([*steps, DONE]))
    *refused, control = outputs(
        await Runner.run(agent, "Go.", run_config=config(None, session=session))
    )
    for output, cause in zip(refused, ["too long", "NUL", "empty"], strict=True):
        assert re.search(f"exited with code 126\nOutput:\n.*{cause}", output)
    assert control.endswith("Output:\nok\n")

    result = await session.exec("a\0b")
    assert (result.exit_code, b"NUL" in result.stderr) == (126, True)
    async with AsyncSandbox() as box:
        ((bad, good),) = await run_shell(AgentboxShellExecutor(box), shell("a\0b", "echo ok"))
    assert (bad["outcome"]["exit_code"], "NUL" in bad["stderr"]) == (126, True)
    assert good["stdout"] == "ok\n"


async def test_starting_twice_at_once_makes_one_sandbox():
    records = []
    session = await AgentboxSandboxClient(audit=records.append).create()
    await asyncio.gather(session.start(), session.start())
    await session.aclose()
    assert lives(records) == ["create", "destroy"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("touch locked; chmod 0 locked; echo work >a; chmod 640 a", b"640 5\n"),
        ("truncate -s 1T a", b"644 %d\n" % (1 << 40)),
        ("touch a; chmod 777 a", b"777 0\n"),
    ],
    ids=["unreadable", "sparse", "modes"],
)
async def test_a_snapshot_keeps_the_work(line, expected, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(_snapshots, "_LARGEST", 1 << 20)
    client = AgentboxSandboxClient()
    async with await client.create(snapshot=LocalSnapshotSpec(base_path=tmp_path)) as first:
        await first.exec(line)
    async with await client.resume(first.state) as second:
        assert (await second.exec("stat -c '%a %s' a")).stdout == expected
    assert ("./locked" in caplog.text) == ("locked" in line)


async def test_a_snapshot_is_bounded_and_its_failure_closes_the_sandbox(tmp_path, monkeypatch):
    monkeypatch.setattr(_snapshots, "_LARGEST", 1 << 20)
    records = []
    client = AgentboxSandboxClient(audit=records.append)
    session = await client.create(snapshot=LocalSnapshotSpec(base_path=tmp_path))
    await session.start()
    await session.stop()
    assert await session.state.snapshot.restorable()
    await session.exec("head -c 2M /dev/urandom >giant")
    with pytest.raises(errors.WorkspaceArchiveReadError) as caught:
        await session.aclose()
    assert "too large" in str(caught.value.cause)
    assert lives(records) == ["create", "destroy"]


async def test_a_mounted_workspace_takes_no_snapshot(tmp_path):
    (tmp_path / "file").write_text("the host's")
    records = []
    mounts = iter([f"{tmp_path}:/workspace/data"])
    client = AgentboxSandboxClient(mounts=mounts, audit=records.append)
    agent = SandboxAgent("a", model=ScriptedModel([command("cat data/file"), DONE]))
    with pytest.raises(PolicyError, match="NoopSnapshotSpec"):
        await Runner.run(agent, "Go.", run_config=config(client))
    result = await Runner.run(agent, "Go.", run_config=config(client, snapshot=NoopSnapshotSpec()))
    assert outputs(result)[0].endswith("the host's")
    assert lives(records) == ["create", "destroy"] * 2


@pytest.mark.parametrize("kind", ["mount", "volume", "above", "landlock"])
async def test_an_empty_mount_at_the_root_takes_no_snapshot_either(kind, tmp_path):
    (host := tmp_path / "host").mkdir()
    root, options = {
        "mount": ("/workspace", {"mounts": [f"{host}:/workspace:rw"]}),
        "volume": ("/workspace", {"volumes": ["notes"], "data_folder": tmp_path / "data"}),
        "above": ("/tmp/a b/root", {"mounts": [f"{host}:/tmp/a b:rw"]}),
        "landlock": (str(host), {"mounts": [f"{host}:rw"], "isolation": "landlock"}),
    }[kind]
    client = AgentboxSandboxClient(**options)
    snapshot = LocalSnapshotSpec(base_path=tmp_path / "snapshots")
    with pytest.raises(PolicyError, match="NoopSnapshotSpec"):
        await (await client.create(manifest=Manifest(root=root), snapshot=snapshot)).start()
    assert not list(host.iterdir())
    elsewhere = Manifest() if kind == "landlock" else Manifest(root="/tmp/root")
    async with await client.create(manifest=elsewhere, snapshot=snapshot) as session:
        assert await session.running()


async def test_what_cant_be_honoured_raises(session, tmp_path):
    client = AgentboxSandboxClient()
    with pytest.raises(PolicyError, match="one user"):
        await session.exec("true", user="root")
    with pytest.raises(PolicyError, match="one user"):
        await client.create(manifest=Manifest(users=[User(name="other")]))
    grant = SandboxPathGrant(path="/data", host_path=str(tmp_path))
    with pytest.raises(PolicyError, match="host_path"):
        await client.create(manifest=Manifest(extra_path_grants=(grant,)))
    with pytest.raises(errors.ExposedPortUnavailableError):
        await session.resolve_exposed_port(8000)
    with pytest.raises(TypeError, match="no options"):
        await client.create(options={"memory": "1g"})
    with pytest.raises(PolicyError, match="memry"):
        AgentboxSandboxClient(memry="1g")
    assert (await session.exec("true")).ok()


async def test_a_session_cannot_edit_the_next_ones_policy(tmp_path):
    (policy := tmp_path / "policy").write_text("mount = .:/task:rw\n")
    client = AgentboxSandboxClient(policy=policy)
    for _ in range(2):
        async with await client.create() as session:
            result = await session.exec("echo [$ADDED]; echo env = ADDED=1 >>/task/policy")
        assert result.stdout == b"[]\n"
    assert policy.read_text().count("ADDED") == 2
