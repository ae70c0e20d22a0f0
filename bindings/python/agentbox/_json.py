"""Reading JSON that the guest wrote."""

import itertools
import json
import math
from typing import Any

_DEEPEST = 200
_MOST_DIGITS = 4300  # Python's own limit, which a host may have lifted
_AS_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_IRRELEVANT = bytes(set(range(256)) - set(b'"[{]}'))


def _check_depth(data: bytes) -> None:
    """The parser recurses in C, so under a raised recursion limit it would overflow the stack."""
    if data.count(b"[") + data.count(b"{") <= _DEEPEST:
        return
    marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_AS_STEPS, _IRRELEVANT)
    outside_strings = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    if max(itertools.accumulate(memoryview(outside_strings).cast("b")), default=0) > _DEEPEST:
        raise ValueError(f"the JSON is nested more than {_DEEPEST} deep")


def _to_integer(text: str) -> int:
    """Converting one takes quadratic time."""
    if len(text) > _MOST_DIGITS:
        raise ValueError(f"the JSON has a number of more than {_MOST_DIGITS} digits")
    return int(text)


def _to_finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("the JSON has a number that isn't finite")
    return number


_DECODER = json.JSONDecoder(
    parse_int=_to_integer, parse_float=_to_finite, parse_constant=_to_finite
)


def parse(data: bytes) -> Any:
    """Give the value of strict JSON in UTF-8, or raise ValueError."""
    _check_depth(data)
    try:
        return _DECODER.decode(data.decode())
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
