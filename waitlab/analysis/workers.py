"""More cores and more machines, both as a `concurrent.futures` executor, and a progress bar."""

import itertools
import signal
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, TypeVar

from waitlab.errors import WaitlabError

K = TypeVar("K")
T = TypeVar("T")

Progress = bool | Callable[[int, int], object] | None
_IN_FLIGHT = 512  # tasks submitted and not yet collected
_CONNECT_SECONDS = 10


def cores() -> int:
    import loky

    return int(loky.cpu_count())


def pool(jobs: int, scheduler: Any = None) -> AbstractContextManager[futures.Executor]:
    """A Dask cluster if `scheduler` is a client, a cluster or an address, else `jobs` local processes."""
    return _local_processes(jobs) if scheduler is None else _cluster(scheduler)


@contextmanager
def _local_processes(jobs: int) -> Iterator[futures.Executor]:
    """Loky's, because the standard library's either fork a threaded kernel or run the user's script again."""
    import loky

    # An interrupt reaches the whole process group, and is for the parent alone to act on.
    executor = loky.ProcessPoolExecutor(
        jobs, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)
    )
    try:
        yield executor
    except loky.BrokenProcessPool:
        raise WaitlabError(
            "a worker process died, perhaps for want of memory; try again with fewer jobs"
        ) from None
    finally:
        executor.shutdown(kill_workers=True)


@contextmanager
def _cluster(scheduler: Any) -> Iterator[futures.Executor]:
    """Dask itself runs a lost worker's tasks again."""
    try:
        import distributed
    except ImportError:
        raise WaitlabError("a scheduler needs Dask: pip install 'waitlab[dask]'") from None
    dask: Any = distributed
    with ExitStack() as stack:
        client = scheduler
        if not isinstance(scheduler, dask.Client):
            try:
                client = stack.enter_context(
                    dask.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
                )
            except (OSError, ValueError, TypeError) as error:
                raise WaitlabError(f"cannot reach the Dask scheduler at {scheduler}: {error}") from None
        executor = client.get_executor(pure=False)
        stack.callback(executor.shutdown, wait=False)
        try:
            yield executor
        except dask.KilledWorker:
            raise WaitlabError(
                "the same file killed several Dask workers, perhaps for want of memory"
            ) from None


def as_finished(
    executor: futures.Executor, calls: Iterable[tuple[K, Callable[[], T]]]
) -> Iterator[tuple[K, T]]:
    """Each call's key and result, as they come. Calls are taken from `calls` only as there is room."""
    waiting = iter(calls)
    running: dict[futures.Future[T], K] = {}
    while True:
        for key, call in itertools.islice(waiting, _IN_FLIGHT - len(running)):
            running[executor.submit(call)] = key
        if not running:
            return
        for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
            yield running.pop(future), future.result()


def in_order(executor: futures.Executor, calls: Iterable[Callable[[], T]]) -> Iterator[T]:
    early: dict[int, T] = {}
    due = 0
    for position, result in as_finished(executor, enumerate(calls)):
        early[position] = result
        while due in early:
            yield early.pop(due)
            due += 1


@contextmanager
def progress_bar(total: int, progress: Progress) -> Iterator[Callable[[], object]]:
    """Gives what to call after each file. By default a terminal or notebook shows a bar after a second."""
    if progress is None or progress is True:
        from tqdm.auto import tqdm

        shown: dict[str, Any] = {} if progress else {"delay": 1, "disable": None}
        with tqdm(total=total, desc="sweep", unit=" files", leave=False, **shown) as bar:
            yield bar.update
    else:
        done = itertools.count(1)
        yield lambda: progress(next(done), total) if progress else None
