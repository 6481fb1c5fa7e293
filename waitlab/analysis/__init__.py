"""One kernel: insert its waits, compare two results, explain them."""

from waitlab.analysis.choosing import choose_pipelines, resolve_policy, with_policy_of
from waitlab.analysis.comparison import COUNTS, Change, Comparison, LoopChange, compare
from waitlab.analysis.explanation import Explanation, explain
from waitlab.analysis.result import PlacedWait, Result, as_shipped, awaits_insertion, insert, modelled

__all__ = [
    "COUNTS",
    "Change",
    "Comparison",
    "Explanation",
    "LoopChange",
    "PlacedWait",
    "Result",
    "as_shipped",
    "awaits_insertion",
    "choose_pipelines",
    "compare",
    "explain",
    "insert",
    "modelled",
    "resolve_policy",
    "with_policy_of",
]
