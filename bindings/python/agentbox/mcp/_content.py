"""What the guest gave, as content of a size that a model can take."""

import base64
import json
from collections.abc import Sequence

from .. import CellResult, Entry, Result
from .._extras import needs

with needs("mcp"):
    from mcp.types import CallToolResult, ContentBlock, ImageContent, TextContent

_PAGE = 16384
_MOST_DISPLAYS = 8
_LARGEST_IMAGE = 3 << 20
_LONGEST_SIDE = 8000
_SIGNATURES = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg"}


def _is_usable_png(data: bytes) -> bool:
    """This catches accidents. A guest can still make an image that won't decode."""
    sides = (int.from_bytes(data[at : at + 4], "big") for at in (16, 20))
    return b"IEND" in data[-8:] and all(0 < side <= _LONGEST_SIDE for side in sides)


def _image(data: bytes) -> ContentBlock | None:
    kind = next((kind for start, kind in _SIGNATURES.items() if data.startswith(start)), None)
    if kind is None:
        return None
    if kind == "image/png" and not _is_usable_png(data):
        return TextContent(text=f"[a PNG that is cut short, or over {_LONGEST_SIDE} pixels a side]")
    if len(data) > _LARGEST_IMAGE:
        return TextContent(text=f"[an image of {len(data)} bytes; the limit is {_LARGEST_IMAGE}]")
    return ImageContent(data=base64.b64encode(data).decode(), mime_type=kind)


def from_text(text: str, *, failed: bool = False) -> CallToolResult:
    """Answer with text alone."""
    return CallToolResult(content=[TextContent(text=text)], is_error=failed)


def from_result(result: Result) -> CallToolResult:
    """Tell how a command ended."""
    return from_text(result.summary(_PAGE), failed=not result.ok)


def from_cell(cell: CellResult) -> CallToolResult:
    """Tell how a cell ended, and add what it showed."""
    answer = from_result(cell)
    shown: list[ContentBlock] = []
    for display in cell.results:
        if image := _image(display.png or display.jpeg or b""):
            shown.append(image)
        elif not display.is_value and (text := display.text):  # The summary has the value.
            room = _PAGE // _MOST_DISPLAYS
            shown.append(TextContent(text=text if len(text) <= room else f"{text[:room]}\n[cut]"))
    answer.content += shown[:_MOST_DISPLAYS]
    if (more := len(shown) - _MOST_DISPLAYS) > 0:
        answer.content.append(TextContent(text=f"[{more} more weren't shown]"))
    return answer


def from_file(data: bytes, offset: int) -> CallToolResult:
    """Give an image whole, or a page of text."""
    if image := _image(data):
        return CallToolResult(content=[image])
    encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    text = data.decode(encoding, errors="replace")
    if "\0" in text:
        return from_text(f"This is a binary file of {len(data)} bytes.", failed=True)
    end = offset + _PAGE
    answer = from_text(text[offset:end] or f"[nothing here: the file has {len(text)} characters]")
    if end < len(text):
        answer.content.append(TextContent(text=f"[of {len(text)} characters; go on at {end}]"))
    return answer


def _quote(name: str) -> str:
    return name if name.isprintable() else json.dumps(name)


def _describe(entry: Entry) -> str:
    if entry.target is not None:
        return f"{_quote(entry.name)} -> {_quote(entry.target)}"
    return _quote(entry.name) + ("/" if entry.is_dir() else f"\t{entry.size}")


def from_entries(entries: Sequence[Entry]) -> CallToolResult:
    """Give a line for each entry, up to a page."""
    lines, room = [], _PAGE
    for count, entry in enumerate(entries):
        lines.append(_describe(entry))
        if (room := room - len(lines[-1]) - 1) < 0:
            lines[-1] = f"[and {len(entries) - count} more]"
            break
    return from_text("\n".join(lines) or "[empty]")
