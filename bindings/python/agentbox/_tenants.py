"""What a tenant has used, and making its budgets whole again."""

from collections.abc import Callable
from ctypes import sizeof
from dataclasses import dataclass

from . import _structs as c
from ._arguments import to_store
from ._convert import PathLike
from ._errors import call
from ._library import lib


@dataclass(frozen=True, kw_only=True)
class TenantUsage:
    """A tenant's sandboxes alive now, and its commands and CPU seconds since the last reset."""

    sandboxes: int
    execs: int
    cpu_time: float


def _ask(function: Callable[..., int], tenant: str, state_folder: PathLike | None) -> TenantUsage:
    usage = c.sandbox_tenant_usage(sizeof(c.sandbox_tenant_usage))
    call(function, to_store(tenant=tenant, state_folder=state_folder), usage)
    return TenantUsage(sandboxes=usage.sandboxes, execs=usage.execs, cpu_time=usage.cpu_time)


def tenant_usage(tenant: str, *, state_folder: PathLike | None = None) -> TenantUsage:
    """Read what a tenant has used. One that never had a sandbox raises FileNotFoundError."""
    return _ask(lib.sandbox_tenant_get_usage, tenant, state_folder)


def reset_tenant(tenant: str, *, state_folder: PathLike | None = None) -> TenantUsage:
    """Make a tenant's budgets whole, and give the usage that this wiped out.

    One that never had a sandbox raises FileNotFoundError.
    """
    return _ask(lib.sandbox_tenant_reset, tenant, state_folder)
