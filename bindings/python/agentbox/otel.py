"""Audit records as OpenTelemetry spans: `Sandbox(audit=agentbox.otel.Spans())`."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING, Any

from . import __version__
from ._audit import Follower, Handler, Record, to_handler
from ._extras import needs

with needs("otel"):
    from opentelemetry import trace

if TYPE_CHECKING:
    import logging

__all__ = ["Spans"]

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_ENVELOPE = frozenset({"version", "time", "event", "sandbox_id", "labels"})


def _time_of(record: Record) -> int:
    # Python 3.10 reads no "Z", and a float would round the microseconds.
    moment = datetime.fromisoformat(record["time"].replace("Z", "+00:00"))
    return (moment - _EPOCH) // timedelta(microseconds=1) * 1000


def _flatten(prefix: str, fields: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """An attribute can't be null or an object, nor a list of those."""
    for name, value in fields.items():
        key = f"{prefix}.{name}"
        if isinstance(value, dict):
            yield from _flatten(key, value)
        elif isinstance(value, list):
            yield key, [item if isinstance(item, str) else json.dumps(item) for item in value]
        elif value is not None:
            yield key, value


def _fields_of(record: Record) -> dict[str, Any]:
    return dict(_flatten("agentbox", {k: v for k, v in record.items() if k not in _ENVELOPE}))


def _fail(span: trace.Span, description: str) -> None:
    span.set_status(trace.Status(trace.StatusCode.ERROR, description))


class _SandboxTrace:
    """The open spans of one sandbox."""

    def __init__(self, tracer: trace.Tracer, first: Record) -> None:
        self._tracer = tracer
        self._identity = {
            "agentbox.sandbox_id": first["sandbox_id"],
            **dict(_flatten("agentbox.labels", first["labels"])),
        }
        # Records are delivered in the context that made the sandbox, which supplies the parent.
        self._span = tracer.start_span(
            "agentbox.sandbox", attributes=self._identity, start_time=_time_of(first)
        )
        self._commands: dict[int, trace.Span] = {}
        self._failed = False

    def take(self, record: Record) -> None:
        steps = {
            "create": self._describe,
            "start": self._start,
            "exec": self._exec,
            "error": self._error,
            "destroy": self._destroy,
        }
        steps.get(record["event"], self._note)(record)

    def _describe(self, record: Record) -> None:
        self._span.set_attributes(_fields_of(record))

    def _note(self, record: Record) -> None:
        # Not on a command's span: an attempt names none, and an alert follows that span's end.
        self._span.add_event(f"agentbox.{record['event']}", _fields_of(record), _time_of(record))

    def _start(self, record: Record) -> None:
        self._commands[record["exec"]] = self._tracer.start_span(
            "agentbox.exec",
            context=trace.set_span_in_context(self._span),
            attributes=self._identity | _fields_of(record),
            start_time=_time_of(record),
        )

    def _exec(self, record: Record) -> None:
        if (span := self._commands.pop(record["exec"], None)) is None:
            return
        span.set_attributes(_fields_of(record))
        if record["exit_code"] != 0:
            _fail(span, f"{record['reason']}, with exit code {record['exit_code']}")
        span.end(_time_of(record))

    def _error(self, record: Record) -> None:
        self._note(record)
        self._fail(record["message"])
        if (span := self._commands.pop(record["exec"], None)) is not None:
            _fail(span, record["message"])
            span.end(_time_of(record))

    def _destroy(self, record: Record) -> None:
        self._describe(record)
        self.end(None if record["confirmed"] else record["message"], _time_of(record))

    def _fail(self, description: str) -> None:
        """The first failure is the cause, so it stays."""
        if not self._failed:
            _fail(self._span, description)
        self._failed = True

    def end(self, failure: str | None, time: int | None = None) -> None:
        for span in self._commands.values():
            _fail(span, "the sandbox ended with no record of how this command did")
            span.end(time)
        if failure is not None:
            self._fail(failure)
        self._span.end(time)


class Spans(Follower):
    """A value for `audit` that makes a span of each sandbox, and a child of each command.

    Any number of sandboxes can share one. `tracer_provider` defaults to the global one, and
    `forward` is a logger or a callable that gets each record too.
    """

    def __init__(
        self,
        tracer_provider: trace.TracerProvider | None = None,
        *,
        forward: logging.Logger | Handler | None = None,
    ) -> None:
        self._tracer = trace.get_tracer("agentbox", __version__, tracer_provider)
        wanted = "forward must be a Logger or a callable"
        self._forward = None if forward is None else to_handler(forward, wanted)
        self._open: dict[str, _SandboxTrace] = {}

    def __call__(self, record: Record) -> None:
        """Take one audit record."""
        try:
            self._trace(record)
        finally:
            if self._forward is not None:
                self._forward(record)

    def _trace(self, record: Record) -> None:
        sandbox_id = record["sandbox_id"]
        spans = self._open.pop(sandbox_id, None) or _SandboxTrace(self._tracer, record)
        if record["event"] != "destroy":
            self._open[sandbox_id] = spans
        spans.take(record)

    def _abandon(self, sandbox_id: str) -> None:
        """End, as failed, the spans of a sandbox whose records stopped with no `destroy`."""
        if (spans := self._open.pop(sandbox_id, None)) is not None:
            spans.end("the sandbox's records stopped with no destroy")
        if isinstance(self._forward, Follower):
            self._forward._abandon(sandbox_id)
