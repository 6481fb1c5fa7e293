"""The outcome of every kernel at every point: from memory, else from disk, else by running it."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from waitlab.analysis import workers
from waitlab.errors import InputError, WaitlabError
from waitlab.study import identity
from waitlab.study.cache import DiskCache
from waitlab.study.corpus import Corpus, Part, warn_of
from waitlab.study.files import KernelFile
from waitlab.study.grid import Grid
from waitlab.study.outcomes import Cover, Detail, Known, Outcome, learn
from waitlab.study.work import Done, Task, perform, perform_elsewhere

MAX_CELLS = 200_000_000  # points times kernels; each takes four bytes
_INTERACTIVE_POINTS = 64  # up to here another sweep is likely to follow, so parsed files are kept for it
_WORTH_A_PROCESS = 30_000  # instructions to run for each process, to repay starting it


@dataclass(frozen=True)
class Means:
    """How a sweep is run, none of which changes its result."""

    jobs: int | None = None
    scheduler: Any = None
    cache: bool = True
    progress: workers.Progress = None

    def __post_init__(self) -> None:
        if self.jobs is not None and not (isinstance(self.jobs, int) and self.jobs > 0):
            raise WaitlabError(f"jobs must be a whole number from 1, not {self.jobs!r}")


class Solved(NamedTuple):
    corpus: Corpus  # less the kernels that take no waits, which its errors list
    outcomes: list[Outcome]
    places: NDArray[np.int32]  # [kernel, point] -> outcome


def solve(corpus: Corpus, grid: Grid, means: Means, detail: Detail | None = None) -> Solved:
    check_size(grid, sum(len(positions or file.listing or "1") for file, positions in corpus.parts))
    solver = _Solver(grid, means, detail)
    if pending := [part for part in corpus.parts if not solver.recall(part)]:
        with workers.progress_bar(len(pending), means.progress) as advance:
            for part, done in solver.run(pending):
                solver.absorb(part, done)
                advance()
    corpus = _without_refused(corpus)
    check_size(grid, len(corpus))
    outcomes: list[Outcome] = []
    index = np.empty((len(corpus), grid.size), np.int32)
    for row, kernel in zip(index, corpus.kernels, strict=True):
        cover = solver.covers.pop((kernel.file, kernel.position))
        row[:] = len(outcomes) + (0 if cover.places is None else cover.places.reshape(-1)[grid.order])
        outcomes += cover.outcomes
    return Solved(corpus, outcomes, index)


def check_size(grid: Grid, kernels: int) -> None:
    if grid.size * kernels > MAX_CELLS:
        raise WaitlabError(
            f"{grid.size:,} points times {kernels:,} kernels are more than the limit of {MAX_CELLS:,}"
        )


def _without_refused(corpus: Corpus) -> Corpus:
    if not any(file.refusals or file.error for file, _ in corpus.parts) and len(corpus):
        return corpus
    faults = [each.file.error or each.file.refusals.get(each.row["kernel"]) for each in corpus.kernels]
    kept = [kernel for kernel, fault in zip(corpus.kernels, faults, strict=True) if fault is None]
    errors = list({str(fault): fault for fault in faults if fault}.values())
    if not kept:
        raise errors[0] if errors else WaitlabError("the corpus holds no kernel")
    warn_of(errors)
    return corpus.subset(kept, errors)


class _Solver:
    def __init__(self, grid: Grid, means: Means, detail: Detail | None) -> None:
        self._grid, self._plan, self._means, self._detail = grid, grid.plan, means, detail
        self._family = identity.family_of(grid.baseline, grid.candidate) if means.cache else None
        self._disk = DiskCache(self._family) if self._family else None
        self._known: dict[KernelFile, list[Known]] = {}  # for each setting
        self.covers: dict[tuple[KernelFile, int], Cover] = {}

    def recall(self, part: Part) -> bool:
        """Whether all is known of these kernels without running any."""
        file = part.file
        if file.error:
            return True
        kept = file.known if self._family else {}
        known = [kept.setdefault((self._family or "", setting.key), {}) for setting in self._plan.settings]
        self._known[file] = known
        if self._cover(part):
            return True
        try:
            if file.origin and self._disk:
                self._disk.fetch(
                    file, {s.key: each for s, each in zip(self._plan.settings, known, strict=True)}
                )
        except InputError as error:
            file.error = error
            return True
        return self._cover(part)

    def _cover(self, part: Part) -> bool:
        file = part.file
        if file.listing is None:
            return False
        for position in part.positions or range(len(file.listing)):
            if file.listing[position].kernel not in file.refusals:
                cover = Cover(
                    self._plan, (known.get(position, {}) for known in self._known[file]), self._detail
                )
                if not cover.complete:
                    return False
                self.covers[file, position] = cover
        return True

    def absorb(self, part: Part, done: Done) -> None:
        file, known = part.file, self._known[part.file]
        file.listing, file.error = done.listing or file.listing, done.error
        file.refusals |= done.refusals
        for (setting, position), outcomes in done.found.items():
            learn(known[setting].setdefault(position, {}), outcomes)
        if self._disk:
            self._disk.store(
                file, {self._plan.settings[number].key: known[number] for number, _ in done.found}
            )
        self._cover(part)

    def run(self, parts: list[Part]) -> Iterator[tuple[Part, Done]]:
        jobs, scheduler = self._jobs(parts), self._means.scheduler
        if scheduler is None and jobs == 1:
            keep = self._grid.size <= _INTERACTIVE_POINTS
            for part in parts:
                yield (
                    part,
                    perform(partial(part.file.functions, keep=keep), self._plan, self._task(part), keep=keep),
                )
            return
        try:
            plan = identity.pickled(self._plan, (self._grid.baseline, self._grid.candidate))
        except (pickle.PicklingError, TypeError) as error:
            raise WaitlabError(f"a policy cannot be sent to other processes ({error}); use jobs=1") from None
        largest_first = sorted(parts, key=lambda part: -part.file.size)
        with workers.pool(jobs, scheduler) as executor:
            yield from workers.as_finished(
                executor, ((part, self._call(part, plan)) for part in largest_first)
            )

    def _jobs(self, parts: list[Part]) -> int:
        if self._means.jobs is not None:
            return min(self._means.jobs, len(parts))
        if self._grid.size <= _INTERACTIVE_POINTS and self._means.cache and not self._family:
            return 1  # only parsed files can make the next move of a cell policy's slider quick
        size = sum(
            part.file.size for part in parts if not part.file.is_parsed or len(self._plan.settings) > 1
        )
        wanted = min(size * len(self._plan.settings) // _WORTH_A_PROCESS, len(parts))
        return min(wanted, workers.cores()) if wanted > 1 else 1

    def _task(self, part: Part) -> Task:
        return Task(part.positions, self._known[part.file], self._detail)

    def _call(self, part: Part, plan: bytes) -> Callable[[], Done]:
        if self._means.scheduler is None:
            return partial(perform_elsewhere, part.file.origin, plan, self._task(part), None)
        try:
            return partial(
                perform_elsewhere, part.file.origin.portable(), plan, self._task(part), identity.code_digest()
            )
        except InputError as error:
            return partial(Done, error=error)
