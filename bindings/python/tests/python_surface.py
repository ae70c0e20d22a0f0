#!/usr/bin/env python3
"""Compares what programs can import and call with a file of pins.

A break fails. So does an addition, until --write has pinned it.
"""

import abc
import argparse
import ast
import enum
import functools
import importlib
import inspect
import pkgutil
import re
import sys
import typing
from pathlib import Path

import agentbox
from agentbox._made import Made
from agentbox._waiting import Wait
from agentbox.e2b import _commands, _files, _handles
from python_types import evaluate, keeps_type, spell_type

HERE = Path(__file__).resolve().parent
PINS = HERE / "surface.txt"
ADAPTER_PINS = HERE.parents[2] / "tests/frameworks/surface.txt"
PREAMBLE = "# The public Python surface. After an addition, rewrite it with:\n#   {}\n"

# These can be imported only beside their frameworks.
ADAPTERS = {"deepagents", "inspect_ai", "mcp", "openai_agents", "ray", "smolagents"}
PROTOCOLS = {
    f"__{name}__"
    for name in (
        *("init", "call", "enter", "exit", "aenter", "aexit", "await"),
        *("iter", "next", "aiter", "anext", "len", "getitem"),
    )
}
# Programs get these from calls and can't import them, so only their members are promised.
UNEXPORTED = {
    "agentbox.e2b": (
        *(_commands.Commands, _commands.AsyncCommands, _files.Filesystem, _files.AsyncFilesystem),
        *(_files.FileStreamReader, _files.AsyncFileStreamReader),
    )
}
NEVER_CONSTRUCTED = {
    _handles.CommandHandle,
    _handles.AsyncCommandHandle,
    *UNEXPORTED["agentbox.e2b"],
}
KEYWORD_SETS = agentbox.SandboxOptions, agentbox.CommandOptions, agentbox.CodeOptions
LITERALS = type(None), bool, int, float, str, bytes
Parameter = inspect.Parameter


def public_modules(adapters):
    found = {each.name for each in pkgutil.iter_modules(agentbox.__path__) if each.name[0] != "_"}
    names = sorted(found & ADAPTERS if adapters else found - ADAPTERS)
    modules = [importlib.import_module(f"agentbox.{name}") for name in names]
    return modules if adapters else [agentbox, *modules]


def is_ours(kind):
    return kind.__module__.split(".")[0] == "agentbox"


def spell_keywords(function, parameter):
    """`**options: Unpack[X]` is spelt as the exported set that X holds, and X's other keys."""
    unpacked = re.fullmatch(r"Unpack\[(\w+)]", str(parameter.annotation))
    if not unpacked:
        return [parameter.replace(name="keywords")]
    keys = set(inspect.unwrap(function).__globals__[unpacked[1]].__annotations__)
    held = next((each for each in KEYWORD_SETS if keys >= set(each.__annotations__)), None)
    others = sorted(keys - set(held.__annotations__ if held else ()))
    named = [Parameter(key, Parameter.KEYWORD_ONLY, default=None) for key in others]
    return [*named, parameter.replace(name=held.__name__ if held else "keywords")]


def as_literal(default):
    plain = default is Parameter.empty or type(default) in LITERALS
    return default if plain else re.sub(r" at 0x\w+", "", repr(default))


def spell_return(function):
    """A method that is made from Steps[T] returns T."""
    function = inspect.unwrap(function)
    if function.__name__ == "__init__" or "return" not in function.__annotations__:
        return ""
    kind = evaluate(function.__annotations__["return"], function.__globals__)
    if typing.get_args(kind)[:1] == (Wait,):
        kind = typing.get_args(kind)[-1]
    return f" -> {spell_type(kind, function.__globals__)}"


def spell_function(function, skip=0):
    parameters = []
    for each in list(inspect.signature(function).parameters.values())[skip:]:
        if each.kind == Parameter.VAR_KEYWORD:
            parameters += spell_keywords(function, each)
        else:
            parameters.append(each.replace(default=as_literal(each.default)))
    bare = inspect.Signature([each.replace(annotation=Parameter.empty) for each in parameters])
    form = "async" if inspect.iscoroutinefunction(function) else "def"
    return f"{form} {bare}{spell_return(function)}"


def spell_member(member):
    if isinstance(member, classmethod | staticmethod):
        return "class " + spell_function(member.__func__, isinstance(member, classmethod))
    if isinstance(member, property | functools.cached_property):
        return "attribute" + spell_return(getattr(member, "fget", None) or member.func)
    return spell_function(member, skip=1) if inspect.isfunction(member) else "attribute"


def spell_field(kind, name):
    """A TypedDict has its bases' keys as its own, and a quoted one remembers its module."""
    annotation = inspect.get_annotations(kind)[name]
    module = getattr(annotation, "__forward_module__", None) or kind.__module__
    return spell_type(annotation, vars(sys.modules[module]))


def only_refuses(member):
    """So that making it work is an addition."""
    return member is Made.__init__ or type(member).__module__ == "agentbox.e2b._unsupported"


def read_keys(kind):
    return {
        key: f"{'required ' * (key in kind.__required_keys__)}key -> {spell_field(kind, key)}"
        for key in kind.__annotations__
    }


def read_members(kind):
    if typing.is_typeddict(kind):
        return read_keys(kind)
    members, declarers = {}, {}
    for base in filter(is_ours, reversed(kind.__mro__)):
        declarers |= dict.fromkeys(inspect.get_annotations(base), base)
        members |= dict.fromkeys(inspect.get_annotations(base)) | dict(vars(base))
    if kind in NEVER_CONSTRUCTED:
        del members["__init__"]
    spelt = {
        name: spell_member(member)
        for name, member in members.items()
        if (name[0] != "_" or name in PROTOCOLS) and not only_refuses(member)
    }
    for name in declarers:
        if spelt.get(name) == "attribute":
            spelt[name] += f" -> {spell_field(declarers[name], name)}"
    if issubclass(kind, enum.Enum):
        spelt |= {name: f"member {member.value!r}" for name, member in kind.__members__.items()}
    return spelt


def read_bases(kind, module):
    for base in kind.__mro__[1:-1]:
        if base in (abc.ABC, typing.Generic):  # how it is built, and no promise
            continue
        if not is_ours(base):
            yield f"{base.__module__.split('.')[0]}.{base.__name__}"
        elif any(base.__name__ in home.__all__ for home in (module, agentbox)):
            yield base.__name__


def read_surface(modules):
    surface = {}
    for module in modules:
        values = {name: getattr(module, name) for name in module.__all__}
        values |= {kind.__name__: kind for kind in UNEXPORTED.get(module.__name__, ())}
        for name, value in values.items():
            key = f"{module.__name__}.{name}"
            if not inspect.isclass(value):
                surface[key] = spell_function(value) if callable(value) else "attribute"
                continue
            surface[key] = "class"
            surface |= {f"{key} < {base}": "base" for base in sorted(read_bases(value, module))}
            surface |= {f"{key}.{each}": text for each, text in sorted(read_members(value).items())}
    return surface


def parse_parameters(text):
    """Give each one's position, whether a call can name it, and its default."""
    given = ast.parse(f"def f{text[text.index('(') :]}: pass").body[0].args
    placed = given.posonlyargs + given.args
    defaults = [None] * (len(placed) - len(given.defaults)) + given.defaults + given.kw_defaults
    parameters = {
        each.arg: (
            placed.index(each) if each in placed else None,
            each not in given.posonlyargs,
            default and ast.unparse(default),
        )
        for each, default in zip(placed + given.kwonlyargs, defaults, strict=True)
    }
    if given.vararg:
        parameters["*"] = (len(placed), False, "()")
    if given.kwarg:
        parameters[f"**{given.kwarg.arg}"] = (None, True, "{}")
    return parameters


def objection_to_signature(old, new):
    for name, (position, named, default) in old.items():
        if name not in new:
            return f"has lost {name}"
        new_position, new_named, new_default = new[name]
        if position not in (None, new_position) or named > new_named:
            return f"takes {name} in another way"
        if default not in (None, new_default):
            return f"has another default for {name}"
    needed = [name for name in new if name not in old and new[name][2] is None]
    return f"now needs {needed[0]}" if needed else None


def objection(key, old, new):
    """Why a program written against `old` would break on this difference, or None."""
    if key not in new:
        return "is gone"
    if key not in old:
        is_needed = new[key].startswith("required key") and key.rpartition(".")[0] in old
        return "is new, and required" if is_needed else None
    (was, _, old_type), (now, _, new_type) = (each[key].partition(" -> ") for each in (old, new))
    if not keeps_type(old_type, new_type, is_given=was.endswith("key")):
        return f"had the type '{old_type}' and has '{new_type}'"
    if was == now:
        return None
    if "(" not in was or was.partition("(")[0] != now.partition("(")[0]:
        return f"was '{was}' and is '{now}'"
    return objection_to_signature(parse_parameters(was), parse_parameters(now))


def compare(old, new):
    additions, breaks = [], []
    for key in old | new:
        if old.get(key) == new.get(key):
            continue
        if why := objection(key, old, new):
            breaks.append(f"BREAK: {key} {why}")
        else:
            additions.append(f"addition: {key}: {new[key]}")
    return additions, breaks


def read_pins(path):
    lines = path.read_text().splitlines()
    return dict(line.split(": ", 1) for line in lines if not line.startswith("#"))


def rewrite_command(adapters):
    python = "build/frameworks/bin/python" if adapters else "build/venv/bin/python"
    return (
        "PYTHONPATH=bindings/python AGENTBOX_LIBRARY=build/stage/lib/libagentbox.so "
        f"{python} bindings/python/tests/python_surface.py --write{' --adapters' * adapters}"
    )


def write_pins(path, surface, adapters):
    lines = "".join(f"{key}: {text}\n" for key, text in surface.items())
    path.write_text(PREAMBLE.format(rewrite_command(adapters)) + lines)


def check(path, adapters=False, write=False):
    """Give what differs from the pins, or None. Writing takes in additions, never a break."""
    surface = read_surface(public_modules(adapters))
    additions, breaks = compare(read_pins(path), surface)
    if breaks:
        return "\n".join([*breaks, "Programs that work today would break. Undo it."])
    if write:
        write_pins(path, surface, adapters)
    elif additions:
        return "\n".join([*additions, f"If these are meant, run: {rewrite_command(adapters)}"])
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adapters", action="store_true", help="those that need a framework")
    parser.add_argument("--write", action="store_true", help="take in additions, never a break")
    given = parser.parse_args()
    sys.exit(check(ADAPTER_PINS if given.adapters else PINS, given.adapters, given.write))


if __name__ == "__main__":
    main()
