"""What a sandbox gets on this machine, and how to get the rest."""

from __future__ import annotations

from ctypes import POINTER
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _structs as c
from ._errors import call
from ._library import lib
from ._options import SandboxOptions
from ._settings import Settings

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True, kw_only=True)
class Finding:
    """The state of one level or layer."""

    name: str
    in_force: bool
    """Of a level: a command really ran at it."""
    fix: str | None
    """If there is a gap: why it is absent and what to do, as one line."""


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """What `doctor` found. A version is 0 where the facility isn't in use."""

    ok: bool
    """A sandbox with the given options works."""
    isolation: str | None
    """The level asked for if it works, else the strongest that does."""
    levels: dict[str, Finding]
    layers: dict[str, Finding]
    """At the level of `isolation`."""
    landlock_abi: int
    cgroup_version: int


def _from_findings(pointers: Any) -> dict[str, Finding]:
    findings = (
        Finding(
            name=f.name.decode(),
            in_force=bool(f.in_force),
            fix=f.fix.decode(errors="replace") or None,
        )
        for f in (pointer.contents for pointer in c.until_null(pointers))
    )
    return {finding.name: finding for finding in findings}


def _from_diagnosis(diagnosis: c.sandbox_diagnosis) -> Diagnosis:
    level = lib.sandbox_isolation_name(diagnosis.isolation)
    return Diagnosis(
        ok=bool(diagnosis.ok),
        isolation=level.decode() if level else None,
        levels=_from_findings(diagnosis.levels),
        layers=_from_findings(diagnosis.layers),
        landlock_abi=diagnosis.landlock_abi,
        cgroup_version=diagnosis.cgroup_version,
    )


def doctor(**options: Unpack[SandboxOptions]) -> Diagnosis:
    """Start a sandbox at each level, run a command in it, and say what is in force.

    It takes the keywords of `Sandbox`, and blocks while the levels start. What the machine lacks is
    a finding, and raises nothing. The log and the tenant are left out. "emulated" starts only if it
    is the level asked for; otherwise its `fix` names what is missing, or is None.
    """
    settings = Settings(options)
    diagnosis = POINTER(c.sandbox_diagnosis)()
    try:
        call(lib.sandbox_doctor, settings.options, diagnosis)
        return _from_diagnosis(diagnosis.contents)
    finally:
        lib.sandbox_diagnosis_free(diagnosis)
