"""What a cell shows, kept within the host's bounds."""

from __future__ import annotations

import sys

from _agentbox import channel as wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# As in lib/host/cells/answers.h.
MAX_DISPLAYS = 256
MAX_FORMATS = 16

PLAIN_TYPES = (bool, int, float, str, bytes, list, tuple, dict, set)


class Results:
    def __init__(self, room: int) -> None:
        self.room = room
        self.frames: list[bytes] = []
        self.count = 0
        self.truncated = False
        self.figures: list[object] = []  # that have been shown

    def add(self, value: Any, kind: int = wire.DISPLAY) -> None:
        if self.count >= MAX_DISPLAYS - (kind != wire.VALUE):
            self.truncated = True
            return
        formats = {"text/plain": wire.encode(repr(value))}
        if type(value) not in PLAIN_TYPES:
            from _agentbox.formats import is_figure, rich_formats

            formats.update(rich_formats(value))
            self.figures += [value] if is_figure(value) else []
        self.count += 1
        self.frames.append(wire.frame(kind))
        for name, data in list(formats.items())[:MAX_FORMATS]:
            self.add_format(name, data)

    def add_format(self, name: str, data: bytes) -> None:
        """Plain text that is too long is cut. Anything else would be spoilt, and is left out."""
        if len(data) > self.room:
            self.truncated = True
            if name != "text/plain":
                return
            data = data[: self.room].decode(errors="ignore").encode()
        self.room -= len(data)
        self.frames.append(wire.frame(wire.FORMAT, name.encode(), data))

    def add_open_figures(self, wanted: bool = True) -> None:
        """And closes them, as a notebook does."""
        pyplot = sys.modules["matplotlib.pyplot"]
        try:
            for number in pyplot.get_fignums() if wanted else ():
                if (figure := pyplot.figure(number)) not in self.figures:
                    self.add(figure)
        finally:
            pyplot.close("all")

    def finish(self, cpu_nanoseconds: int) -> bytes:
        facts = cpu_nanoseconds.to_bytes(8, sys.byteorder) + bytes([self.truncated])
        return b"".join([*self.frames, wire.frame(wire.DONE, facts)])
