"""More cores and more machines, both as a `concurrent.futures` executor, and a progress bar."""

import itertools
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, TypeVar

from waitlab.errors import WaitlabError

K = TypeVar("K")
T = TypeVar("T")

Progress = bool | Callable[[int, int], object] | None
IN_FLIGHT = 512  # tasks submitted and not yet collected
_CONNECT_SECONDS = 10
_WATCH_SECONDS = 0.25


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

    executor = loky.ProcessPoolExecutor(jobs, initializer=_serve, initargs=(os.getpid(),))
    try:
        yield executor
    except loky.BrokenProcessPool:
        raise WaitlabError(
            "a worker process died, perhaps for want of memory; try again with fewer jobs"
        ) from None
    finally:
        executor.shutdown(kill_workers=True)


def _serve(parent: int) -> None:
    """Start a worker. An interrupt reaches the whole process group, and is for the parent alone to act on."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """A parent that is killed cannot stop its workers, so each watches for that itself."""
    while os.getppid() == parent:
        time.sleep(_WATCH_SECONDS)
    os._exit(1)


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
                "the same kernels killed several Dask workers, perhaps for want of memory"
            ) from None


def as_finished(
    executor: futures.Executor, calls: Iterable[tuple[K, Callable[[], T]]], in_flight: int = IN_FLIGHT
) -> Iterator[tuple[K, T]]:
    """Each call's key and result, as they come. Calls are taken from `calls` only as there is room."""
    waiting = iter(calls)
    running: dict[futures.Future[T], K] = {}
    while True:
        for key, call in itertools.islice(waiting, in_flight - len(running)):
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
def progress_bar(total: int, progress: Progress) -> Iterator[Callable[[int, int], None]]:
    """Gives what to call with the kernels just finished, and with how many of them the total lacked.

    By default a terminal or a notebook shows a bar after a second.
    """
    from tqdm import tqdm

    shown: dict[str, Any] = (
        {"delay": 1, "disable": None} if progress is None else {"disable": progress is not True}
    )
    if _in_notebook():
        shown |= {"file": _NotebookLine(), "ncols": 100}
    done = 0
    with tqdm(total=total, desc="sweep", unit=" kernels", leave=False, **shown) as bar:

        def advance(finished: int = 1, unforeseen: int = 0) -> None:
            nonlocal done, total
            done, total = done + finished, total + unforeseen
            bar.total = total
            bar.update(finished)
            if callable(progress):
                progress(done, total)

        yield advance


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class _NotebookLine:
    """A line of output that each write replaces. A widget would leave an error in a saved notebook."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self._handle: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        line = {"text/plain": text.strip()}
        if self._handle:
            self._handle.update(line, raw=True)
        elif text.strip():
            self._handle = display(line, raw=True, display_id=True)  # type: ignore[no-untyped-call]
