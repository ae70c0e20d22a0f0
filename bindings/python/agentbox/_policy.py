"""Policy files."""

from ctypes import sizeof
from typing import NoReturn

from . import _structs as c
from ._convert import PathLike, to_string
from ._errors import call
from ._handles import PolicyHandle
from ._library import lib


class Policy:
    """A policy file, read once. As the `policy` of many sandboxes, it ignores later edits."""

    def __init__(self, path: PathLike) -> None:
        self._handle = PolicyHandle()
        self._options = c.sandbox_options(sizeof(c.sandbox_options))
        call(lib.sandbox_policy_load, to_string("policy", path), self._options, self._handle.place)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Policy can't be pickled or copied; give the file's path")
