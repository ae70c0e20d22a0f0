"""The caller's hold on one actor, which turns Ray's errors into the sandbox's own."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Iterator
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from ._actor import SandboxActor
from ._plan import Plan

_ACTOR: Any = ray.remote(SandboxActor)


class WorkerLostError(Exception):
    """Ray can't reach the actor, or what it answered."""


def _describe(error: RayError) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())


class Worker:
    """An actor that Ray never restarts, and ends when this is dropped or the program dies."""

    def __init__(self, plan: Plan) -> None:
        # Here and below: left to itself, any call of Ray's would start a new cluster.
        if not ray.is_initialized():
            raise RuntimeError("Ray isn't connected; call ray.init() first")
        self._actor = _ACTOR.options(**plan.ray_options, max_restarts=0).remote()
        self.made = time.monotonic()

    @contextlib.contextmanager
    def _calling(self, method: str, arguments: tuple[Any, ...]) -> Iterator[Any]:
        if not ray.is_initialized():
            raise WorkerLostError("Ray was shut down")
        try:
            reply = getattr(self._actor, method).remote(*arguments)
            try:
                yield reply
            except (KeyboardInterrupt, asyncio.CancelledError):
                if ray.is_initialized():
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
        if ray.is_initialized():
            with contextlib.suppress(RayError):
                ray.kill(self._actor)
