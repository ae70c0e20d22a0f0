"""The first half of making a sandbox or a pool, which with an `image` may wait for a pull."""

from __future__ import annotations

import errno
import os
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from . import _structs as c
from ._channel import Descriptor
from ._errors import CapacityError, LostError, PolicyError, call
from ._handles import BoxHandle, PoolHandle
from ._settings import Settings
from ._waiting import Steps, Wait

HandleT = TypeVar("HandleT", BoxHandle, PoolHandle)


def _copy_log(fd: int) -> Descriptor:
    try:
        return Descriptor(os.dup(fd))
    except OSError as error:
        kind = PolicyError if error.errno == errno.EBADF else CapacityError
        raise kind(f"audit_fd {fd}: {error.strerror}", "audit", error.errno) from None


class Beginning(Generic[HandleT]):
    """The call, on a thread. Unlike a `Worker` it can have several waiters, and be given up."""

    def __init__(
        self, function: Callable[..., int], settings: Settings, handle: HandleT, *more: object
    ) -> None:
        self.handle: HandleT = handle
        self._pid = os.getpid()
        self._settings = settings  # It owns the strings.
        self._options = options = c.sandbox_options.from_buffer_copy(settings.options)
        # C reads this after the pull, when the caller's number may have come to mean another file.
        self._log = _copy_log(options.audit_fd) if options.audit_fd else None
        options.audit_fd = self._log.fd if self._log else 0
        # The first one counts, so no lock is needed.
        self._outcomes: list[BaseException | None] = []
        self._abandonment: LostError | None = None
        try:
            self._bell = Descriptor(os.eventfd(0))  # never read, so it wakes every waiter
            threading.Thread(target=self._work, args=[function, *more], daemon=True).start()
        except (OSError, RuntimeError) as error:
            self._log = None
            raise CapacityError(f"start a thread: {error}", "thread") from None

    def _work(self, function: Callable[..., int], *more: object) -> None:
        outcome = None
        try:
            call(function, self._options, *more, self.handle.place)
        except BaseException as failure:
            outcome = failure.with_traceback(None)
        self._log = None
        self._conclude(outcome)
        if self._outcomes[0] is not outcome:
            self.handle.stop(self.handle, None)

    def _conclude(self, outcome: BaseException | None) -> None:
        self._outcomes.append(outcome)
        if self._pid == os.getpid():  # A forked child shares the bell with its parent.
            os.eventfd_write(self._bell.fd, 1)

    def wait(self) -> Steps[None]:
        """Wait until `handle` is filled in, or raise why it isn't."""
        if self._pid != os.getpid():
            raise LostError("the sandbox belongs to another process", "sandbox")
        while not self._outcomes:
            yield Wait([self._bell.fd])
        if (failure := self._outcomes[0]) is not None:
            raise failure

    def abandon(self, what: str) -> bool:
        """End the waits, and say whether the call was still at work.

        Nothing can stop a pull, so it goes on, and what it was for is stopped as soon as it exists.
        """
        self._abandonment = self._abandonment or LostError(f"the {what} is closed", what)
        self._conclude(self._abandonment)
        return self._outcomes[0] is self._abandonment


def begin(
    function: Callable[..., int], settings: Settings, handle: HandleT, *more: object
) -> Beginning[HandleT] | None:
    """Call sandbox_begin or sandbox_pool_begin. If it may block, give something to wait for."""
    if settings.options.image:
        return Beginning(function, settings, handle, *more)
    call(function, settings.options, *more, handle.place)
    return None
