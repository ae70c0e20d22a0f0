"""The import policy and the restricted builtins. They steer a model, and stop no attacker."""

from __future__ import annotations

import builtins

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


def guided_builtins(allowed: list[str], blocked: list[str], restricted: bool) -> dict[str, Any]:
    """Only cells get these, so a library still imports whatever it needs."""

    def guarded_import(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> object:
        # A C library imports through its caller's builtins too, and passes an empty list.
        if not (globals is not None and fromlist == []):
            if restricted and globals is None:
                refusal("__import__", "use an import statement")()
            check_import(name, tuple(fromlist or ()), allowed, blocked)
        return builtins.__import__(name, globals, locals, fromlist, level)

    names = {**vars(builtins), "__import__": guarded_import}
    for name in ("eval", "exec", "compile") if restricted else ():
        names[name] = refusal(name, "write the code out instead")
    return names
