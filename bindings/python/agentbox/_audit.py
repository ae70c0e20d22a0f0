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
    def abandon(self, sandbox_id: str) -> None:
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
    """A handler, with the context variables of the code that made the sandbox."""

    def __init__(self, handler: Handler, context: contextvars.Context) -> None:
        self._handler = handler
        self._context = context
        self._unfinished: set[str] = set()

    def take(self, line: bytes) -> None:
        """Deliver one line of the log."""
        self._shield(self._take, line)

    def finish(self) -> None:
        """Note that no more will come."""
        while self._unfinished and isinstance(self._handler, Follower):
            self._shield(self._handler.abandon, self._unfinished.pop())

    def _take(self, line: bytes) -> None:
        record = json.loads(line)
        note = self._unfinished.discard if record["event"] == "destroy" else self._unfinished.add
        note(record["sandbox"])
        self._handler(record)

    def _shield(self, function: Callable[[Any], object], argument: object) -> None:
        try:
            self._context.run(function, argument)
        except BaseException:  # Even SystemExit would end the thread that serves every sandbox.
            import logging

            with contextlib.suppress(BaseException):  # It may be logging that is broken.
                logging.getLogger("agentbox").exception("an audit handler failed")
