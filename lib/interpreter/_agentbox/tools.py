"""The host's functions, as the code sees them."""

from __future__ import annotations

import _thread
import json
import os

from _agentbox import channel as wire
from _agentbox.cells import Session, ToolError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

LARGEST_CALL = 16 << 20  # as in lib/host/cells/answers.h


def exchange(session: Session, name: str, arguments: bytes) -> tuple[int, bytes]:
    """While it waits, the host's frame interrupts it, and the host's signal doesn't."""
    in_main = _thread.get_ident() == session.thread
    with session.talking:
        if name not in session.tools:
            raise ToolError(f"{name} isn't offered to this cell")
        armed = session.armed
        try:
            if in_main:
                session.armed = False
            if session.unanswered:  # the last caller gave up waiting
                session.stopping |= session.channel.receive()[0] == wire.INTERRUPT
                session.unanswered = False
            if not session.stopping:
                session.unanswered = True
                session.channel.outbox += wire.frame(wire.CALL, name.encode(), arguments)
                kind, answer = session.channel.receive()
                session.unanswered = False
                if kind != wire.INTERRUPT:
                    return kind, answer
            session.stopping = True
            session.interrupted |= in_main
            raise KeyboardInterrupt
        finally:
            if in_main:
                session.armed = armed


def make_tool(session: Session, name: str) -> Callable[..., object]:
    def tool(*args: object, **kwargs: object) -> object:
        if os.getpid() != session.pid:
            raise ToolError(f"{name} can't be called from a forked process")
        try:
            arguments = json.dumps({"args": args, "kwargs": kwargs}, allow_nan=False).encode()
        except (TypeError, ValueError) as error:
            raise TypeError(f"{name} takes only what JSON can hold: {error}") from None
        if len(arguments) > LARGEST_CALL:
            raise ValueError(f"{name} takes at most 16 MiB of JSON")
        kind, answer = exchange(session, name, arguments)
        if kind == wire.FAILURE:
            raise ToolError(answer.decode(errors="replace"))
        return json.loads(answer)

    tool.__name__ = tool.__qualname__ = name
    return tool
