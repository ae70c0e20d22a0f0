"""The caller's hold on one actor, which turns Ray's errors into the sandbox's own."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Iterator
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.runtime_context import get_runtime_context

from ._actor import SandboxActor
from ._plan import Plan

_ACTOR: Any = ray.remote(SandboxActor)


class WorkerLostError(Exception):
    """Ray can't reach the actor, or what it answered."""


def _describe(error: RayError) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())


def _identify() -> tuple[str, str] | None:
    # Unlike ray.get_runtime_context, this one never starts a cluster.
    with contextlib.suppress(AssertionError, AttributeError):  # Another thread is shutting down.
        if ray.is_initialized():
            context = get_runtime_context()
            return context.get_node_id(), context.get_job_id()
    return None


class Connection:
    """The time from one `ray.init` to its `ray.shutdown`, after which no reply ever comes.

    Check it before any call of Ray's, which left to itself would start a new cluster.
    """

    def __init__(self) -> None:
        self._identity = _identify()
        if self._identity is None:
            raise RuntimeError("Ray isn't connected; call ray.init() first")

    @property
    def open(self) -> bool:
        """Whether it still lasts."""
        return _identify() == self._identity

    def check(self) -> None:
        """Raise if it is over."""
        if not self.open:
            raise WorkerLostError("Ray was shut down")


class Worker:
    """An actor that Ray never restarts, and ends when this is dropped or the program dies."""

    def __init__(self, plan: Plan, connection: Connection) -> None:
        connection.check()
        self._connection = connection
        self._actor = _ACTOR.options(**plan.ray_options, max_restarts=0).remote()

    @contextlib.contextmanager
    def _calling(self, method: str, arguments: tuple[Any, ...]) -> Iterator[Any]:
        self._connection.check()
        try:
            reply = getattr(self._actor, method).remote(*arguments)
            try:
                yield reply
            except (KeyboardInterrupt, asyncio.CancelledError):
                if self._connection.open:
                    ray.cancel(reply)
                raise
        except RayTaskError as error:
            if isinstance(error.cause, RayError):
                raise WorkerLostError(_describe(error.cause)) from error
            raise error.cause from None
        except RayError as error:
            raise WorkerLostError(_describe(error)) from error

    def call(self, method: str, *arguments: Any) -> Any:
        """Give what the actor's method returns, or raise what it raises. Ctrl-C cancels it."""
        with self._calling(method, arguments) as reply:
            return ray.get(reply)

    async def ask(self, method: str, *arguments: Any) -> Any:
        """As `call`, on asyncio."""
        with self._calling(method, arguments) as reply:
            return await asyncio.wrap_future(reply.future())

    def kill(self) -> None:
        """End it without waiting, whether it is running, dead or not yet placed."""
        if self._connection.open:
            with contextlib.suppress(RayError):
                ray.kill(self._actor)
