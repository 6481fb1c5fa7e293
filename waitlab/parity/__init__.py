"""Differential testing against llc: the comparison, random functions to compare on, and a reducer."""

from waitlab.parity.comparison import Difference, LlcComparison, compare, differences, digest
from waitlab.parity.generator import FEATURES, random_files
from waitlab.parity.reducer import Symptom, reduce
from waitlab.parity.symptoms import first_hazard, hazard, mismatch, safe_pipelines

__all__ = [
    "FEATURES",
    "Difference",
    "LlcComparison",
    "Symptom",
    "compare",
    "differences",
    "digest",
    "first_hazard",
    "hazard",
    "mismatch",
    "random_files",
    "reduce",
    "safe_pipelines",
]

Comparison = LlcComparison  # its name in release 0.1.0
