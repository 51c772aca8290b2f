"""Threads and locks that a forked child does not inherit, so that forking stays safe."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from contextvars import copy_context
from functools import cache
from itertools import islice
from threading import RLock
from typing import Any
from weakref import WeakKeyDictionary

_LOCKS: WeakKeyDictionary[object, RLock] = WeakKeyDictionary()


@cache
def _pool() -> futures.ThreadPoolExecutor:
    """Return the shared pool, which starts a thread only if none is idle: waking one takes a sixth of the time."""
    return futures.ThreadPoolExecutor(2**16, "tallybayes")


def _submit[Result](work: Callable[..., Result], *arguments: Any) -> futures.Future[Result]:
    """Start work on another thread, in the caller's context. Once Python is shutting down, do it on this one."""
    try:
        return _pool().submit(copy_context().run, work, *arguments)
    except RuntimeError as error:
        if "shutdown" not in str(error):
            raise
    done = futures.Future[Result]()
    done.set_result(work(*arguments))
    return done


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_LOCKS.clear)
    os.register_at_fork(after_in_child=_pool.cache_clear)


def lock_of(owner: object) -> RLock:
    """Return an object's lock, which is kept outside it so that the object still copies and pickles."""
    return _LOCKS.setdefault(owner, RLock())


def thread_count(n_jobs: int | None) -> int:
    """Return how many threads to use. A positive `n_jobs` is a count; None and -1 mean all cores, -2 all but one."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    cores = os.process_cpu_count() or 1
    share = os.environ.get("OMP_NUM_THREADS", "")  # joblib and Dask tell a worker its share this way
    if share.isdecimal():
        cores = min(cores, int(share))
    return max(1, cores + 1 + (n_jobs or -1))


def run_in_threads[Item, Result](
    work: Callable[[Sequence[Item]], Result], items: Sequence[Item], n_jobs: int | None
) -> list[Result]:
    """Give each thread one run of consecutive items, and return the results in order."""
    count = min(len(items), thread_count(n_jobs)) if len(items) > 1 else 1
    if count == 1:
        return [work(items)]
    runs = [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]
    others = [_submit(work, run) for run in runs[1:]]
    try:
        return [work(runs[0]), *(other.result() for other in others)]
    except BaseException:
        futures.wait(others)
        raise


def map_in_threads[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> list[Result]:
    """Return the result of `work` on each item, in order. Each thread takes the next item when it is free."""
    results: dict[int, Result] = {}
    waiting = iter(list(enumerate(items)))  # a list's iterator hands each out once, also to several threads
    run_in_threads(lambda _: results.update((index, work(item)) for index, item in waiting), items, n_jobs)
    return [results[index] for index in range(len(items))]


def read_ahead[Item](items: Iterable[Item]) -> Iterator[Item]:
    """Yield the items, making each on another thread while the one before it is in use."""
    waiting = iter(items)

    def fetch() -> list[Item]:
        return list(islice(waiting, 1))  # empty at the end

    coming = _submit(fetch)
    try:
        while found := coming.result():
            coming = _submit(fetch)
            yield found.pop()
    finally:
        futures.wait([coming])
