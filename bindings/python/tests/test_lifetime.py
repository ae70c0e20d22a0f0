"""Closing, dropping, threads, Ctrl-C, exit and fork."""

import asyncio
import copy
import errno
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import agentbox
from support import PATIENCE, count_descriptors, run_script, start_script

PRELUDE = """
import asyncio, os, sys, threading, agentbox, support
canary = support.Canary(sys.argv[1])
box = agentbox.Sandbox(mounts=canary.mounts, exec_timeout="unlimited")
"""


def await_sleep(pid):
    """Wait until a process is asleep. The kernel has no event for that."""
    deadline = time.monotonic() + PATIENCE
    while "State:\tS" not in Path(f"/proc/{pid}/status").read_text():
        assert time.monotonic() < deadline, "the script never began to wait"
        os.sched_yield()


def test_use_after_close_raises(make, canary, tmp_path):
    box = make(mounts=canary.mounts)
    process = box.spawn(canary.argv)
    canary.await_start()
    box.close()
    box.close()
    assert not canary.is_alive()
    assert box.closed
    assert "seccomp" in box.layers
    process.kill()
    assert (process.wait().reason, process.stdout.read()) == ("cancelled", b"")
    for attempt in (
        lambda: box.exec(["true"]),
        lambda: box.spawn(["true"]),
        lambda: box.read_file("file"),
        lambda: box.open("file"),
        lambda: box.copy_out(".", tmp_path / "out"),
        box.usage,
    ):
        with pytest.raises(agentbox.LostError, match="closed"):
            attempt()


def test_a_dropped_sandbox_is_destroyed_once_its_process_is_dropped_too(canary):
    agentbox.run(["true"])
    before = count_descriptors()
    process = agentbox.Sandbox(mounts=canary.mounts).spawn(canary.argv)
    canary.await_start()
    del process
    assert not canary.is_alive()
    assert count_descriptors() == before


def test_a_sandbox_cannot_be_copied():
    with agentbox.Sandbox() as box, pytest.raises(TypeError, match="make its own"):
        copy.copy(box)


def test_close_from_another_thread_cancels_a_wait(canary):
    """The main thread can get as far as closing only if the waiting one has released the GIL."""
    with ThreadPoolExecutor() as pool, agentbox.Sandbox(mounts=canary.mounts) as box:
        waiting = pool.submit(box.exec, canary.argv)
        canary.await_start()
        box.close()
        assert waiting.result(PATIENCE).reason == "cancelled"


def test_close_races_with_every_kind_of_call(tmp_path):
    def converse(box):
        with box.spawn(["echo"]) as process:
            process.stdout.read()

    def repeat(action, box, barrier):
        action(box)
        barrier.wait(PATIENCE)
        try:
            for _ in range(10_000):
                action(box)
        except (agentbox.LostError, OSError) as error:
            return error

    actions = [
        lambda box: box.exec(["true"]),
        lambda box: box.write_file("/tmp/file", bytes(100_000)),
        lambda box: box.copy_out(".", tmp_path / "out"),
        lambda box: box.usage(),
        converse,
    ]
    with ThreadPoolExecutor(len(actions) + 1) as pool:
        for _ in range(15):
            box, barrier = agentbox.Sandbox(), threading.Barrier(len(actions) + 1)
            calls = [pool.submit(repeat, action, box, barrier) for action in actions]
            barrier.wait(PATIENCE)
            second = pool.submit(box.close)
            box.close()
            second.result(PATIENCE)
            for error in (call.result(PATIENCE) for call in calls):
                assert isinstance(error, agentbox.LostError) or (error.errno == errno.ECANCELED)


@pytest.mark.parametrize(
    "wait",
    [
        "box.exec(canary.argv)",
        "agentbox.run(canary.argv, mounts=canary.mounts, timeout='unlimited')",
        "box.spawn(canary.argv).wait()",
        "box.spawn(canary.argv).stdout.read()",
        "box.spawn(canary.argv).stdin.write(bytes(8 << 20))",
        "asyncio.run(main())",
    ],
)
def test_ctrl_c_interrupts_a_wait_and_kills_the_command(canary, wait):
    source = f"""{PRELUDE}
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)

async def main():
    async with agentbox.AsyncSandbox(mounts=canary.mounts) as other:
        await other.exec(canary.argv, timeout="unlimited")
try:
    {wait}
except KeyboardInterrupt:
    print("interrupted", box.exec(["true"]).ok)
    input()
"""
    with start_script(source, canary.folder) as script:
        canary.await_start()
        await_sleep(script.pid)
        script.send_signal(signal.SIGINT)
        assert script.stdout.readline() == "interrupted True\n"
        assert canary.dies()
        assert script.communicate("\n", PATIENCE) == ("", "")


@pytest.mark.parametrize(
    "use",
    [
        "box.spawn(canary.argv)",
        "threading.Thread(target=box.exec, args=[canary.argv], daemon=True).start()",
        "threading.Thread(target=box.spawn(canary.argv).stdout.read, daemon=True).start()",
    ],
)
def test_a_sandbox_open_at_exit_is_gone_by_then(canary, use):
    assert run_script(f"{PRELUDE}{use}\ncanary.await_start()", canary.folder) == ""
    assert not canary.is_alive()


@pytest.mark.parametrize("leave", ["sys.exit()", "os._exit(0)", "box.close(); sys.exit()"])
def test_a_forked_child_leaves_its_parents_sandbox_alone(canary, leave):
    source = f"""{PRELUDE}
with box, box.spawn(canary.argv) as process, box.open("file", "wb") as file:
    canary.await_start()
    if os.fork() == 0:
        try:
            box.exec(["true"])
        except agentbox.LostError as error:
            print("forked child" in str(error), agentbox.run(["true"]).ok)
        {leave}
    print(os.wait()[1], canary.is_alive(), process.poll(), file.write(b"abc"))
    file.close()
    print(box.read_file("file"))
"""
    assert run_script(source, canary.folder) == "True True\n0 True None 3\nb'abc'\n"


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing(canary, method):
    source = f"""{PRELUDE}
import multiprocessing
with multiprocessing.get_context("{method}").Pool(2) as pool:
    results = pool.map(support.echo_in_a_sandbox, "abc")
print([result.summary().split()[0] for result in results], box.exec(["true"]).ok)
"""
    assert run_script(source, canary.folder) == "['a', 'b', 'c'] True\n"


def test_a_forking_server(canary):
    source = f"""{PRELUDE}
import socket, socketserver

class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(agentbox.run(["tr", "a-z", "A-Z"], input=self.rfile.readline()).stdout)

with socketserver.ForkingTCPServer(("127.0.0.1", 0), Handler) as server:
    for line in b"one\\n", b"two\\n":
        with socket.create_connection(server.server_address) as client:
            client.sendall(line)
            server.handle_request()
            print(client.recv(100))
print(box.exec(["true"]).ok)
"""
    assert run_script(source, canary.folder) == "b'ONE\\n'\nb'TWO\\n'\nTrue\n"


def test_wait_raises_why_a_sandbox_ended_by_itself(make):
    with pytest.raises(agentbox.BudgetError, match="lifetime"):
        make(lifetime=0.2).wait(PATIENCE)


def test_a_wait_that_runs_out_leaves_the_sandbox_running(box):
    for timeout in 0, "10ms":
        with pytest.raises(TimeoutError):
            box.wait(timeout)
    assert box.exec(["true"]).ok
    box.close()
    assert box.wait(0) is None


def test_closing_ends_the_waits_of_others_and_cancelling_one_ends_nothing(canary):
    async def main():
        async with agentbox.AsyncSandbox(mounts=canary.mounts) as box:
            await box.spawn(canary.argv)
            cancelled, waiting = (asyncio.create_task(box.wait(PATIENCE)) for _ in range(2))
            await canary.started()
            cancelled.cancel()
            assert (await box.exec(["true"])).ok
            assert not waiting.done()
            closing = asyncio.create_task(box.close())
            await waiting
            assert not canary.is_alive()
            await closing

    asyncio.run(main())
