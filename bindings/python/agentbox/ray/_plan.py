"""What is sent to a node, and what Ray is told that it takes."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping
from typing import Any

from .. import _structs as c
from .._convert import to_bytes
from .._errors import PolicyError
from .._settings import Settings

# C applies its defaults only as it makes a sandbox. Nodes are given these outright, so that the
# declaration holds whatever their own library or copy of the policy file says.
_DEFAULTS = {"cpus": 1.0, "memory": 512 << 20}
_CPU_STEPS = 10_000  # Ray drops what is finer.
# Ray's other options would falsify the declaration, or bring a lost sandbox back empty.
_PLACEMENT = ("label_selector", "resources", "runtime_env", "scheduling_strategy")
_CALLBACKS = ("tools", "on_stdout", "on_stderr")


def _limit(settings: Settings, name: str) -> float:
    value: float = getattr(settings.options, name) or _DEFAULTS[name]
    if value >= c.FOREVER:
        raise PolicyError(f"{name} can't be unlimited, since it is declared to Ray", name)
    return value


def _check_log(options: Mapping[str, Any]) -> None:
    is_path = isinstance(options.get("audit"), str | bytes | os.PathLike | None)
    if not is_path or options.get("audit_fd") is not None:
        raise PolicyError("on Ray, audit must be a path, which is on the sandbox's node", "audit")


def _check_paths(settings: Settings, policy: Any) -> None:
    """A worker has its own working folder, so "." would show the guest some other place."""
    paths = [path for path in (policy, settings.options.changes) if path]
    if settings.has_relative_path() or not all(map(os.path.isabs, paths)):
        raise PolicyError("on Ray, host paths are on the sandbox's node; give absolute ones", "ray")


def _copy(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Iterator | list | set) else value


def copy_keywords(**keywords: Any) -> dict[str, Any]:
    """An item is sent later, and perhaps again, so it can't share what its caller may change."""
    keywords = {name: _copy(value) for name, value in keywords.items()}
    if keywords.get("input") is not None:
        keywords["input"] = to_bytes("input", keywords["input"])
    if isinstance(files := keywords.get("files"), Mapping):
        keywords["files"] = {path: to_bytes(f"files[{path!r}]", files[path]) for path in files}
    return keywords


def check_call(keywords: Mapping[str, Any]) -> None:
    """Refuse the caller's functions. Copies would run on the node, and their effects be lost."""
    for name in _CALLBACKS:
        if keywords.get(name) is not None:
            raise PolicyError(f"{name} can't be used on Ray: a node can't call back here", name)


class Plan:
    """`options` for the sandboxes, and `ray_options` for the actor that holds one."""

    def __init__(self, options: Mapping[str, Any], ray_options: Mapping[str, Any] | None) -> None:
        for name in ray_options or ():
            if name not in _PLACEMENT:
                known = ", ".join(_PLACEMENT)
                raise PolicyError(f"ray_options can't have {name!r}, only {known}", "ray_options")
        options = {name: _copy(value) for name, value in options.items()}
        _check_log(options)
        settings = Settings(options)
        _check_paths(settings, options.get("policy"))
        cpus, memory = _limit(settings, "cpus"), _limit(settings, "memory")
        self.labels = settings.labels
        self.options = {**options, "cpus": cpus, "memory": memory}
        num_cpus = math.ceil(round(cpus * _CPU_STEPS, 5)) / _CPU_STEPS
        self.ray_options = {**(ray_options or {}), "num_cpus": num_cpus, "memory": memory}
