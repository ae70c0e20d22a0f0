"""The optional dependencies of the adapters."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needs(extra: str) -> Iterator[None]:
    """Make an import that fails within this say how to mend it."""
    try:
        yield
    except ImportError as error:
        advice = f"install it with: pip install '/path/to/libagentbox[{extra}]'"
        raise type(error)(f"{error}; {advice}", name=error.name) from error
