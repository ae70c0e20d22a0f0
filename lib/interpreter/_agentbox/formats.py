"""The forms in which a value can be shown, by IPython's `_repr_*_` protocols."""

from __future__ import annotations

import io
import sys

from _agentbox.channel import encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

METHODS = {
    "text/html": "_repr_html_",
    "text/markdown": "_repr_markdown_",
    "text/latex": "_repr_latex_",
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
    "image/svg+xml": "_repr_svg_",
    "application/pdf": "_repr_pdf_",
    "application/json": "_repr_json_",
    "application/javascript": "_repr_javascript_",
}
BINARY = ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")
TYPE_MARKS = set("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/+-._")


def is_figure(value: object) -> bool:
    module = sys.modules.get("matplotlib.figure")
    return module is not None and isinstance(value, module.Figure)


def call(value: object, method: str, **options: object) -> Any:
    """Asks the type, since a class has its instances' methods, and a mock has every method."""
    if not hasattr(type(value), method):
        return None
    try:
        data = getattr(value, method)(**options)
    except NotImplementedError:
        return None
    except Exception as error:
        print(f"{method} raised {type(error).__name__}: {error}", file=sys.stderr)
        return None
    return data[0] if isinstance(data, tuple) and len(data) == 2 else data  # less its metadata


def to_bytes(name: str, data: Any) -> bytes:
    if name.endswith("json") and not isinstance(data, (str, bytes)):
        import json

        return json.dumps(data, allow_nan=False).encode()
    if name in BINARY and isinstance(data, str):
        import binascii

        return binascii.a2b_base64(data)
    return encode(data) if isinstance(data, str) else bytes(memoryview(data))


def is_type(name: object) -> bool:
    return isinstance(name, str) and 0 < len(name) < 128 and set(name) <= TYPE_MARKS


def rich_formats(value: Any) -> dict[str, bytes]:
    if is_figure(value):
        image = io.BytesIO()
        value.savefig(image, format="png", bbox_inches="tight")
        return {"image/png": image.getvalue()}
    bundle = call(value, "_repr_mimebundle_", include=None, exclude=None)
    offered = dict(bundle) if isinstance(bundle, dict) else {}
    for name, method in METHODS.items():
        if name not in offered:
            offered[name] = call(value, method)

    formats = {}
    for name, data in offered.items():
        try:
            if data is not None and is_type(name):
                formats[name] = to_bytes(name, data)
        except (TypeError, ValueError) as error:
            print(f"{name} is left out: {error}", file=sys.stderr)
    return formats
