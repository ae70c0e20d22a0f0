"""What only the async interface does."""

import asyncio
import functools
import threading

import pytest

import agentbox
from agentbox import AsyncSandbox
from support import PATIENCE, count_descriptors


def on_a_loop(test):
    @functools.wraps(test)
    def wrapper(**fixtures):
        asyncio.run(asyncio.wait_for(test(**fixtures), 2 * PATIENCE))

    return wrapper


async def start(coroutine):
    """Give a task that has run as far as its first wait."""
    task = asyncio.create_task(coroutine)
    await asyncio.sleep(0)
    return task


async def cancel(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


@on_a_loop
async def test_commands_wait_together_with_no_threads():
    threads = threading.active_count()
    async with AsyncSandbox() as box:
        await box.shell("mkfifo arrived gate")
        script = "exec 3<>gate; echo >arrived; read x <&3; echo $0"
        counter = await box.spawn(["sh", "-c", "exec 3<>arrived; echo; head -n 40 <&3"])
        await counter.stdout.readline()
        tasks = [await start(box.exec(["sh", "-c", script, str(i)])) for i in range(40)]
        assert (await counter.wait()).ok
        assert not any(task.done() for task in tasks)
        assert threading.active_count() == threads
        await box.shell("seq 40 >gate")
        assert [int(result.stdout) for result in await asyncio.gather(*tasks)] == list(range(40))


@on_a_loop
async def test_cancelling_an_exec_kills_it_and_spares_the_sandbox(canary):
    async with AsyncSandbox(mounts=canary.mounts) as box:
        task = await start(box.exec(canary.argv, timeout="unlimited"))
        await canary.started()
        await cancel(task)
        assert canary.dies()
        assert (await box.exec(["true"])).ok


@on_a_loop
async def test_cancelling_a_wait_kills_but_cancelling_a_read_does_not():
    async with AsyncSandbox() as box:
        process = await box.spawn(["cat"])
        await process.stdin.write("half")
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(process.stdout.readline(), 0.05)
        await process.stdin.write(" and half\n")
        assert await process.stdout.readline() == b"half and half\n"
        await cancel(await start(process.wait()))
        assert (await process.wait()).reason == "cancelled"


@on_a_loop
async def test_cancelling_creation_leaves_nothing():
    await (await AsyncSandbox()).close()
    before = count_descriptors()
    for _ in range(5):
        box = AsyncSandbox()
        task = await start(box.__aenter__())
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        # On a busy machine the sandbox can be ready before its first wait.
        assert box.closed == task.cancelled()
        await box.close()
    del task
    assert count_descriptors() == before


@on_a_loop
async def test_cancelling_a_copy_closes_the_sandbox(tmp_path):
    for i in range(2000):
        (tmp_path / str(i)).touch()
    async with AsyncSandbox() as box:
        await cancel(await start(box.copy_in(tmp_path, "tree")))
        assert box.closed


@on_a_loop
async def test_several_tasks_can_wait_for_one_command_and_one_close():
    box = await AsyncSandbox()
    process = await box.spawn(["cat"])
    waits = [await start(process.wait()) for _ in range(3)]
    await asyncio.gather(box.close(), box.close())
    assert [result.reason for result in await asyncio.gather(*waits)] == ["cancelled"] * 3


@on_a_loop
async def test_lines_can_be_iterated():
    async with AsyncSandbox() as box, await box.spawn(["printf", r"a\n\nb"]) as process:
        assert [line async for line in process.stdout] == [b"a\n", b"\n", b"b"]


@on_a_loop
async def test_a_stream_that_is_always_ready_lets_other_tasks_run():
    async with AsyncSandbox() as box, await box.spawn(["echo"]) as process:
        await process.wait()
        other = asyncio.Event()
        asyncio.get_running_loop().call_soon(other.set)
        assert await process.stdout.read() == b"\n"
        assert other.is_set()


@on_a_loop
async def test_it_must_be_started_and_cannot_be_restarted():
    box = AsyncSandbox()
    with pytest.raises(RuntimeError, match="async with"):
        await box.exec(["true"])
    async with await box:
        assert (await box.exec(["true"])).ok
    with pytest.raises(agentbox.LostError):
        await box


def test_both_interfaces_have_the_same_names():
    def public(kind):
        return {name for name in dir(kind) if not name.startswith("_")}

    assert public(AsyncSandbox) == public(agentbox.Sandbox)
    assert public(agentbox.AsyncProcess) == public(agentbox.Process)
    assert all(getattr(AsyncSandbox, name).__doc__ for name in public(AsyncSandbox))


def test_a_call_from_another_task_doesnt_strand_the_start():
    async def main():
        box = agentbox.AsyncSandbox()
        starting = asyncio.create_task(box.__aenter__())
        await asyncio.sleep(0)
        await box.mkdir("a")
        async with await asyncio.wait_for(starting, PATIENCE):
            assert (await box.stat("a")).is_dir()

    asyncio.run(main())
