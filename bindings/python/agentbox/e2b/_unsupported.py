"""How the parts of E2B that have no counterpart here say so."""

from __future__ import annotations

from typing import Any, NoReturn

_ADVICE = {
    "allow_internet_access": "list the hosts in allow_hosts",
    "envs": "give envs to Sandbox.create",
    "get_host": "use connect(port) of an agentbox.Sandbox, and wrap that in Sandbox(box)",
    "language": "use commands.run for anything but Python",
    "logger": "use audit",
    "network": "list the hosts in allow_hosts",
    "set_timeout": "give Sandbox.create the whole timeout",
    "template": "use image or python",
    "volume_mounts": "use volumes or mounts",
}


def unsupported(name: str) -> NotImplementedError:
    """Make the error for a member or an argument."""
    advice = f"; {_ADVICE[name]}" if name in _ADVICE else ""
    return NotImplementedError(f"agentbox.e2b doesn't support {name}{advice}")


def refuse(**arguments: object) -> None:
    """Raise for the first of these that asks for anything."""
    for name, value in arguments.items():
        if value:
            raise unsupported(name)


def check_user(user: str | None) -> None:
    """There is one user, who stands for E2B's default one."""
    refuse(user=user not in (None, "user"))


class Unsupported:
    """A member that raises when an instance is asked for it, or when it is called on the class."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> Unsupported:
        return self if instance is None else self()

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise unsupported(self._name)
