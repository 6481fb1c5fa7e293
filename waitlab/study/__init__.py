"""Many kernels: a corpus, sweeps over it, and what can be concluded from them.

Names are imported when they are first used, so that a worker process starts without pandas.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from waitlab.study.kernels.corpus import Corpus, load
    from waitlab.study.running.results import Study, sweep
    from waitlab.study.saving.saved import open_study

__all__ = ["Corpus", "Study", "load", "open_study", "sweep"]

_HOMES = {
    "Corpus": "kernels.corpus",
    "load": "kernels.corpus",
    "Study": "running.results",
    "sweep": "running.results",
    "open_study": "saving.saved",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
