"""The one thread pool. Decoders and compiled models release the interpreter lock."""

import collections
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from cxr_jax.errors import BadImage

_MAX_THREADS = 32
_AHEAD_PER_THREAD = 16


def usable_cores() -> int:
    """The cores that this process may use, which under a scheduler are not all the machine's."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def ordered_map[T, U](
    function: Callable[[T], U], items: Iterable[T], threads: int = 0, ahead: int = 0
) -> Iterator[U]:
    """`function` of each item, in order, working at most `ahead` items ahead of the reader.

    `Executor.map` has such a bound only from Python 3.14, which GPU hosts lack.
    """
    threads = threads or min(usable_cores(), _MAX_THREADS)
    ahead = ahead or _AHEAD_PER_THREAD * threads
    pending: collections.deque[Future[U]] = collections.deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def map_images[T, U](function: Callable[[T], U], images: Iterable[T]) -> Iterator[U | BadImage]:
    """As `ordered_map`, with a bad image's error in place of its result."""

    def attempt(image: T) -> U | BadImage:
        try:
            return function(image)
        except BadImage as error:
            # These would keep the decoder's pixels alive.
            error.__cause__ = error.__context__ = None
            return error.with_traceback(None)

    return ordered_map(attempt, images)
