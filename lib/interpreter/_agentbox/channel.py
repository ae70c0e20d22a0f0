"""Frames to and from the host, as lib/host/cells/answers.h describes them."""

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
    """Requests come on stdin, which the code sees as empty. Answers go to descriptor 3.

    A signal handler of the user's may raise during any wait, so what is half done is kept here.
    """

    first_read = 400

    def __init__(self) -> None:
        self.requests = os.dup(0)
        self.answers = 3
        self.inbox = bytearray()
        self.outbox = bytearray()
        os.set_inheritable(self.answers, False)
        null = os.open(os.devnull, os.O_RDONLY)
        os.dup2(null, 0)
        os.close(null)

    def receive(self) -> tuple[int, bytes]:
        """Sends what is in the outbox first."""
        while self.outbox:
            del self.outbox[: os.write(self.answers, self.outbox)]
        inbox = self.inbox
        while len(inbox) < (end := HEADER + int.from_bytes(inbox[4:HEADER], sys.byteorder)):
            before = len(inbox)
            inbox += os.read(self.requests, 1 << 16 if inbox else self.first_read)
            if len(inbox) == before:
                os._exit(0)
        received = int.from_bytes(inbox[:4], sys.byteorder), bytes(inbox[HEADER:end])
        del inbox[:end]
        return received

    def has_request(self) -> bool:
        poller = select.poll()
        poller.register(self.requests, select.POLLIN)
        return bool(self.inbox or poller.poll(0))
