"""A sandbox as the SDK's session. The underscored methods are the SDK's hooks for a backend."""

from __future__ import annotations

import asyncio
import contextlib
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from agents.sandbox import Manifest, User, errors
from agents.sandbox.session import BaseSandboxSession, SandboxSessionState, pty_types
from agents.sandbox.session.workspace_payloads import coerce_write_payload
from agents.sandbox.snapshot import NoopSnapshot
from agents.sandbox.types import ExecResult

from .. import AsyncSandbox, LostError, PolicyError, SandboxError, SandboxOptions
from .._output import streams_of
from . import _snapshots
from ._commands import NOT_RUN, Command, refusal_of

_ONE_USER = "a sandbox has one user, so run_as, user, users and groups aren't supported"


class AgentboxSessionState(SandboxSessionState):
    """What a run saves. It holds no options, so a saved run can't choose the policy."""

    type: Literal["agentbox"] = "agentbox"
    root_is_workspace: bool = True
    """The manifest's root follows `workspace`, which at the landlock level is new each time."""


def check_manifest(manifest: Manifest) -> None:
    """Refuse what a sandbox can't give."""
    if manifest.users or manifest.groups:
        raise PolicyError(_ONE_USER, "manifest")
    if manifest.mount_targets() or any(grant.host_path for grant in manifest.extra_path_grants):
        raise PolicyError(
            "a manifest can't mount anything, nor have a grant with a host_path; "
            "give the client mounts or volumes",
            "manifest",
        )


def _check_user(user: str | User | None) -> None:
    if user is not None:
        raise PolicyError(_ONE_USER, "user")


@contextlib.contextmanager
def _running(command: Sequence[str | Path]) -> Iterator[None]:
    try:
        yield
    except (SandboxError, OSError) as error:
        raise errors.ExecTransportError(command=command, message=str(error), cause=error) from error


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise errors.WorkspaceReadNotFoundError(path=path, cause=error) from error
    except (SandboxError, OSError) as error:
        context = {"reason": str(error)}
        raise errors.WorkspaceArchiveReadError(path=path, context=context, cause=error) from error


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (SandboxError, OSError) as error:
        message = f"failed to write {path}: {error}"
        raise errors.WorkspaceArchiveWriteError(path=path, message=message, cause=error) from error


class AgentboxSession(BaseSandboxSession):
    """Has a sandbox from `start` to `shutdown`."""

    state: AgentboxSessionState

    def __init__(self, state: AgentboxSessionState, options: SandboxOptions) -> None:
        self.state = state
        self._options = options
        self._sandbox: AsyncSandbox | None = None
        self._started = False
        self._starting = asyncio.Lock()
        self._commands: dict[int, Command] = {}

    @property
    def _box(self) -> AsyncSandbox:
        if self._sandbox is None:
            raise LostError("the session isn't started, or has been shut down", "sandbox")
        return self._sandbox

    async def start(self) -> None:
        """Make the sandbox, and fill its workspace from the snapshot or the manifest."""
        async with self._starting:
            if self._started:
                return
            try:
                await super().start()
            except BaseException:
                await self._shutdown_backend()
                raise
            self._started = True

    async def running(self) -> bool:
        """True for a lost sandbox too, or the SDK would quietly start one with a new lifetime."""
        return self._started

    async def _ensure_backend_started(self) -> None:
        check_manifest(self.state.manifest)
        self._sandbox = AsyncSandbox(**self._options)
        await self._sandbox
        if self.state.root_is_workspace:
            root = str(self._sandbox.workspace)
            self.state.manifest = self.state.manifest.model_copy(update={"root": root})

    async def _prepare_backend_workspace(self) -> None:
        root = self.state.manifest.root
        with _writing(Path(root)):
            # The SDK empties the workspace to restore a snapshot, and would delete host files.
            takes_snapshots = not isinstance(self.state.snapshot, NoopSnapshot)
            refused = takes_snapshots and await _snapshots.meets_a_mount(self._box, root)
            if not refused:
                await self._box.mkdir(root, parents=True)
        if refused:
            raise PolicyError(
                f"{root} has a mount or a volume, which restoring a snapshot would overwrite; "
                "mount it elsewhere, or give snapshot=NoopSnapshotSpec()",
                "snapshot",
            )

    async def _validate_manifest_application(
        self,
        *,
        only_ephemeral: bool = False,
        manifest: Manifest | None = None,
        session_running: bool | None = None,
    ) -> None:
        check_manifest(manifest or self.state.manifest)
        await super()._validate_manifest_application(
            only_ephemeral=only_ephemeral, manifest=manifest, session_running=session_running
        )

    async def _shutdown_backend(self) -> None:
        sandbox, self._sandbox, self._started = self._sandbox, None, False
        if sandbox is not None:
            await sandbox.close()

    async def shutdown(self) -> None:
        """Close the sandbox."""
        try:
            await super().shutdown()
        finally:
            await self._shutdown_backend()

    async def _aclose_dependencies(self) -> None:
        """The last step of `aclose`, which skips `shutdown` if the guest spoilt the snapshot."""
        try:
            await self.shutdown()
        finally:
            await super()._aclose_dependencies()

    def _prepare_exec_command(
        self, *command: str | Path, shell: bool | list[str], user: str | User | None
    ) -> list[str]:
        _check_user(user)
        # No login shell, since an image's profile would reset PATH.
        prefix = ["sh", "-c"] if shell is True else shell
        return super()._prepare_exec_command(*command, shell=prefix, user=None)

    async def _exec_internal(
        self, *command: str | Path, timeout: float | None = None
    ) -> ExecResult:
        manifest = self.state.manifest
        env = await manifest.environment.resolve()
        with _running(command):
            try:
                result = await self._box.exec(command, cwd=manifest.root, env=env, timeout=timeout)
            except PolicyError as error:
                return ExecResult(stdout=b"", stderr=refusal_of(error).encode(), exit_code=NOT_RUN)
        if result.reason == "timeout":
            context = {"reason": result.message}
            raise errors.ExecTimeoutError(command=command, timeout_s=timeout, context=context)
        stdout, stderr = streams_of(result)
        return ExecResult(stdout=stdout, stderr=stderr, exit_code=result.exit_code)

    def supports_pty(self) -> bool:
        """Commands can run on between turns, with a terminal or without."""
        return True

    async def pty_exec_start(
        self,
        *command: str | Path,
        timeout: float | None = None,
        shell: bool | list[str] = True,
        user: str | User | None = None,
        tty: bool = False,
        yield_time_s: float | None = None,
        max_output_tokens: int | None = None,
    ) -> pty_types.PtyExecUpdate:
        """Start a command, and give its output once it ends or `yield_time_s` has passed."""
        argv = self._prepare_exec_command(*command, shell=shell, user=user)
        env = await self.state.manifest.environment.resolve()
        wait_ms = 10_000 if yield_time_s is None else int(yield_time_s * 1000)
        with _running(argv):
            await self._make_room()
            try:
                process = await self._box.spawn(
                    argv,
                    cwd=self.state.manifest.root,
                    env=env,
                    timeout=timeout,
                    terminal=tty,
                    stdin="stream" if tty else "discard",
                    stderr="merge",
                )
            except PolicyError as error:
                return pty_types.PtyExecUpdate(None, refusal_of(error).encode(), NOT_RUN, None)
            number = pty_types.allocate_pty_process_id(set(self._commands))
            self._commands[number] = started = Command(process)
            seconds = pty_types.clamp_pty_yield_time_ms(wait_ms) / 1000
            return await self._update(number, started, seconds, max_output_tokens)

    async def pty_write_stdin(
        self,
        *,
        session_id: int,
        chars: str,
        yield_time_s: float | None = None,
        max_output_tokens: int | None = None,
    ) -> pty_types.PtyExecUpdate:
        """Type into a command's terminal, if there are `chars`, and give its new output."""
        command = self._resolve_pty_session_entry(
            pty_processes=self._commands, session_id=session_id
        )
        wait_ms = pty_types.resolve_pty_write_yield_time_ms(
            yield_time_ms=int((yield_time_s or 0) * 1000), input_empty=not chars
        )
        with _running(["write_stdin"]):
            if chars:
                await command.type(chars, wait_ms / 1000)
            return await self._update(session_id, command, wait_ms / 1000, max_output_tokens)

    async def _update(
        self, number: int, command: Command, seconds: float, max_tokens: int | None
    ) -> pty_types.PtyExecUpdate:
        update = await command.update(number, seconds, max_tokens)
        if update.process_id is None:
            await self._forget(number)
        return update

    async def _make_room(self) -> None:
        while len(self._commands) >= pty_types.PTY_PROCESSES_MAX:
            ages = [(number, c.last_used, c.ended) for number, c in self._commands.items()]
            await self._forget(pty_types.process_id_to_prune_from_meta(ages) or ages[0][0])

    async def _forget(self, number: int) -> None:
        if (command := self._commands.pop(number, None)) is not None:
            await command.close()

    async def pty_terminate_all(self) -> None:
        """Kill the commands that are still running."""
        for number in list(self._commands):
            await self._forget(number)

    async def read(self, path: Path, *, user: str | User | None = None) -> io.IOBase:
        """Read a regular file of up to 100 MiB."""
        _check_user(user)
        with _reading(path):
            return io.BytesIO(await self._box.read_file(self.normalize_path(path)))

    async def _read_bounded(self, path: Path, *, max_bytes: int) -> bytes:
        data = bytearray()
        with _reading(path):
            async with await self._box.open(self.normalize_path(path), "rb") as file:
                while chunk := await file.read(max_bytes - len(data)):
                    data += chunk
        return bytes(data)

    async def write(self, path: Path, data: io.IOBase, *, user: str | User | None = None) -> None:
        """Write a file, making missing parents."""
        _check_user(user)
        source = coerce_write_payload(path=path, data=data).stream
        target = self.normalize_path(path, for_write=True)
        with _writing(target):
            async with await self._box.open(target, "wb") as file:
                await _snapshots.send(source, file)

    def _should_compute_snapshot_fingerprint_on_persist(self) -> bool:
        """A fingerprint spares restoring a workspace that outlived its session. None does."""
        return False

    async def _persist_snapshot(self) -> None:
        if self._started:  # or it would hide why the start failed
            await super()._persist_snapshot()

    async def persist_workspace(self) -> io.IOBase:
        """Give the workspace as a tar stream, without the manifest's ephemeral entries."""
        root = self.state.manifest.root
        with _reading(Path(root)):
            return await _snapshots.pack(self._box, root, self._persist_workspace_skip_relpaths())

    async def hydrate_workspace(self, data: io.IOBase) -> None:
        """Extract a tar stream into the workspace."""
        root = self.state.manifest.root
        with _writing(Path(root)):
            await _snapshots.unpack(self._box, root, data)
