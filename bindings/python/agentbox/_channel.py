"""The pipes that carry audit records into this process, and the one thread that reads them all.

The thread runs only while there is a pipe. As with handles, closing a sandbox takes no lock.
"""

import collections
import contextvars
import functools
import os
import select
import threading
import time
from collections.abc import Callable

from ._audit import Recipient
from ._errors import CapacityError
from ._waiting import Steps, Wait, block

_PIPE_SIZE = 64 << 10
# Reading ahead spares sandboxes a slow handler. Past this the library holds their records back.
_MOST_AHEAD = 16 << 20
_TURN = 0.005  # for one sandbox's records, so that a flood doesn't hold up the others
_PATIENCE_AT_EXIT = 5.0


class Descriptor:
    """Closed with its last reference, so that no thread can use a number that was given away."""

    # Module globals may be gone when a finalizer runs at exit.
    _close = staticmethod(os.close)

    def __init__(self, fd: int) -> None:
        self.fd = fd

    def close(self) -> None:
        """Close it now. Only for one that no other thread can be using."""
        fd, self.fd = self.fd, -1
        if fd >= 0:
            self._close(fd)

    __del__ = close


class Channel:
    """A sandbox's or a pool's pipe. It ends when the last writer closes it, or when sealed."""

    def __init__(self, reader: "_Reader", recipient: Recipient) -> None:
        self._reader = reader
        self.recipient = recipient
        self._bell = Descriptor(os.eventfd(0))
        self.outlet, self.entrance = map(Descriptor, os.pipe())
        os.set_blocking(self.outlet.fd, False)
        self._lines: collections.deque[bytes | Callable[[], object]] = collections.deque()
        self._actions: collections.deque[Callable[[], object]] = collections.deque()
        self._partial = b""
        self._ahead = 0
        self._sealed = self._exhausted = False
        self.delivered = False

    def seal(self) -> None:
        """Say that all is written. The pipe's end may come later, if a fork holds a copy."""
        self._sealed = True
        self._reader.wake(self)

    def await_delivery(self, deadline: float | None = None) -> Steps[None]:
        """Wait until the last record is delivered, unless the caller is a handler or a fork."""
        while not self.delivered and self._reader.can_be_awaited():
            if deadline is not None and time.monotonic() >= deadline:
                return
            yield Wait([self._bell.fd], deadline=deadline)

    def follow_with(self, action: Callable[[], object]) -> None:
        """Have the thread call `action` once it has delivered all that is written by now."""
        self._actions.append(action)
        self._reader.wake(self)

    def catch_up(self) -> Steps[bool]:
        """Like `await_delivery`, but for what is written by now. Say whether that has come."""
        if self.delivered or not self._reader.can_be_awaited():
            return self.delivered
        try:
            bell = Descriptor(os.eventfd(0))
        except OSError as error:
            raise CapacityError(f"audit: {error.strerror}", "audit", error.errno) from None
        reached = threading.Event()
        self.follow_with(reached.set)
        self.follow_with(lambda: os.eventfd_write(bell.fd, 1))
        while not (reached.is_set() or self.delivered):
            yield Wait([bell.fd, self._bell.fd])
        return True

    def _read_ahead(self) -> None:
        while not self._exhausted and self._ahead < _MOST_AHEAD:
            # Before the read, or a last record could come in between.
            sealed, actions = self._sealed, len(self._actions)
            try:
                data = os.read(self.outlet.fd, _PIPE_SIZE)
            except BlockingIOError:
                self._lines += [self._actions.popleft() for _ in range(actions)]
                self._exhausted = sealed
                return
            self._exhausted = not data
            *lines, self._partial = (self._partial + data).split(b"\n")
            self._lines += lines
            self._ahead += sum(map(len, lines))

    def take_turn(self) -> bool:
        """Read what there is and deliver some of it. Say whether another turn is due."""
        self._read_ahead()
        due = bool(self._lines)
        end = time.monotonic() + _TURN
        while self._lines:
            line = self._lines.popleft()
            if isinstance(line, bytes):
                self._ahead -= len(line)
                self.recipient.take(line)
            else:
                line()
            if time.monotonic() >= end:
                break
        if self._exhausted and not self._lines:
            self._finish()
            return False
        return due

    def _finish(self) -> None:
        while self._actions:
            self._actions.popleft()()
        self.recipient.finish()
        self._reader.remove(self)
        self.delivered = True
        os.eventfd_write(self._bell.fd, 1)


class Share:
    """One sandbox's part in its pool's channel, with the context of the code that acquires it."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._context = contextvars.copy_context()
        self._id: str | None = None
        self.delivered = False
        channel.recipient.unidentified.add(self)

    def identify(self, sandbox_id: str | None) -> None:
        """Say which records are this sandbox's. They are held back until then."""
        self._id, recipient = sandbox_id, self._channel.recipient
        self._channel.follow_with(
            functools.partial(recipient.identify, self, sandbox_id, self._context)
        )

    def seal(self) -> None:
        """Say that all of this sandbox's are written."""
        sandbox_id, self._id = self._id, None
        if sandbox_id is not None:
            self._channel.follow_with(functools.partial(self._channel.recipient.forget, sandbox_id))

    def await_delivery(self) -> Steps[None]:
        """Wait until the last record is delivered, unless the caller is a handler or a fork."""
        self.seal()  # The pipe doesn't end with a sandbox whose keeper was killed.
        self.delivered = yield from self._channel.catch_up()


class _Reader:
    """The thread, and the channels that it serves."""

    def __init__(self) -> None:
        self.channels: dict[int, Channel] = {}
        self._pid = os.getpid()
        self._woken: collections.deque[int] = collections.deque()
        self._bell = Descriptor(os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK))
        self._poller = select.epoll()
        self._poller.register(self._bell.fd, select.EPOLLIN)
        self._thread = threading.Thread(target=self._serve, name="agentbox-audit", daemon=True)

    def can_be_awaited(self) -> bool:
        return self._pid == os.getpid() and self._thread.ident != threading.get_ident()

    def add(self, recipient: Recipient) -> Channel:
        channel = Channel(self, recipient)
        self._poller.register(channel.outlet.fd, select.EPOLLIN)
        self.channels[channel.outlet.fd] = channel
        return channel

    def start(self) -> None:
        self._thread.start()

    def remove(self, channel: Channel) -> None:
        with _lock:
            self._poller.unregister(channel.outlet.fd)
            del self.channels[channel.outlet.fd]
            channel.outlet.close()

    def wake(self, channel: Channel) -> None:
        self._woken.append(channel.outlet.fd)
        os.eventfd_write(self._bell.fd, 1)

    def _ready(self, wait: bool) -> set[int]:
        ready = {fd for fd, _ in self._poller.poll(None if wait else 0)}
        if self._bell.fd in ready:
            os.eventfd_read(self._bell.fd)
        while self._woken:
            ready.add(self._woken.popleft())
        return ready

    def _serve(self) -> None:
        due: set[int] = set()
        while not self._retire():
            due |= self._ready(wait=not due)
            due = {fd for fd in due if fd in self.channels and self.channels[fd].take_turn()}

    def _retire(self) -> bool:
        global _reader
        with _lock:
            if self.channels:
                return False
            if _reader is self:
                _reader = None
            self._poller.close()
            return True

    def disown(self) -> None:
        """In a forked child, which must neither take records nor keep a pipe from ending."""
        for channel in self.channels.values():
            channel.outlet.close()
            channel.entrance.close()
        self.channels.clear()
        self._poller.close()


_lock = threading.RLock()
_reader: _Reader | None = None


def open_channel(recipient: Recipient) -> Channel:
    """Make a pipe whose records go to `recipient`. The caller closes its `entrance`."""
    global _reader
    try:
        with _lock:
            if _reader is not None:
                return _reader.add(recipient)
            reader = _Reader()
            channel = reader.add(recipient)
            try:
                reader.start()
            except BaseException:
                channel.entrance.close()  # A Ctrl-C may have left the thread running.
                raise
            _reader = reader
            return channel
    except (OSError, RuntimeError) as error:
        errno = getattr(error, "errno", None)
        raise CapacityError(f"audit: start reading records: {error}", "audit", errno) from None


def await_all_deliveries() -> None:
    """At exit, once the sandboxes are gone. A handler that hangs mustn't keep the program."""
    reader = _reader
    channels = list(reader.channels.values()) if reader else []
    deadline = time.monotonic() + _PATIENCE_AT_EXIT
    for channel in channels:
        channel.seal()
    for channel in channels:
        block(channel.await_delivery(deadline))


def _start_afresh() -> None:
    global _lock, _reader
    reader, _reader, _lock = _reader, None, threading.RLock()
    if reader is not None:
        reader.disown()


# Held across a fork, so that the child knows every pipe that it has.
os.register_at_fork(
    before=lambda: _lock.acquire(),
    after_in_parent=lambda: _lock.release(),
    after_in_child=_start_afresh,
)
