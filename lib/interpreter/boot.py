"""What `python3 -c` runs first: it imports the rest from the variable that brought it."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


class Bundle:
    """An importer. Each module follows a form feed and its name, and is compiled when needed."""

    def __init__(self, text: str) -> None:
        self.sources = dict(part.split("\n", 1) for part in text.split("\f")[1:])

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "_agentbox" and name not in self.sources:
            return None
        make: Any = type(sys.__spec__)  # importlib is slow to import
        spec: ModuleSpec = make(name, self, is_package=name == "_agentbox")
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        """The workspace may hold a `json.py` or a `token.py`, which isn't for these modules."""
        name = module.__name__
        path, sys.path = sys.path, [entry for entry in sys.path if entry]
        try:
            exec(compile(self.sources.get(name, ""), f"<{name}>", "exec"), vars(module))
        finally:
            sys.path = path


if sys.version_info < (3, 9):  # noqa: UP036 - this is the guest's Python, not the binding's
    sys.exit("cells need Python 3.9 or later; the option `python` picks another")
sys.meta_path.insert(0, Bundle(os.environ.pop("AGENTBOX_PY")))

from _agentbox.start import main  # noqa: E402

main()
