"""Frames to and from the host, as lib/host/answers.h describes them."""

from __future__ import annotations

import os
import select
import sys

CODE, ANSWER, FAILURE, INTERRUPT = range(1, 5)
HELLO, DISPLAY, VALUE, FORMAT, ERROR, CALL, DONE = range(1, 8)
HEADER = 8


def frame(kind: int, *fields: bytes) -> bytes:
    body = b"\0".join(fields)
    return kind.to_bytes(4, sys.byteorder) + len(body).to_bytes(4, sys.byteorder) + body


def encode(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace").replace(b"\0", b"\\x00")


class Channel:
    """Requests come on stdin, which the code sees as empty. Answers go to descriptor 3."""

    def __init__(self) -> None:
        self.requests = os.dup(0)
        self.answers = 3
        os.set_inheritable(self.answers, False)
        null = os.open(os.devnull, os.O_RDONLY)
        os.dup2(null, 0)
        os.close(null)

    def read(self, length: int) -> bytes:
        parts = []
        while length > 0:
            parts.append(os.read(self.requests, min(length, 1 << 16)))
            if not parts[-1]:
                os._exit(0)
            length -= len(parts[-1])
        return b"".join(parts)

    def receive(self) -> tuple[int, bytes]:
        header = self.read(HEADER)
        length = int.from_bytes(header[4:], sys.byteorder)
        return int.from_bytes(header[:4], sys.byteorder), self.read(length)

    def send(self, frames: bytes) -> None:
        left = memoryview(frames)
        while left:
            left = left[os.write(self.answers, left) :]

    def has_request(self) -> bool:
        poller = select.poll()
        poller.register(self.requests, select.POLLIN)
        return bool(poller.poll(0))
