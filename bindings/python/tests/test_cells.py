"""run_code: results, errors, limits, streaming, guidance and interruption."""

import asyncio
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import agentbox
from support import EVER_LONGER, LINGER, PATIENCE, count_descriptors, run_script, start_script

SLEEP = f"import time; print('asleep'); time.sleep({LINGER})"
STUBBORN = f"""
import signal, time
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(63, lambda *_: print("refusing"))
print("asleep")
time.sleep({LINGER})
"""
SHOW = """
class Shown:
    def __init__(self, formats): self.formats = formats
    def __repr__(self): return "shown"
    def _repr_mimebundle_(self, **_): return self.formats
"""


def test_state_output_and_value(make, level):
    box = make(isolation=level)
    first = box.run_code("x = 21")
    assert (first.ok, first.text, first.results, first.raised) == (True, None, (), None)
    cell = box.run_code("import sys; print('é'); print('b', file=sys.stderr); x * 2")
    assert (cell.reason, cell.exit_code, cell.state_lost) == ("exited", 0, False)
    assert (cell.stdout_text, cell.stderr, cell.text) == ("é\n", b"b\n", "42")
    assert cell.results == (agentbox.Display(formats={"text/plain": b"42"}, is_value=True),)
    assert cell.summary().startswith("é\n[stderr]\nb\n[value]\n42\n[")
    assert repr(cell).endswith("stderr=b'b\\n', text='42')")
    assert cell.wall_time > 0


def test_an_error_is_a_result(box):
    cell = box.run_code("x = 1\ndisplay(x)\nx / 0")
    assert (cell.ok, cell.reason, cell.exit_code, cell.text) == (False, "exited", 1, None)
    assert (cell.raised.name, cell.raised.value) == ("ZeroDivisionError", "division by zero")
    assert "x / 0" in cell.raised.traceback
    assert cell.raised.traceback in cell.summary()
    assert "raised='ZeroDivisionError: division by zero'" in repr(cell)
    copy = pickle.loads(pickle.dumps(cell))
    assert (copy, hash(copy), copy.summary()) == (cell, hash(cell), cell.summary())
    assert copy == agentbox.CellResult(**vars(cell))


def test_limits(make):
    box = make(memory="64m")
    box.run_code("x = 1")
    late = box.run_code(SLEEP, timeout="50ms")
    assert (late.reason, late.exit_code, late.state_lost) == ("timeout", 124, False)
    loud = box.run_code("print('a' * 5000); x", max_output=1024)
    assert (loud.text, loud.truncated, len(loud.stdout)) == ("1", True, 1024)
    assert loud.limits_hit == {"max_output"}
    long = box.run_code("'a' * 100_000")
    assert len(long.summary(1 << 40)) > 100_000
    assert len(long.summary(500)) <= 500
    assert len(repr(long)) < 500
    busy = box.run_code("while True: pass", cpu_time=0.05, timeout=PATIENCE)
    assert (busy.reason, busy.state_lost) == ("cpu_time", True)
    gone = box.run_code("import os; os._exit(0)")
    assert (gone.ok, gone.exit_code, gone.state_lost) == (False, 0, True)
    assert "state_lost=True" in repr(gone)
    assert box.run_code("x").raised.name == "NameError"


def test_a_fresh_sandbox_for_one_cell():
    cell = agentbox.run_code(
        "import os; twice(os.environ['A'])",
        env={"A": "a"},
        timeout=PATIENCE,
        tools={"twice": lambda text: text * 2},
    )
    assert cell.text == "'aa'"
    assert agentbox.run_code(SLEEP, exec_timeout=0.05).reason == "timeout"


def test_bad_arguments(box):
    for code, options, kind, complaint in [
        ("1\0", {}, agentbox.PolicyError, "NUL at index 1"),
        ("'\ud800'", {}, agentbox.PolicyError, "lone surrogate at index 1"),
        ("#" * (17 << 20), {}, agentbox.PolicyError, "16 MiB"),
        (b"1", {}, TypeError, "must be a str"),
        ("1", {"timeout": 0}, agentbox.PolicyError, "timeout"),
        ("1", {"timeout": []}, TypeError, "timeout"),
        ("1", {"cwd": "."}, agentbox.PolicyError, "no option 'cwd'; it has .*tools"),
        ("1", {"on_stdout": "x"}, TypeError, "callable"),
    ]:
        with pytest.raises(kind, match=complaint):
            box.run_code(code, **options)


def test_every_view():
    formats = {
        "text/html": "<b>é</b>",
        "text/markdown": "*m*",
        "text/latex": "$l$",
        "image/svg+xml": b"<svg\xff\0>",
        "image/png": b"\x89PNG\0",
        "image/jpeg": b"\xff\xd8",
        "application/json": {"a": [1, 2.5]},
    }
    shown, bare = agentbox.run_code(f"{SHOW}display(Shown({formats})); 1").results
    assert (shown.is_value, bare.is_value) == (False, True)
    assert set(shown.formats) == {"text/plain", *formats}
    views = "text", "html", "markdown", "latex", "svg", "png", "jpeg", "json"
    expected = ["shown", *{**formats, "image/svg+xml": "<svg\ufffd\0>"}.values()]
    assert [getattr(shown, view) for view in views] == expected
    assert [getattr(bare, view) for view in views] == ["1"] + [None] * 7
    assert "image/png" in repr(shown)


def test_hostile_json_is_none_even_with_pythons_guards_lifted():
    source = r"""
        import agentbox, sys
        sys.setrecursionlimit(10**8)
        sys.set_int_max_str_digits(0)
        def view(data):
            return agentbox.Display(formats={"application/json": data}, is_value=False).json
        deep = b"[" * 10**6
        bad = [b"", b"\xff", b"{", b"NaN", b"1e999", b"9" * 10**7, deep, b'{"a":' * 10**6]
        bad += [b'["' + b"]" * 10**6 + b'",' + deep, b'["\\\\",' + deep, b'["\\"",' + deep]
        print({view(data) for data in bad})
        print(len(view(b'"\\"' + deep + b'"')), len(view(b"[" + b"[[]]," * 999 + b"1]")))
    """
    assert run_script(source) == "{None}\n1000001 1000\n"


def test_figures_and_tables():
    with agentbox.Sandbox(python="/usr/bin/python3", memory="1g") as box:
        table = box.run_code("import pandas; pandas.DataFrame({'answer': [42]})", timeout=60)
        assert table.ok, table.summary()
        assert "<td>42</td>" in table.results[0].html
        assert "answer" in table.text
        plot = box.run_code("import matplotlib.pyplot as plt; plt.plot([1, 2]);", timeout=60)
        assert [shown.png[:4] for shown in plot.results] == [b"\x89PNG"]


def test_output_is_streamed_while_the_cell_runs(box):
    out, err = bytearray(), bytearray()
    cell = box.run_code(
        "import os, sys; print('a' * 5000); os.system('echo b >&2'); seen()",
        on_stdout=out.extend,
        on_stderr=err.extend,
        tools={"seen": lambda: [len(out), len(err)]},
        max_output=1024,
    )
    assert (cell.text, len(cell.stdout), cell.stderr) == ("[5001, 2]", 1024, b"b\n")


def test_a_callbacks_exception_stops_the_cell_and_keeps_the_state(box):
    def fail(chunk):
        raise LookupError(chunk)

    with pytest.raises(LookupError, match="asleep"):
        box.run_code(f"x = 1\n{SLEEP}", on_stdout=fail)
    after = box.run_code("x")
    assert (after.text, after.state_lost) == ("1", False)


def test_import_options(make):
    def refused(box, *modules):
        return [name for name in modules if box.run_code(f"import {name}").raised]

    assert refused(make(allow_imports=iter(["json", "re"])), "json", "re", "os") == ["os"]
    assert refused(make(allow_imports=[]), "json") == ["json"]
    assert refused(make(block_imports=["@system", "re"]), "json", "re", "os") == ["re", "os"]
    assert make(restrict_builtins=True).run_code("eval('1')").raised.name == "PermissionError"
    assert make(restrict_builtins=False, block_imports=[]).run_code("eval('1')").text == "1"
    with pytest.raises(agentbox.PolicyError, match="a-b"):
        make(block_imports=["a-b"])
    with pytest.raises(TypeError, match="allow_imports"):
        make(allow_imports="json")


def test_import_options_in_a_policy_file(tmp_path):
    (path := tmp_path / "policy").write_text("block_imports = re\nrestrict_builtins = yes\n")
    assert agentbox.run_code("import re", policy=path).raised.name == "ImportError"
    with agentbox.Sandbox(policy=path, block_imports=["json"]) as box:
        assert box.run_code("import csv").ok
        for module in "re", "json":
            assert box.run_code(f"import {module}").raised.name == "ImportError"
        assert box.run_code("eval('1')").raised.name == "PermissionError"


def test_threads_take_turns_and_leak_nothing():
    with agentbox.Sandbox() as box:
        box.run_code("n = 0")
        before = count_descriptors()
        with ThreadPoolExecutor(4) as threads:
            cells = threads.map(box.run_code, ["n += 1; n"] * 40)
            assert sorted(int(cell.text) for cell in cells) == list(range(1, 41))
        box.run_code(SLEEP, timeout=0.05)
        assert count_descriptors() == before


def test_close_from_another_thread_cancels_a_cell():
    asleep = threading.Event()
    with ThreadPoolExecutor() as threads, agentbox.Sandbox() as box:
        waiting = threads.submit(box.run_code, SLEEP, on_stdout=lambda chunk: asleep.set())
        assert asleep.wait(PATIENCE)
        box.close()
        assert waiting.result(PATIENCE).reason == "cancelled"
    with pytest.raises(agentbox.LostError, match="closed"):
        box.run_code("1")


def test_a_callback_may_close_the_sandbox():
    with agentbox.Sandbox() as box:
        assert box.run_code(SLEEP, on_stdout=lambda chunk: box.close()).reason == "cancelled"


@pytest.mark.parametrize(("code", "presses", "after"), [(SLEEP, 1, "1"), (STUBBORN, 2, "None")])
def test_ctrl_c_keeps_the_state_and_a_second_one_gives_it_up(code, presses, after, canary):
    """The second press waits until the code has refused the first, which it tells by a FIFO."""
    code = code.replace('print("refusing")', 'open("/canary/started", "w").write("x")')
    source = """
        import signal, sys, time, agentbox, support
        signal.signal(signal.SIGINT, signal.default_int_handler)
        box = agentbox.Sandbox(mounts=support.Canary(sys.argv[2]).mounts)
        box.run_code("x = 1")
        try:
            box.run_code(sys.argv[1], on_stdout=lambda chunk: b"\\n" in chunk and print("asleep"))
        except KeyboardInterrupt as interrupt:
            print(box.run_code("x").text, interrupt.__context__ is not None)
    """
    with start_script(source, code, canary.folder) as script:
        assert script.stdout.readline() == "asleep\n"
        script.send_signal(signal.SIGINT)
        if presses == 2:
            canary.await_word()
            script.send_signal(signal.SIGINT)
        assert script.communicate(timeout=PATIENCE) == (f"{after} {presses == 2}\n", "")


def on_a_loop(test):
    async def main():
        async with agentbox.AsyncSandbox() as box:
            await box.run_code("x = 1")
            await asyncio.wait_for(test(box), PATIENCE)

    def run():
        asyncio.run(main())

    return run


async def start(box, code):
    asleep = asyncio.Event()
    task = asyncio.create_task(box.run_code(code, on_stdout=lambda chunk: asleep.set()))
    await asleep.wait()
    return task


@on_a_loop
async def test_cancellation_keeps_the_state(box):
    task = await start(box, SLEEP)
    assert threading.active_count() == 1
    queued = asyncio.create_task(box.run_code("x"))
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert (await queued).text == "1"


@on_a_loop
async def test_a_second_cancellation_gives_the_state_up(box):
    task = await start(box, STUBBORN)
    for _ in range(2):
        assert task.cancel()
        for _ in range(3):
            await asyncio.sleep(0)
    assert task.cancelled()
    assert (await box.run_code("1")).state_lost


@on_a_loop
async def test_a_flood_of_output_does_not_hold_the_loop(box):
    task = await start(box, "while True: print('a' * 60000)")
    task.cancel()
    await asyncio.wait([task])
    assert (await box.run_code("x")).text == "1"


@on_a_loop
async def test_coroutine_callbacks_are_awaited_in_order(box):
    out = bytearray()

    async def slowly(chunk):
        await asyncio.sleep(0)
        out.extend(chunk)

    async def fail(chunk):
        raise LookupError

    cell = await box.run_code("for i in range(2000): print(i)", on_stdout=slowly)
    assert out == cell.stdout
    with pytest.raises(LookupError):
        await box.run_code(SLEEP, on_stdout=fail)
    assert (await box.run_code("x")).text == "1"


@on_a_loop
async def test_a_callback_that_hangs_does_not_outlast_the_timeout_for_ever(box):
    for factor in EVER_LONGER:
        cell = await box.run_code(
            SLEEP, timeout=0.1 * factor, on_stdout=lambda chunk: asyncio.Event().wait()
        )
        if cell.stdout:
            break
    assert (cell.reason, cell.stdout, cell.state_lost) == ("timeout", b"asleep\n", False)
