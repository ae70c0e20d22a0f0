"""Batches on a cluster, each item in a fresh sandbox."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from .._arguments import to_pool_options
from .._convert import Argv, Files
from .._options import CodeOptions, CommandOptions, SandboxOptions
from .._results import CellResult, Result
from ._crew import Crew
from ._plan import Plan, check_call, copy_keywords
from ._sandbox import Sandbox

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

T = TypeVar("T")


def _wait(future: Future[T]) -> T:
    try:
        return future.result()
    finally:
        future.cancel()  # for Ctrl-C


class Pool:
    """`size` (4) Ray workers, each with an `agentbox.Pool`, and running one sandbox at a time.

    Each declares a sandbox's `cpus` and `memory`. The pool is made once the first is ready, and
    the rest join as the cluster has room. `ray_options` are as for `Sandbox`. An item whose worker
    is lost goes to another, so it may run more than once. The pool lasts until it is closed, or is
    dropped with no item left, or the program exits. Threads may share it.
    """

    def __init__(
        self,
        size: int | None = None,
        *,
        preload: Iterable[str] | None = None,
        ray_options: Mapping[str, Any] | None = None,
        **options: Unpack[SandboxOptions],
    ) -> None:
        if isinstance(preload, Iterable) and not isinstance(preload, str | bytes):
            preload = list(preload)
        to_pool_options(size, preload)  # for its checks
        self._plan = Plan(options, ray_options)
        self._crew = Crew(self._plan, size or 4, None if preload is None else list(preload))
        # At exit Ray may be gone already, and it ends the actors itself.
        weakref.finalize(self, self._crew.end).atexit = False
        try:
            _wait(self._crew.submit(self._crew.await_first()))
        except BaseException:
            self.close()
            raise

    @property
    def closed(self) -> bool:
        """Whether it has been closed, or has no worker left and can start none."""
        return self._crew.ending is not None

    def submit(
        self,
        argv: Argv,
        *,
        files: Files | None = None,
        labels: Mapping[str, str] | None = None,
        **options: Unpack[CommandOptions],
    ) -> Future[Result]:
        """Queue a `run`, and return at once. Cancelling the future kills the command."""
        if not isinstance(argv, str | bytes | os.PathLike):  # The node refuses those.
            argv = list(argv)
        keywords = copy_keywords(files=files, labels=labels, **options)
        return self._crew.submit(self._run_item("run", argv, keywords))

    def submit_code(
        self,
        source: str,
        *,
        files: Files | None = None,
        labels: Mapping[str, str] | None = None,
        **options: Unpack[CodeOptions],
    ) -> Future[CellResult]:
        """Queue a `run_code`, and return at once. Cancelling the future kills the code."""
        check_call(options)
        keywords = copy_keywords(files=files, labels=labels, **options)
        return self._crew.submit(self._run_item("run_code", source, keywords))

    def run(
        self,
        argv: Argv,
        *,
        files: Files | None = None,
        labels: Mapping[str, str] | None = None,
        **options: Unpack[CommandOptions],
    ) -> Result:
        """Run a program in a fresh sandbox, as `exec` does. `files` are written there first."""
        return _wait(self.submit(argv, files=files, labels=labels, **options))

    def run_code(
        self,
        source: str,
        *,
        files: Files | None = None,
        labels: Mapping[str, str] | None = None,
        **options: Unpack[CodeOptions],
    ) -> CellResult:
        """Run Python code in a fresh sandbox's interpreter. `files` are written there first."""
        return _wait(self.submit_code(source, files=files, labels=labels, **options))

    def acquire(
        self, *, labels: Mapping[str, str] | None = None, files: Files | None = None
    ) -> Sandbox:
        """Take a sandbox, with `files` written in it. It is yours to close.

        It takes its worker along, and the pool asks Ray for another.
        """
        keywords = copy_keywords(files=files, labels=labels)
        worker, info = _wait(self._crew.submit(self._crew.perform("acquire", keywords, keep=True)))
        own = {os.fsdecode(name): os.fsdecode(value) for name, value in (labels or {}).items()}
        box = Sandbox.__new__(Sandbox)
        box._adopt(worker, info, self._plan.labels | own)
        return box

    def close(self) -> None:
        """End the workers, and leave the sandboxes that were acquired.

        Items that haven't finished are killed, and raise `LostError`.
        """
        self._crew.end()
        self._crew.join()

    async def _run_item(self, method: str, subject: Any, keywords: dict[str, Any]) -> Any:
        """A method, so that an unfinished item keeps a dropped pool alive."""
        _, result = await self._crew.perform("run_item", method, subject, keywords)
        return result

    def __repr__(self) -> str:
        return f"<Pool on Ray: {'closed' if self.closed else 'open'}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a pool can't be pickled or copied; each process must make its own")

    def __enter__(self) -> Self:
        if (ending := self._crew.ending) is not None:
            raise ending
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
