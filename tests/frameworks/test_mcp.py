"""`agentbox mcp`, through the official client."""

import asyncio
import base64
import contextlib
import io
import json
import os
import shutil
import subprocess
import sys

import PIL.Image
import pytest
from mcp import Client, StdioServerParameters

import agentbox
from agentbox.mcp import create_server

PNG = b"\x89PNG\r\n\x1a\n"


def png(*size):
    PIL.Image.new("L", size).save(file := io.BytesIO(), "png", compress_level=0)
    return file.getvalue()


def launch(*arguments, cwd=None):
    env = {**os.environ, "CANARY": "secret"}
    return Client(StdioServerParameters(command="agentbox", args=list(arguments), env=env, cwd=cwd))


@contextlib.asynccontextmanager
async def in_process(**options):
    async with agentbox.AsyncSandbox(**options) as box, Client(create_server(box)) as client:
        yield client, box


async def ask(client, tool, *, fails=False, **arguments):
    result = await client.call_tool(tool, arguments)
    text = "\n".join(part.text for part in result.content if part.type == "text")
    assert result.is_error == fails, text
    return text


async def test_the_manuals_settings_give_every_tool(snippet):
    settings = json.loads(snippet("MCP", "json"))["mcpServers"]["sandbox"]
    assert settings["command"] == "agentbox"
    async with launch(*settings["args"]) as client:
        tools = (await client.list_tools()).tools
        assert {tool.name: set(tool.input_schema["properties"]) for tool in tools} == {
            "run_code": {"code"},
            "run_command": {"command"},
            "read_file": {"path", "offset"},
            "write_file": {"path", "content"},
            "list_files": {"path"},
        }
        await ask(client, "write_file", path="in/n.txt", content="21")
        await ask(client, "run_code", code="x = int(open('in/n.txt').read())")
        assert "\n42\n" in await ask(client, "run_code", code="x * 2")
        assert "ZeroDivisionError" in await ask(client, "run_code", code="x / 0", fails=True)
        await ask(client, "run_command", command="cp in/n.txt m")
        assert await ask(client, "read_file", path="m") == "21"
        assert await ask(client, "list_files") == "in/\nm\t2"

        code = "import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.show()"
        _, image = (await client.call_tool("run_code", {"code": code})).content
        assert image.mime_type == "image/png"
        assert base64.b64decode(image.data).startswith(PNG)


async def test_flags_and_a_file_set_the_policy_and_the_model_cannot(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/a.txt").write_text("shown\n")
    (tmp_path / "project/.env").write_text("secret\n")
    (tmp_path / "policy").write_text("timeout = 1m\nenv = FILE=1\ncwd = /tmp\n")
    (tmp_path / "asyncio.py").write_text("raise SystemExit('imported from the working folder')")
    flags = "--policy policy --timeout=4s --env FLAG=a=b --unset-env LANG --block-imports @system"
    flags += " --mount project:/workspace:cow --hide .env --changes changes --explain"
    flags += " --block-imports csv,decimal --pull never"
    flags += " --audit log --label user=u1 --require seccomp,landlock"
    async with launch("mcp", *flags.split(), cwd=tmp_path) as client:
        script = 'cat a.txt .env; echo "$FILE|$FLAG|$LANG|$CANARY"; echo new >b.txt'
        assert (await ask(client, "run_command", command=script)).startswith("shown\n1|a=b||\n")
        assert "subprocess" in await ask(client, "run_code", code="import subprocess", fails=True)
        assert "decimal" in await ask(client, "run_code", code="import decimal", fails=True)
        assert "shown" in await ask(client, "run_code", code="open('a.txt').read()")
        slow = await ask(client, "run_command", command="sleep 20", timeout=60, fails=True)
        assert "timed out after 4s" in slow
    last = json.loads((tmp_path / "log").read_text().splitlines()[-1])
    assert (last["event"], last["labels"]) == ("destroy", {"user": "u1"})
    with agentbox.Changes.open(tmp_path / "changes") as changes:
        assert [change.path for change in changes] == ["b.txt"]


@pytest.mark.parametrize("isolation", ["namespaces", "landlock"])
async def test_files_are_the_guests_and_errors_name_their_cause(isolation, tmp_path):
    canary = tmp_path / "canary"
    canary.write_text("secret")
    async with in_process(isolation=isolation, labels={"user": "u1"}) as (client, box):
        await box.symlink("link", canary)
        await box.shell("mkfifo pipe; echo control >plain")
        assert await ask(client, "read_file", path="plain") == "control\n"
        for path in (str(canary), "link", "pipe", "a\0b"):
            assert "secret" not in await ask(client, "read_file", path=path, fails=True)
        missing = await ask(client, "read_file", path="missing", fails=True)
        assert "no such file" in missing.lower()
        assert "u1" not in missing
        await box.close()
        assert "closed" in await ask(client, "run_command", command="true", fails=True)


async def test_what_a_model_is_shown_is_bounded():
    async with in_process() as (client, box):
        assert len(await ask(client, "run_command", command="seq 200000")) <= 16384

        await box.write_file("long", "\ufeff" + "é" * 16384 + "end")
        assert (await ask(client, "read_file", path="long")).endswith("go on at 16384]")
        assert await ask(client, "read_file", path="long", offset=16384) == "end"
        await box.write_file("wide", "hello".encode("utf-16"))
        assert await ask(client, "read_file", path="wide") == "hello"
        assert "binary" in await ask(client, "read_file", path="/bin/sh", fails=True)

        small = png(1, 1)
        for bad in small[:-12], png(9000, 1):
            await box.write_file("bad.png", bad)
            assert "cut short, or over" in await ask(client, "read_file", path="bad.png")
        await box.write_file("small.png", small)
        (image,) = (await client.call_tool("read_file", {"path": "small.png"})).content
        assert base64.b64decode(image.data) == small
        await box.write_file("large.png", png(2000, 2000))
        assert "the limit is" in await ask(client, "read_file", path="large.png")

        shown = await ask(client, "run_code", code="for i in range(20): display('x' * 9000)")
        assert len(shown) < 17000
        assert shown.endswith("[12 more weren't shown]")

        await box.write_file(b"odd/\xff\nforged", "")
        assert await ask(client, "list_files", path="odd") == '"\\udcff\\nforged"\t0'
        await box.shell("mkdir many; cd many; seq -f %0100g 400 | xargs touch")
        assert (await ask(client, "list_files", path="many")).endswith("[and 241 more]")


async def test_a_cancelled_call_kills_its_command():
    async with in_process() as (client, box):
        await box.shell("mkfifo held")
        call = asyncio.create_task(ask(client, "run_command", command="sleep 60 >held"))
        async with await box.spawn(["sh", "-c", "exec <held; echo open; cat"]) as reader:
            assert await reader.stdout.readline() == b"open\n"
            call.cancel()
            assert (await reader.wait(timeout=20)).ok


def refusal(*argv, **options):
    done = subprocess.run(argv, input="", capture_output=True, text=True, timeout=60, **options)
    assert (done.returncode, done.stdout) == (125, "")
    return done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("mcp --memroy 1g", "the nearest is --memory"),
        ("mcp --memory lots", "'lots'"),
        ("mcp --publish 8000", "belongs to agentbox run and run-code"),
        ("mcp --audit-fd 1", "the protocol takes stdout"),
        ("mcp python3", "leave out 'python3'"),
        ("mcp --mount /no/such/folder", "/no/such/folder"),
        ("run --restrict-builtins -- true", "belongs to agentbox run-code and mcp"),
    ],
)
def test_a_mistake_is_named_before_anything_is_served(arguments, cause):
    assert cause in refusal("agentbox", *arguments.split())


def test_the_interpreter_beside_the_command_comes_first(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    command = shutil.copy(shutil.which("agentbox"), tmp_path / "bin")
    advice = f"{tmp_path}/bin/python3 -m pip install '/path/to/libagentbox[mcp]'"
    assert advice in refusal(command, "mcp")
    (tmp_path / "bin/python3").unlink()
    assert "needs Python 3.10" in refusal(command, "mcp", env={"PATH": str(tmp_path)})
