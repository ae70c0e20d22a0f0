"""run_code on Pyodide. It takes seconds to start, so most of these share one interpreter."""

import socket
import time

import pytest
from modules import TOOL

import agentbox

# Pyodide is no boundary: this is all that it takes to reach Node.
NODE = """
import pyodide_js
shell = pyodide_js.runPython.constructor("s", "return require('child_process').execSync(s) + ''")
"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    top = tmp_path_factory.mktemp("host")
    for name in "ro", "rw", "unmounted":
        (top / name).mkdir()
        (top / name / "note.py").write_text("word = 'canary'")
    return top


@pytest.fixture(scope="module")
def box(tools, host):
    mounts = [tools, f"{host}/ro:/ro", f"{host}/rw:/rw:rw"]
    env = {"PYTHONPATH": "/ro", "NODE_OPTIONS": "--absent"}
    with agentbox.Sandbox(isolation="wasm", mounts=mounts, env=env, memory="256m") as box:
        yield box


def value(box, code, **options):
    cell = box.run_code(code, **options)
    assert cell.ok, cell.summary()
    return cell.text


def test_the_start_counts_toward_no_limit_of_the_first_cell(box):
    assert value(box, "import sys; sys.platform", timeout=1, cpu_time=1) == "'emscripten'"


def test_state_and_output(box):
    assert value(box, "x = 21") is None
    cell = box.run_code("import sys; print('é', end=''); print(2, file=sys.stderr); x * 2")
    assert (cell.stdout_text, cell.stderr, cell.text) == ("é", b"2\n", "42")
    assert len(box.run_code("print('x' * 3_000_000)").stdout) == 3_000_001
    assert value(box, f"len('{'x' * 300_000}')") == "300000"


@pytest.mark.parametrize(
    "code",
    [
        "def f():\n    raise KeyError('é')\nf()",
        "import sys; sys.exit(3)",
        "input()",
        "def f(): f()\nf()",
        "1 +",
        "import asyncio; await asyncio.sleep(0.01, 5)",
        "import asyncio; asyncio.run(asyncio.sleep(0.01, 5))",
        "class H:\n    _repr_html_ = __repr__ = lambda self: '<b>'\ndisplay(H()); H()",
        "add(1, b=2)",
        "add()",
    ],
)
def test_a_cell_ends_as_it_does_natively(box, code):
    def outcome(cell):
        error = cell.raised and (cell.raised.name, cell.raised.value.partition(" (<cell")[0])
        shown = [result.formats for result in cell.results]
        return cell.reason, cell.exit_code, cell.stdout, shown, error, cell.state_lost

    tools = {"add": lambda a, b: a + b}
    assert outcome(box.run_code(code, tools=tools)) == outcome(agentbox.run_code(code, tools=tools))


def test_a_traceback_has_only_the_cells_lines(box):
    traceback = box.run_code("def f():\n    1 / 0\nf()").raised.traceback
    assert "1 / 0" in traceback
    assert traceback.count("File ") == traceback.count('File "<cell ') == 2


def test_deep_recursion_in_c_leaves_it_alive(box):
    cell = box.run_code("import json; json.loads('[' * 15_000)")
    assert not cell.state_lost
    assert cell.raised.name in ("JSONDecodeError", "RecursionError")


@pytest.mark.parametrize(
    "code",
    [
        "while True: pass",
        "import time; time.sleep(60)",
        "import asyncio; await asyncio.sleep(60)",
        "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\nwhile True: pass",
    ],
)
def test_a_timeout_keeps_the_state(box, code):
    cell = box.run_code(f"kept = {len(code)}\n{code}", timeout=0.3)
    assert (cell.reason, cell.raised.name, cell.state_lost) == ("timeout", "KeyboardInterrupt", 0)
    assert value(box, "kept") == str(len(code))


def test_files_are_shared_with_the_host_and_with_modules(box):
    box.write_file("helper.py", "n = 3")
    value(box, "import helper, pathlib; pathlib.Path('out').write_text(str(helper.n))")
    assert box.read_file("out") == box.exec([TOOL, "cat", "out"]).stdout == b"3"


def test_mounts(box, host):
    assert value(box, "import note; note.word") == "'canary'"
    value(box, "open('/rw/new', 'w').close()")
    assert (host / "rw/new").exists()
    assert "Read-only" in box.run_code("open('/ro/new', 'w')").raised.value


def test_the_environment_is_pythons_and_not_nodes(box):
    names = ["HOME", "LANG", "LOGNAME", "NODE_OPTIONS", "PATH", "PYTHONPATH", "USER"]
    assert value(box, "import os; sorted(os.environ)") == repr(names)


@pytest.mark.parametrize("call", ["os.system('true')", "subprocess.run(['true'])"])
def test_python_starts_no_process(box, call):
    code = f"import os, subprocess; {call}"
    assert "does not support processes" in box.run_code(code).raised.value
    assert agentbox.run_code(code).ok


def test_the_sandbox_holds_a_cell_that_reaches_node(box, host):
    def native(script):
        return value(box, f"shell({f'({script}) 2>&1 || true'!r})")

    value(box, NODE)
    assert "canary" in native("cat /ro/note.py")
    assert "No such file" in native(f"cat {host}/unmounted/note.py")
    assert native("touch /rw/made") == "''"
    runtimes = "/.wasm/pyodide/pyodide.mjs /.wasm/libwasmtime.so"
    assert native(f"ls {runtimes} >/dev/null") == "''"
    assert native(f"touch {runtimes}").count("cannot touch") == 2
    assert "wasm-cache" not in native("cat /proc/self/mountinfo; ls -l /proc/*/fd")
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
        assert "refused" in native(f"bash -c ': </dev/tcp/127.0.0.1/{server.getsockname()[1]}'")


def test_memory_is_bounded_and_the_next_cell_starts_afresh(box):
    value(box, "kept = b'x' * (16 << 20)")
    cell = box.run_code("hog = [b'x' * (64 << 20) for _ in range(12)]\nwhile True: pass")
    assert (cell.reason, cell.state_lost) == ("memory", True)
    assert value(box, "'kept' in dir()") == "False"


def test_a_cell_that_ignores_its_interrupt_is_killed(box):
    code = "import time\nwhile True:\n try: time.sleep(60)\n except BaseException: pass"
    cell = box.run_code(code, timeout=0.1)
    assert (cell.reason, cell.state_lost) == ("timeout", True)


def test_too_little_memory_to_start_is_a_result():
    assert agentbox.run_code("1", isolation="wasm", memory="24m").reason == "memory"


def test_a_pool_has_fresh_interpreters_ready():
    with agentbox.Pool(2, isolation="wasm", preload=["colorsys"], block_imports=["csv"]) as pool:
        assert "Node" in pool.info.template_problem
        code = "import random, sys; assert 'colorsys' in sys.modules and 'x' not in dir()\n"
        code += "x = open('a').read(); random.random()"
        with pool.acquire(files={"a": "1"}) as box:
            first = value(box, code)
            assert box.run_code("import csv").raised.name == "ImportError"
        assert value(pool, code, files={"a": "1"}) != first


def test_a_preload_that_fails_is_named():
    with pytest.raises(agentbox.PolicyError, match="importing absent raised ModuleNotFoundError"):
        agentbox.Pool(1, isolation="wasm", preload=["absent"])


def test_a_pool_starts_pyodide_until_it_is_used_for_modules(tools):
    with agentbox.Pool(1, isolation="wasm", mounts=[tools]) as pool:
        deadline = time.monotonic() + 30
        has_node = []
        while False not in has_node and time.monotonic() < deadline:
            with pool.acquire() as box:
                has_node.append(box.usage().memory > 40 << 20)
                assert box.exec([TOOL]).ok
        assert (has_node[0], has_node[-1]) == (True, False)
