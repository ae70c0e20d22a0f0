"""An exception, as its name, its text, and a traceback of the user's own lines."""

from __future__ import annotations

import ast  # noqa: F401 - traceback imports it late, when the workspace is on the path again
import os
import traceback

from _agentbox import channel as wire

LONGEST_FIELD = 20_000  # three of them fit in the bound of lib/host/cells/answers.h


def is_users(name: str) -> bool:
    """A cell, or a file that was imported from the working folder."""
    installed = "-packages/" in name or name.startswith(os.path.dirname(os.__file__) + "/")
    try:
        here = os.getcwd() + "/"
    except OSError:
        here = "<cell "
    return name.startswith(("<cell ", here)) and not installed


def prune(first: traceback.TracebackException) -> None:
    waiting = [first]
    while waiting:
        report = waiting.pop()
        report.stack[:] = [frame for frame in report.stack if is_users(frame.filename)]
        others = [report.__cause__, report.__context__, *(vars(report).get("exceptions") or ())]
        waiting += [other for other in others if other is not None]


def shorten(text: str) -> bytes:
    data = wire.encode(text)
    if len(data) <= LONGEST_FIELD:
        return data
    kept = data[: LONGEST_FIELD // 2] + b"\n[...]\n" + data[-LONGEST_FIELD // 2 :]
    return kept.decode(errors="ignore").encode()


def describe(error: BaseException) -> bytes:
    name = type(error).__name__
    value = "<exception str() failed>"
    text = f"{name}: {value}\n"
    try:
        report = traceback.TracebackException.from_exception(error)
        prune(report)
        text = "".join(report.format())
        value = str(error)
    except BaseException:
        pass
    return wire.frame(wire.ERROR, shorten(name), shorten(value), shorten(text))
