"""What a tenant has used, and making its budgets whole again."""

from ctypes import sizeof
from dataclasses import dataclass

from . import _native as c
from ._errors import call
from ._native import lib
from ._options import PathLike, to_optional, to_string


@dataclass(frozen=True)
class TenantUsage:
    """A tenant's sandboxes alive now, and its commands and CPU seconds since the last reset."""

    sandboxes: int
    execs: int
    cpu_time: float


def _to_place(name: str, state_folder: PathLike | None) -> tuple[bytes, bytes | None]:
    return to_string("tenant", name), to_optional("state_folder", state_folder)


def tenant_usage(name: str, state_folder: PathLike | None = None) -> TenantUsage:
    """Read what a tenant has used. One that never had a sandbox raises FileNotFoundError."""
    usage = c.sandbox_tenant_usage(sizeof(c.sandbox_tenant_usage))
    call(lib.sandbox_tenant_get_usage, *_to_place(name, state_folder), usage)
    return TenantUsage(usage.sandboxes, usage.execs, usage.cpu_time)


def reset_tenant(name: str, state_folder: PathLike | None = None) -> None:
    """Make a tenant's budgets whole. One that never had a sandbox raises FileNotFoundError."""
    call(lib.sandbox_tenant_reset, *_to_place(name, state_folder))
