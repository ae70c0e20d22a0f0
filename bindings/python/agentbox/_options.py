"""The keywords of sandboxes, commands and cells."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol, TypedDict

from ._audit import Handler
from ._convert import Amount, Data, Duration, Environment, PathLike
from ._policy import Policy
from ._tools import Tools

if TYPE_CHECKING:
    import logging


@dataclass(frozen=True)
class Mount:
    """A host folder or file shown to the guest, by default read-only and at the same path.

    A "cow" folder takes writes and keeps them from the host; see `Changes`.
    """

    host: PathLike
    guest: PathLike | None = None
    mode: Literal["ro", "rw", "cow"] = "ro"


@dataclass(frozen=True)
class Host:
    """A name, "*.domain" or address that the guest may connect to, by default on 80 and 443."""

    name: str
    port: int | None = None


class _HasFileno(Protocol):
    def fileno(self) -> int: ...


class _SharedLimits(TypedDict, total=False):
    """Of a sandbox, a command and a cell alike."""

    cpu_time: Duration
    max_output: Amount


class _SharedOptions(_SharedLimits, total=False):
    env: Environment | None


class SandboxOptions(_SharedOptions, total=False):
    """The keywords of `Sandbox`. None means the default, and "unlimited" lifts a limit.

    `policy` is a policy file. The other keywords override it, or add to its lists.
    """

    policy: Policy | PathLike | None
    memory: Amount
    cpus: Amount
    pids: Amount
    open_files: Amount
    scratch_size: Amount
    tmp_size: Amount
    lifetime: Duration
    exec_timeout: Duration
    spawn_timeout: Duration
    cwd: PathLike | None
    mounts: Iterable[Mount | PathLike] | None
    isolation: str | None
    """One of "namespaces", "landlock", "auto", "gvisor", "microvm", "emulated" or "wasm"."""
    require: str | Iterable[str] | None
    cgroup_parent: PathLike | None
    python: PathLike | bool | None
    explain: bool | str | None
    allow_hosts: Iterable[Host | str] | None
    max_connections: Amount
    max_traffic: Amount
    upstream_proxy: str | None
    upstream_resolves: bool | str | None
    trace_network: bool | str | None
    audit: "PathLike | _HasFileno | logging.Logger | Handler | None"
    audit_fd: int | None
    labels: Mapping[str, str] | None
    tenant: str | None
    tenant_memory: Amount
    tenant_cpus: Amount
    tenant_pids: Amount
    tenant_sandboxes: Amount
    tenant_cpu_weight: Amount
    tenant_memory_reservation: Amount
    tenant_cpu_budget: Duration
    tenant_exec_budget: Amount
    state_folder: PathLike | None
    allow_imports: Iterable[str] | None
    block_imports: Iterable[str] | None
    restrict_builtins: bool | str | None
    hide: Iterable[PathLike] | None
    read_only: Iterable[PathLike] | None
    volumes: Iterable[str] | None
    changes: PathLike | None
    image: PathLike | None
    data_folder: PathLike | None
    pull: Literal["missing", "never"] | None
    workspace_link: PathLike | None


class _CommandOnlyOptions(TypedDict, total=False):
    input: Data | None
    cwd: PathLike | None
    timeout: Duration
    stdin: Literal["stream", "discard"] | None
    stdout: Literal["capture", "stream", "discard"] | None
    stderr: Literal["capture", "stream", "discard", "merge"] | None
    terminal: bool | None
    rows: int | None
    columns: int | None


class CommandOptions(_SharedOptions, _CommandOnlyOptions, total=False):
    """The keywords of `exec`, `shell` and `spawn`. None means the default."""


class RunOptions(SandboxOptions, _CommandOnlyOptions, total=False):
    """The keywords of `run`."""


class _CodeOnlyOptions(TypedDict, total=False):
    timeout: Duration
    tools: Tools | None
    on_stdout: Callable[[bytes], object] | None
    on_stderr: Callable[[bytes], object] | None


class CodeOptions(_SharedLimits, _CodeOnlyOptions, total=False):
    """The keywords of a sandbox's or a pool's `run_code`. None means the default."""


class RunCodeOptions(SandboxOptions, _CodeOnlyOptions, total=False):
    """The keywords of `agentbox.run_code`."""


COMMAND_ONLY = frozenset(_CommandOnlyOptions.__annotations__)
CODE_ONLY = frozenset(_CodeOnlyOptions.__annotations__)
