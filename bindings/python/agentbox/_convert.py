"""From Python's values to the strings, numbers and lists that C takes. C judges the values."""

import functools
import math
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from ctypes import Array, Structure, c_char_p, sizeof
from datetime import timedelta
from typing import Any, TypeAlias

from . import _structs as c
from ._errors import PolicyError, call
from ._library import lib

PathLike: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Argv: TypeAlias = Sequence[PathLike]
Data: TypeAlias = str | bytes | bytearray | memoryview
Amount: TypeAlias = float | str | None
Duration: TypeAlias = float | str | timedelta | None
Environment: TypeAlias = Mapping[str, PathLike | None]
# Mapping's key type is invariant, so PathLike there would turn away a dict[str, str].
Files: TypeAlias = Mapping[Any, Data]


_LONGEST_WAIT = 2e6  # poll counts milliseconds in 31 bits
_STRINGS = frozenset(
    field[0]
    for struct in (c.sandbox_options, c.sandbox_command, c.sandbox_image_options)
    for field in struct._fields_
    if field[1] is c_char_p
)


def to_string(name: str, value: PathLike) -> bytes:
    """Encode a C string. Messages leave the value out, since it may be a secret."""
    try:
        encoded = os.fsencode(value)
    except TypeError:
        raise TypeError(
            f"{name} must be str, bytes or a path, not {type(value).__name__}"
        ) from None
    if b"\0" in encoded:
        raise PolicyError(f"{name} has an embedded NUL byte", name)
    return encoded


def to_optional(name: str, value: PathLike | None) -> bytes | None:
    """Encode a C string that may be NULL."""
    return None if value is None else to_string(name, value)


def to_image(image: PathLike) -> bytes:
    """Keep a path object a path. Path("./root") drops its dot, and would go to a registry."""
    encoded = to_string("image", image)
    return os.path.join(b".", encoded) if isinstance(image, os.PathLike) else encoded


def to_bytes(name: str, value: Data) -> bytes:
    """Give bytes that can't change or move while C borrows them."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    try:
        return memoryview(value).tobytes()
    except TypeError:
        raise TypeError(f"{name} must be str or bytes-like, not {type(value).__name__}") from None


def to_integer(name: str, value: int | None, bits: int = 32) -> int:
    """Refuse what ctypes would wrap around, and zero, which C would take for the default."""
    if value is None:
        return 0
    if not 0 < abs(operator.index(value)) < 1 << (bits - 1):
        raise PolicyError(f"{name} can't be {value}", name)
    return value


def _to_text(name: str, value: Any) -> bytes:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        # C reads no exponents.
        value = "unlimited" if value == math.inf else f"{value:.9f}".rstrip("0").rstrip(".")
    elif hasattr(value, "__index__"):
        value = str(value)
    elif not isinstance(value, str | bytes | os.PathLike):
        raise TypeError(f"{name} can't be a {type(value).__name__}")
    return to_string(name, value)


def set_from_text(setter: Callable[..., int], struct: Structure, name: str, value: object) -> None:
    """Have one of C's setters read an option, as it would a flag."""
    text = _to_text(name, value)
    call(setter, struct, to_string("an option's name", name), text)
    if name in _STRINGS:
        # C kept the pointer; assigning it again makes ctypes keep the bytes.
        setattr(struct, name, text)


def parse_as(option: str, name: str, value: object) -> Any:
    """Requests and copies have no setter in C, so a command's option of the same type stands in."""
    if value is None:
        return 0
    command = c.sandbox_command(sizeof(c.sandbox_command))
    try:
        call(lib.sandbox_command_set, command, option.encode(), _to_text(name, value))
    except PolicyError as error:
        raise PolicyError(str(error).replace(option, name, 1), name) from None
    return getattr(command, option)


_parse_plain = functools.lru_cache(64, typed=True)(parse_as)


def to_limit(name: str, value: object) -> Any:
    """Read a cell's limit. Asking C each time would be a tenth of a quick cell's cost."""
    parse = _parse_plain if type(value) in (int, float, str) else parse_as
    return parse(name, name, value)


def to_wait(timeout: Duration) -> float:
    """Give the seconds of a wait. Unlike a limit, it may be zero, or already past."""
    if isinstance(timeout, timedelta):
        timeout = timeout.total_seconds()
    seconds = (
        timeout if isinstance(timeout, int | float) else parse_as("timeout", "timeout", timeout)
    )
    return min(float(seconds), _LONGEST_WAIT)


def choose(name: str, choices: Mapping[str, int], value: str) -> int:
    """Give the number of a word that C has no setter for."""
    if value not in choices:
        raise PolicyError(f"{name}: {value!r} is not one of {', '.join(choices)}", name)
    return choices[value]


def to_array(strings: Sequence[bytes]) -> "Array[c_char_p]":
    """Make a list that ends with NULL."""
    return (c_char_p * (len(strings) + 1))(*strings)


def _to_variable(name: str, value: PathLike | None) -> bytes:
    encoded = to_string("a name in env", name)
    if b"=" in encoded:
        raise PolicyError("env: a name can't hold '='", "env")
    return encoded if value is None else encoded + b"=" + to_string(f"env[{name!r}]", value)


def to_variables(env: Environment) -> list[bytes]:
    """Encode each as NAME=VALUE, or as NAME to unset it."""
    if not isinstance(env, Mapping):
        raise TypeError(f"env must map names to values, and not be a {type(env).__name__}")
    return [_to_variable(name, value) for name, value in env.items()]


def _to_label(name: str, value: str) -> bytes:
    encoded = to_string("a name in labels", name)
    if b"=" in encoded:
        raise PolicyError("labels: a name can't hold '='", "labels")
    return encoded + b"=" + to_string(f"labels[{name!r}]", value)


def to_labels(labels: Mapping[str, str]) -> list[bytes]:
    """Encode each as NAME=VALUE."""
    if not isinstance(labels, Mapping):
        raise TypeError(f"labels must map names to values, and not be a {type(labels).__name__}")
    return [_to_label(name, value) for name, value in labels.items()]


def to_names(option: str, names: Iterable[PathLike], example: str = "json") -> list[bytes]:
    """Encode a list, and refuse one string, which would pass for a list of letters."""
    if isinstance(names, str | bytes) or not isinstance(names, Iterable):
        raise TypeError(
            f"{option} must be a list such as [{example!r}], not a {type(names).__name__}"
        )
    return [to_string(f"a name in {option}", name) for name in names]
