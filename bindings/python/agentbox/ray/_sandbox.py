"""A sandbox that keeps its state on some node."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, Concatenate, NoReturn, ParamSpec, TypeVar

from .._convert import Duration
from .._errors import LostError
from .._options import SandboxOptions
from .._sync import Sandbox as Local
from .._values import Info
from ._plan import Plan, check_call
from ._worker import Connection, Worker, WorkerLostError

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

P = ParamSpec("P")
T = TypeVar("T")


def _remote(local: Callable[Concatenate[Local, P], T]) -> Callable[Concatenate[Sandbox, P], T]:
    @functools.wraps(local)
    def method(self: Sandbox, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        check_call(keywords)
        outcome: T = self._call("call", local.__name__, arguments, keywords)
        return outcome

    return method


class Sandbox:
    """An `agentbox.Sandbox` in a Ray actor, which declares its `cpus` and `memory`.

    Making one waits until the cluster has room. `ray_options` may hold Ray's `resources`,
    `label_selector`, `scheduling_strategy` and `runtime_env`. If the node or the actor dies, every
    call raises `LostError`. It lasts until it is closed or dropped, or the program exits.
    Threads may share it.
    """

    def __init__(
        self, *, ray_options: Mapping[str, Any] | None = None, **options: Unpack[SandboxOptions]
    ) -> None:
        plan = Plan(options, ray_options)
        worker = Worker(plan, Connection())
        try:
            self._adopt(worker, worker.call("start_sandbox", plan.options), plan.labels)
        except BaseException as error:
            worker.kill()
            if isinstance(error, WorkerLostError):
                message = f"the sandbox's Ray worker didn't start: {error}"
                raise LostError(message, "ray") from error.__cause__
            raise

    def _adopt(self, worker: Worker, info: Info, labels: Mapping[str, str]) -> None:
        self._worker, self._info, self._labels = worker, info, labels
        self._closed = False
        self._loss: str | None = None

    @property
    def closed(self) -> bool:
        """Whether it has been closed."""
        return self._closed

    @property
    def info(self) -> Info:
        """What protects this sandbox."""
        return self._info

    @property
    def id(self) -> str:
        """16 hexadecimal digits, which name it in audit records and errors."""
        return self._info.id

    @property
    def isolation(self) -> str:
        """The level in force, such as "namespaces", and never "auto"."""
        return self._info.isolation

    @property
    def layers(self) -> frozenset[str]:
        """The names of the layers in force, such as "seccomp" and "cgroup_memory"."""
        return self._info.layers

    @property
    def workspace(self) -> PurePosixPath:
        """The guest's folder where relative paths start."""
        return self._info.workspace

    exec = _remote(Local.exec)
    shell = _remote(Local.shell)
    run_code = _remote(Local.run_code)
    read_file = _remote(Local.read_file)
    write_file = _remote(Local.write_file)
    stat = _remote(Local.stat)
    list = _remote(Local.list)
    mkdir = _remote(Local.mkdir)
    remove = _remote(Local.remove)
    rename = _remote(Local.rename)
    symlink = _remote(Local.symlink)
    guest_path = _remote(Local.guest_path)
    usage = _remote(Local.usage)

    def wait(self, timeout: Duration = None) -> None:
        """Wait until the sandbox ends by itself, and raise why. If it is closed, this returns."""
        try:
            self._call("call", "wait", (timeout,), {})
        except LostError:
            if not self._closed:
                raise

    def close(self) -> None:
        """Kill everything in the sandbox, wait until it is gone, and give back its resources.

        It can be repeated, and raises nothing for a sandbox that was lost.
        """
        self._closed = True
        try:
            if self._loss is None:
                with contextlib.suppress(WorkerLostError, LostError):
                    self._worker.call("close")
        finally:
            self._worker.kill()

    def _call(self, method: str, *arguments: Any) -> Any:
        if self._closed or self._loss is not None:
            raise self._lost()
        try:
            return self._worker.call(method, *arguments)
        except WorkerLostError as error:
            self._loss = self._loss or str(error)
            self._worker.kill()  # It may only be out of reach, with the command still running.
            raise self._lost() from error.__cause__

    def _lost(self) -> LostError:
        if self._closed:
            return LostError("the sandbox is closed", "sandbox", None, self.id, self._labels)
        message = f"the sandbox and its state were lost with its Ray worker: {self._loss}"
        return LostError(message, "ray", None, self.id, self._labels)

    if not TYPE_CHECKING:  # or a checker would take any name

        def __getattr__(self, name: str) -> NoReturn:
            if not name.startswith("_") and hasattr(Local, name):
                raise AttributeError(f"a sandbox on Ray has no {name}: it needs the same machine")
            raise AttributeError(f"'Sandbox' object has no attribute {name!r}")

    def __repr__(self) -> str:
        state = "closed" if self._closed else "open" if self._loss is None else "lost"
        return f"<Sandbox on Ray: {state}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a sandbox can't be pickled or copied; each process must make its own")

    def __enter__(self) -> Self:
        if self._closed:
            raise self._lost()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
