"""The import policy and the restricted builtins. They steer a model, and stop no attacker."""

from __future__ import annotations

import builtins
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn


def is_among(name: str, modules: list[str]) -> bool:
    return any(name == module or name.startswith(module + ".") for module in modules)


def check_import(name: str, items: tuple[str, ...], allowed: list[str], blocked: list[str]) -> None:
    for wanted in [f"{name}.{item}" for item in items] or [name]:
        shown = wanted if is_among(wanted, blocked) and not is_among(name, blocked) else name
        if is_among(wanted, blocked):
            advice = "These modules are blocked: " + ", ".join(blocked)
        elif allowed and not is_among(wanted, [*allowed, "__future__"]):
            advice = "Only these modules are allowed: " + ", ".join(allowed)
        else:
            continue
        raise ImportError(f"importing '{shown}' isn't allowed here. {advice}", name=shown)


def refusal(name: str, advice: str) -> Callable[..., NoReturn]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise PermissionError(f"{name}() isn't allowed here; {advice}")

    return refuse


def guide(
    namespace: dict[str, Any], allowed: list[str], blocked: list[str], restricted: bool
) -> None:
    """Only code in the cells' namespace is held to it, so a library imports what it needs."""
    plain_import = builtins.__import__

    def guarded_import(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        asker = sys._getframe().f_back
        # A C library imports in its caller's name, but passes an empty list.
        by_library = globals is not None and fromlist == []
        if asker and asker.f_globals is namespace and not by_library:
            check_import(name, tuple(fromlist or ()), allowed, blocked)
        return plain_import(name, globals, locals, fromlist, level)

    if allowed or blocked:
        builtins.__import__ = guarded_import
    if restricted:
        for name in "eval", "exec", "compile":
            namespace[name] = refusal(name, "write the code out instead")
        namespace["__import__"] = refusal("__import__", "use an import statement")
