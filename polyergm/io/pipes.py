"""A cache for inputs that can be read only once: pipes and standard input."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_pipe_cache = ContextVar[dict[str, str] | None]("pipe_cache", default=None)


@contextmanager
def cache_pipes() -> Iterator[None]:
    """Read each pipe at most once inside the block, and keep its text in memory."""
    with _pipe_cache.set({}):
        yield


def is_rereadable(path: str | os.PathLike[str]) -> bool:
    """Return whether reading `path` leaves its text available to the next reader."""
    return _pipe_cache.get() is not None or is_regular_file(path)


def read_cached(source: Any, read_source: Callable[[Any], str]) -> str:
    """Return `read_source(source)`, from the cache if `source` is a pipe that was read before."""
    cache = _pipe_cache.get()
    if cache is None or hasattr(source, "readline") or is_regular_file(source):
        return read_source(source)
    key = "/dev/stdin" if str(source) == "-" else os.fspath(source)
    if key not in cache:
        cache[key] = read_source(source)
    return cache[key]


def is_regular_file(path: str | os.PathLike[str]) -> bool:
    return str(path) != "-" and os.path.isfile(path)  # noqa: PTH113


def is_pipe(path: str | os.PathLike[str]) -> bool:
    """Return whether `path` is standard input, or is neither a regular file nor a directory."""
    is_file = os.path.exists(path) and not os.path.isdir(path)  # noqa: PTH110, PTH112
    return str(path) == "-" or (is_file and not is_regular_file(path))
