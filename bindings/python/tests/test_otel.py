"""Records as spans, through the real SDK."""

import logging
from datetime import datetime, timedelta, timezone

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode

import agentbox
from agentbox.otel import Spans
from support import LINGER, dial, run_script


@pytest.fixture
def exporter():
    return InMemorySpanExporter()


@pytest.fixture
def provider(exporter, caplog):
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    yield provider
    # The SDK and the binding only log a bad attribute or a handler's failure.
    assert [entry for entry in caplog.get_records("call") if entry.name != "mine"] == []


def as_in_a_record(nanoseconds):
    moment = datetime.fromtimestamp(0, timezone.utc) + timedelta(microseconds=nanoseconds // 1000)
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def test_the_tree_its_times_and_its_attributes(make, provider, exporter):
    records = []
    with provider.get_tracer("test").start_as_current_span("request"):
        box = make(audit=Spans(provider, forward=records.append), labels={"user": "u1"})
    box.exec(["true"])
    box.close()
    request, command, sandbox = exporter.get_finished_spans()
    assert (sandbox.name, sandbox.parent) == ("agentbox.sandbox", request.context)
    assert (command.name, command.parent) == ("agentbox.exec", sandbox.context)
    times = sandbox.start_time, command.start_time, command.end_time, sandbox.end_time
    assert [as_in_a_record(time) for time in times] == [record["time"] for record in records]
    for span in command, sandbox:
        assert span.attributes["agentbox.labels.user"] == "u1"
        assert span.attributes["agentbox.sandbox_id"] == box.id
        assert span.status.status_code == StatusCode.UNSET
    assert command.attributes["agentbox.exit_code"] == 0
    assert sandbox.attributes["agentbox.policy.memory"] == 512 << 20


def test_sandboxes_that_share_one_keep_their_own_parents(provider, exporter):
    spans, parents, boxes = Spans(provider), {}, []
    for name in "ab":
        with provider.get_tracer("test").start_as_current_span(name) as parent:
            boxes.append(agentbox.Sandbox(audit=spans))
        parents[boxes[-1].id] = parent.get_span_context()
    exporter.clear()
    for box in boxes:
        box.close()
    ended = exporter.get_finished_spans()
    assert {span.attributes["agentbox.sandbox_id"]: span.parent for span in ended} == parents


def test_a_pools_sandbox_is_a_child_of_the_span_that_took_it(make_pool, provider, exporter):
    tracer = provider.get_tracer("test")
    for code, status in ("1", StatusCode.UNSET), ("1 / 0", StatusCode.ERROR):
        with tracer.start_as_current_span("start-up"):
            pool = make_pool(size=1, audit=Spans(provider))
        exporter.clear()
        with tracer.start_as_current_span("request"):
            pool.run_code(code, labels={"user": "u1"})
        cell, sandbox, request = exporter.get_finished_spans()
        assert (sandbox.parent, cell.parent) == (request.context, sandbox.context)
        assert (cell.status.status_code, cell.attributes["agentbox.labels.user"]) == (status, "u1")


def test_attempts_and_alerts_are_events_and_a_failure_is_a_status(provider, exporter, port):
    hosts = [f"127.0.0.1:{port}"]
    with agentbox.Sandbox(audit=Spans(provider), allow_hosts=hosts, max_connections=1) as box:
        for _ in range(2):
            box.exec(dial("127.0.0.1", port))
        box.exec(["sleep", LINGER], timeout=0.01)
    allowed, _, late, sandbox = exporter.get_finished_spans()
    assert allowed.status.is_ok
    assert late.status.description == "timeout, with exit code 124"
    assert sandbox.status.is_ok
    assert {
        (event.name, event.attributes.get("agentbox.verdict") or event.attributes["agentbox.alert"])
        for event in sandbox.events
    } == {
        ("agentbox.network", "allowed"),
        ("agentbox.network", "refused"),
        ("agentbox.alert", "refused_connection"),
        ("agentbox.alert", "timeout"),
    }


def test_a_failed_create_is_a_failed_span(make, provider, exporter):
    absent = {"watchdog", "cgroup_memory"} - make().layers
    with pytest.raises(agentbox.UnavailableError) as caught:
        make(require=absent, audit=Spans(provider))
    (span,) = exporter.get_finished_spans()
    assert span.status.status_code == StatusCode.ERROR
    assert span.status.description == str(caught.value)


def test_records_that_stop_short_end_their_spans(provider, exporter):
    records, spans = [], Spans(provider)
    agentbox.run(["true"], audit=records.append)
    for record in records[:2]:
        spans(record)
    spans._abandon(records[0]["sandbox_id"])
    statuses = [span.status.status_code for span in exporter.get_finished_spans()]
    assert statuses == [StatusCode.ERROR] * 2


def test_records_go_on_to_a_logger(provider, exporter, caplog):
    caplog.set_level(logging.INFO, "mine")
    agentbox.run(["true"], audit=Spans(provider, forward=logging.getLogger("mine")))
    assert (len(caplog.records), len(exporter.get_finished_spans())) == (4, 2)


def test_only_this_module_needs_opentelemetry():
    source = """
        import sys
        sys.modules["opentelemetry"] = None
        import agentbox
        print(agentbox.run(["true"], audit=id).ok)
        try:
            import agentbox.otel
        except ImportError as error:
            print("agentbox[otel]" in str(error))
    """
    assert run_script(source) == "True\nTrue\n"
