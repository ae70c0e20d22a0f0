"""The base of the public classes that only the package can make."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

if TYPE_CHECKING:
    from collections.abc import Callable

    from typing_extensions import Self


class Made:
    """What such a class is made from is private, so its constructor refuses."""

    _origin: ClassVar[str]
    _set_up: Callable[..., None]

    def __init__(self, *arguments: NoReturn, **keywords: NoReturn) -> None:
        raise TypeError(f"{type(self).__name__} can't be made directly; use {self._origin}")

    @classmethod
    def _make(cls, *arguments: Any) -> Self:
        made = cls.__new__(cls)
        made._set_up(*arguments)
        return made
