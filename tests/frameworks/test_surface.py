"""The adapters' public surface is the one that was released."""

import runpy
from pathlib import Path


def test_the_surface_is_pinned():
    surface = runpy.run_path(Path(__file__).parents[2] / "bindings/python/tests/python_surface.py")
    assert (problem := surface["check"](surface["ADAPTER_PINS"], adapters=True)) is None, problem
