"""From a bare Python to one that is ready for cells."""

from __future__ import annotations

import os
import sys

from _agentbox.cells import Session
from _agentbox.channel import Channel


def preload(names: list[str]) -> None:
    """What the modules print isn't the first cell's output."""
    saved = [os.dup(1), os.dup(2)]
    with open(os.devnull, "w") as null:
        os.dup2(null.fileno(), 1)
        os.dup2(null.fileno(), 2)
    try:
        for name in names:
            try:
                __import__(name)
            except BaseException as error:
                sys.exit(f"importing {name} raised {type(error).__name__}: {error}"[:300])
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        for number, copy in enumerate(saved, 1):
            os.dup2(copy, number)
            os.close(copy)


def reopen(name: str, number: int) -> None:
    """-u is for the C library's streams. Python's would lose the rest of a write to a signal."""
    stream = open(number, "w", 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
    stream.buffer.raw.name = f"<{name}>"  # type: ignore[attr-defined]
    setattr(sys, name, stream)
    setattr(sys, f"__{name}__", stream)


def begin(is_template: bool) -> tuple[Session, Channel | None]:
    if sys.platform == "emscripten":
        from _agentbox.pyodide import adapt

        return adapt()
    return Session(), None if is_template else Channel()


def main() -> None:
    is_template = bool(os.environ.pop("AGENTBOX_TEMPLATE", None))
    session, channel = begin(is_template)
    allowed, blocked, restricted, modules = (text.split() for text in sys.argv[1:])
    sys.argv[:] = [""]
    reopen("stdout", 1)
    reopen("stderr", 2)

    if allowed or blocked or restricted:
        from _agentbox.guidance import guide

        guide(session.namespace, allowed, blocked, bool(restricted))
    if modules:
        preload(modules)
    if is_template:
        from _agentbox.template import serve_forks

        session.warm_up()
        serve_forks()
    if is_template or sys.platform == "emscripten":
        session.warm_up()
    sys.path.insert(0, "")
    session.serve(channel or Channel())
