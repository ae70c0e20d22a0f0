"""Handing an audit record to a logger or a callable."""

import contextlib
import contextvars
import functools
import inspect
import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import logging

Record: TypeAlias = dict[str, Any]
Handler: TypeAlias = Callable[[Record], object]


class Follower(ABC):
    """A handler that keeps state for each sandbox, and so must hear of every end."""

    @abstractmethod
    def __call__(self, record: Record) -> None:
        """Take a record."""

    @abstractmethod
    def _abandon(self, sandbox_id: str) -> None:
        """Forget a sandbox whose records stopped with no `destroy`."""


def _log(logger: "logging.Logger", record: Record) -> None:
    log = logger.warning if record["event"] in ("alert", "error") else logger.info
    # Under one name, since a LogRecord has a `name` and a `message` of its own.
    log("%s", json.dumps(record, separators=(",", ":")), extra={"audit": record})


def to_handler(value: object, wanted: str) -> Handler:
    """Make a logger or a callable into a handler. `wanted` starts the error for anything else."""
    import logging  # Slow to import, and most programs never get here.

    if isinstance(value, logging.Logger):
        return functools.partial(_log, value)
    if not callable(value):
        raise TypeError(f"{wanted}, not {type(value).__name__}")
    if inspect.iscoroutinefunction(value):
        raise TypeError(f"{wanted}, not a coroutine function; use loop.call_soon_threadsafe")
    return value


class Recipient:
    """A handler, with the context variables of the code that made the sandbox.

    A pool's sandboxes share one, and each has the context of the code that acquired it. Its first
    record may come before that code knows its id, and is then held back.
    """

    def __init__(self, handler: Handler, context: contextvars.Context) -> None:
        self._handler = handler
        self._context = context
        self._unfinished: set[str] = set()
        self._contexts: dict[str, contextvars.Context] = {}
        self._held: dict[str, list[Record]] = {}
        # Acquisitions whose id is yet to be told. Other threads touch nothing else here.
        self.unidentified: set[object] = set()

    def take(self, line: bytes) -> None:
        """Deliver one line of the log."""
        self._shield(None, self._take, line)

    def finish(self) -> None:
        """Note that no more will come."""
        self._release(*self._held)
        for sandbox_id in list(self._unfinished):
            self.forget(sandbox_id)

    def identify(self, token: object, sandbox_id: str | None, context: contextvars.Context) -> None:
        """Note which sandbox an acquisition got, if any."""
        self.unidentified.discard(token)
        if sandbox_id is not None:
            self._contexts[sandbox_id] = context
            self._release(sandbox_id)
        if not self.unidentified:
            self._release(*self._held)

    def forget(self, sandbox_id: str) -> None:
        """Note that no more will come of one sandbox."""
        context = self._contexts.pop(sandbox_id, self._context)
        if sandbox_id in self._unfinished and isinstance(self._handler, Follower):
            self._shield(context, self._handler._abandon, sandbox_id)
        self._unfinished.discard(sandbox_id)

    def _release(self, *sandbox_ids: str) -> None:
        for sandbox_id in sandbox_ids:
            for record in self._held.pop(sandbox_id, ()):
                self._deliver(record)

    def _take(self, line: bytes) -> None:
        record = json.loads(line)
        sandbox_id = record["sandbox_id"]
        if sandbox_id in self._held or (self.unidentified and sandbox_id not in self._contexts):
            self._held.setdefault(sandbox_id, []).append(record)
        else:
            self._deliver(record)

    def _deliver(self, record: Record) -> None:
        sandbox_id = record["sandbox_id"]
        context = self._contexts.get(sandbox_id, self._context)
        if record["event"] == "destroy":
            self._unfinished.discard(sandbox_id)
            self._contexts.pop(sandbox_id, None)
        else:
            self._unfinished.add(sandbox_id)
        self._shield(context, self._handler, record)

    def _shield(
        self, context: contextvars.Context | None, function: Callable[[Any], object], argument: Any
    ) -> None:
        try:
            if context is None:
                function(argument)
            else:
                context.run(function, argument)
        except BaseException:  # Even SystemExit would end the thread that serves every sandbox.
            import logging

            with contextlib.suppress(BaseException):  # It may be logging that is broken.
                logging.getLogger("agentbox").exception("an audit handler failed")
