"""What differs under Pyodide, which has no signals, no threads and no waiting of its own."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import asyncio
import errno
import json
import os
import sys
import time
import warnings

import _agentbox_node as node  # type: ignore[import-not-found]

from _agentbox.cells import INTERRUPT_SIGNAL, Session
from _agentbox.channel import Channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LONGEST_NAP = 0.02
CHUNK = 1 << 16  # as in pyodide.js


class NodeChannel(Channel):
    first_read = CHUNK

    def __init__(self) -> None:
        self.requests = self.answers = os.open("/dev/agentbox", os.O_RDWR)
        self.inbox = bytearray()
        self.outbox = bytearray()

    def has_request(self) -> bool:
        return bool(self.inbox or node.has_request())


class PyodideSession(Session):
    def listen(self) -> None:
        """pyodide.js raises the host's signal for it, while a frame is waiting."""
        super().listen()
        node.listen()


def sleep(seconds: float) -> None:
    """Pyodide's own spins, and can't be interrupted."""
    if not seconds >= 0:
        raise ValueError("sleep length must be non-negative")
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        node.sleep(min(left, LONGEST_NAP) * 1000)
        if node.has_request():  # Python looks for signals only every so many instructions
            _signal.getsignal(INTERRUPT_SIGNAL)(INTERRUPT_SIGNAL, None)


def system(command: object) -> int:
    """Pyodide's own has Node start a native shell. This fails as `subprocess` does."""
    raise OSError(errno.ENOTSUP, "emscripten does not support processes.")


class Loop(asyncio.BaseEventLoop):
    """Pyodide's own can't block until a task is done. With no sockets, only timers are awaited."""

    def __init__(self) -> None:
        super().__init__()
        self._selector = self

    def select(self, timeout: float | None) -> list[object]:
        sleep(LONGEST_NAP if timeout is None else timeout)
        return []

    def _process_events(self, events: list[object]) -> None:
        pass

    def _write_to_self(self) -> None:
        pass


def use_blocking_loop() -> None:
    untyped: Any = asyncio
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        policy = type("Policy", (untyped.DefaultEventLoopPolicy,), {"_loop_factory": Loop})
        asyncio.set_event_loop_policy(policy())
    asyncio._set_running_loop(None)


def adapt() -> tuple[Session, Channel]:
    """Makes this Python as the native one is when it starts."""
    sys.argv[1:] = json.loads(node.lists)
    sys.path[:] = filter(None, sys.path)
    sys.path_importer_cache.clear()  # it has looked at PYTHONPATH before the mounts were there
    for name in set(os.environ) - set(json.loads(node.variables)):
        del os.environ[name]
    vars(os).update(_exit=node.leave, system=system)
    vars(time).update(
        sleep=sleep,
        process_time=lambda: node.cpu_time() / 1e6,
        process_time_ns=lambda: int(node.cpu_time()) * 1000,
    )
    use_blocking_loop()
    return PyodideSession(), NodeChannel()
