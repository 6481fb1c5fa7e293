"""Many kernels: a corpus, sweeps over it, and what can be concluded from them."""

from waitlab.study.corpus import Corpus, load
from waitlab.study.results import Study, sweep
from waitlab.study.saved import open_study

__all__ = ["Corpus", "Study", "load", "open_study", "sweep"]
