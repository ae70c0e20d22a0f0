"""agentbox.ray on a cluster of two nodes, both on this machine's loopback."""

import contextlib
import errno
import inspect
import json
import pickle
import re
import signal
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import ray
from ray.cluster_utils import Cluster

import agentbox
from agentbox import LostError, PolicyError
from agentbox.ray import Pool, Sandbox
from agentbox.ray._worker import Worker

MIB = 1 << 20
PATIENCE = 60
NODE = {"memory": 4096 * MIB, "object_store_memory": 80 * MIB, "node_ip_address": "127.0.0.1"}
QUICK_TO_NOTICE = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 200,
    "health_check_failure_threshold": 5,
}


def until(condition):
    """For what has no event: the process table, and Ray's accounts."""
    deadline = time.monotonic() + PATIENCE
    while not (outcome := condition()):
        assert time.monotonic() < deadline, inspect.getsource(condition)
        time.sleep(0.05)
    return outcome


def alive(processes):
    def runs(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if runs(process)]


def having(test):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if test(process):
                found.append(process)
    return alive(found)


class Gate:
    """A command that waits until the gate is opened, and can be found from outside."""

    def __init__(self, folder):
        self._folder, self._mark = folder, uuid.uuid4().hex

    def command(self, text=""):
        wait = f"until [ -e {self._folder}/{self._mark} ]; do sleep 0.1; done"
        return ["sh", "-c", f"{wait}; echo {text}", self._mark]

    def guests(self):
        shells = having(lambda process: self._mark in process.cmdline())
        # A shell's fork looks like it until the exec.
        pids = {shell.pid for shell in shells}
        return having(lambda process: process.pid in pids and process.ppid() not in pids)

    def await_guests(self, count):
        return until(lambda: len(guests := self.guests()) == count and guests)

    def open(self):
        (self._folder / self._mark).touch()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return tmp_path_factory.mktemp("shared")


@pytest.fixture
def gate(shared):
    return Gate(shared)


@pytest.fixture(scope="module")
def cluster():
    assert list(psutil.net_if_addrs()) == ["lo"], "run this through tests/frameworks/run"
    # Not under tmp_path, which is too long for Ray's sockets.
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Even with no dashboard and no statistics, this server asks the clouds' metadata addresses
        # where it is, and reports that statistics are off.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        # Otherwise Ray finds its own address by connecting a socket to a public one.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
        cluster = Cluster()
        try:
            cluster.add_node(
                num_cpus=2,
                include_dashboard=False,
                no_monitor=True,
                _system_config=QUICK_TO_NOTICE,
                **NODE,
            )
            ray.init(address=cluster.address, log_to_driver=False)
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()
            until(lambda: not having(lambda p: p.environ().get("RAY_TMPDIR") == folder))


@contextlib.contextmanager
def second_node(cluster):
    node = cluster.add_node(num_cpus=2, resources={"second": 100}, **NODE)
    try:
        yield node
    finally:
        if node in cluster.worker_nodes:
            cluster.remove_node(node, allow_graceful=False)


def declared():
    total, free = ray.cluster_resources(), ray.available_resources()
    return tuple(round(total[name] - free.get(name, 0), 4) for name in ("CPU", "memory"))


def workers():
    ours = psutil.Process().children(recursive=True)
    return having(lambda p: p in ours and "".join(p.cmdline()).startswith("ray::SandboxActor"))


def await_workers(pool, gate, count):
    """Wait until all of a pool's workers are ready and idle."""
    batch = [pool.submit(gate.command(), timeout=PATIENCE) for _ in range(count)]
    gate.await_guests(count)
    gate.open()
    assert all(item.result().ok for item in batch)


@contextlib.contextmanager
def ctrl_c_once(condition):
    def press():
        until(condition)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    before = signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # A background job ignores it.
    try:
        with ThreadPoolExecutor() as threads, pytest.raises(KeyboardInterrupt):  # noqa: PT012
            threads.submit(press)
            yield
    finally:
        signal.signal(signal.SIGINT, before)


def test_ray_must_be_connected():
    for kind in (Sandbox, Pool):
        with pytest.raises(RuntimeError, match=r"ray\.init"):
            kind()
    assert not ray.is_initialized()


@pytest.mark.parametrize("kind", [Sandbox, Pool])
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"memory": "unlimited"}, "memory can't be unlimited"),
        ({"cpus": "unlimited"}, "cpus can't be unlimited"),
        ({"memory": "lots"}, "lots"),
        ({"memroy": "1g"}, "memroy"),
        ({"mounts": [".:/workspace:rw"]}, "absolute"),
        ({"changes": "saved"}, "absolute"),
        ({"audit": print}, "audit must be a path"),
        ({"audit_fd": 2}, "audit must be a path"),
        ({"ray_options": {"num_cpus": 0}}, "num_cpus"),
        ({"ray_options": {"max_restarts": 1}}, "max_restarts"),
    ],
)
def test_what_cannot_be_honoured_is_refused(kind, options, words):
    with pytest.raises(PolicyError, match=words):
        kind(**options)


def test_the_manual(cluster, snippet, capsys):
    code = snippet("Ray")
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"  # (.*)", code)


def limits_in(record):
    return record["policy"]["cpus"], record["policy"]["memory"]


@pytest.mark.parametrize("source", ["defaults", "text", "policy"])
def test_what_is_declared_is_what_a_local_sandbox_gets(cluster, tmp_path, source):
    (policy := tmp_path / "policy").write_text("memory = 300m\ncpus = 2\n")
    options = {
        "defaults": {},
        "text": {"cpus": "250m", "memory": "0.125g"},
        "policy": {"policy": policy, "cpus": 1.5},
    }[source]
    records = []
    agentbox.run(["true"], audit=records.append, **options)
    with Sandbox(audit=tmp_path / "log", **options):
        until(lambda: declared() == limits_in(records[0]))
    remote = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert limits_in(remote[0]) == limits_in(records[0])
    assert remote[-1]["event"] == "destroy"
    until(lambda: declared() == (0, 0))


class TestSandbox:
    @pytest.fixture(scope="class", params=["namespaces", "landlock"])
    @staticmethod
    def box(request, cluster, shared):
        with Sandbox(isolation=request.param, mounts=iter([shared]), labels={"user": "u1"}) as box:
            assert box.isolation == request.param
            yield box

    def test_files_and_state_last(self, box, shared):
        box.mkdir("a")
        box.write_file("a/big", bytes(MIB))
        box.rename("a/big", "a/zeros")
        box.symlink("link", "a/zeros")
        assert box.read_file("link") == bytes(MIB)
        assert box.stat("link").size == MIB
        box.remove("link")
        assert [entry.name for entry in box.list()] == ["a"]
        assert box.shell("pwd").stdout_text == f"{box.workspace}\n"
        assert str(box.guest_path(shared)) == str(shared)
        box.run_code("x = 21")
        assert box.run_code("x * 2").text == "42"
        assert box.usage().pids > 0

    def test_errors_are_the_local_ones(self, box):
        with pytest.raises(FileNotFoundError) as caught:
            box.read_file("absent")
        error = caught.value
        assert type(error) is FileNotFoundError
        assert (error.errno, error.filename) == (errno.ENOENT, "absent")
        assert (error.sandbox_id, error.labels) == (box.id, {"user": "u1"})
        assert box.exec(["sleep", "60"], timeout="50ms").reason == "timeout"

    def test_what_needs_this_machine_raises(self, box):
        for name in ("spawn", "open", "connect", "copy_in", "copy_out", "changes"):
            with pytest.raises(AttributeError, match="same machine"):
                getattr(box, name)
        with pytest.raises(PolicyError, match="tools"):
            box.run_code("1", tools=[len])
        assert box.run_code("1", tools=None).text == "1"
        with pytest.raises(TypeError, match="pickled"):
            pickle.dumps(box)

    def test_ctrl_c_kills_the_command(self, box, gate):
        with ctrl_c_once(gate.guests):
            box.exec(gate.command(), timeout="unlimited")
        until(lambda: not gate.guests())
        assert box.shell("true").ok

    def test_a_wait_that_runs_out_leaves_it_running(self, box):
        with pytest.raises(TimeoutError):
            box.wait("10ms")
        assert box.shell("true").ok

    def test_closing_ends_a_command_in_flight(self, box, gate):
        with ThreadPoolExecutor() as threads:
            waiting = threads.submit(box.wait, PATIENCE)
            call = threads.submit(box.exec, gate.command(), timeout=PATIENCE)
            gate.await_guests(1)
            box.close()
            assert not gate.guests()
            with contextlib.suppress(LostError):  # if the worker's end overtakes the reply
                assert call.result().reason == "cancelled"
            assert waiting.result() is None
        with pytest.raises(LostError, match="closed"):
            box.shell("true")


class TestPool:
    @pytest.fixture(scope="class")
    @staticmethod
    def pool(cluster, shared):
        with Pool(1, preload=["decimal"], cpus=0.5, memory="128m", mounts=[shared]) as pool:
            yield pool

    def test_each_item_has_a_fresh_sandbox(self, pool):
        batch = [pool.submit(["ls"], files={f"file{n}": ""}) for n in range(5)]
        assert [item.result().stdout_text for item in batch] == [f"file{n}\n" for n in range(5)]
        assert pool.run_code("import sys; x = 1; 'decimal' in sys.modules").text == "True"
        assert pool.run_code("x").raised.name == "NameError"
        until(lambda: declared() == (0.5, 128 * MIB))

    def test_an_item_is_as_it_was_submitted(self, pool, gate):
        pool.submit(gate.command(), timeout=PATIENCE)  # which holds the rest in the queue
        argv = ["sh", "-c", "echo $0 $N $(cat - file)", "1"]
        data, env, labels = bytearray(b"1"), {"N": "1"}, {"user": "u1"}
        files = {"file": data}
        item = pool.submit(argv, files=files, env=env, labels=labels, input=memoryview(data))
        cell = pool.submit_code("int(open('file').read())", files=files)
        generated = pool.submit(word for word in argv)
        argv[-1], env["N"], data[0], files["file"], labels["="] = "2", "2", ord("2"), "3", "bad"
        gate.open()
        assert item.result().stdout == b"1 1 11\n"
        assert cell.result().text == "1"
        assert generated.result().stdout == b"1\n"
        with pytest.raises(TypeError, match="not one string"):
            pool.run("true")

    def test_a_bad_item_fails_alone(self, pool):
        bad, good = pool.submit(["true"], timeout="soon"), pool.submit(["true"])
        assert type(bad.exception()) is PolicyError
        assert good.result().ok
        assert pool.run_code("bytearray(b'x') * 2**28").reason == "memory"
        with pytest.raises(PolicyError, match="on_stdout"):
            pool.submit_code("1", on_stdout=print)

    def test_cancelling_kills_the_item(self, pool, gate):
        item = pool.submit(gate.command(), timeout="unlimited")
        gate.await_guests(1)
        assert item.cancel()
        assert pool.run(["true"]).ok
        until(lambda: not gate.guests())
        with ctrl_c_once(gate.guests):
            pool.run(gate.command(), timeout="unlimited")
        until(lambda: not gate.guests())

    def test_killed_helpers_cost_no_item(self, pool, gate):
        item = pool.submit(gate.command("done"), timeout=PATIENCE)
        (guest,) = gate.await_guests(1)
        helpers = {parent.name(): parent for parent in guest.parents()}
        helpers["agentbox-pool"].kill()
        helpers["agentbox-keep"].kill()
        until(lambda: not alive([guest]))
        gate.open()
        assert item.result(PATIENCE).stdout == b"done\n"
        assert pool.run(["true"]).ok  # The item may have had the one that was ready.

    def test_closing_ends_the_items_and_leaves_what_was_acquired(self, pool, gate):
        with pool.acquire(files={"note": "kept"}) as box:
            running = pool.submit(gate.command(), timeout="unlimited")
            waiting = pool.submit(["true"])
            gate.await_guests(1)
            until(lambda: declared() == (1, 256 * MIB))
            pool.close()
            assert not gate.guests()
            for item in (running, waiting):
                with pytest.raises(LostError, match="closed"):
                    item.result(0)
            with pytest.raises(LostError, match="closed"):
                pool.submit(["true"])
            assert box.read_file("note") == b"kept"
        until(lambda: declared() == (0, 0))


@pytest.mark.parametrize("kind", [Sandbox, lambda **options: Pool(1, **options)])
def test_a_node_says_why_it_cannot_start(cluster, tmp_path, kind):
    with pytest.raises(PolicyError, match="absent"):
        kind(mounts=[tmp_path / "absent"])
    until(lambda: declared() == (0, 0))


def test_what_is_dropped_is_ended(cluster):
    box = Sandbox()
    assert Pool(1).submit(["true"]).result().ok
    until(lambda: declared() == (1, 512 * MIB))
    del box
    until(lambda: declared() == (0, 0))


def test_workers_that_die_together_are_one_loss(cluster, shared, gate):
    with Pool(3, cpus=0.5, mounts=[shared]) as pool:
        await_workers(pool, gate, 3)
        idle = until(lambda: len(found := workers()) == 3 and found)
        for worker in idle:
            worker.kill()
        until(lambda: not alive(idle))
        assert pool.run(["true"]).ok


def test_an_item_is_given_up_after_three_losses(cluster, shared, gate, monkeypatch):
    def note(worker, method, *arguments):
        if method == "run_item":
            given.append(worker)
        return ask(worker, method, *arguments)

    ask, given, env = Worker.ask, [], {"N": "1"}
    monkeypatch.setattr(Worker, "ask", note)
    with Pool(2, cpus=0.5, mounts=[shared], env=env) as pool:
        await_workers(pool, Gate(shared), 2)
        env["N"] = "2"
        item = pool.submit(gate.command(), timeout="unlimited")
        for _ in range(3):
            (guest,) = gate.await_guests(1)
            given[-1].kill()
            until(lambda: not alive([guest]))  # noqa: B023
        until(lambda: item.done() or gate.guests())
        with pytest.raises(LostError, match="lost 3 times"):
            item.result(0)
        assert pool.run(["printenv", "N"]).stdout == b"1\n"  # New workers have the old options.


def test_a_node_is_killed_midway(cluster, shared, gate):
    there = {"resources": {"second": 1}}
    with (
        second_node(cluster) as node,
        Sandbox(mounts=[shared], labels={"user": "u1"}, ray_options=there) as box,
        Pool(3, mounts=[shared]) as pool,  # which fills both nodes, so none can be replaced
        ThreadPoolExecutor() as threads,
    ):
        in_flight = threads.submit(box.exec, gate.command(), timeout=PATIENCE)
        batch = [pool.submit(gate.command(n), timeout=PATIENCE) for n in range(12)]
        before = gate.await_guests(4)

        cluster.remove_node(node, allow_graceful=False)

        until(lambda: len(alive(before)) == 2)
        assert type(in_flight.exception()) is LostError
        with pytest.raises(LostError, match="lost with its Ray worker") as caught:
            box.run_code("1")
        assert (caught.value.sandbox_id, caught.value.labels) == (box.id, {"user": "u1"})
        gate.open()
        assert [item.result(PATIENCE).stdout_text for item in batch] == [
            f"{n}\n" for n in range(12)
        ]
    assert not gate.guests()
    until(lambda: not workers())


def test_shutting_ray_down_loses_the_items(cluster, shared, gate):
    with Pool(1, mounts=[shared]) as pool:
        running, waiting = pool.submit(gate.command(), timeout="unlimited"), pool.submit(["true"])
        gate.await_guests(1)
        ray.shutdown()
        try:
            for item in (running, waiting):
                with pytest.raises(LostError, match="shut down"):
                    item.result(PATIENCE)
            assert not ray.is_initialized()
        finally:
            ray.init(address=cluster.address, log_to_driver=False)
        with pytest.raises(LostError, match="shut down"):
            pool.run(["true"])
    until(lambda: not gate.guests())
