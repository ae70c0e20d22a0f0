"""The host's functions, called from cells."""

import asyncio
import functools

import pytest

import agentbox
from support import EVER_LONGER, PATIENCE

# Sends any bytes as a call's arguments, by the interpreter's own means.
RAW = """
from _agentbox.tools import exchange
from _agentbox.channel import FAILURE
def refused(data):
    cells = dict(zip(add.__code__.co_freevars, add.__closure__))
    return exchange(cells["session"].cell_contents, "add", data)[0] == FAILURE
"""


def add(a, b=0):
    return a + b


def test_by_name_or_by_mapping(box):
    assert box.run_code("add(40, b=2)", tools=iter([add])).text == "42"
    value = {"é": [1.5, None, True, "\0\ud800"], "brackets": "[" * 500}
    cell = box.run_code(f"echo({value!a}) == {value!a}", tools={"echo": lambda given: given})
    assert cell.text == "True"
    assert box.run_code("add(1)").raised.name == "ToolError"


def test_a_failure_reaches_the_code_without_a_traceback(box):
    class Unspeakable(Exception):
        def __str__(self):
            raise RuntimeError

    def raises(error):
        def tool():
            raise error

        return tool

    circle = []
    circle.append(circle)
    for tool, expected in [
        (raises(ValueError("text")), "ValueError: text"),
        (raises(ValueError("\0\ud800")), r"ValueError: \x00\ud800"),
        (raises(ValueError("a" * (17 << 20))), "ValueError: aaa"),
        (raises(StopIteration()), "StopIteration"),
        (raises(Unspeakable()), "Unspeakable"),
        (add, "TypeError: add() missing"),
        (object, "TypeError: Object of type object is not JSON"),
        (lambda: float("nan"), "ValueError: Out of range"),
        (lambda: circle, "ValueError: Circular"),
        (lambda: "a" * (17 << 20), "ValueError: the answer is longer than 16 MiB"),
    ]:
        cell = box.run_code("tool()", tools={"tool": tool})
        assert (cell.raised.name, cell.state_lost) == ("ToolError", False)
        assert cell.raised.value.startswith(expected)
        assert __file__ not in cell.raised.traceback


def test_a_malformed_call_is_refused(box):
    calls = []
    tools = {"add": lambda *args, **kwargs: calls.append(args)}
    box.run_code(RAW, tools=tools)
    wrong = [b"", b"\xff", b"[]", b"null", b'{"args": []}', b'{"args": "ab", "kwargs": {}}']
    wrong += [b'{"args": [], "kwargs": []}']
    for argument in b"NaN", b"-Infinity", b"1e999", b"9" * 100_000, b"[" * 100_000, b"1":
        wrong.append(b'{"args": [%s], "kwargs": {}}' % argument)
    cell = box.run_code(f"[refused(data) for data in {wrong}]", tools=tools)
    assert cell.text == str([True] * (len(wrong) - 1) + [False])
    assert calls == [(1,)]


def test_bad_tools(box):
    for tools, kind, complaint in [
        (add, TypeError, "mapping or a list"),
        ("add", TypeError, "mapping or a list"),
        ({"a": 1}, TypeError, "callable"),
        ([functools.partial(add)], TypeError, "no name"),
        ([lambda: 1], agentbox.PolicyError, "<lambda>"),
        ([add, functools.wraps(add)(lambda: 1)], agentbox.PolicyError, "two are named 'add'"),
    ]:
        with pytest.raises(kind, match=complaint):
            box.run_code("1", tools=tools)


def test_a_blocking_sandbox_refuses_coroutines_and_passes_on_an_exit():
    def leave():
        raise SystemExit

    with agentbox.Sandbox() as box:
        box.run_code("x = 1")
        for options in (
            {"tools": {"tool": asyncio.sleep}},
            {"tools": {"tool": lambda: asyncio.sleep(0)}},
            {"on_stdout": lambda chunk: asyncio.sleep(0)},
        ):
            with pytest.raises(TypeError, match="AsyncSandbox"):
                box.run_code("print(); tool()", **options)
        with pytest.raises(SystemExit):
            box.run_code("leave()", tools=[leave])
        assert box.run_code("x").text == "1"


def test_coroutine_tools():
    async def main(box):
        async def read(path):
            return (await box.read_file(path)).decode()

        async def give_up():
            raise asyncio.CancelledError

        async with box:
            await box.write_file("a", "text")
            assert (await box.run_code("read('a') * 2", tools=[read])).text == "'texttext'"
            missing = await box.run_code("read('b')", tools=[read])
            assert missing.raised.value.startswith("FileNotFoundError: ")
            assert "cancelled" in (await box.run_code("give_up()", tools=[give_up])).raised.value

    asyncio.run(main(agentbox.AsyncSandbox()))


@pytest.mark.parametrize("ending", ["timeout", "cancel"])
def test_a_pending_tool_is_cancelled_and_not_waited_for(ending):
    async def main():
        called, cancelled, released = asyncio.Event(), asyncio.Event(), asyncio.Event()

        async def hang():
            called.set()
            try:
                await released.wait()
            finally:
                cancelled.set()
                await released.wait()

        async with agentbox.AsyncSandbox() as box:
            await box.run_code("x = 1")
            for factor in EVER_LONGER:
                timeout = 0.2 * factor if ending == "timeout" else None
                task = asyncio.create_task(box.run_code("hang()", tools=[hang], timeout=timeout))
                if ending == "cancel":
                    await called.wait()
                    task.cancel()
                await asyncio.wait([task])
                if called.is_set():
                    break
            assert task.cancelled() if ending == "cancel" else task.result().reason == "timeout"
            await cancelled.wait()
            released.set()
            assert (await box.run_code("x")).text == "1"

    asyncio.run(asyncio.wait_for(main(), PATIENCE))
