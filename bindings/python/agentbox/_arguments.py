"""From the arguments of a call to the struct that C takes."""

import os
from collections.abc import Iterable, Mapping
from ctypes import Array, c_char_p, sizeof
from typing import Any

from . import _structs as c
from ._convert import (
    Amount,
    Argv,
    Duration,
    Files,
    PathLike,
    choose,
    parse_as,
    set_from_text,
    to_array,
    to_bytes,
    to_integer,
    to_labels,
    to_names,
    to_optional,
    to_string,
    to_variables,
)
from ._errors import PolicyError
from ._library import lib
from ._options import CommandOptions

_COMMAND_NAMES = frozenset(CommandOptions.__annotations__)
_STREAM_MODES = {
    "capture": c.IO_CAPTURE,
    "stream": c.IO_STREAM,
    "discard": c.IO_DISCARD,
    "merge": c.IO_MERGE,
}


def to_argv(argv: Argv) -> "Array[c_char_p]":
    """Encode a program and its arguments."""
    if isinstance(argv, str | bytes | os.PathLike):
        raise TypeError(
            "argv must be a list such as ['ls', '-l'], not one string; for a command line, use "
            "Sandbox.shell()"
        )
    return to_array([to_string(f"argv[{i}]", argument) for i, argument in enumerate(argv)])


def to_command(given: Mapping[str, Any]) -> c.sandbox_command:
    """Convert `CommandOptions`."""
    command = c.sandbox_command(sizeof(c.sandbox_command))
    for name, value in given.items():
        if name not in _COMMAND_NAMES:
            known = ", ".join(sorted(_COMMAND_NAMES))
            raise PolicyError(f"a command has no option {name!r}; it has {known}", name)
        if value is None:
            continue
        if name == "env":
            command.env = to_array(to_variables(value))
        elif name == "input":
            command.input = data = to_bytes(name, value)
            command.input_length = len(data)
        elif name in ("stdin", "stdout", "stderr"):
            setattr(command, f"{name}_mode", choose(name, _STREAM_MODES, value))
        elif name == "terminal":
            command.terminal = bool(value)
        elif name in ("rows", "columns"):
            setattr(command, name, to_integer(name, value))
        else:
            set_from_text(lib.sandbox_command_set, command, name, value)
    return command


def to_pool_options(size: int | None, preload: Iterable[str] | None) -> c.sandbox_pool_options:
    """Convert a pool's own arguments."""
    options = c.sandbox_pool_options(sizeof(c.sandbox_pool_options), to_integer("size", size))
    if size is not None and size < 0:
        raise PolicyError(f"size can't be {size}", "size")
    if preload is not None:
        options.preload = to_array(to_names("preload", preload))
    return options


def to_lease(labels: Mapping[str, str] | None, quick_destroy: bool) -> c.sandbox_lease:
    """Describe the taking of a sandbox from a pool."""
    array = None if labels is None else to_array(to_labels(labels))
    return c.sandbox_lease(sizeof(c.sandbox_lease), array, bool(quick_destroy))


def to_files(files: Files) -> list[c.sandbox_request]:
    """Describe the writing of each file."""
    if not isinstance(files, Mapping):
        raise TypeError(f"files must map paths to contents, and not be a {type(files).__name__}")
    return [
        to_request(c.ACTION_WRITE, path, data=to_bytes(f"files[{path!r}]", data))
        for path, data in files.items()
    ]


def to_request(
    action: int,
    path: PathLike = "",
    *,
    flags: int = 0,
    target: PathLike = "",
    data: bytes = b"",
    max_size: Amount = None,
    timeout: Duration = None,
    mtime_ns: int | None = None,
    mode: int | None = None,
    port: int | None = None,
) -> c.sandbox_request:
    """Describe a request on the guest's files or ports."""
    return c.sandbox_request(
        size=sizeof(c.sandbox_request),
        action=action,
        flags=flags,
        path=to_string("path", path),
        target=to_string("target", target),
        data=data,
        length=len(data),
        max_size=parse_as("max_output", "max_size", max_size),
        timeout=parse_as("timeout", "timeout", timeout),
        # To C zero means now, so the epoch itself is stamped a nanosecond late.
        mtime_ns=to_integer("mtime_ns", 1 if mtime_ns == 0 else mtime_ns, bits=64),
        mode=to_integer("mode", mode),
        port=to_integer("port", port),
    )


def to_selection(
    paths: Iterable[PathLike] | None, allow_risky: bool, force: bool
) -> c.sandbox_selection:
    """Choose among changes. Only None means all of them."""
    array = None if paths is None else to_array(to_names("paths", paths, "src"))
    return c.sandbox_selection(sizeof(c.sandbox_selection), array, bool(allow_risky), bool(force))


def to_store(
    *,
    tenant: str | None = None,
    data_folder: PathLike | None = None,
    state_folder: PathLike | None = None,
) -> c.sandbox_store:
    """Say where tenants, volumes and images are kept, and whose they are."""
    return c.sandbox_store(
        size=sizeof(c.sandbox_store),
        data_folder=to_optional("data_folder", data_folder),
        state_folder=to_optional("state_folder", state_folder),
        tenant=to_optional("tenant", tenant),
    )


def to_import(**given: object) -> c.sandbox_image_options:
    """Describe the storing of an image."""
    how = c.sandbox_image_options(sizeof(c.sandbox_image_options))
    for name, value in given.items():
        if value is not None:
            set_from_text(lib.sandbox_image_options_set, how, name, value)
    return how


def to_copy(max_size: Amount, max_files: Amount, timeout: Duration) -> c.sandbox_copy:
    """Describe the limits of a tree copy."""
    return c.sandbox_copy(
        size=sizeof(c.sandbox_copy),
        max_size=parse_as("max_output", "max_size", max_size),
        max_files=parse_as("max_output", "max_files", max_files),
        timeout=parse_as("timeout", "timeout", timeout),
    )
