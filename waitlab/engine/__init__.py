"""Wait insertion, and the hooks through which policies steer it.

A scoreboard says which results are still in flight. For each instruction the solver asks what it must
wait for (`demands`), settles that with the waits already standing there (`folding`), and records what the
instruction starts (`events`). Scoreboards merge at joins, and blocks are visited until none changes
(`solver`). With a `Baseline` as the pipeline, the result is that of its LLVM's si-insert-waitcnts.
"""

from waitlab.engine.demands import drain
from waitlab.engine.events import COUNTED_CACHE_OPERATIONS, reaches_vmem, writes_lds_by_dma
from waitlab.engine.hooks import Hooks, Preheader, Request, StateView
from waitlab.engine.pipeline import Baseline, Pipeline
from waitlab.engine.policy import Parameter, Policy, parameter, threshold
from waitlab.engine.rules import Counting, Rules
from waitlab.engine.run import Decision, Insertion, Run, insert
from waitlab.engine.scoreboard import Counts, Reason, Scoreboard
from waitlab.engine.solver import Solution

__all__ = [
    "COUNTED_CACHE_OPERATIONS",
    "Baseline",
    "Counting",
    "Counts",
    "Decision",
    "Hooks",
    "Insertion",
    "Parameter",
    "Pipeline",
    "Policy",
    "Preheader",
    "Reason",
    "Request",
    "Rules",
    "Run",
    "Scoreboard",
    "Solution",
    "StateView",
    "drain",
    "insert",
    "parameter",
    "reaches_vmem",
    "threshold",
    "writes_lds_by_dma",
]
