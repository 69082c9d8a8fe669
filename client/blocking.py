"""How one `async` method serves both clients.

`AsyncClient` awaits it. `Client` runs it over a wire that blocks, so it never suspends and needs no event loop.
"""

import sys
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Coroutine, Generator, Iterator
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

P = ParamSpec("P")
T = TypeVar("T")
B = TypeVar("B", bound="Blocking")
Sync = TypeVar("Sync")
Async = TypeVar("Async")


class Blocking:
    """A client whose methods return results. They run on `_calls`, where they can await each other."""

    _calls: object


class ClientMethod(Generic[P, Sync, Async]):
    def __init__(self, method: Callable[Concatenate[Any, P], Async]) -> None:
        @wraps(method)
        def blocking(client: Blocking, /, *arguments: P.args, **options: P.kwargs) -> Any:
            started: Any = method(client._calls, *arguments, **options)
            return _each(started) if isinstance(started, AsyncGenerator) else _result(started)

        self._method, self._blocking = method, blocking

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, Sync]: ...
    @overload
    def __get__(self, client: None, owner: type[B]) -> Callable[Concatenate[B, P], Sync]: ...
    @overload
    def __get__(self, client: object, owner: type) -> Callable[P, Async]: ...
    def __get__(self, client: object, owner: type) -> Any:
        function: Any = self._blocking if issubclass(owner, Blocking) else self._method
        return function.__get__(client, owner)


_Method = Callable[Concatenate[Any, P], T]


@overload
def call(method: _Method[P, Coroutine[Any, Any, T]]) -> ClientMethod[P, T, Coroutine[Any, Any, T]]: ...
@overload
def call(method: _Method[P, AsyncGenerator[T]]) -> ClientMethod[P, Generator[T], AsyncGenerator[T]]: ...
@overload
def call(method: _Method[P, AsyncIterator[T]]) -> ClientMethod[P, Iterator[T], AsyncIterator[T]]: ...
def call(method: Any) -> Any:
    """Marks each public method. It is `async`, or it returns an asynchronous generator, as `each` does."""
    return ClientMethod(method)


def _result(awaitable: Awaitable[T]) -> T:
    try:
        awaitable.__await__().send(None)
    except StopIteration as finished:
        result: T = finished.value
        return result
    raise RuntimeError("a method of the client awaited something other than its wire")


def _each(items: AsyncGenerator[T]) -> Generator[T]:
    try:
        while True:
            yield _next(items)
    except StopAsyncIteration:
        return
    finally:
        _result(items.aclose())


def _next(items: AsyncGenerator[T]) -> T:
    """An event loop of this thread would adopt the generator, and cut the list short when the loop ends."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, None)
    try:
        return _result(anext(items))
    finally:
        sys.set_asyncgen_hooks(*hooks)
