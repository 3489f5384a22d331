"""Where independent pieces of work run: in this process, unless a flow has lent its workers."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Mapper = Callable[[Callable[[Any], Any], list[Any]], list[Any]]

_lent: ContextVar[Mapper | None] = ContextVar("fairgate_workers", default=None)


@contextmanager
def using_workers(mapper: Mapper) -> Iterator[None]:
    token = _lent.set(mapper)
    try:
        yield
    finally:
        _lent.reset(token)


def has_workers() -> bool:
    return _lent.get() is not None


def spread(work: Callable[[Item], Result], items: Iterable[Item], *, threads: int = 1) -> list[Result]:
    """`work` on each item, in order. It may run on another machine, or twice: keep it picklable and pure."""
    if mapper := _lent.get():
        return mapper(work, list(items))
    if threads == 1:
        return [work(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))
