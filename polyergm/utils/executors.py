"""Handing work to an executor, so that no result depends on where or when it was computed."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, wait
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from threading import Event, Lock
from typing import Any, Self
from uuid import uuid4

from polyergm.errors import InputError
from polyergm.utils.formatting import format_label

# Sending a task to a cluster takes some milliseconds.
_TARGET_CHUNK_SECONDS = 0.2
_MAX_CHUNK_SIZE = 256
_INITIAL_PENDING_LIMIT = 32
_MAX_PENDING_LIMIT = 256
_POLL_SECONDS = 0.1


class SerialExecutor(Executor):
    """An executor that makes each call immediately, in the submitting thread."""

    def submit[Result](
        self, call: Callable[..., Result], /, *args: Any, **kwargs: Any
    ) -> Future[Result]:
        future = Future[Result]()
        future.set_result(call(*args, **kwargs))
        return future


@dataclass(frozen=True)
class _Task:
    """An opaque call, since Dask merges equal calls and searches arguments for its keys."""

    call: Callable[[], Any]

    def __call__(self) -> Any:
        return self.call()

    def __dask_tokenize__(self) -> str:
        return uuid4().hex


@dataclass
class CancellationToken:
    """The state that the threads of one job share. A task in another process gets a new one."""

    report_progress: Callable[[int], Any] = int
    cancel_event: Event = field(default_factory=Event)
    lock: Lock = field(default_factory=Lock)

    def raise_if_cancelled(self) -> None:
        if self.cancel_event.is_set():
            raise KeyboardInterrupt

    def __reduce__(self) -> tuple[Any, ...]:
        return CancellationToken, ()


class TaskGroup:
    """The tasks of one job. Leaving the context cancels the pending ones and sets the token.

    With no executor, the tasks run in the calling thread.
    """

    def __init__(self, executor: Any = None) -> None:
        self._executor = validate_executor(executor)
        self.cancellation_token = CancellationToken()
        self._pending: set[Future[Any]] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.cancellation_token.cancel_event.set()
        for future in self._pending:
            future.cancel()

    def submit[Result](self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        future = self._executor.submit(_Task(partial(function, *arguments)))
        self._pending.add(future)
        return future

    def wait_for_result[Result](self, future: Future[Result]) -> Result:
        """Return the result. It polls, because on some systems Ctrl-C cannot end a long wait."""
        while not future.done():
            wait([future], _POLL_SECONDS)
        self._pending.remove(future)
        return future.result()

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Yield the results in order. Items are consumed lazily, and fast ones go in chunks."""
        if isinstance(self._executor, SerialExecutor):
            yield from map(function, items)
            return
        remaining_items = iter(items)
        chunk_size = 1
        pending_limit = _INITIAL_PENDING_LIMIT
        futures = deque[Future[tuple[list[Result], float]]]()
        while True:
            while len(futures) < pending_limit:
                chunk = list(islice(remaining_items, chunk_size))
                if not chunk:
                    break
                futures.append(self.submit(_time_chunk, function, chunk))
            if not futures:
                return
            results, seconds = self.wait_for_result(futures.popleft())
            target_size = int(len(results) * _TARGET_CHUNK_SECONDS / max(seconds, 1e-6))
            chunk_size = max(min(target_size, 2 * chunk_size, _MAX_CHUNK_SIZE), 1)
            pending_limit = min(pending_limit + 1, _MAX_PENDING_LIMIT)
            yield from results


def _time_chunk[Item, Result](
    function: Callable[[Item], Result], chunk: list[Item]
) -> tuple[list[Result], float]:
    """Return the results for a chunk of items, and the seconds that they took."""
    start = time.perf_counter()
    return list(map(function, chunk)), time.perf_counter() - start


def validate_executor(executor: Any) -> Executor:
    """Return an Executor for None, an executor or a Dask client."""
    if executor is None:
        return SerialExecutor()
    if isinstance(executor, type) or not hasattr(executor, "submit"):
        raise InputError(
            "executor must be an executor such as ProcessPoolExecutor(), or a Dask client, got "
            f"{format_label(repr(executor))}."
        )
    return executor.get_executor() if hasattr(executor, "get_executor") else executor
