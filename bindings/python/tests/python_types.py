"""Spells annotations for the pins, and compares them.

Aliases are written out and unions sorted, so the text depends on neither private names nor
Python's version.
"""

import ast
import logging
import types
import typing

# What the package imports only for type checkers.
UNIMPORTED = {"logging": logging, "Self": type("Self", (), {})}
CONSTANTS = {None: "None", type(None): "None", ...: "..."}


def evaluate(annotation, scope):
    if isinstance(annotation, typing.ForwardRef):
        annotation = annotation.__forward_arg__
    if not isinstance(annotation, str):
        return annotation
    return evaluate(eval(annotation, UNIMPORTED | scope), scope)


def spell_name(kind):
    if isinstance(kind, typing.TypeVar):
        return "TypeVar"
    if kind.__name__[0] == "_" and typing.Protocol in kind.__bases__:
        return f"Protocol[{', '.join(sorted(name for name in vars(kind) if name[0] != '_'))}]"
    if kind.__module__.startswith("agentbox.") and kind.__name__.lstrip("_").startswith("Base"):
        return " | ".join(sorted(map(spell_name, kind.__subclasses__())))
    return kind.__name__


def spell_type(annotation, scope):
    """`scope` has the globals of the module that the annotation is in."""
    kind = evaluate(annotation, scope)
    if isinstance(kind, list):
        return f"[{', '.join(spell_type(each, scope) for each in kind)}]"
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if not arguments:
        return CONSTANTS.get(kind) or spell_name(kind)
    if origin is typing.Literal:
        return f"Literal[{', '.join(sorted(map(repr, arguments)))}]"
    parts = [spell_type(each, scope) for each in arguments]
    if origin in (typing.Union, types.UnionType):
        return " | ".join(sorted(set(parts)))
    return f"{spell_name(origin)}[{', '.join(parts)}]"


def alternatives(node):
    if isinstance(node, ast.BinOp):
        return alternatives(node.left) + alternatives(node.right)
    return [node]


def arguments_of(node):
    inner = node.slice if isinstance(node, ast.Subscript) else node
    return inner.elts if isinstance(inner, ast.Tuple | ast.List) else [inner]


def has_grown(old, new):
    """Whether `new` is `old`, but for more members in its Literals."""
    if isinstance(old, ast.BinOp) and isinstance(new, ast.BinOp):
        was, now = alternatives(old), alternatives(new)
    elif isinstance(old, ast.Subscript) and isinstance(new, ast.Subscript):
        was, now = arguments_of(old), arguments_of(new)
        if old.value.id != new.value.id:
            return False
        if old.value.id == "Literal":
            return set(map(ast.unparse, was)) <= set(map(ast.unparse, now))
    else:
        return ast.unparse(old) == ast.unparse(new)
    return len(was) == len(now) and all(map(has_grown, was, now))


def keeps_type(old, new, is_given):
    """What a program gives may also take more types. What it gets may not."""
    if not old or not new:
        return not old
    was, now = (ast.parse(text, mode="eval").body for text in (old, new))
    if not is_given:
        return has_grown(was, now)
    return all(any(has_grown(a, b) for b in alternatives(now)) for a in alternatives(was))
