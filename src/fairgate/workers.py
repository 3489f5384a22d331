"""Where independent pieces of work run: in this process, unless a flow has lent its workers."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from threading import RLock
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Mapper = Callable[[Callable[[Any], Any], list[Any]], list[Any]]

_lent: ContextVar[Mapper | None] = ContextVar("fairgate_workers", default=None)
_limiting = RLock()


@contextmanager
def one_thread_each() -> Iterator[None]:
    """For the numerical libraries. The limit is the process's, so threads that set it take turns."""
    from threadpoolctl import threadpool_limits

    with _limiting, threadpool_limits(1):
        yield


@contextmanager
def using_workers(mapper: Mapper) -> Iterator[None]:
    token = _lent.set(mapper)
    try:
        yield
    finally:
        _lent.reset(token)


def has_workers() -> bool:
    return _lent.get() is not None


def parallel_map(work: Callable[[Item], Result], items: Iterable[Item], *, threads: int = 1) -> list[Result]:
    """`work` on each item, in order. It may run on another machine, or twice: keep it picklable and pure."""
    if mapper := _lent.get():
        return mapper(work, list(items))
    if threads == 1:
        return [work(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        futures = [pool.submit(copy_context().run, work, item) for item in items]
        return [future.result() for future in futures]
