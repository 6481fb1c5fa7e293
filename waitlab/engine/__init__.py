"""Wait insertion, and the hooks through which policies steer it.

A scoreboard says which results are still in flight. For each instruction the solver asks what it must wait
for (`demands`), merges that with the waits already before it (`folding`), and records what the instruction
starts (`events`). Scoreboards merge at joins, and blocks are visited until none changes (`solver`). With a
`Baseline` as the pipeline, the result is that of its LLVM's si-insert-waitcnts.

An *event* is an operation that raises a counter. It *holds* the register *units* (16-bit halves, as bits of
an int) that may not be touched until it completes, and its *age* is the number of later events on its
counter. A wait *retires* the events that it proves complete. A *site* is a place for waits, before an
instruction or at the end of a block, and the waits already there are *standing*.
"""

from waitlab.baselines import Counting
from waitlab.engine.demands import drain
from waitlab.engine.events import COUNTED_CACHE_OPERATIONS, reaches_vmem, writes_lds_by_dma
from waitlab.engine.hooks import Hooks, Preheader, Request, StateView
from waitlab.engine.pipeline import Baseline, Pipeline
from waitlab.engine.policy import Parameter, Policy, parameter, threshold
from waitlab.engine.rules import Rules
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
