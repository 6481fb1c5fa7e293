"""The outcome of every kernel at every point: from memory, else from disk, else by running it."""

import pickle
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from waitlab import gc_pause, workers
from waitlab.errors import InputError, WaitlabError
from waitlab.former_names import renamed_argument
from waitlab.study.kernels.corpus import Corpus, warn_of
from waitlab.study.kernels.files import KernelFile, can_keep
from waitlab.study.running import identity
from waitlab.study.running.grid import Grid
from waitlab.study.running.outcomes import Cover, Detail, Outcome
from waitlab.study.running.units import FileUnit, IdenticalKernels, SweepState, Unit, in_batches
from waitlab.study.running.work import Done, perform, perform_elsewhere

MAX_CELLS = 200_000_000  # points times kernels; each takes four bytes
_INTERACTIVE_POINTS = 64  # up to here another sweep is likely to follow, so parsed files are kept for it
_WORTH_A_PROCESS = 30_000  # instructions to run for each process, to repay starting it
_CLUSTER_SIZE = 32  # about as many workers as one process can keep busy with disassembly


@dataclass(frozen=True)
class RunOptions:
    """How a sweep is run, none of which changes its result."""

    jobs: int | None = None
    scheduler: Any = None
    cache: bool = True
    progress: workers.Progress = None

    def __post_init__(self) -> None:
        if self.jobs is not None and not (isinstance(self.jobs, int) and self.jobs > 0):
            raise WaitlabError(f"jobs must be a whole number from 1, not {self.jobs!r}")


class Solved(NamedTuple):
    corpus: Corpus  # without the kernels that could not be run, which its errors list
    outcomes: list[Outcome]
    places: NDArray[np.int32]  # [kernel, point] -> outcome


@renamed_argument("means", "run_options")
def solve(corpus: Corpus, grid: Grid, run_options: RunOptions, detail: Detail | None = None) -> Solved:
    check_size(grid, sum(len(positions or file.listing or ()) or 1 for file, positions in corpus.parts))
    state = SweepState(grid, detail, run_options.cache)
    _run_missing(corpus, grid, run_options, state)
    corpus = _without_refused(corpus)
    check_size(grid, len(corpus))
    outcomes: list[Outcome] = []
    covers = [state.covers[kernel.file, kernel.position] for kernel in corpus.kernels]
    starts: dict[Cover, int] = {}
    for cover in dict.fromkeys(covers):  # identical kernels share a cover, and so their outcomes
        starts[cover] = len(outcomes)
        outcomes += cover.outcomes
    index = np.array([[starts[cover]] for cover in covers], np.int32).repeat(grid.size, axis=1)
    for at, cover in enumerate(covers):
        if cover.places is not None:
            index[at] += cover.places.reshape(-1)[grid.order]
    return Solved(corpus, outcomes, index)


def check_size(grid: Grid, kernels: int) -> None:
    if grid.size * kernels > MAX_CELLS:
        raise WaitlabError(
            f"{grid.size:,} points times {kernels:,} kernels are more than the limit of {MAX_CELLS:,}"
        )


def _without_refused(corpus: Corpus) -> Corpus:
    if not any(file.refusals or file.error for file, _ in corpus.parts) and len(corpus):
        return corpus
    faults = [each.file.error or each.file.refusals.get(each.position) for each in corpus.kernels]
    kept = [kernel for kernel, fault in zip(corpus.kernels, faults, strict=True) if fault is None]
    errors = list({str(fault): fault for fault in faults if fault}.values())
    if not kept:
        raise errors[0] if errors else WaitlabError("the corpus holds no kernel")
    warn_of(errors)
    return corpus.subset(kept, errors)


def _run_missing(corpus: Corpus, grid: Grid, run_options: RunOptions, state: SweepState) -> None:
    with gc_pause.paused():  # all that is read from the cache is kept
        files, kernels = state.missing(corpus.parts)
    if not (files or kernels):
        return
    check_size(grid, sum(each.kernels for each in files) + sum(len(each.places) for each in kernels))
    keep = grid.size <= _INTERACTIVE_POINTS and can_keep(sum(each.size for each in kernels))
    jobs = run_options.jobs or _jobs(grid, run_options, files, kernels, keep)
    batches = in_batches(
        kernels, jobs if run_options.scheduler is None else _CLUSTER_SIZE, len(grid.plan.settings)
    )
    units: list[Unit] = [*files, *batches]
    jobs = min(jobs, len(units))
    if run_options.scheduler is None and jobs == 1:
        results = _here(units, grid, keep)
    else:
        results = _elsewhere(units, grid, jobs, run_options.scheduler)

    def counted(unit: Unit) -> int:
        """Its share of the progress total. A user's callback needs a fixed total, so a text file is 1."""
        return 1 if callable(run_options.progress) and isinstance(unit, FileUnit) else unit.kernels

    with workers.progress_bar(sum(map(counted, units)), run_options.progress) as advance, closing(results):
        for unit, done in results:
            expected = counted(unit)
            unit.absorb(done)
            advance(counted(unit), counted(unit) - expected)


def _jobs(
    grid: Grid, run_options: RunOptions, files: list[FileUnit], kernels: list[IdenticalKernels], keep: bool
) -> int:
    """How many local processes to start. Each must have enough work to repay starting it."""
    policies = identity.users_policies(grid.baseline, grid.candidate)
    if keep and run_options.cache and any(policy.defined_in is None for policy in policies):
        return 1  # a notebook's policy is not cached on disk, so stay where the files are parsed
    runs = len(grid.plan.settings)
    size = sum(each.file.size for each in files if runs > 1 or not each.file.is_parsed())
    size += sum(each.size for each in kernels if runs > 1 or not KernelFile.is_parsed(*each.places[0]))
    wanted = size * runs // _WORTH_A_PROCESS
    return min(wanted, workers.cores()) if wanted > 1 else 1


def _here(units: list[Unit], grid: Grid, keep: bool) -> Generator[tuple[Unit, Done], None, None]:
    for unit in units:
        yield unit, perform(partial(unit.read, keep), grid.plan, unit.task, keep=keep)


def _elsewhere(
    units: list[Unit], grid: Grid, jobs: int, scheduler: Any
) -> Generator[tuple[Unit, Done], None, None]:
    try:
        plan = identity.pickled(grid.plan, (grid.baseline, grid.candidate))
    except (pickle.PicklingError, TypeError) as error:
        raise WaitlabError(f"a policy cannot be sent to other processes ({error}); use jobs=1") from None

    def call(unit: Unit) -> Callable[[], Done]:
        if scheduler is None:
            return partial(perform_elsewhere, unit.source.read, plan, unit.task, None)
        try:
            return partial(
                perform_elsewhere, unit.source.portable().read, plan, unit.task, identity.code_digest()
            )
        except InputError as error:
            return partial(Done, error=error)

    # The largest files go first. Batches keep their order, in which a process unpacks each library once.
    ordered = sorted(units, key=lambda unit: -unit.file.size if isinstance(unit, FileUnit) else 0)
    sends_disassembly = scheduler is not None and not isinstance(ordered[-1], FileUnit)
    in_flight = 2 * _CLUSTER_SIZE if sends_disassembly else workers.IN_FLIGHT
    with workers.pool(jobs, scheduler) as executor:
        yield from workers.as_finished(executor, ((unit, call(unit)) for unit in ordered), in_flight)
