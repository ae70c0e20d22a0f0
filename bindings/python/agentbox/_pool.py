"""Every operation on a pool, as steps that `Pool` blocks on and `AsyncPool` awaits."""

from __future__ import annotations

import contextlib
import os
import threading
import time
import traceback
from collections.abc import Iterable, Mapping
from ctypes import sizeof
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, TypeVar

from . import _structs as c
from ._arguments import to_files, to_lease, to_pool_options
from ._beginning import begin
from ._channel import Channel, Share
from ._convert import Argv, Files
from ._errors import LostError, SandboxError, call
from ._handles import BoxHandle, PoolHandle
from ._library import lib
from ._options import CodeOptions, CommandOptions
from ._results import CellResult, Result
from ._sandbox import SECOND_LOOK, BaseSandbox, await_answer
from ._settings import Settings
from ._values import PoolInfo
from ._waiting import Steps, Wait

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")
SandboxT = TypeVar("SandboxT", bound=BaseSandbox)


class _Stock:
    """The pool that C keeps for one process."""

    def __init__(self, settings: Settings, options: c.sandbox_pool_options) -> None:
        self.pid = os.getpid()
        self.handle = PoolHandle()
        self.filled = False
        with settings.auditing() as self.channel:
            self.beginning = begin(lib.sandbox_pool_begin, settings, self.handle, options)

    def await_image(self) -> Steps[None]:
        if (beginning := self.beginning) is not None:
            yield from beginning.wait()
            self.beginning = None

    def stop(self) -> bool:
        """Say whether there is an end to wait for."""
        if (beginning := self.beginning) is not None and beginning.abandon("pool"):
            return False
        return bool(lib.sandbox_pool_stop(self.handle, None) == 0)

    def await_answer(self, wait: float) -> Steps[None]:
        while call(lib.sandbox_pool_wait, self.handle, wait) == c.ERR_AGAIN:
            yield Wait([lib.sandbox_pool_fd(self.handle)], deadline=time.monotonic() + SECOND_LOOK)

    def describe(self) -> c.sandbox_pool_info:
        info = c.sandbox_pool_info(sizeof(c.sandbox_pool_info))
        call(lib.sandbox_pool_get_info, self.handle, info)
        return info


class _Lease:
    """A sandbox's claim on a pool."""

    def __init__(
        self,
        pool: BasePool,
        labels: Mapping[str, str] | None,
        files: Files | None,
        quick_destroy: bool,
    ) -> None:
        self._pool = pool
        self._lease = to_lease(labels, quick_destroy)
        self.files = [] if files is None else to_files(files)
        self.labels = {os.fsdecode(k): os.fsdecode(v) for k, v in labels.items()} if labels else {}

    def take(self, box: BaseSandbox) -> Steps[None]:
        stock = yield from self._pool._await_stock()
        box._channel = share = None if stock.channel is None else Share(stock.channel)
        handle, sandbox_id = BoxHandle(), None
        try:
            call(lib.sandbox_pool_begin_acquire, stock.handle, self._lease, handle.place)
            box._handle = handle
            yield from await_answer(handle, box._wait_in_c)
            sandbox_id = None if share is None else box.id
        except SandboxError as error:
            sandbox_id = error.sandbox_id
            raise
        finally:
            if share is not None:
                share.identify(sandbox_id)


class BasePool:
    """What `Pool` and `AsyncPool` share."""

    _kind: ClassVar[type[BaseSandbox]]

    def __init__(
        self, size: int | None, preload: Iterable[str] | None, options: Mapping[str, Any]
    ) -> None:
        self._options = to_pool_options(size, preload)
        self._settings = Settings(options)
        self._stock: _Stock | None = None
        self._channel: Channel | None = None
        self._started = self._closed = False
        self._template_problem: str | None = None
        # One for each process, since a fork may copy a lock that is held.
        self._locks: dict[int, threading.RLock] = {}

    @property
    def closed(self) -> bool:
        """Whether it has been closed."""
        return self._closed

    @property
    def info(self) -> PoolInfo:
        """Its state now. None is ready once it is closed, or before a forked child's first use."""
        return PoolInfo(ready=self._count_ready(), template_problem=self._template_problem)

    def __repr__(self) -> str:
        state = "closed" if self._closed else "open" if self._started else "not started"
        return f"<{type(self).__name__}: {state}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a pool can't be pickled or copied; each process must make its own")

    def _check_open(self) -> None:
        if self._closed:
            raise LostError("the pool is closed", "pool")
        if not self._started:
            raise RuntimeError("the pool isn't started; await it, or use 'async with'")

    def _count_ready(self) -> int:
        stock = self._stock
        if stock is None or not stock.filled or stock.pid != os.getpid():
            return 0
        try:
            return int(stock.describe().ready)
        except LostError:
            if self._closed:
                return 0
            raise

    def _own_stock(self) -> _Stock:
        """Begin one if this process has none. Letting go of a parent's leaves that running."""
        with self._locks.setdefault(os.getpid(), threading.RLock()):
            self._check_open()
            stock = self._stock
            if stock is None or stock.pid != os.getpid():
                self._settings.check_reusable()
                stock = self._stock = _Stock(self._settings, self._options)
                self._channel = stock.channel
                self._settings.keep_for_reuse()
        if self._closed:  # by another thread, which takes no lock
            self._stock = None
            self._settings.end_reuse()
            self._check_open()
        return stock

    def _await_stock(self) -> Steps[_Stock]:
        stock = self._stock
        if stock is not None and stock.filled and stock.pid == os.getpid():
            return stock
        stock = self._own_stock()
        try:
            yield from stock.await_image()
            yield from stock.await_answer(self._kind._wait_in_c)
            problem = stock.describe().template_problem
            self._template_problem = problem.decode(errors="replace") or None
        except (SandboxError, OSError):
            if self._stock is stock:
                self._stock = None  # so that the next use tries again
            raise
        stock.filled = True
        return stock

    def _start(self) -> Steps[None]:
        if self._started or self._closed:
            self._check_open()
            yield from self._await_stock()
            return
        self._started = True
        try:
            try:
                yield from self._await_stock()
            except LostError:
                # As for a sandbox: a spawner that was being killed took the request with it.
                yield from self._await_stock()
        except GeneratorExit:
            self._closed, self._stock = True, None
            raise
        except BaseException as failure:
            # An exception that is kept must not keep the handle's descriptor through its frames.
            traceback.clear_frames(failure.__traceback__)
            with contextlib.suppress(SandboxError):
                yield from self._close()
            raise

    def _close(self) -> Steps[None]:
        """End the sandboxes that are still ready, and leave those that were handed out.

        It can be repeated, and called from any thread. In a forked child it leaves the parent's
        pool running.
        """
        self._closed = True
        stock = self._stock
        try:
            if stock is not None and stock.stop():
                yield from stock.await_answer(self._kind._wait_in_c)
        finally:
            self._stock = None
            self._settings.end_reuse()
        if (channel := self._channel) is not None:
            yield from channel.catch_up()
            self._channel = None

    def _lease(
        self,
        kind: type[SandboxT],
        labels: Mapping[str, str] | None,
        files: Files | None,
        quick_destroy: bool,
    ) -> SandboxT:
        """Give a sandbox that is taken from the pool when it is started."""
        box = kind.__new__(kind)
        BaseSandbox.__init__(box, self._settings, _Lease(self, labels, files, quick_destroy))
        return box

    def _run(
        self,
        argv: Argv,
        *,
        files: Files | None = None,
        labels: Mapping[str, str] | None = None,
        **options: Unpack[CommandOptions],
    ) -> Steps[Result]:
        """Run a program in a fresh sandbox, as `exec` does. `files` are written there first."""
        box = self._lease(self._kind, labels, files, quick_destroy=True)
        return _use_once(box, box._exec(argv, **options))

    def _run_code(
        self,
        source: str,
        *,
        files: Files | None = None,
        labels: Mapping[str, str] | None = None,
        **options: Unpack[CodeOptions],
    ) -> Steps[CellResult]:
        """Run Python code in a fresh sandbox's interpreter. `files` are written there first."""
        box = self._lease(self._kind, labels, files, quick_destroy=True)
        return _use_once(box, box._run_last_cell(box._prepare_cell(source, options)))


def _use_once(box: BaseSandbox, work: Steps[T]) -> Steps[T]:
    yield from box._start(describe=False)
    try:
        outcome = yield from work
    except GeneratorExit:
        box._handle = None
        raise
    except BaseException:
        yield from box._close()
        raise
    yield from box._close()
    return outcome
