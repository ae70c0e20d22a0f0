"""What programs written for E2B do. Most tests run on both `Sandbox` and `AsyncSandbox`."""

import asyncio
import base64
import contextlib
import inspect
import io
import json
import pickle
import socket
import threading
from datetime import datetime, timezone
from operator import attrgetter

import pytest

import agentbox
from agentbox import e2b
from agentbox.e2b import AsyncSandbox, FileType, Sandbox, _files


async def done(outcome):
    return await outcome if inspect.isawaitable(outcome) else outcome


@pytest.fixture(params=[Sandbox, AsyncSandbox])
async def create(request):
    made = []

    async def make(**options):
        made.append(await done(request.param.create(**options)))
        return made[-1]

    yield make
    for sandbox in made:
        await done(sandbox.kill())


@pytest.fixture(params=["namespaces", "landlock"])
async def sandbox(request, create):
    return await create(isolation=request.param)


def test_the_manuals_snippet(snippet, capsys):
    exec(snippet("E2B"), {})
    assert capsys.readouterr().out == "42\n2\n"


# Sandboxes


async def test_the_home_folder_is_the_workspace(create, tmp_path):
    sandbox = await create()
    await done(sandbox.files.write("/home/user/in/a", "1"))
    await done(sandbox.files.write("~/b", "2"))
    assert (await done(sandbox.commands.run("cat in/a b", cwd="/home/user"))).stdout == "12"
    assert (await done(sandbox.commands.run("cat b", cwd="~"))).stdout == "2"
    assert (await done(sandbox.commands.run("cat a", cwd="~/in", on_stdout=len))).stdout == "1"
    assert (await done(sandbox.run_code("int(open('in/a').read())"))).text == "1"

    (tmp_path / "c").write_text("3")
    taken = await create(mounts=[f"{tmp_path}:/home/user"])
    assert await done(taken.files.read("/home/user/c")) == "3"


async def test_kill_ends_it(sandbox):
    server = await done(sandbox.commands.run("sleep 100", background=True))
    assert await done(sandbox.is_running())
    assert await done(sandbox.kill()) is True
    assert await done(sandbox.kill()) is False
    assert not await done(sandbox.is_running())
    for call in sandbox.run_code, sandbox.commands.run, sandbox.files.read, sandbox.files.exists:
        with pytest.raises(e2b.SandboxNotRunningException):
            await done(call("a"))
    with pytest.raises(e2b.SandboxNotRunningException):
        await done(server.wait())


async def test_kill_ends_a_call_in_flight(create):
    for call, code in (
        ("run_code", "print(1); __import__('time').sleep(100)"),
        ("commands.run", "echo; sleep 100"),
    ):
        sandbox = await create()
        with pytest.raises(e2b.SandboxNotRunningException):
            await done(attrgetter(call)(sandbox)(code, on_stdout=lambda _, s=sandbox: s.kill()))


async def test_timeout_is_the_lifetime(create):
    sandbox = await create(timeout=1.5)
    with pytest.raises(e2b.SandboxNotRunningException, match="timeout"):
        await done(sandbox.commands.run("sleep 100"))
    assert not await done(sandbox.is_running())


async def test_the_arguments_of_create_reach_the_policy(create, tmp_path):
    async def created(**options):
        records = []
        sandbox = await create(audit=records.append, **options)
        await done(sandbox.kill())
        assert records[0]["sandbox_id"] == sandbox.sandbox_id
        return records[0]

    record = await created(memory_mb=256, cpu_count=2, metadata={"user": "u1"}, api_key="unused")
    assert record["labels"] == {"user": "u1"}
    assert [record["policy"][name] for name in ("memory", "cpus", "lifetime")] == [
        256 << 20,
        2,
        300,
    ]
    (tmp_path / "policy").write_text("lifetime = 20\n")
    assert (await created(policy=tmp_path / "policy"))["policy"]["lifetime"] == 20


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"timeout": 5, "lifetime": 5}, "not both"),
        ({"memory_mb": 0}, "memory"),
        ({"memmory": "1g"}, "memmory"),
        ({"allow_internet_access": False, "allow_hosts": ["127.0.0.1:80"]}, "allow_hosts"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(e2b.InvalidArgumentException, match=cause):
        Sandbox.create(**options)


def test_there_is_no_network_unless_hosts_are_allowed():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        code = f"import socket; socket.create_connection(('127.0.0.1', {port}))"
        with Sandbox.create() as sandbox:
            assert sandbox.run_code(code).error.name == "ConnectionRefusedError"
        with Sandbox.create(allow_hosts=[f"127.0.0.1:{port}"]) as sandbox:
            assert sandbox.run_code(code).error is None
            server.settimeout(10)
            server.accept()[0].close()


def test_arguments_that_ask_for_nothing_pass():
    with Sandbox.create("code-interpreter-v1", allow_internet_access=False, debug=False) as sandbox:
        assert sandbox.run_code("1", language="python", envs={}).text == "1"
        assert sandbox.commands.run("true", user="user").exit_code == 0
        with pytest.raises(NotImplementedError, match="by its id"):
            Sandbox.kill(sandbox.sandbox_id)


async def test_an_existing_sandbox_can_be_wrapped():
    with agentbox.Pool(size=1) as pool, Sandbox(box := pool.acquire(files={"a": "b"})) as sandbox:
        assert sandbox.files.read("a") == "b"
    async with AsyncSandbox(other := await agentbox.AsyncSandbox()) as sandbox:
        assert not await sandbox.files.exists("a")
    assert box.closed
    assert other.closed
    with pytest.raises(TypeError, match="create"):
        Sandbox()


async def test_envs_reach_cells_and_commands(create):
    sandbox = await create(envs={"A": "1"})
    assert (await done(sandbox.run_code("import os; os.environ['A']"))).text == "1"
    assert (await done(sandbox.commands.run("echo $A$B", envs={"B": "2"}))).stdout == "12\n"


# Cells


async def test_cells_keep_state_and_report(sandbox):
    out, err, results, errors = [], [], [], []
    callbacks = {"on_result": results.append, "on_error": errors.append}
    code = "import sys; x = 21; print('é'); print('e', file=sys.stderr)"
    first = await done(sandbox.run_code(code, on_stdout=out.append, on_stderr=err.append))
    assert (first.text, first.logs, first.error) == (None, e2b.Logs(["é\n"], ["e\n"]), None)
    assert ["".join(map(str, messages)) for messages in (out, err)] == ["é\n", "e\n"]
    assert (out[0].error, err[0].error) == (False, True)

    second = await done(sandbox.run_code("x * 2", **callbacks))
    assert (second.text, second.execution_count, second.results) == ("42", 2, results)
    third = await done(sandbox.run_code("x / 0", **callbacks))
    assert [third.error] == errors
    assert third.error.name == "ZeroDivisionError"
    assert "x / 0" in third.error.traceback


def test_a_figure_is_a_png_in_base64():
    with Sandbox.create() as sandbox:
        (figure,) = sandbox.run_code("import matplotlib.pyplot as p; p.plot([1]); p.show()").results
    assert base64.b64decode(figure.png).startswith(b"\x89PNG")
    assert (figure.formats(), figure.is_main_result) == (["text", "png"], False)


def test_other_formats_are_extra():
    bundle = {"application/json": {"a": 1}, "application/x+json": [1], "text/csv": "a,b"}
    code = f"type('Shown', (), {{'_repr_mimebundle_': lambda *a, **k: {bundle}}})()"
    with Sandbox.create() as sandbox:
        execution = sandbox.run_code(code)
    (result,) = execution.results
    assert (result.json, result.extra) == ({"a": 1}, {"application/x+json": [1], "text/csv": "a,b"})
    assert json.loads(execution.to_json())["results"][0]["text/csv"] == "a,b"


async def test_a_cell_that_times_out_or_crashes(create):
    sandbox = await create()
    await done(sandbox.run_code("import os, time; x = 1", timeout=0))
    with pytest.raises(e2b.TimeoutException) as caught:
        await done(sandbox.run_code("time.sleep(100)", timeout=0.1))
    assert caught.type is e2b.TimeoutException
    assert (await done(sandbox.run_code("x"))).text == "1"
    assert (await done(sandbox.run_code("os._exit(0)"))).error.name == "InterpreterLost"
    assert (await done(sandbox.run_code("x"))).error.name == "NameError"


async def test_a_callbacks_exception_is_not_translated(create):
    def fail(output):
        raise FileNotFoundError("the caller's own")

    sandbox = await create()
    with pytest.raises(FileNotFoundError, match="own"):
        await done(sandbox.run_code("print(1)", on_stdout=fail))
    handle = await done(sandbox.commands.run("echo a; sleep 100", background=True, on_stdout=fail))
    with pytest.raises(FileNotFoundError, match="own"):
        await done(handle.wait())
    assert (await done(handle._process.wait(10))).reason == "cancelled"


async def test_coroutine_callbacks_take_an_async_sandbox():
    seen = []

    async def note(output):
        await asyncio.sleep(0)
        seen.append(str(output))

    async with await AsyncSandbox.create() as sandbox:
        await sandbox.run_code("print('a', end=''); 1", on_stdout=note, on_result=note)
        await sandbox.commands.run("printf b", on_stdout=note)
    assert seen == ["a", "Result(1)", "b"]
    with Sandbox.create() as sandbox:
        for call in sandbox.run_code, sandbox.commands.run:
            with pytest.raises(TypeError, match="AsyncSandbox"):
                call("true", on_stdout=note)


async def test_output_is_bounded_and_says_so(create):
    sandbox = await create(max_output=1000)
    for size, cut in (900, False), (100_000, True):
        logs = (await done(sandbox.run_code(f"print('a' * {size}, end='')"))).logs
        told = []
        line = f"head -c {size} /dev/zero"
        captured = await done(sandbox.commands.run(line))
        streamed = await done(sandbox.commands.run(line, on_stderr=told.append))
        for stdout in "".join(logs.stdout), captured.stdout, streamed.stdout:
            assert len(stdout) == min(size, 1000)
        for stderr in "".join(logs.stderr), captured.stderr, streamed.stderr, "".join(told):
            assert ("max_output" in stderr) == cut


# Commands


@pytest.mark.parametrize("how", [{}, {"on_stdout": len}], ids=["captured", "streamed"])
async def test_how_commands_end(sandbox, how):
    async def run(line, **options):
        return await done(sandbox.commands.run(line, **how, **options))

    assert await run("mkdir d; echo {a,b}; cat") == e2b.CommandResult("", "a b\n", 0, None)
    assert (await run("basename $PWD; echo $0", cwd="d", shell=["sh", "-c"])).stdout == "d\nsh\n"
    with pytest.raises(e2b.CommandExitException, match="oops") as caught:
        await run("echo out; echo oops >&2; exit 3")
    failure = pickle.loads(pickle.dumps(caught.value))
    assert (failure.exit_code, failure.stdout, failure.stderr) == (3, "out\n", "oops\n")
    with pytest.raises(e2b.TimeoutException):
        await run("sleep 100", timeout=0.05)
    with pytest.raises(e2b.InvalidArgumentException, match="nowhere"):
        await run("true", cwd="nowhere")
    with pytest.raises(e2b.InvalidArgumentException, match="shell"):
        await run("true", shell="sh")


async def test_a_background_command_takes_input(sandbox):
    commands = sandbox.commands
    cat = await done(commands.run("cat", background=True, stdin=True))
    assert [(info.pid, info.args[-1]) for info in await done(commands.list())] == [(cat.pid, "cat")]
    await done(cat.send_stdin("a"))
    await done(commands.send_stdin(cat.pid, b"b"))
    await done(commands.close_stdin(cat.pid))
    assert (await done(cat.wait())).stdout == (await done(cat.wait())).stdout == "ab"
    assert await done(commands.list()) == []
    with pytest.raises(e2b.NotFoundException):
        await done(commands.send_stdin(cat.pid, "c"))
    with pytest.raises(e2b.SandboxException, match="closed"):
        await done(cat.send_stdin("c"))


async def test_a_background_command_can_be_killed(sandbox):
    handle = await done(sandbox.commands.run("sleep 100", background=True))
    with pytest.raises(e2b.SandboxException, match="stdin=True"):
        await done(handle.send_stdin("a"))
    assert await done(sandbox.commands.kill(handle.pid)) is True
    with pytest.raises(e2b.CommandExitException) as caught:
        await done(handle.wait())
    assert caught.value.exit_code == 137
    assert await done(handle.kill()) is False
    assert await done(sandbox.commands.kill(1)) is False


async def test_a_command_that_nobody_follows_does_not_block_on_its_output(sandbox):
    await done(sandbox.commands.run("mkfifo f"))
    line = "head -c 2M /dev/zero | tee /dev/stderr; echo finished >f"
    handle = await done(sandbox.commands.run(line, background=True))
    await done(handle.disconnect())
    assert (await done(sandbox.commands.run("cat f", timeout=10))).stdout == "finished\n"
    with pytest.raises(e2b.SandboxException, match="disconnected"):
        await done(handle.wait())


def test_a_handle_yields_output_as_it_comes_in_whole_characters():
    with Sandbox.create() as sandbox:
        line = r"printf 'a\303'; read; printf '\251'; read; printf b >&2"
        handle = sandbox.commands.run(line, background=True, stdin=True)
        pieces = iter(handle)
        for expected in "a", "é":
            assert next(pieces) == (expected, None, None)
            handle.send_stdin("\n")
        assert list(pieces) == [(None, "b", None)]
        assert handle.wait().stdout == "aé"


def test_callbacks_run_on_the_waiting_thread_and_may_use_the_sandbox():
    seen = []
    with Sandbox.create() as sandbox:

        def note(text):
            seen.append((threading.current_thread(), sandbox.files.read(text)))

        sandbox.commands.run("printf b >a; printf a", background=True).wait(on_stdout=note)
    assert seen == [(threading.current_thread(), "b")]


@pytest.mark.parametrize("background", [False, True])
async def test_cancelling_kills_only_a_foreground_command(background):
    async with await AsyncSandbox.create() as sandbox:
        started = asyncio.Event()
        run = sandbox.commands.run(
            "echo a; read", background, stdin=True, on_stdout=lambda text: started.set()
        )
        waiting = asyncio.ensure_future((await run).wait() if background else run)
        await started.wait()
        (handle,) = sandbox.commands._handles.values()
        assert (handle.stdout, handle.exit_code) == ("a\n", None)
        waiting.cancel()
        await asyncio.wait([waiting])
        if background:
            await handle.send_stdin("\n")
        with contextlib.suppress(e2b.CommandExitException):
            await handle.wait()
        assert handle.exit_code == (0 if background else 137)


# Files


async def test_files_are_written_and_read(sandbox):
    files = sandbox.files
    info = await done(files.write("d/a.txt", "é"))
    here = (await done(sandbox.commands.run("pwd"))).stdout.strip()
    assert info == e2b.WriteInfo("a.txt", FileType.FILE, f"{here}/d/a.txt")
    assert await done(files.read(info.path)) == "é"
    data = await done(files.read("d/a.txt", format="bytes"))
    assert (type(data), data) == (bytearray, "é".encode())

    sources = [b"ab", io.BytesIO(b"ab"), io.StringIO("ab"), iter([b"a", b"", b"b"])]
    entries = [{"path": str(i), "data": source} for i, source in enumerate(sources)]
    written = await done(files.write_files(entries))
    assert [await done(files.read(info.path)) for info in written] == ["ab"] * 4


async def test_files_are_streamed():
    data = bytes(range(256)) * 2000

    async def pieces():
        yield data

    with Sandbox.create() as sandbox:
        sandbox.files.write("a", io.BytesIO(data))
        with sandbox.files.read("a", format="stream") as stream:
            assert b"".join(stream) == data
    async with await AsyncSandbox.create() as sandbox:
        await sandbox.files.write("a", pieces())
        async with await sandbox.files.read("a", format="stream") as stream:
            assert b"".join([piece async for piece in stream]) == data


async def test_folders(sandbox):
    files = sandbox.files
    assert [await done(files.make_dir("d/e")) for _ in range(2)] == [True, False]
    line = "printf abc >a; chmod 640 a; touch -d @86400 a; ln -s e d/link; ln -s no d/x; mkfifo d/p"
    await done(sandbox.commands.run(line))
    moved = await done(files.rename("a", "d/e/new/b"))
    assert (moved.name, moved.size, moved.mode, moved.permissions) == ("b", 3, 0o640, "-rw-r-----")
    assert moved.modified_time == datetime(1970, 1, 2, tzinfo=timezone.utc)

    listed = await done(files.list("d"))
    assert [(e.name, e.type, e.symlink_target, e.symlink_target_type) for e in listed] == [
        ("e", FileType.DIR, None, None),
        ("link", FileType.SYMLINK, "e", FileType.DIR),
        ("x", FileType.SYMLINK, "no", None),
    ]
    assert [e.name for e in await done(files.list("d", depth=2))] == ["e", "new", "link", "x"]
    assert moved in await done(files.list("d", depth=9))
    assert await done(files.exists("d/x"))
    assert not await done(files.exists("d/e/new/b/c"))
    for _ in range(2):
        await done(files.remove("d"))
    assert not await done(files.exists("d"))


async def test_a_rename_crosses_the_writable_folders(create):
    files = (await create(scratch_size="64k", tmp_size="4m")).files
    await done(files.write("/tmp/d/a", "new"))
    await done(files.make_dir("empty"))
    assert (await done(files.rename("/tmp/d", "/home/user/empty"))).type == FileType.DIR
    await done(files.write("/tmp/b", "old"))
    await done(files.rename("empty/a", "/tmp/b"))
    assert await done(files.read("/tmp/b")) == "new"
    assert [await done(files.exists(path)) for path in ("/tmp/d", "empty/a")] == [False, False]

    with pytest.raises(e2b.FileNotFoundException):
        await done(files.rename("/tmp/nothing", "c"))
    await done(files.write("/tmp/big", b"x" * (1 << 20)))
    with pytest.raises(e2b.NotEnoughSpaceException):
        await done(files.rename("/tmp/big", "big"))
    assert await done(files.exists("/tmp/big"))


async def test_file_errors(create):
    files = (await create(scratch_size="64k")).files
    for call in files.read, files.list, files.get_info, lambda path: files.read(path, "stream"):
        with pytest.raises(e2b.FileNotFoundException, match="nothing"):
            await done(call("nothing"))
    await done(files.write("a", "fits"))
    for call in (
        lambda: files.read("."),
        lambda: files.read("a", format="blob"),
        lambda: files.list(".", depth=0),
        lambda: files.make_dir("a"),
        lambda: files.write("a", 1),
    ):
        with pytest.raises(e2b.InvalidArgumentException):
            await done(call())
    for data in bytes(1 << 20), io.BytesIO(bytes(1 << 20)):
        with pytest.raises(e2b.NotEnoughSpaceException):
            await done(files.write("big", data))


def test_a_listing_is_bounded(monkeypatch):
    monkeypatch.setattr(_files, "_MOST_ENTRIES", 3)
    with Sandbox.create() as sandbox:
        sandbox.files.make_dir("a/b/c/d")
        assert len(sandbox.files.list(".", depth=3)) == 3
        with pytest.raises(e2b.SandboxException, match="too many"):
            sandbox.files.list(".", depth=4)
