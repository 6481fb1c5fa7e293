"""Figures at the width of a paper's column. None uses pyplot or the user's matplotlib style."""

from waitlab.report.figures.flight import timeline
from waitlab.report.figures.kernels import speedups
from waitlab.report.figures.summaries import funnel, heuristics, measured
from waitlab.report.figures.thresholds import curve, heat_map

__all__ = ["curve", "funnel", "heat_map", "heuristics", "measured", "speedups", "timeline"]
