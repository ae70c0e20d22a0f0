"""What the library reports, as plain values that outlive the sandbox and can be pickled."""

import functools
import os
import stat
from collections.abc import Callable
from ctypes import POINTER, c_char, cast, create_string_buffer
from dataclasses import dataclass
from pathlib import PurePosixPath

from . import _native as c
from ._errors import PolicyError
from ._native import lib

_REPR_BYTES = 200


@dataclass(frozen=True)
class Refusal:
    """A lookup or a connection that didn't go through."""

    name: str
    """A name or an address, which the guest chose."""
    port: int | None
    """None for a lookup."""
    cause: str
    """One of not_listed, not_public, name_mismatch, bad_protocol, unreachable, max_connections
    and max_traffic."""


@dataclass(frozen=True, repr=False)
class Result:
    """How a command ended, and what it wrote."""

    reason: str
    """One of exited, signaled, exec_failed, timeout, cpu_time, memory and cancelled."""
    exit_code: int
    signal: int | None
    """The signal that ended the main process."""
    ok: bool
    """It exited, with 0."""
    message: str
    """How it ended, and which option to raise, as one line."""
    stdout: bytes
    stderr: bytes
    stdout_total: int
    """The bytes written, including those that were dropped or streamed."""
    stderr_total: int
    stdout_cut: int
    """Where in `stdout` the middle is missing; its length if nothing is."""
    stderr_cut: int
    truncated: bool
    wall_time: float
    cpu_time: float
    peak_memory: int
    peak_memory_exact: bool
    """`peak_memory` covers the whole sandbox, and not only its largest process."""
    limits_hit: frozenset[str]
    """The options whose limits something in the sandbox ran into meanwhile."""
    refused_calls: tuple[str, ...] = ()
    """With `explain`: the system calls that the sandbox refused until the main process ended."""
    refused_hosts: tuple[Refusal, ...] = ()
    """The first 8 different refusals in the sandbox while it ran."""

    @property
    def stdout_text(self) -> str:
        """`stdout` as UTF-8, with U+FFFD for what isn't."""
        return self.stdout.decode(errors="replace")

    @property
    def stderr_text(self) -> str:
        """`stderr` as UTF-8, with U+FFFD for what isn't."""
        return self.stderr.decode(errors="replace")

    def summary(self, limit: int = 16384) -> str:
        """Give the text to show a model: head, tail and ending, in at most `limit` UTF-8 bytes."""
        if limit < 1:
            raise PolicyError(f"limit can't be {limit}", "limit")
        result = c.sandbox_result(
            out=_to_output(self.stdout, self.stdout_total, self.stdout_cut),
            err=_to_output(self.stderr, self.stderr_total, self.stderr_cut),
            message=self.message.encode(),
        )
        # A huge limit mustn't cost a huge buffer, and no byte's escape is this long.
        ample = 8 * (len(self.stdout) + len(self.stderr) + len(self.message)) + 4096
        text = create_string_buffer(min(limit, ample) + 1)
        lib.sandbox_summary(result, text, len(text))
        return text.value.decode(errors="replace")

    def __repr__(self) -> str:
        parts = [f"reason={self.reason!r}", f"exit_code={self.exit_code}"]
        for name, data in ("stdout", self.stdout), ("stderr", self.stderr):
            more = f"... ({len(data)} bytes)" if len(data) > _REPR_BYTES else ""
            parts.append(f"{name}={data[:_REPR_BYTES]!r}{more}")
        if self.truncated:
            parts.append("truncated=True")
        if self.limits_hit:
            parts.append(f"limits_hit={sorted(self.limits_hit)}")
        if self.refused_calls:
            parts.append(f"refused_calls={list(self.refused_calls)}")
        if self.refused_hosts:
            parts.append(f"refused_hosts={list(self.refused_hosts)}")
        return f"Result({', '.join(parts)})"


@dataclass(frozen=True)
class Entry:
    """A file, folder or link in the guest. The guest chose `name` and `target`."""

    name: str
    size: int
    mode: int
    """Type and permissions, as in `st_mode`."""
    mtime_ns: int
    target: str | None
    """Where a symbolic link points."""

    def is_file(self) -> bool:
        """Whether it is a regular file."""
        return stat.S_ISREG(self.mode)

    def is_dir(self) -> bool:
        """Whether it is a folder."""
        return stat.S_ISDIR(self.mode)

    def is_symlink(self) -> bool:
        """Whether it is a symbolic link."""
        return stat.S_ISLNK(self.mode)


@dataclass(frozen=True)
class Info:
    """What protects a sandbox. A version is 0 where the facility isn't in use."""

    layers: frozenset[str]
    landlock_abi: int
    cgroup_version: int
    workspace: PurePosixPath
    isolation: str
    """The level in force, so never "auto"."""
    id: str
    """16 hexadecimal digits, as in audit records and errors."""


@dataclass(frozen=True)
class Usage:
    """A sandbox's consumption, in seconds and bytes. `tasks` counts processes and threads."""

    age: float
    cpu_time: float
    memory: int
    peak_memory: int
    scratch: int
    tasks: int


@dataclass(frozen=True)
class Copied:
    """The tally of a copy. `skipped` counts special files, and links that could leave the tree."""

    files: int
    bytes: int
    skipped: int


def _to_output(data: bytes, total: int, cut: int) -> c.sandbox_output:
    pointer = cast(data, POINTER(c_char))  # type: ignore[arg-type]
    # A Result can be made by hand, and C trusts the cut.
    return c.sandbox_output(pointer, len(data), total, min(max(cut, 0), len(data)))


def _names(name_of: Callable[[int], bytes], bits: int) -> frozenset[str]:
    return frozenset(name_of(1 << i).decode() for i in range(bits.bit_length()) if bits >> i & 1)


def _from_refusal(refusal: c.sandbox_refusal) -> Refusal:
    name = refusal.name.decode(errors="replace")
    return Refusal(name, refusal.port or None, refusal.cause.decode())


def from_result(result: c.sandbox_result) -> Result:
    """Copy a result."""
    out, err = result.out, result.err
    return Result(
        reason=lib.sandbox_reason_name(result.reason).decode(),
        exit_code=result.exit_code,
        signal=result.signal or None,
        ok=bool(result.ok),
        message=result.message.decode(errors="replace"),
        stdout=out.data[: out.length],
        stderr=err.data[: err.length],
        stdout_total=out.total,
        stderr_total=err.total,
        stdout_cut=out.cut,
        stderr_cut=err.cut,
        truncated=bool(result.truncated),
        wall_time=result.wall_time,
        cpu_time=result.cpu_time,
        peak_memory=result.peak_memory,
        peak_memory_exact=bool(result.peak_memory_exact),
        limits_hit=_names(lib.sandbox_limit_name, result.limits_hit),
        refused_calls=tuple(name.decode() for name in c.until_null(result.refused_calls)),
        refused_hosts=tuple(_from_refusal(p.contents) for p in c.until_null(result.refused_hosts)),
    )


def from_entries(reply: c.sandbox_reply) -> list[Entry]:
    """Copy the entries of a reply."""
    return [
        Entry(os.fsdecode(e.name), e.length, e.mode, e.mtime_ns, os.fsdecode(e.target) or None)
        for e in (pointer.contents for pointer in reply.entries[: reply.count])
    ]


@functools.cache
def _layer_names(layers: int) -> frozenset[str]:
    """Nearly every sandbox of a process has the same layers."""
    return _names(lib.sandbox_layer_name, layers)


def from_info(info: c.sandbox_info) -> Info:
    """Copy a sandbox's description."""
    return Info(
        layers=_layer_names(info.layers),
        landlock_abi=info.landlock_abi,
        cgroup_version=info.cgroup_version,
        workspace=PurePosixPath(os.fsdecode(info.workspace)),
        isolation=lib.sandbox_isolation_name(info.isolation).decode(),
        id=info.id.decode(),
    )
