"""The kernels of a study that came with their waits, whether those are safe, and where they are."""

from typing import Any

import pandas as pd

from waitlab.study.conclusions.nearest import kernel_positions
from waitlab.study.kernels.corpus import Corpus
from waitlab.study.running.grid import SHIPPED
from waitlab.study.running.results import Study, sweep


def final_code(corpus: Corpus) -> Corpus:
    """The kernels that were read from assembly or a binary."""
    return corpus.subset(kernel for kernel in corpus.kernels if kernel.is_final)


def shipped_verdicts(study: Study, **options: Any) -> dict[int, str]:
    """For a study of one point: by position in the corpus, the verdict on final code with its own waits.

    A sweep inserts the waits again, which would hide a hazard in the file. `options` are for `sweep`.
    """
    kernels, rows = study.corpus.kernels, study.kernels
    verdicts = {at: str(rows["verdict_base"][at]) for at, kernel in enumerate(kernels) if kernel.is_final}
    if others := [at for at in verdicts if not rows["as_shipped"][at]]:
        corpus = study.corpus.subset(kernels[at] for at in others)
        own = sweep(corpus, study.baseline, baseline=SHIPPED, profile=study.model, **options)
        verdicts |= dict(zip(others, own.kernels["verdict_base"], strict=True))
    return verdicts


def waits_with_addresses(study: Study) -> pd.DataFrame:
    """The study's waits. If some are in code objects, whose lines are in no file, with their `address`."""
    waits, kernels = study.waits, study.corpus.kernels
    positions = kernel_positions(study, waits)
    in_binaries = sorted({at for at in positions.values() if kernels[at].file.is_binary})
    if not in_binaries:
        return waits
    functions = study.corpus.subset(kernels[at] for at in in_binaries)
    by_kernel = {at: function.addresses for at, function in zip(in_binaries, functions, strict=True)}
    found = (by_kernel.get(positions[label], {}).get(line) for label, line in waits["line"].items())
    return waits.assign(address=pd.array(list(found), "Int64"))
