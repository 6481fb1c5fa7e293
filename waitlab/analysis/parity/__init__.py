"""Differential testing against llc: the comparison, random functions to compare on, and a reducer."""

from waitlab.analysis.parity.comparison import Comparison, Difference, compare, differences, digest
from waitlab.analysis.parity.generator import FEATURES, random_files
from waitlab.analysis.parity.reducer import Symptom, reduce
from waitlab.analysis.parity.symptoms import first_hazard, hazard, mismatch, safe_pipelines

__all__ = [
    "FEATURES",
    "Comparison",
    "Difference",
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
