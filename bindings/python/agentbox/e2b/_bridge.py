"""Each operation is written once, as a coroutine over either kind of sandbox.

Over a blocking sandbox it never suspends, so `block` can run it with no event loop.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, ParamSpec, TypeAlias, TypeVar, cast

import agentbox

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., object])

Box: TypeAlias = agentbox.Sandbox | agentbox.AsyncSandbox
Callback: TypeAlias = Callable[[T], object] | None


async def settled(outcome: Awaitable[T] | T) -> T:
    """Give what a call returned, once it has been awaited if it needs to be."""
    return cast(T, await outcome if inspect.isawaitable(outcome) else outcome)


def block(operation: Coroutine[Any, Any, T]) -> T:
    """Run an operation on a blocking sandbox to its end."""
    try:
        operation.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    operation.close()
    raise TypeError("an asynchronous argument takes an AsyncSandbox")


def _publish(method: F, operation: Callable[..., object]) -> F:
    functools.update_wrapper(method, operation)
    method.__name__ = method.__qualname__ = operation.__name__.lstrip("_")
    return method


def blocking(operation: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """Make an operation into an ordinary method."""

    def method(*args: P.args, **kwargs: P.kwargs) -> T:
        return block(operation(*args, **kwargs))

    return _publish(method, operation)


def awaitable(
    operation: Callable[P, Coroutine[Any, Any, T]],
) -> Callable[P, Coroutine[Any, Any, T]]:
    """Make an operation into a coroutine method."""

    async def method(*args: P.args, **kwargs: P.kwargs) -> T:
        return await operation(*args, **kwargs)

    return _publish(method, operation)


def check_callbacks(box: Box, **callbacks: Callback[Any]) -> None:
    """Refuse a coroutine function where no loop would run it."""
    for name, callback in callbacks.items():
        if isinstance(box, agentbox.Sandbox) and inspect.iscoroutinefunction(callback):
            raise TypeError(f"{name} is asynchronous, which takes an AsyncSandbox")
