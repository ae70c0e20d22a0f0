"""Audit records, to each kind of destination."""

import asyncio
import contextvars
import json
import logging
import os
import queue
import threading
import time

import pytest

import agentbox
from support import LINGER, PATIENCE, count_descriptors, dial, run_script

ONE_COMMAND = ["create", "start", "exec", "destroy"]


def events(records):
    return [record["event"] for record in records]


def events_in(path):
    return events(map(json.loads, path.read_text().splitlines()))


def readers():
    return [thread for thread in threading.enumerate() if thread.name == "agentbox-audit"]


def count_descriptors_at_rest():
    for thread in readers():
        thread.join(PATIENCE)
    assert readers() == []
    return count_descriptors()


def test_a_path_a_descriptor_and_a_file(tmp_path):
    with open(path := tmp_path / "log", "ab") as file:
        for audit in path, str(path), file:
            agentbox.run(["true"], audit=audit)
        agentbox.run(["true"], audit_fd=file.fileno())
    assert events_in(path) == ONE_COMMAND * 4


def test_the_keyword_replaces_a_policy_files_log(tmp_path):
    (policy := tmp_path / "policy").write_text("audit = log")
    records = []
    agentbox.run(["true"], policy=policy)
    agentbox.run(["true"], policy=policy, audit=records.append)
    assert events_in(tmp_path / "log") == events(records) == ONE_COMMAND


def test_a_slow_callable_has_every_record_by_the_close(make, level):
    def slowly(record):
        time.sleep(0.02)
        records.append(record)

    records = []
    box = make(audit=slowly, labels={"user": "u1"}, isolation=level)
    box.exec(["true"])
    box.close()
    assert events(records) == ONE_COMMAND
    assert {(r["sandbox_id"], r["labels"]["user"]) for r in records} == {(box.id, "u1")}


def test_a_logger_gets_levels_and_fields(caplog, tmp_path):
    caplog.set_level(logging.INFO, "mine")
    tenant = {"tenant": "acme", "tenant_exec_budget": 1, "state_folder": tmp_path / "state"}
    with agentbox.Sandbox(audit=logging.getLogger("mine"), **tenant) as box:
        box.exec(["sleep", LINGER], timeout=0.01)
        with pytest.raises(agentbox.BudgetError):
            box.exec(["true"])
    assert [(entry.audit["event"], entry.levelname) for entry in caplog.records] == [
        ("create", "INFO"),
        ("start", "INFO"),
        ("exec", "INFO"),
        ("alert", "WARNING"),
        ("error", "WARNING"),
        ("destroy", "INFO"),
    ]
    assert all(json.loads(entry.getMessage()) == entry.audit for entry in caplog.records)


@pytest.mark.parametrize("failure", [ValueError, SystemExit])
def test_a_handler_that_raises_loses_nothing(caplog, failure):
    def fail(record):
        records.append(record)
        raise failure

    records = []
    assert agentbox.run(["true"], audit=fail).ok
    assert events(records) == ONE_COMMAND
    assert [entry.exc_info[0] for entry in caplog.records] == [failure] * 4


def test_a_failed_create_delivers_its_error(make):
    absent, records = {"watchdog", "cgroup_memory"} - make().layers, []
    with pytest.raises(agentbox.UnavailableError) as caught:
        make(require=absent, audit=records.append)
    assert [(r["event"], r["sandbox_id"]) for r in records] == [("error", caught.value.sandbox_id)]


def test_the_doctors_trials_are_not_recorded():
    records = []
    assert agentbox.doctor(audit=records.append).ok
    assert records == []


def test_one_thread_serves_all_and_nothing_is_left():
    agentbox.run(["true"])
    before = count_descriptors_at_rest()
    logs = [[] for _ in range(8)]
    boxes = [agentbox.Sandbox(audit=log.append) for log in logs]
    assert len(readers()) == 1
    with pytest.raises(agentbox.PolicyError):
        agentbox.Sandbox(audit=print, mounts=["/no/such/folder"])
    for box, log in zip(boxes, logs, strict=True):
        box.close()
        assert [record["sandbox_id"] for record in log] == [box.id] * 2
    assert count_descriptors_at_rest() == before


def test_more_than_a_pipe_holds_comes_in_order(port):
    def slowly(record):
        time.sleep(0.001)
        records.append(record)

    records = []
    with agentbox.Sandbox(
        audit=slowly, labels={"a": "x" * 400}, allow_hosts=[f"127.0.0.1:{port}"]
    ) as box:
        for _ in range(150):
            box.exec(dial("127.0.0.1", port))
    assert [r["exec"] for r in records if r["event"] == "exec"] == list(range(1, 151))
    assert (events(records).count("network"), records[-1]["event"]) == (150, "destroy")


def test_a_dropped_sandbox_still_delivers():
    records = queue.SimpleQueue()
    agentbox.Sandbox(audit=records.put)
    assert events(records.get(timeout=PATIENCE) for _ in range(2)) == ["create", "destroy"]


def test_a_handler_may_close_its_sandbox():
    def close_on_start(record):
        if record["event"] == "start":
            box.close()
            closed.set()
        time.sleep(0.02)
        records.append(record)

    records, closed = [], threading.Event()
    with agentbox.Sandbox(audit=close_on_start) as box:
        box.spawn(["sleep", LINGER])
        assert closed.wait(PATIENCE)
    assert events(records) == ONE_COMMAND


def test_a_handler_sees_the_makers_context():
    request, seen = contextvars.ContextVar("request"), []
    request.set("first")
    with agentbox.Sandbox(audit=lambda record: seen.append(request.get())):
        request.set("second")
    assert seen == ["first"] * 2


def test_the_loop_runs_while_close_waits_for_a_handler():
    async def main():
        def wait_for_the_loop(record):
            asyncio.run_coroutine_threadsafe(asyncio.sleep(0.02), loop).result(PATIENCE)
            records.append(record)

        loop, records = asyncio.get_running_loop(), []
        box = await agentbox.AsyncSandbox(audit=wait_for_the_loop)
        await box.exec(["true"])
        closers = [asyncio.create_task(box.close()) for _ in range(2)]
        await asyncio.wait(closers, return_when=asyncio.FIRST_COMPLETED)
        assert events(records) == ONE_COMMAND
        await asyncio.gather(*closers)

    asyncio.run(main())


def test_a_forked_child_has_its_own_records_and_holds_up_nobody():
    source = """
        import agentbox, os, sys, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        ours, theirs = [], []
        box = agentbox.Sandbox(audit=lambda record: ours.append(record["event"]))
        to_child, to_parent = os.pipe(), os.pipe()
        if os.fork() == 0:
            agentbox.run(["true"], audit=lambda record: theirs.append(record["event"]))
            print(*theirs)
            os.write(to_parent[1], b".")
            os.read(to_child[0], 1)
            box.close()
            sys.exit()
        os.read(to_parent[0], 1)
        box.exec(["true"])
        box.close()
        print(*ours)
        os.write(to_child[1], b".")
        print(os.wait()[1])
    """
    assert run_script(source).split() == [*ONE_COMMAND, *ONE_COMMAND, "0"]


def test_a_sandbox_open_at_exit_delivers_its_destroy():
    source = """
        import agentbox, time
        box = agentbox.Sandbox(audit=lambda record: (time.sleep(0.05), print(record["event"])))
    """
    assert run_script(source) == "create\ndestroy\n"


def test_a_bad_destination_is_refused():
    async def coroutine(record):
        pass

    with open(os.devnull) as unwritable:
        for options, error, message in [
            ({"audit": []}, TypeError, "audit must be a path"),
            ({"audit": coroutine}, TypeError, "call_soon_threadsafe"),
            ({"audit": 2}, TypeError, "audit_fd takes a descriptor"),
            ({"audit_fd": True}, agentbox.PolicyError, "audit"),
            ({"audit": unwritable}, agentbox.PolicyError, "isn't open for writing"),
            ({"audit": print, "audit_fd": 1}, agentbox.PolicyError, "not both"),
        ]:
            with pytest.raises(error, match=message):
                agentbox.Sandbox(**options)
