"""A survey of one package: choose its distinct kernels, measure them in batches, and sweep the thresholds."""

import hashlib
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

import pandas as pd

from waitlab import __version__, timing, workers
from waitlab.errors import WaitlabError
from waitlab.study.kernels.corpus import Corpus, Kernel, load
from waitlab.study.kernels.files import KernelFile
from waitlab.study.survey import trials
from waitlab.study.survey.kernel import FAILED, UNREAD, KernelRecord, measure_all
from waitlab.study.survey.results import Survey
from waitlab.words import counted

DETAILED = 0.1
_NAMING = ("package", "file", "kernel", "target", "family")


def survey(
    *paths: str | Path | Corpus,
    mcpu: str | None = None,
    share: float = 1.0,
    detailed: float = DETAILED,
    jobs: int | None = None,
    progress: workers.Progress = None,
) -> Survey:
    """Survey the distinct kernels in libraries, wheels, code objects or assembly, or in a corpus of them.

    `share` of them are taken. Of those, a share of `detailed` also get the costly columns: `best`, some other
    heuristics, and how loose each wait could be. Both samples are drawn by a hash of each kernel's code, so
    they are the same on every run and owe nothing to the results.
    """
    for name, value in (("share", share), ("detailed", detailed)):
        if not (isinstance(value, int | float) and 0 <= value <= 1):
            raise WaitlabError(f"{name} is a number from 0 to 1, not {value!r}")
    if not paths:
        raise WaitlabError(
            "a survey needs a library, a wheel or assembly; open_survey() gives the bundled one"
        )
    corpus = Corpus.of(each if isinstance(each, Corpus) else load(each, mcpu=mcpu) for each in paths)
    for kernel in corpus.kernels:
        if not kernel.is_final:
            raise WaitlabError(f"{kernel.row['file']} is not finished code; a sweep takes MIR and LLVM IR")
    digests = [_digest(kernel.file, kernel.position) for kernel in corpus.kernels]
    copies = Counter(digests)
    first = dict(reversed(list(zip(digests, corpus.kernels, strict=True))))
    chosen = {digest: first[digest] for digest in copies if _draw("share", digest) < share}
    if not chosen:
        raise WaitlabError(f"a share of {share} takes none of {counted(len(copies), 'distinct kernel')}")

    measured = _measure(chosen, detailed, jobs, progress)
    kernels = pd.DataFrame(
        {name: kernel.row[name] for name in _NAMING}
        | {"digest": digest, "copies": copies[digest]}
        | each.kernel
        for (digest, kernel), each in zip(chosen.items(), measured, strict=True)
    )
    _warn_of_missing_verdicts(kernels)
    responding = {
        row: kernel
        for row, (kernel, each) in enumerate(zip(chosen.values(), measured, strict=True))
        if any(not loop["refused_without_thresholds"] for loop in each.loops)
    }
    model = timing.Model()
    return Survey(
        kernels,
        pd.DataFrame({"row": row} | loop for row, each in enumerate(measured) for loop in each.loops),
        pd.DataFrame({"row": row} | found for row, each in enumerate(measured) for found in each.findings),
        trials.run(corpus.subset(responding.values()), list(responding), jobs, progress),
        {
            "version": f"waitlab {__version__}",
            "profile": str(model.profile),
            "trips": str(model.trips),
            "waves": timing.OWN_OCCUPANCY,
        },
    )


def _digest(file: KernelFile, position: int) -> str:
    if file.is_binary:
        return file.entries[position].digest[:16]
    return hashlib.sha256(f"{file.origin.sha256} {position}".encode()).hexdigest()[:16]


def _draw(purpose: str, digest: str) -> float:
    """A number from 0 to 1. Draws for different purposes are independent."""
    return int.from_bytes(hashlib.sha256(f"{purpose} {digest}".encode()).digest()[:6]) / (1 << 48)


def _measure(
    chosen: dict[str, Kernel], detailed: float, jobs: int | None, progress: workers.Progress
) -> list[KernelRecord]:
    calls = [
        _call(file, positions, detailed)
        for file, kernels in groupby(chosen.values(), lambda kernel: kernel.file)
        for positions in file.few_at_a_time(kernel.position for kernel in kernels)
    ]
    jobs = min(jobs or workers.cores(), len(calls))
    measured: list[KernelRecord] = []
    with workers.progress_bar(len(chosen), progress) as advance:
        for done in _results(calls, jobs):
            measured += done
            advance(len(done), 0)
    return measured


def _results(calls: Sequence[Callable[[], list[KernelRecord]]], jobs: int) -> Iterator[list[KernelRecord]]:
    if jobs == 1:
        yield from (call() for call in calls)
    else:
        with workers.pool(jobs) as executor:
            yield from workers.in_order(executor, calls)


def _call(file: KernelFile, positions: Sequence[int], detailed: float) -> Callable[[], list[KernelRecord]]:
    in_detail = [_draw("detailed", _digest(file, at)) < detailed for at in positions]
    if file.is_binary:
        return partial(measure_all, file.batch(positions).read, dict(enumerate(in_detail)))
    return partial(measure_all, file.origin.read, dict(zip(positions, in_detail, strict=True)))


def _warn_of_missing_verdicts(kernels: pd.DataFrame) -> None:
    missing = kernels[kernels["verdict"].isin((UNREAD, FAILED))]
    if len(missing):
        example = missing.iloc[0]
        warnings.warn(
            f"no verdict for {counted(len(missing), 'kernel')}, such as '{example['kernel']}': "
            f"{example['cause']}",
            stacklevel=3,
        )
