"""The part that runs on a node. It is on asyncio, where Ray can cancel a call."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import inspect
from collections.abc import AsyncIterator
from typing import Any

from .._async import AsyncPool, AsyncSandbox
from .._errors import LostError
from .._values import Info


class SandboxActor:
    """Holds a pool or one sandbox. Their guests end with this process, however it ends."""

    def __init__(self) -> None:
        self._pool: AsyncPool | None = None
        self._box: AsyncSandbox | None = None
        # Only one sandbox is declared, and a cancelled item may still be ending as the next comes.
        self._turn = asyncio.Lock()

    async def start_pool(self, preload: list[str] | None, options: dict[str, Any]) -> None:
        """Keep one sandbox ready."""
        self._make_pool = functools.partial(AsyncPool, 1, preload=preload, **options)
        self._pool = await self._make_pool()

    async def start_sandbox(self, options: dict[str, Any]) -> Info:
        """Hold one sandbox."""
        self._box = await AsyncSandbox(**options)
        return self._box.info

    async def ping(self) -> None:
        """Show that it is alive."""

    async def run_item(self, method: str, subject: Any, keywords: dict[str, Any]) -> Any:
        """Call the pool's `run` or `run_code`."""
        async with self._using_pool() as pool:
            return await getattr(pool, method)(subject, **keywords)

    async def acquire(self, keywords: dict[str, Any]) -> Info:
        """Take a sandbox from the pool, and from now on hold only that."""
        async with self._using_pool() as pool:
            self._box = await pool.acquire(**keywords)
            await self._close_pool()
        return self._box.info

    async def call(self, method: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Call a method of the sandbox."""
        outcome = getattr(self._box, method)(*arguments, **keywords)
        return await outcome if inspect.isawaitable(outcome) else outcome

    async def close(self) -> None:
        """Wait until the guests are gone, and their records written."""
        async with self._turn:
            await self._close_pool()
            if self._box is not None:
                await self._box.close()

    @contextlib.asynccontextmanager
    async def _using_pool(self) -> AsyncIterator[AsyncPool]:
        async with self._turn:
            if self._pool is None:
                self._pool = await self._make_pool()
            try:
                yield self._pool
            except LostError:
                # A pool whose helper was killed raises the same, and would fail every later item.
                await self._close_pool()
                raise

    async def _close_pool(self) -> None:
        pool, self._pool = self._pool, None
        if pool is not None:
            with contextlib.suppress(LostError):
                await pool.close()
