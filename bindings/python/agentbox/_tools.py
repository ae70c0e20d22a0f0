"""The host's functions as tools: from the guest's call to the answer that it gets."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from ._errors import PolicyError, call
from ._handles import CellHandle
from ._json import parse
from ._library import lib

Tool: TypeAlias = Callable[..., object]
Tools: TypeAlias = Mapping[str, Tool] | Iterable[Tool]

_LONGEST_FAILURE = 20_000  # characters
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def to_tools(tools: Tools) -> dict[str, Tool]:
    """Give each tool by its name, which C judges."""
    if isinstance(tools, str | bytes) or not isinstance(tools, Iterable):
        raise TypeError(f"tools must be a mapping or a list, not a {type(tools).__name__}")
    named: dict[str, Tool] = {}
    pairs: Iterable[tuple[Any, Any]] = (
        tools.items()
        if isinstance(tools, Mapping)
        else ((getattr(tool, "__name__", None), tool) for tool in tools)
    )
    for name, tool in pairs:
        if not callable(tool):
            raise TypeError(f"a tool must be callable, and not be a {type(tool).__name__}")
        if not isinstance(name, str):
            raise TypeError(f"{tool!r} has no name; give tools as a mapping of str to callable")
        if named.setdefault(name, tool) != tool:
            raise PolicyError(f"tools: two are named {name!r}", "tools")
    return named


def invoke(tool: Tool, request: bytes) -> object:
    """Call a tool as the guest asks."""
    match parse(request):
        case {"args": list(args), "kwargs": dict(kwargs)}:
            return tool(*args, **kwargs)
    raise ValueError('a call must be {"args": [...], "kwargs": {...}}')


def answer(cell: CellHandle, value: object) -> None:
    """Give the guest what its call returned."""
    try:
        # The escape of a lone surrogate is the same in JSON as in Python.
        text = _ENCODER.encode(value).encode(errors="backslashreplace")
    except Exception as error:
        refuse(cell, error)
        return
    try:
        call(lib.sandbox_cell_answer, cell, text, None)
    except PolicyError as too_long:
        refuse(cell, ValueError(*too_long.args))


def refuse(cell: CellHandle, error: BaseException) -> None:
    """Make the guest's call fail. It gets no traceback, which would show the host's source."""
    try:
        detail = str(error)
    except Exception:
        detail = ""
    text = f"{type(error).__name__}: {detail}" if detail else type(error).__name__
    failure = text[:_LONGEST_FAILURE].replace("\0", "\\x00").encode(errors="backslashreplace")
    call(lib.sandbox_cell_answer, cell, None, failure)
