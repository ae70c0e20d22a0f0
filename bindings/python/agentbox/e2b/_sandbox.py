"""`Sandbox` and `AsyncSandbox`."""

from __future__ import annotations

import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import agentbox

from ._bridge import Box, Callback, awaitable, blocking, check_callbacks, settled
from ._commands import AsyncCommands, Commands
from ._errors import SandboxNotRunningException, check_ending, check_running, translated
from ._files import AsyncFilesystem, Filesystem
from ._options import (
    ApiParams,
    CreateOptions,
    add_defaults,
    check_network,
    set_once,
    without_api_params,
)
from ._unsupported import Unsupported, refuse, unsupported
from ._values import (
    Execution,
    ExecutionError,
    OutputMessage,
    Result,
    from_cell,
    new_decoder,
    notes_on,
)

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

_HOME = "/home/user"

SandboxT = TypeVar("SandboxT", bound="_BaseSandbox")


class _Messages:
    """Passes one stream of a cell to an E2B callback."""

    def __init__(self, callback: Callback[OutputMessage], error: bool) -> None:
        self._callback = callback
        self._error = error
        self._decoder = new_decoder()

    def _send(self, text: str) -> object:
        if not (text and self._callback):
            return None
        return self._callback(OutputMessage(text, time.time_ns(), self._error))

    def feed(self, data: bytes) -> object:
        return self._send(self._decoder.decode(data))

    async def end(self, notes: str = "") -> None:
        await settled(self._send(self._decoder.decode(b"", final=True) + notes))


class _BaseSandbox(ABC):
    _kind: ClassVar[type[Box]]

    default_template = "code-interpreter-v1"
    default_sandbox_timeout = 300

    beta_pause = Unsupported()
    connect = Unsupported()
    connection_config = Unsupported()
    create_code_context = Unsupported()
    create_snapshot = Unsupported()
    default_mcp_template = Unsupported()
    delete_snapshot = Unsupported()
    download_url = Unsupported()
    envd_api_url = Unsupported()
    envd_direct_url = Unsupported()
    fork = Unsupported()
    get_host = Unsupported()
    get_info = Unsupported()
    get_mcp_token = Unsupported()
    get_mcp_url = Unsupported()
    get_metrics = Unsupported()
    git = Unsupported()
    list = Unsupported()
    list_code_contexts = Unsupported()
    list_snapshots = Unsupported()
    mcp_port = Unsupported()
    pause = Unsupported()
    pty = Unsupported()
    remove_code_context = Unsupported()
    restart_code_context = Unsupported()
    sandbox_domain = Unsupported()
    set_paused_retention = Unsupported()
    set_timeout = Unsupported()
    traffic_access_token = Unsupported()
    update_network = Unsupported()
    upload_url = Unsupported()

    def __init__(self, box: Box | None = None, /) -> None:
        if not isinstance(box, self._kind):
            name, kind = type(self).__name__, self._kind.__name__
            raise TypeError(f"use {name}.create(), or give {name} a started agentbox.{kind}")
        self._box: Box = box
        self._id = box.id
        self._cells = itertools.count(1)
        self._equip(None)

    @abstractmethod
    def _equip(self, request_timeout: float | None) -> None:
        """Make `files` and `commands`."""

    @property
    def sandbox_id(self) -> str:
        """The id that audit records and errors have."""
        return self._id

    async def _run_code(
        self,
        code: str,
        language: str | None = None,
        context: None = None,
        on_stdout: Callback[OutputMessage] = None,
        on_stderr: Callback[OutputMessage] = None,
        on_result: Callback[Result] = None,
        on_error: Callback[ExecutionError] = None,
        envs: Mapping[str, str] | None = None,
        timeout: float | None = None,
        request_timeout: float | None = None,
    ) -> Execution:
        """Run a cell of Python. The interpreter keeps its state between calls.

        Past `timeout`, unless that is 0, this interrupts the cell and raises TimeoutException.
        """
        refuse(language=language not in (None, "python"), context=context, envs=envs)
        check_callbacks(self._box, on_stdout=on_stdout, on_stderr=on_stderr)
        check_callbacks(self._box, on_result=on_result, on_error=on_error)
        stdout, stderr = _Messages(on_stdout, error=False), _Messages(on_stderr, error=True)
        options = agentbox.CodeOptions(
            timeout="unlimited" if timeout == 0 else timeout,
            on_stdout=stdout.feed if on_stdout else None,
            on_stderr=stderr.feed if on_stderr else None,
        )
        with translated(files=False):
            cell = await settled(self._box.run_code(code, **options))
        count = next(self._cells)
        await stdout.end()
        await stderr.end(notes_on(cell))
        await check_ending(self._box, cell)
        execution = from_cell(cell, count)
        if on_result:
            for result in execution.results:
                await settled(on_result(result))
        if on_error and execution.error:
            await settled(on_error(execution.error))
        return execution

    async def _is_running(self, request_timeout: float | None = None) -> bool:
        """Say whether it has been neither killed nor ended by its timeout."""
        try:
            await check_running(self._box)
        except SandboxNotRunningException:
            return False
        return True

    async def _kill(self, **opts: Unpack[ApiParams]) -> bool:
        """Destroy the sandbox. Give False if it was gone already."""
        if not isinstance(self, _BaseSandbox):
            raise unsupported("killing a sandbox by its id")
        for name in without_api_params(opts):
            raise TypeError(f"kill has no keyword {name!r}")
        try:
            return await self._is_running()
        finally:
            with translated():
                await settled(self._box.close())


async def _start(kind: Any, options: dict[str, Any]) -> Any:
    """With E2B's home folder, unless the level can't make it or the path is taken."""
    if options.get("workspace_link") is None:
        try:
            return await settled(kind(**options | {"workspace_link": _HOME}))
        except agentbox.SandboxError as error:
            if error.step != "workspace_link":
                raise
    return await settled(kind(**options))


async def _create(
    cls: type[SandboxT],
    template: str | None = None,
    timeout: float | None = None,
    metadata: Mapping[str, str] | None = None,
    envs: Mapping[str, str] | None = None,
    secure: bool | None = None,
    allow_internet_access: bool | None = None,
    mcp: None = None,
    network: None = None,
    iam: None = None,
    lifecycle: None = None,
    volume_mounts: None = None,
    logger: None = None,
    idempotency_key: None = None,
    *,
    cpu_count: int | None = None,
    memory_mb: int | None = None,
    **opts: Unpack[CreateOptions],
) -> SandboxT:
    """Make a sandbox that lasts for `timeout` seconds. It has no network without `allow_hosts`.

    It takes the keywords of `agentbox.SandboxOptions` too.
    """
    refuse(template=template and template != cls.default_template, mcp=mcp, network=network)
    refuse(iam=iam, lifecycle=lifecycle, volume_mounts=volume_mounts)
    refuse(logger=logger, idempotency_key=idempotency_key)
    options = without_api_params(opts)
    check_network(options, allow_internet_access)
    set_once(options, "lifetime", "timeout", timeout)
    set_once(options, "labels", "metadata", metadata)
    set_once(options, "env", "envs", envs)
    set_once(options, "cpus", "cpu_count", cpu_count)
    set_once(options, "memory", "memory_mb", None if memory_mb is None else f"{memory_mb}m")
    add_defaults(options, cls.default_sandbox_timeout)
    with translated(files=False):
        box = await _start(cls._kind, options)
    sandbox = cls(box)
    sandbox._equip(opts.get("request_timeout"))
    return sandbox


class Sandbox(_BaseSandbox):
    """E2B's `Sandbox`. Make one with `create`, or wrap an `agentbox.Sandbox`, such as a pool's.

    It ends with `kill`, its `with` block, its timeout or this process.
    """

    _kind = agentbox.Sandbox

    def _equip(self, request_timeout: float | None) -> None:
        self._files = Filesystem(self._box, request_timeout)
        self._commands = Commands(self._box)

    @property
    def files(self) -> Filesystem:
        """Its files."""
        return self._files

    @property
    def commands(self) -> Commands:
        """Its commands."""
        return self._commands

    if TYPE_CHECKING:

        @classmethod
        def create(cls, *args: Any, **kwargs: Any) -> Self: ...

    else:
        create = classmethod(blocking(_create))

    run_code = blocking(_BaseSandbox._run_code)
    is_running = blocking(_BaseSandbox._is_running)
    kill = blocking(_BaseSandbox._kill)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()


class AsyncSandbox(_BaseSandbox):
    """`Sandbox` for asyncio: `async with await AsyncSandbox.create() as sandbox`."""

    _kind = agentbox.AsyncSandbox

    def _equip(self, request_timeout: float | None) -> None:
        self._files = AsyncFilesystem(self._box, request_timeout)
        self._commands = AsyncCommands(self._box)

    @property
    def files(self) -> AsyncFilesystem:
        """Its files."""
        return self._files

    @property
    def commands(self) -> AsyncCommands:
        """Its commands."""
        return self._commands

    if TYPE_CHECKING:

        @classmethod
        async def create(cls, *args: Any, **kwargs: Any) -> Self: ...

    else:
        create = classmethod(awaitable(_create))

    run_code = awaitable(_BaseSandbox._run_code)
    is_running = awaitable(_BaseSandbox._is_running)
    kill = awaitable(_BaseSandbox._kill)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.kill()
