"""What the notebooks conclude, in sentences that are worked out from the data and so hold for any kernels."""

from waitlab.report.answers.kernel import Investigation
from waitlab.report.answers.own_code import largest_gain, save_for_timing, what_could_be_looser
from waitlab.report.answers.prose import Answer
from waitlab.report.answers.safety import cost_of_fixes, who_races
from waitlab.report.answers.thresholds import are_the_defaults_right, how_firm, leading_heuristic

__all__ = [
    "Answer",
    "Investigation",
    "are_the_defaults_right",
    "cost_of_fixes",
    "how_firm",
    "largest_gain",
    "leading_heuristic",
    "save_for_timing",
    "what_could_be_looser",
    "who_races",
]
