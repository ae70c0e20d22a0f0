"""What the library reports of sandboxes, pools and files, as plain values that can be pickled."""

import functools
import math
import os
import stat
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import PurePosixPath

from . import _structs as c
from ._library import lib


@dataclass(frozen=True, kw_only=True)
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


@dataclass(frozen=True, kw_only=True)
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
    exec_timeout: float
    """This and the next three are the options, with their defaults. No limit is `inf`."""
    spawn_timeout: float
    cpu_time: float
    max_output: float


@dataclass(frozen=True, kw_only=True)
class PoolInfo:
    """The state of a pool in this process."""

    ready: int
    """How many sandboxes are waiting to be handed out."""
    template_problem: str | None
    """Why each sandbox imports `preload` itself, rather than fork a template that has."""


@dataclass(frozen=True, kw_only=True)
class Usage:
    """A sandbox's consumption, in seconds and bytes. `pids` counts processes and threads."""

    age: float
    cpu_time: float
    memory: int
    peak_memory: int
    scratch: int
    pids: int


@dataclass(frozen=True, kw_only=True)
class Copied:
    """The tally of a copy. `skipped` counts special files, and links that could leave the tree."""

    files: int
    bytes: int
    skipped: int


def names_of(name_of: Callable[[int], bytes], bits: int) -> frozenset[str]:
    """Name each member of a set of flags."""
    return frozenset(name_of(1 << i).decode() for i in range(bits.bit_length()) if bits >> i & 1)


def from_entries(reply: c.sandbox_reply) -> list[Entry]:
    """Copy the entries of a reply."""
    return [
        Entry(
            name=os.fsdecode(e.name),
            size=e.size,
            mode=e.mode,
            mtime_ns=e.mtime_ns,
            target=os.fsdecode(e.target) or None,
        )
        for e in (p.contents for p in reply.entries[: reply.count])
    ]


@functools.cache
def _layer_names(layers: int) -> frozenset[str]:
    """Nearly every sandbox of a process has the same layers."""
    return names_of(lib.sandbox_layer_name, layers)


def _from_limit(value: float) -> float:
    return math.inf if value >= c.FOREVER else value


def from_info(info: c.sandbox_info) -> Info:
    """Copy a sandbox's description."""
    return Info(
        layers=_layer_names(info.layers),
        landlock_abi=info.landlock_abi,
        cgroup_version=info.cgroup_version,
        workspace=PurePosixPath(os.fsdecode(info.workspace)),
        isolation=lib.sandbox_isolation_name(info.isolation).decode(),
        id=info.id.decode(),
        exec_timeout=_from_limit(info.exec_timeout),
        spawn_timeout=_from_limit(info.spawn_timeout),
        cpu_time=_from_limit(info.cpu_time),
        max_output=_from_limit(info.max_output),
    )


def from_usage(usage: c.sandbox_usage) -> Usage:
    """Copy a measurement."""
    return Usage(**{each.name: getattr(usage, each.name) for each in fields(Usage)})
