"""agentbox.e2b against the published SDK, which is only inspected, and so never connects."""

import dataclasses
import enum
import inspect
import json
import re
import subprocess
import sys
from operator import attrgetter
from pathlib import Path

import e2b_code_interpreter as theirs
import pytest
from e2b.sandbox_async.commands.command import Commands as AsyncCommands
from e2b.sandbox_async.filesystem.filesystem import Filesystem as AsyncFilesystem
from e2b.sandbox_sync.commands.command import Commands
from e2b.sandbox_sync.filesystem.filesystem import Filesystem

from agentbox import e2b as ours
from agentbox.e2b import _commands, _files
from agentbox.e2b._options import ApiParams

MANUAL = Path(__file__).parents[2] / "docs/integrations.md"
SECTION = MANUAL.read_text().split("\n## E2B\n")[1].split("\n## ")[0]

# The row of the manual, our class, and theirs.
CLASSES = [
    ("Sandbox", ours.Sandbox, theirs.Sandbox),
    ("Sandbox", ours.AsyncSandbox, theirs.AsyncSandbox),
    ("commands", _commands.Commands, Commands),
    ("commands", _commands.AsyncCommands, AsyncCommands),
    ("files", _files.Filesystem, Filesystem),
    ("files", _files.AsyncFilesystem, AsyncFilesystem),
    (None, ours.CommandHandle, theirs.CommandHandle),
    (None, ours.AsyncCommandHandle, theirs.AsyncCommandHandle),
]


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def table_of_unsupported():
    rows = SECTION.split("| of | not supported |\n|---|---|\n")[1].split("\n\n")[0]
    cells = [row.split("|")[1:3] for row in rows.splitlines()]
    return {owner: quoted(names) for owners, names in cells for owner in quoted(owners)}


def public(kind):
    return {name for name in dir(kind) if not name.startswith("_")}


def function_of(kind, name):
    member = inspect.getattr_static(kind, name)
    return getattr(member, "method", None) or getattr(member, "__func__", member)


def parameters(function):
    return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]


UNSUPPORTED = table_of_unsupported()
METHODS = [
    pytest.param(mine, published, name, id=f"{mine.__name__}.{name}")
    for row, mine, published in CLASSES
    for name in sorted(public(published) - set(UNSUPPORTED.get(row, ())))
    if inspect.isfunction(function_of(published, name))
]
EXCEPTIONS = [name for name in ours.__all__ if name.endswith("Exception")]
RESULTS = [name for name in ours.__all__ if not name.endswith(("Exception", "Sandbox", "Handle"))]


def test_the_manual_has_the_counts():
    counts = f"{len(METHODS)} methods, {len(RESULTS)} result types, {len(EXCEPTIONS)} exceptions"
    assert counts in SECTION


def test_every_exported_name_is_theirs():
    assert set(ours.__all__) <= public(theirs)


def test_their_packages_are_not_imported():
    code = "import sys, agentbox.e2b; print([m for m in sys.modules if m.startswith('e2b')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize(("row", "mine", "published"), CLASSES)
def test_the_members_are_theirs_and_the_manual_lists_those_that_raise(row, mine, published):
    assert public(mine) == public(published)
    raising = {name for name in public(mine) if type(getattr(mine, name)).__name__ == "Unsupported"}
    assert raising == set(UNSUPPORTED.get(row, ()))


@pytest.mark.parametrize(("mine", "published", "name"), METHODS)
def test_a_method_has_their_signature(mine, published, name):
    my_function, their_function = function_of(mine, name), function_of(published, name)
    assert parameters(my_function) == parameters(their_function)
    assert inspect.iscoroutinefunction(my_function) == inspect.iscoroutinefunction(their_function)
    assert my_function.__name__ == name


@pytest.mark.parametrize("name", ["default_template", "default_sandbox_timeout"])
def test_a_constant_is_theirs(name):
    assert getattr(ours.Sandbox, name) == getattr(theirs.Sandbox, name)


def shape(kind):
    if issubclass(kind, enum.Enum):
        return {member.name: member.value for member in kind}
    return [(f.name, f.default, f.kw_only) for f in dataclasses.fields(kind)]


@pytest.mark.parametrize("name", [*RESULTS, "CommandExitException"])
def test_a_result_type_has_their_fields(name):
    mine, published = getattr(ours, name), getattr(theirs, name)
    assert shape(mine) == shape(published)
    assert public(published) - public(mine) <= {"from_dict"}  # which reads the service's replies


@pytest.mark.parametrize("name", EXCEPTIONS)
def test_an_exception_has_their_ancestors(name):
    def ancestors(module):
        return [
            kind.__name__ for kind in getattr(module, name).__mro__ if kind.__name__ != "Generic"
        ]

    assert ancestors(ours) == ancestors(theirs)
    assert getattr(ours, name).status_code == getattr(theirs, name).status_code


@pytest.fixture(scope="module")
def sandbox():
    with ours.Sandbox.create() as made:
        yield made


def test_an_execution_reads_as_theirs_would(sandbox):
    shown = "type('Shown', (), {'_repr_html_': lambda self: '<b>', '__repr__': lambda self: 'b'})()"
    for ending in "6 * 7", "1 / 0":
        mine = sandbox.run_code(f"print('out'); display({shown}); {ending}")
        published = theirs.Execution(
            [theirs.Result(**vars(result)) for result in mine.results],
            theirs.Logs(**vars(mine.logs)),
            mine.error and theirs.ExecutionError(**vars(mine.error)),
        )
        assert mine.results[0].formats() == published.results[0].formats() == ["text", "html"]
        assert (mine.text, repr(mine)) == (published.text, repr(published))
        assert json.loads(mine.to_json()) == json.loads(published.to_json())


@pytest.mark.parametrize("row", ["Sandbox", "commands", "files"])
def test_a_listed_member_raises(sandbox, row):
    owner = sandbox if row == "Sandbox" else getattr(sandbox, row)
    for name in UNSUPPORTED[row]:
        with pytest.raises(NotImplementedError, match=name):
            getattr(owner, name)
        with pytest.raises(NotImplementedError, match=name):
            getattr(type(owner), name)("an id")


@pytest.mark.parametrize("call", [row[:-2] for row in UNSUPPORTED if row.endswith("()")])
def test_a_listed_argument_is_theirs_and_raises(sandbox, call):
    reader = sandbox.commands.run("cat", background=True, stdin=True)
    needed = {"pid": reader.pid, "files": [{"path": "a", "data": "a"}]}
    method = attrgetter(call)(sandbox)
    known = inspect.signature(method).parameters
    required = {
        p.name: needed.get(p.name, "a")
        for p in known.values()
        if p.default is p.empty and p.kind is not p.VAR_KEYWORD
    }
    for name in UNSUPPORTED[f"{call}()"]:
        assert name in known or name in theirs.ApiParams.__annotations__
        with pytest.raises(NotImplementedError, match=name):
            method(**required, **{name: False if name == "retain_output" else "something"})
    assert reader.kill()


def test_each_of_their_connection_keywords_is_accepted_or_listed():
    accepted = set(ApiParams.__annotations__)
    assert set(theirs.ApiParams.__annotations__) - set(UNSUPPORTED["create()"]) == accepted
    without_effect = quoted(re.search(r"^\| no effect.*", SECTION, re.MULTILINE)[0])
    assert accepted - set(without_effect) == {"request_timeout"}
