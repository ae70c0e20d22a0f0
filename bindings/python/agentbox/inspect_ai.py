"""A sandbox provider for Inspect, which finds it by entry point: `Task(sandbox="agentbox")`."""

from __future__ import annotations

import contextlib
import dataclasses
import errno
import json
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from datetime import timedelta
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, Literal, overload

from . import (
    AsyncSandbox,
    BudgetError,
    Host,
    LostError,
    Mount,
    Policy,
    PolicyError,
    Result,
    SandboxOptions,
)
from ._extras import needs
from ._output import ending_of

with needs("inspect"):
    from inspect_ai.util import (
        ExecResult,
        OutputLimitExceededError,
        SandboxEnvironment,
        SandboxEnvironmentConfigType,
        SandboxEnvironmentLimits,
        SandboxTimeoutError,
        SandboxUnavailableError,
        SandboxUserUnsupportedError,
        concurrency,
        sandboxenv,
    )
    from inspect_ai.util._subprocess import max_subprocesses_context_var
    from pydantic import BaseModel

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["AgentboxConfig", "AgentboxSandboxEnvironment"]

_logger = logging.getLogger("agentbox")
_STRUCTURES = {"mounts": Mount, "allow_hosts": Host}
# Those of one configuration in one run. Inspect hands what task_init binds to the other hooks.
_unclosed: ContextVar[set[AsyncSandbox]] = ContextVar("agentbox_unclosed")
# Read before any guest runs, since one with a writable mount could edit the next sample's.
_policies: ContextVar[dict[str, Policy]] = ContextVar("agentbox_policies")


def _to_json(name: str, value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike) and name == "mounts":  # It isn't a HOST:GUEST to be split.
        return _to_json(name, Mount(os.fsdecode(value)))
    if isinstance(value, os.PathLike) and name == "image":  # It isn't a registry's name.
        return os.path.join(".", os.fsdecode(value))
    if isinstance(value, os.PathLike | bytes):
        return os.fsdecode(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Mount | Host):
        return _to_json("", dataclasses.asdict(value))
    if isinstance(value, Mapping):
        return {key: _to_json(name, item) for key, item in value.items()}
    if isinstance(value, Iterable) and not hasattr(value, "fileno"):
        return [_to_json(name, item) for item in value]
    raise PolicyError(f"{name}: Inspect's log can't hold a {type(value).__name__}", name)


def _from_json(name: str, value: Any) -> Any:
    if name not in _STRUCTURES or not isinstance(value, list):
        return value
    return [_STRUCTURES[name](**item) if isinstance(item, dict) else item for item in value]


class AgentboxConfig(BaseModel):
    """The keywords of `SandboxOptions`, as `Task(sandbox=("agentbox", AgentboxConfig(...)))`.

    Inspect writes them to its log and reads them back for a retry, so `audit` must be a path.
    """

    model_config = {"frozen": True}

    options: dict[str, Any]
    """The keywords, as JSON values."""

    def __init__(self, **options: Unpack[SandboxOptions]) -> None:
        given: Mapping[str, Any] = options
        if given.get("max_output") is not None:
            advice = "set INSPECT_SANDBOX_MAX_EXEC_OUTPUT_SIZE"
            raise PolicyError(f"max_output is Inspect's to choose; {advice}", "max_output")
        if given.get("audit_fd") is not None:  # In a retry it would be some other file's.
            raise PolicyError("audit_fd: Inspect's log can't hold a descriptor", "audit_fd")
        super().__init__(options={name: _to_json(name, value) for name, value in given.items()})

    def __hash__(self) -> int:
        return hash(json.dumps(self.options, sort_keys=True))


def _options_of(config: SandboxEnvironmentConfigType | None) -> dict[str, Any]:
    if config is None or isinstance(config, str):
        return {"policy": config}
    if isinstance(config, AgentboxConfig):
        return {name: _from_json(name, value) for name, value in config.options.items()}
    wanted = "a policy file's path or an AgentboxConfig"
    raise TypeError(f"the config of agentbox must be {wanted}, not a {type(config).__name__}")


async def _starting_folder(box: AsyncSandbox) -> PurePosixPath:
    """Ask before any of the sample's code has run."""
    result = await box.shell("pwd", max_output="16k")
    if not result.ok:
        raise PolicyError(f"cwd: {result.message}", "cwd")
    return PurePosixPath(os.fsdecode(result.stdout.removesuffix(b"\n")))


@contextlib.contextmanager
def _as_inspect_errors(*arguments: str) -> Iterator[None]:
    """Inspect shows the model the errors that it knows, and any other one fails the sample."""
    if any("\0" in argument for argument in arguments):
        raise ValueError("embedded null byte")
    try:
        yield
    except (LostError, BudgetError) as error:
        raise SandboxUnavailableError(str(error)) from error
    except OSError as error:
        if error.errno == errno.EROFS:
            raise PermissionError(error.errno, error.strerror, error.filename) from error
        raise


def _to_exec_result(result: Result) -> ExecResult[str]:
    stdout, stderr = result.stdout_text, result.stderr_text
    if result.reason == "timeout":
        raise SandboxTimeoutError(result.message, stdout + stderr, reason="command")
    if result.reason == "cancelled":
        raise SandboxUnavailableError("the sandbox was closed while the command ran")
    if result.reason == "exec_failed" and result.message.endswith(os.strerror(errno.EACCES)):
        raise PermissionError(errno.EACCES, result.message)
    if result.truncated:
        limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE_STR
        raise OutputLimitExceededError(limit, stdout + stderr)
    if not result.ok:
        stderr += ending_of(result).decode()
    return ExecResult(result.ok, result.exit_code, stdout, stderr)


def _turn(throttled: bool) -> contextlib.AbstractAsyncContextManager[object]:
    """Share `max_subprocesses` with Inspect's own subprocesses, as its Docker provider does."""
    if not throttled:
        return contextlib.nullcontext()
    return concurrency("subprocesses", max_subprocesses_context_var.get(), resizable=True)


@sandboxenv(name="agentbox")
class AgentboxSandboxEnvironment(SandboxEnvironment):
    """One sample's sandbox. Its config is a policy file's path, or an `AgentboxConfig`."""

    sandbox: AsyncSandbox
    """For what Inspect's interface lacks, by `sandbox().as_type(AgentboxSandboxEnvironment)`."""

    def __init__(self, sandbox: AsyncSandbox) -> None:
        super().__init__()
        self.sandbox = sandbox
        self._folder = sandbox.workspace

    @classmethod
    def config_files(cls) -> list[str]:
        """Name the policy file that Inspect looks for beside a task with no config."""
        return ["agentbox.conf"]

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> AgentboxConfig:
        """Read a config back from a log."""
        return AgentboxConfig(**config["options"])

    @classmethod
    async def task_init(cls, task_name: str, config: SandboxEnvironmentConfigType | None) -> None:
        """Read this configuration's policy file, and start keeping track of its sandboxes."""
        path = _options_of(config).get("policy")
        _policies.set({} if path is None else {path: Policy(path)})
        _unclosed.set(set())

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        """Make a sample's sandbox."""
        options = _options_of(config)
        if (path := options.get("policy")) is not None:
            options["policy"] = _policies.get({}).get(path, path)
        async with contextlib.AsyncExitStack() as on_failure:
            box = await on_failure.enter_async_context(AsyncSandbox(**options))
            environment = cls(box)
            # Files must follow a cwd, which a policy file may set too.
            if options.get("policy") is not None or options.get("cwd") is not None:
                environment._folder = await _starting_folder(box)
            on_failure.pop_all()
        _unclosed.get(set()).add(box)
        return {"default": environment}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        """Destroy a sample's sandbox."""
        for environment in environments.values():
            box = environment.as_type(cls).sandbox
            await box.close()
            _unclosed.get(set()).discard(box)

    @classmethod
    async def task_cleanup(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, cleanup: bool
    ) -> None:
        """Destroy the sandboxes that are left, even if asked not to: nothing could reach them."""
        boxes = _unclosed.get(set())
        if boxes and not cleanup:
            _logger.warning("agentbox can't keep sandboxes after an eval, and has closed them")
        async with contextlib.AsyncExitStack() as closing:
            while boxes:
                closing.push_async_callback(boxes.pop().close)

    def default_polling_interval(self) -> float:
        """Poll sandbox services as often as Inspect's local provider does."""
        return 0.2

    def _check_user(self, user: str | None) -> None:
        if user in (None, "agent") or (user == "1000" and self.sandbox.isolation != "landlock"):
            return
        raise SandboxUserUnsupportedError(f"agentbox has only the user 'agent', not {user!r}")

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        """Run a command. `timeout` defaults to `exec_timeout`, and a timeout is never retried."""
        self._check_user(user)
        async with _turn(concurrency):
            with _as_inspect_errors(*cmd, cwd or ""):
                try:
                    result = await self.sandbox.exec(
                        cmd,
                        input=input,
                        cwd=self._folder / (cwd or ""),
                        env=env,
                        timeout=timeout,
                        max_output=SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE,
                    )
                except PolicyError as error:
                    if error.errno != errno.E2BIG:
                        raise
                    # The model wrote the command, so it hears of this, as it would from a shell.
                    return ExecResult(False, 126, "", f"agentbox: {error}\n")
        return _to_exec_result(result)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        """Write a file, making missing parents."""
        self._check_user(user)
        with _as_inspect_errors(file):
            await self.sandbox.write_file(os.path.join(self._folder, file), contents)

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...

    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        """Read a regular file, within Inspect's limit on size."""
        self._check_user(user)
        limits = SandboxEnvironmentLimits
        with _as_inspect_errors(file):
            try:
                path = os.path.join(self._folder, file)
                data = await self.sandbox.read_file(path, max_size=limits.MAX_READ_FILE_SIZE)
            except OSError as error:
                if error.errno != errno.EFBIG:
                    raise
                raise OutputLimitExceededError(limits.MAX_READ_FILE_SIZE_STR, None) from error
        return data.decode() if text else data
