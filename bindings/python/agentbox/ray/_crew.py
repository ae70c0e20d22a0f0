"""A pool's workers: which takes the next item, and what happens when one is lost.

Ray's own retries wait for the same actor to come back, which on a shrunken cluster is never. So
items wait here, on a loop in a thread, and each goes to whichever worker is free.
"""

from __future__ import annotations

import asyncio
import contextlib
import copy
import logging
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from .._errors import LostError
from ._plan import Plan
from ._worker import Connection, Worker, WorkerLostError

T = TypeVar("T")

_ATTEMPTS = 3
_CLOSING_TIME = 10.0  # seconds, after which a worker is killed
_WATCH_PERIOD = 0.25  # seconds

_logger = logging.getLogger("agentbox")


class Crew:
    """`size` workers, each with a pool. Any thread may call the methods that aren't coroutines."""

    def __init__(self, plan: Plan, size: int, preload: list[str] | None) -> None:
        self._plan, self._size, self._preload = plan, size, preload
        self._connection = Connection()
        self._hired: set[Worker] = set()
        self._idle: asyncio.Queue[Worker] = asyncio.Queue()
        self._hirings: set[asyncio.Task[None]] = set()  # A loop holds its tasks only weakly.
        self._stop = asyncio.Event()
        self._lock = threading.Lock()
        self._pid = os.getpid()
        self._ending: Exception | None = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._serve, name="agentbox.ray", daemon=True)
        self._thread.start()

    @property
    def ending(self) -> Exception | None:
        """Why it has ended. A copy, since each raising would add to one error's traceback."""
        return copy.copy(self._ending)

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """Run `work` on the loop. Cancelling the future cancels it, even once it has begun."""
        if self._pid != os.getpid():
            work.close()
            raise LostError("the pool belongs to another process", "pool")
        with self._lock:
            if self._ending is None:
                return asyncio.run_coroutine_threadsafe(work, self._loop)
        work.close()
        raise copy.copy(self._ending)

    def end(self, cause: Exception | None = None) -> None:
        """Begin to end the workers. Items that haven't finished raise `cause`."""
        if self._pid != os.getpid():
            return
        with self._lock:
            if self._ending is None:
                self._ending = cause or LostError("the pool is closed", "pool")
                self._loop.call_soon_threadsafe(self._stop.set)

    def join(self) -> None:
        """Wait for that end, unless this is a future's callback, which would wait for itself."""
        if threading.current_thread() is not self._thread:
            self._thread.join()

    async def await_first(self) -> None:
        """Wait until a worker is ready, or raise why none will be."""
        try:
            self._idle.put_nowait(await self._idle.get())
        except asyncio.CancelledError as cancellation:
            raise self.ending or cancellation from None

    async def perform(self, method: str, *arguments: Any, keep: bool = False) -> tuple[Worker, Any]:
        """Call a free worker, and others if it is lost. With `keep`, it then leaves the crew."""
        try:
            return await self._persist(method, arguments, keep)
        except asyncio.CancelledError as cancellation:
            raise self.ending or cancellation from None

    async def _persist(self, method: str, arguments: Any, keep: bool) -> tuple[Worker, Any]:
        losses = 0
        while True:
            worker = await self._idle.get()
            # A node takes its idle workers with it, and meeting those is still the one loss.
            if losses and not await self._answers(worker):
                continue
            try:
                return worker, await self._attempt(worker, method, arguments, keep)
            except (WorkerLostError, LostError) as error:
                losses += 1
                if losses == _ATTEMPTS:
                    message = f"the item's sandbox was lost {losses} times; the last: {error}"
                    raise LostError(message, "ray") from error

    async def _answers(self, worker: Worker) -> bool:
        try:
            await worker.ask("ping")
        except WorkerLostError:
            worker.kill()
            self._replace(worker)
            return False
        except BaseException:
            self._idle.put_nowait(worker)
            raise
        return True

    async def _attempt(self, worker: Worker, method: str, arguments: Any, keep: bool) -> Any:
        try:
            outcome = await worker.ask(method, *arguments)
        except BaseException as error:
            # After a cancelled `keep`, nobody knows whether the worker still has its pool.
            if isinstance(error, WorkerLostError) or (keep and not isinstance(error, Exception)):
                worker.kill()
                self._replace(worker)
            else:
                self._idle.put_nowait(worker)
            raise
        if keep:
            self._replace(worker)
        else:
            self._idle.put_nowait(worker)
        return outcome

    def _replace(self, worker: Worker) -> None:
        self._hired.discard(worker)
        self._begin_hiring()

    def _begin_hiring(self) -> None:
        if self._ending is None:
            task = self._loop.create_task(self._hire())
            self._hirings.add(task)
            task.add_done_callback(self._hirings.discard)

    async def _hire(self) -> None:
        for _ in range(_ATTEMPTS):
            try:
                self._idle.put_nowait(await self._start_worker())
                return
            except WorkerLostError as error:
                cause: Exception = LostError(f"a Ray worker didn't start: {error}", "ray")
            except Exception as error:
                cause = error
                break
        self._size -= 1
        if self._size == 0:
            self.end(cause)
        else:
            _logger.warning("a pool on Ray goes on with %d workers: %s", self._size, cause)

    async def _start_worker(self) -> Worker:
        worker = Worker(self._plan, self._connection)
        self._hired.add(worker)
        try:
            await worker.ask("start_pool", self._preload, self._plan.options)
        except BaseException:
            self._hired.discard(worker)
            worker.kill()
            raise
        return worker

    def _serve(self) -> None:
        with contextlib.closing(self._loop):
            self._loop.run_until_complete(self._live())

    def _watch(self) -> None:
        """Ray tells nobody of its shutdown, and leaves the calls in flight unanswered."""
        if self._connection.open:
            self._loop.call_later(_WATCH_PERIOD, self._watch)
        else:
            self.end(LostError("Ray was shut down", "ray"))

    async def _live(self) -> None:
        for _ in range(self._size):
            self._begin_hiring()
        self._watch()
        await self._stop.wait()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.gather(*map(self._dismiss, self._hired))

    async def _dismiss(self, worker: Worker) -> None:
        try:
            with contextlib.suppress(WorkerLostError):
                await asyncio.wait_for(worker.ask("close"), _CLOSING_TIME)
        except Exception as error:
            _logger.warning("a worker of a pool on Ray didn't close, and is killed: %r", error)
        worker.kill()
