"""Values as JSON between the host and the guest, with no pickle."""

from __future__ import annotations

import base64
import collections
import datetime
import decimal
import functools
import inspect
import math
import os
import sys
import zlib
from collections.abc import Callable
from typing import Any

# The guest runs the source of Packer, Unpacker and _install too, on Python 3.9 or later.
_GUEST_IMPORTS = """\
from __future__ import annotations
import base64, collections, datetime, decimal, math, os, sys, zlib
"""


class Packer:
    """From a value to JSON, in which each array is a kind followed by its parts."""

    def pack(self, value: Any) -> Any:
        if isinstance(value, float) and not math.isfinite(value):
            return ["float", str(value)]
        if value is None or isinstance(value, (str, int, float)):
            return value
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return {key: self.pack(item) for key, item in value.items()}
        if isinstance(value, dict):
            return ["dict", self.pack(list(value)), self.pack(list(value.values()))]
        for kind in list, tuple, set, frozenset:
            if isinstance(value, kind):
                return [kind.__name__, *map(self.pack, value)]
        for plain in complex, decimal.Decimal, datetime.datetime, datetime.date, datetime.time:
            if isinstance(value, plain):
                return [plain.__name__, str(value)]
        if isinstance(value, datetime.timedelta):
            return ["timedelta", value.days, value.seconds, value.microseconds]
        if isinstance(value, (bytes, bytearray)):
            return ["bytes", base64.b64encode(value).decode()]
        if isinstance(value, os.PathLike):
            return os.fsdecode(value)
        return self.pack_foreign(value)

    def pack_foreign(self, value: Any) -> Any:
        numpy, pillow = sys.modules.get("numpy"), sys.modules.get("PIL.Image")
        if numpy and isinstance(value, numpy.generic):
            return self.pack(value.item())
        if numpy and isinstance(value, numpy.ndarray):
            return ["array", self.pack(value.tolist()), value.dtype.str]
        if pillow and isinstance(value, pillow.Image):
            image = value if value.mode in ("L", "RGB") else value.convert("RGBA")
            return ["image", image.mode, *image.size, self.pack(zlib.compress(image.tobytes(), 1))]
        raise TypeError(
            f"a {type(value).__name__} can't pass between the sandbox and its host; "
            "convert it to plain data, such as a str, a list or a dict"
        )


class Unpacker:
    """The reverse, for one message. It makes no path, and parses no file format."""

    def __init__(self, trusted: bool) -> None:
        self.trusted = trusted
        self.room = {"pixels": 32_000_000, "keys that aren't str": 10_000}
        self.makers: dict[str, Callable[..., Any]] = {
            "list": lambda *items: list(items),
            "tuple": lambda *items: items,
            "set": lambda *items: set(self.check_keys(items)),
            "frozenset": lambda *items: frozenset(self.check_keys(items)),
            "dict": lambda keys, values: dict(zip(self.check_keys(keys), values)),  # noqa: B905
            "float": float,
            "complex": complex,
            "Decimal": decimal.Decimal,
            "datetime": datetime.datetime.fromisoformat,
            "date": datetime.date.fromisoformat,
            "time": datetime.time.fromisoformat,
            "timedelta": datetime.timedelta,
            "bytes": base64.b64decode,
            "array": self.to_array,
            "image": self.to_image,
        }

    def unpack(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: self.unpack(item) for key, item in data.items()}
        if isinstance(data, list):
            return self.makers[data[0]](*map(self.unpack, data[1:]))
        return data

    def spend(self, what: str, amount: int) -> None:
        self.room[what] -= amount
        if self.room[what] < 0 and not self.trusted:
            raise ValueError(f"too many {what} to leave the sandbox in one call")

    def check_keys(self, keys: Any) -> Any:
        """Only a str's hash is secret. Keys that were chosen to collide take quadratic time."""
        hashes = [str(hash(key)) for key in keys if not isinstance(key, str)]
        self.spend("keys that aren't str", len(hashes))
        if max(collections.Counter(hashes).values(), default=0) > 16 and not self.trusted:
            raise ValueError("too many keys have the same hash")
        return keys

    def to_array(self, items: Any, dtype: str) -> Any:
        """The host keeps the list, since a dtype can ask for any amount of memory."""
        return __import__("numpy").array(items, dtype) if self.trusted else items

    def to_image(self, mode: str, width: int, height: int, pixels: bytes) -> Any:
        import PIL.Image

        sides = all(isinstance(side, int) and side > 0 for side in (width, height))
        if not sides or mode not in ("L", "RGB", "RGBA"):
            raise ValueError("an image must be L, RGB or RGBA, and not be empty")
        self.spend("pixels", (width + 2) * height + 256)  # Rows and images have a cost too.
        data = zlib.decompressobj().decompress(pixels, width * height * len(mode))
        return PIL.Image.frombytes(mode, (width, height), data)


def _install(namespace: dict[str, Any]) -> None:
    """In the guest: define the host's variables, and a function for each of its tools."""

    class FinalAnswer(BaseException):
        """Ends the code, past its `except Exception`."""

    def define(name: str) -> None:
        def tool(*args: Any, **kwargs: Any) -> Any:
            result = namespace["_agentbox_call"](name, Packer().pack([args, kwargs]))
            if name == "final_answer":
                raise FinalAnswer
            return Unpacker(trusted=True).unpack(result)

        tool.__name__ = tool.__qualname__ = name
        namespace[name] = tool

    variables, tools = namespace.pop("_agentbox_fetch")()
    namespace.update(Unpacker(trusted=True).unpack(variables))
    for name in tools:
        define(name)


@functools.cache
def installer() -> str:
    """A cell that runs in a namespace of its own, where the cells' guidance doesn't apply."""
    parts = inspect.getsource(Packer), inspect.getsource(Unpacker), inspect.getsource(_install)
    source = "\n".join([_GUEST_IMPORTS, *parts, "_install(cells)"])
    namespace = "{'__name__': 'agentbox', 'cells': __builtins__.globals()}"
    return f"__builtins__.exec({source!r}, {namespace})"
