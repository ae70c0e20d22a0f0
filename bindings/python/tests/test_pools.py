"""Pools: runs, leases, records, and their lifetime across threads, forks and exit."""

import asyncio
import contextvars
import copy
import json
import logging
import os
import select
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import agentbox
from agentbox._library import lib
from support import PATIENCE, count_descriptors, run_script

EVENTS = ["create", "start", "exec", "destroy"]


def test_each_run_has_a_fresh_sandbox(make_pool, level):
    pool = make_pool(size=2, isolation=level, env={"A": "a"})
    assert (pool.info.ready, pool.closed) == (2, False)
    result = pool.run(["sh", "d/run"], files={"d/run": "cat; echo $A$B"}, input="-", env={"B": "b"})
    assert result.stdout == b"-ab\n"
    assert pool.run_code("import m; x = m.n; x", files={"m.py": b"n = 42"}).text == "42"
    assert pool.run_code("x").raised.name == "NameError"
    assert pool.run(["ls"]).stdout == b""
    assert pool.run_code("one() + 1", tools={"one": lambda: 1}).text == "2"
    assert pool.run(["sleep", "60"], timeout=0.01).reason == "timeout"


def test_preload_and_the_default_python(make_pool):
    pool = make_pool(size=1, preload=iter(["iniconfig"]))  # which only the tests' environment has
    assert pool.info.template_problem is None
    assert pool.run_code("import sys; 'iniconfig' in sys.modules").text == "True"


def test_no_template_says_why(make_pool, canary):
    pool = make_pool(size=1, preload=[], mounts=canary.mounts)
    assert "writable mount" in pool.info.template_problem
    assert pool.run_code("1").text == "1"


def test_an_empty_preload_starts_interpreters_and_none_does_not():
    for preload, started in ([], True), (None, False):
        with agentbox.Pool(1, preload=preload) as pool, pool.acquire() as box:
            assert (box.usage().pids > 0) == started


def test_an_acquired_sandbox_is_ordinary_and_outlives_its_pool(make_pool):
    pool = make_pool(size=1, labels={"app": "a", "user": "none"})
    with pool.acquire(labels={"user": "u1"}, files={"n": "21"}) as box, pool.acquire() as other:
        assert box.id != other.id
        box.run_code("x = int(open('n').read())")
        pool.close()
        pool.close()
        assert (pool.closed, pool.info.ready) == (True, 0)
        assert box.run_code("x * 2").text == "42"
        with pytest.raises(FileNotFoundError) as missing:
            box.read_file("absent")
    with pytest.raises(agentbox.LostError) as closed:
        box.exec(["true"])
    assert missing.value.labels == closed.value.labels == {"app": "a", "user": "u1"}
    for attempt in pool.acquire, lambda: pool.run(["true"]), lambda: pool.run_code("1"):
        with pytest.raises(agentbox.LostError, match="pool is closed"):
            attempt()


def test_bad_arguments(make_pool):
    for options, kind, complaint in [
        ({"size": 0}, agentbox.PolicyError, "size can't be 0"),
        ({"size": -1}, agentbox.PolicyError, "size can't be -1"),
        ({"size": 257}, agentbox.PolicyError, "at most 256"),
        ({"preload": "json"}, TypeError, "list"),
        ({"preload": ["absent"]}, agentbox.PolicyError, "No module named 'absent'"),
        ({"memory": 512}, agentbox.PolicyError, "memory"),
    ]:
        with pytest.raises(kind, match=complaint):
            make_pool(**options)
    pool = make_pool(size=1)
    before = count_descriptors()
    for options, kind in [
        ({"files": ["a"]}, TypeError),
        ({"files": {"a": 1}}, TypeError),
        ({"files": {"/usr/a": ""}}, OSError),
        ({"labels": {"a=": ""}}, agentbox.PolicyError),
        ({"labels": {"a": "b" * 1000}}, agentbox.PolicyError),
        ({"memory": "1g"}, agentbox.PolicyError),
    ]:
        with pytest.raises(kind):
            pool.run(["true"], **options)
    assert count_descriptors() == before


def test_a_policy_file(make_pool, tmp_path):
    (path := tmp_path / "policy").write_text("cwd = /tmp\nblock_imports = re\nenv = A=a\n")
    pool = make_pool(size=1, policy=path, preload=[])
    assert pool.run(["sh", "-c", "echo $PWD $A"]).stdout == b"/tmp a\n"
    assert pool.run_code("import re").raised.name == "ImportError"


def test_records_have_come_when_a_run_returns(make_pool, caplog):
    caplog.set_level(logging.INFO, "mine")
    pool = make_pool(size=1, audit=logging.getLogger("mine"))
    for user in "abc":
        caplog.clear()
        pool.run(["true"], labels={"user": user})
        seen = [(entry.audit["event"], entry.audit["labels"]["user"]) for entry in caplog.records]
        assert seen == [(event, user) for event in EVENTS]
    caplog.clear()
    with pool.acquire() as box:
        pool.close()
        box.exec(["true"])
    assert [entry.audit["event"] for entry in caplog.records] == EVENTS


def test_a_cell_that_follows_its_lease_at_once_is_recorded():
    events = []
    with agentbox.Pool(1, preload=[], audit=lambda record: events.append(record["event"])) as pool:
        for _ in range(40):
            pool.run_code("1")
    assert events == EVENTS * 40


def test_threads_share_a_pool_and_records_keep_each_callers_context():
    user, seen = contextvars.ContextVar("user", default=None), {}

    def note(record):
        seen.setdefault(record["labels"]["user"], []).append((record["event"], user.get()))

    def work(name):
        user.set(name)
        result = pool.run(["echo", name], labels={"user": name})
        assert seen[name] == [(event, name) for event in EVENTS]
        return result.stdout_text.strip()

    names = [f"u{i}" for i in range(60)]
    with agentbox.Pool(2, audit=note) as pool, ThreadPoolExecutor(6) as threads:
        assert list(threads.map(work, names)) == names
    for thread in threading.enumerate():
        if thread.name == "agentbox-audit":
            thread.join(PATIENCE)
            assert not thread.is_alive()


def test_close_races_with_runs():
    def repeat(pool, barrier):
        barrier.wait(PATIENCE)
        with pytest.raises(agentbox.LostError):  # noqa: PT012
            for _ in range(10_000):
                assert pool.run(["true"]).ok

    with ThreadPoolExecutor(4) as threads:
        for audit in [None, id] * 5:
            pool, barrier = agentbox.Pool(1, audit=audit), threading.Barrier(4)
            calls = [threads.submit(repeat, pool, barrier) for _ in range(3)]
            barrier.wait(PATIENCE)
            pool.run(["true"])
            calls.append(threads.submit(pool.close))
            pool.close()
            for call in calls:
                call.result(PATIENCE)


def test_a_dropped_pool_is_destroyed_and_leaves_what_it_handed_out():
    agentbox.run(["true"])
    before = count_descriptors()
    outlet, entrance = os.pipe()
    pool = agentbox.Pool(2, audit_fd=entrance)
    os.close(entrance)
    with pytest.raises(TypeError, match="make its own"):
        copy.copy(pool)
    with pool.acquire() as box:
        del pool
        assert type(box) is agentbox.Sandbox
        assert box.exec(["true"]).ok
    del box
    with open(outlet, "rb", buffering=0) as log:  # which ends with the last of the pool's processes
        while select.select([log], [], [], PATIENCE)[0] and log.read(1 << 16):
            pass
        assert select.select([log], [], [], 0)[0]
    assert count_descriptors() == before


def test_exit_with_a_pool_in_use(canary):
    source = """
        import sys, threading, agentbox, support
        canary = support.Canary(sys.argv[1])
        pool = agentbox.Pool(2, mounts=canary.mounts, audit=lambda record: print(record["event"]))
        threading.Thread(target=pool.run, args=[canary.argv], daemon=True).start()
        canary.await_start()
    """
    assert run_script(source, canary.folder).split() == EVENTS
    assert not canary.is_alive()


@pytest.mark.parametrize("leave", ["sys.exit()", "os._exit(0)", "pool.close(); sys.exit()"])
def test_a_forked_child_gets_a_pool_of_its_own(leave):
    source = f"""
        import os, sys, agentbox
        from concurrent.futures import ThreadPoolExecutor
        records = []
        pool = agentbox.Pool(2, preload=[], audit=records.append)
        if os.fork() == 0:
            print(pool.info.ready)
            with ThreadPoolExecutor(3) as threads:
                print([result.ok for result in threads.map(pool.run, [["true"]] * 3)], len(records))
            {leave}
        print(os.wait()[1], pool.info.ready, len(records), pool.run(["true"]).ok, len(records))
    """
    assert run_script(source) == "0\n[True, True, True] 12\n0 2 0 True 4\n"


def test_a_forked_child_on_asyncio():
    source = """
        import asyncio, os, agentbox
        async def use():
            print([cell.text for cell in await asyncio.gather(*map(pool.run_code, "123"))])
        pool = agentbox.AsyncPool(1, preload=[])
        asyncio.run(pool.__aenter__())
        if os.fork():
            os.wait()
        asyncio.run(use())
    """
    assert run_script(source) == "['1', '2', '3']\n" * 2


def test_a_childs_pool_means_the_same_log_and_folders(tmp_path):
    source = """
        import os, agentbox
        os.makedirs("data/data")
        with open("log", "w") as log:
            pool = agentbox.Pool(1, audit=log, mounts=["data:/data"])
        with open("other", "w"):  # with the number that the log had
            if os.fork() == 0:
                os.chdir("data")
                try:
                    pool.run(["true"])
                except agentbox.PolicyError as error:
                    print("absolute" in str(error))
                os.chdir("..")
                print(pool.run(["ls", "/data"]).stdout)
                os._exit(0)
        os.wait()
    """
    assert run_script(source, cwd=tmp_path) == "True\nb'data\\n'\n"
    lines = (tmp_path / "log").read_text().splitlines()
    assert [json.loads(line)["event"] for line in lines] == EVENTS
    assert (tmp_path / "other").read_text() == ""


def test_asyncio(canary):
    async def main():
        pool = agentbox.AsyncPool(2, mounts=canary.mounts)
        with pytest.raises(RuntimeError, match="isn't started"):
            await pool.run(["true"])
        async with await pool:
            results = await asyncio.gather(*(pool.run(["echo", str(i)]) for i in range(8)))
            assert [int(result.stdout) for result in results] == list(range(8))
            async with pool.acquire(files={"a": "b"}) as box:
                assert type(box) is agentbox.AsyncSandbox
                assert await box.read_file("a") == b"b"
            assert box.closed
            await (await pool.acquire()).close()
            code = f"import subprocess; subprocess.run({canary.argv})"
            task = asyncio.create_task(pool.run_code(code))
            await canary.started()
            task.cancel()
            await asyncio.wait([task])
            assert not canary.is_alive()

    asyncio.run(main())


def test_a_start_can_be_cancelled(tmp_path):
    (tmp_path / "slow.py").write_text("import time; time.sleep(60)")

    async def main():
        pool = agentbox.AsyncPool(
            1, preload=["slow"], mounts=[f"{tmp_path}:/m"], env={"PYTHONPATH": "/m"}
        )
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(pool, 0.05)
        assert pool.closed

    asyncio.run(asyncio.wait_for(main(), PATIENCE))


def test_quick_destroy_ends_a_sandbox_all_the_same(make_pool, monkeypatch):
    pool, leases = make_pool(size=1), []
    begin = lib.sandbox_pool_begin_acquire

    def watch(handle, lease, *others):
        leases.append(lease.quick_destroy)
        return begin(handle, lease, *others)

    monkeypatch.setattr(lib, "sandbox_pool_begin_acquire", watch)
    for quick_destroy in False, True:
        with pool.acquire(quick_destroy=quick_destroy) as box:
            process = box.spawn(["sleep", "60"])
        assert process.wait(PATIENCE).reason == "cancelled"
    assert leases == [0, 1]
