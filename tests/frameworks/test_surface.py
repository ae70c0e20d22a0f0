"""The adapters' public surface is the one that was released."""

import runpy
from pathlib import Path


def test_the_surface_is_pinned(monkeypatch):
    folder = Path(__file__).parents[2] / "bindings/python/tests"
    monkeypatch.syspath_prepend(folder)
    surface = runpy.run_path(folder / "python_surface.py")
    assert (problem := surface["check"](surface["ADAPTER_PINS"], adapters=True)) is None, problem
