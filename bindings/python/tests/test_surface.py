"""The public surface is the one that was released, and the check of it can fail."""

import dataclasses
import enum
import re
import shutil
from typing import Literal

import pytest

import agentbox
import agentbox.e2b
import python_surface as surface


def test_the_surface_is_pinned():
    assert (problem := surface.check(surface.PINS)) is None, problem


def test_values_take_only_keywords_so_that_they_can_grow():
    values = {
        name for name in agentbox.__all__ if dataclasses.is_dataclass(getattr(agentbox, name))
    }
    assert "Result" in values
    for name in values - {"Mount", "Host"}:
        assert all(field.kw_only for field in dataclasses.fields(getattr(agentbox, name))), name


@pytest.mark.parametrize("name", ["Process", "Changes", "AsyncProcess", "AsyncReader"])
def test_what_a_sandbox_gives_cannot_be_made_directly(name):
    with pytest.raises(TypeError, match=f"{name} can't be made directly; use a sandbox's"):
        getattr(agentbox, name)()


@pytest.fixture
def pins(tmp_path):
    return shutil.copy(surface.PINS, tmp_path / "pins")


def grown(kind, **default):
    more = [("more", int, dataclasses.field(**default))]
    made = dataclasses.make_dataclass("Grown", more, bases=(kind,), frozen=True, kw_only=True)
    made.__module__ = kind.__module__
    return made


async def resize(self, rows, columns) -> None: ...


def returning(kind, function):
    function.__annotations__["return"] = kind
    return function


RENUMBERED = enum.Enum("FileType", {"FILE": 1}, module="agentbox.e2b")
ORPHAN = type("PolicyError", (agentbox.SandboxError,), {"__module__": "agentbox"})


@pytest.mark.parametrize(
    ("target", "value", "verdict"),
    [
        ("__all__", agentbox.__all__[1:], f"BREAK: agentbox.{agentbox.__all__[0]} is gone"),
        ("PolicyError", ORPHAN, "BREAK: agentbox.PolicyError < builtins.ValueError is gone"),
        ("e2b.FileType", RENUMBERED, "BREAK: agentbox.e2b.FileType.FILE was"),
        ("Copied", grown(agentbox.Copied), "BREAK: agentbox.Copied.__init__ now needs more"),
        ("Process.resize", resize, "BREAK: agentbox.Process.resize was 'def"),
        (
            "Process.resize",
            returning(None, lambda self, columns, rows: 0),
            "BREAK: .* takes rows in another way",
        ),
        (
            "Process.resize",
            returning(None, lambda self, rows, *, columns: 0),
            "BREAK: .* columns in another way",
        ),
        (
            "Process.resize",
            returning(None, lambda self, rows, columns, /: 0),
            "BREAK: .* rows in another way",
        ),
        (
            "Process.resize",
            returning(None, lambda self, rows, width: 0),
            "BREAK: .* has lost columns",
        ),
        (
            "Result.summary",
            returning(str, lambda self, limit=100: 0),
            "BREAK: .* another default for limit",
        ),
        (
            "Result.summary",
            returning(str, lambda self, limit: 0),
            "BREAK: .* another default for limit",
        ),
        ("doctor", returning(agentbox.Diagnosis, lambda: 0), r"BREAK: .* lost \*\*SandboxOptions"),
        (
            "Process.resize",
            returning(int, lambda self, rows, columns: 0),
            "type 'None' and has 'int'",
        ),
        ("Process.resize", lambda self, rows, columns: 0, "type 'None' and has ''"),
        ("Result.stdout_text", property(returning(bytes, lambda self: 0)), "'str' and has 'bytes'"),
        ("e2b._files.Filesystem.exists", None, "BREAK: agentbox.e2b.Filesystem.exists"),
    ],
)
def test_a_break_fails_and_is_never_written(target, value, verdict, monkeypatch, pins):
    monkeypatch.setattr(f"agentbox.{target}", value)
    assert re.search(verdict, surface.check(pins, write=True))
    assert pins.read_text() == surface.PINS.read_text()


@pytest.mark.parametrize(
    ("target", "value", "verdict"),
    [
        ("Copied", grown(agentbox.Copied, default=0), "addition: agentbox.Copied.more"),
        (
            "Process.resize",
            returning(None, lambda self, rows, columns=80, depth=1: 0),
            "addition: .*depth=1",
        ),
        ("Pool.drain", lambda self: 0, r"addition: agentbox.Pool.drain: def \(\)"),
    ],
)
def test_an_addition_fails_until_written_and_is_then_protected(target, value, verdict, pins):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(f"agentbox.{target}", value, raising=False)
        assert re.search(verdict, surface.check(pins))
        assert surface.check(pins, write=True) is None
        assert surface.check(pins) is None
    assert "BREAK" in surface.check(pins)


@pytest.mark.parametrize(
    ("owner", "old", "new", "verdict"),
    [
        (agentbox.Copied, int, str, "BREAK"),
        (agentbox.Copied, int, int | None, "BREAK"),
        (agentbox.Copied, list[int], set[int], "BREAK"),
        (agentbox.Copied, Literal["a", "b"], Literal["a", "c"], "BREAK"),
        (agentbox.Copied, Literal["b"] | None, Literal["a", "b"] | None, "addition"),
        (agentbox.Copied, tuple[Literal["a"], ...], tuple[Literal["a", "b"], ...], "addition"),
        (agentbox.CodeOptions, int | str, int, "BREAK"),
        (agentbox.CodeOptions, int, int | str, "addition"),
    ],
)
def test_the_type_of_a_field_or_a_key_is_pinned(owner, old, new, verdict, monkeypatch, pins):
    monkeypatch.setitem(owner.__annotations__, "more", old)
    assert surface.check(pins, write=True) is None
    monkeypatch.setitem(owner.__annotations__, "more", new)
    assert f"{verdict}: agentbox.{owner.__name__}.more" in surface.check(pins)


def test_a_keyword_that_is_dropped_is_a_break(monkeypatch):
    monkeypatch.delitem(agentbox.SandboxOptions.__annotations__, "cpus")
    assert "BREAK: agentbox.SandboxOptions.cpus is gone" in surface.check(surface.PINS)
