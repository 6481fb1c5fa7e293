"""The verifier's picture of a wave: operations wait in queues and hold tokens that later steps need."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from waitlab.isa import Counter, Opcode, registers
from waitlab.program import Instruction


@dataclass(frozen=True, eq=False, slots=True)
class CompletionQueue:
    """A class of operations on one counter. Other classes neither help nor harm it."""

    counter: Counter
    ordered: bool = True
    source_rule: str = ""  # if set, its operations hold their sources, which may be read but not overwritten


LOADS = CompletionQueue(Counter.LOAD)  # with stores before gfx10
LEGACY_SAMPLES = CompletionQueue(Counter.LOAD)
LEGACY_BVH = CompletionQueue(Counter.LOAD)
STORES = CompletionQueue(Counter.STORE)
SAMPLES = CompletionQueue(Counter.SAMPLE)
BVH = CompletionQueue(Counter.BVH)
LDS = CompletionQueue(Counter.DS)
GDS = CompletionQueue(Counter.DS)
PARAMETER_LOADS = CompletionQueue(Counter.EXP)
COLOUR_EXPORTS = CompletionQueue(Counter.EXP, source_rule="export-sources")
POSITION_EXPORTS = CompletionQueue(Counter.EXP, source_rule="export-sources")
PARAMETER_EXPORTS = CompletionQueue(Counter.EXP, source_rule="export-sources")
GDS_SOURCES = CompletionQueue(Counter.EXP, source_rule="gds-sources")
TRANSLATIONS = CompletionQueue(Counter.X, source_rule="xcnt")
UNORDERED_TRANSLATIONS = CompletionQueue(Counter.X, ordered=False, source_rule="xcnt")
SCALAR_TRANSLATIONS = CompletionQueue(Counter.X, ordered=False, source_rule="xcnt")
ASYNC_LOADS = CompletionQueue(Counter.ASYNC)
ASYNC_STORES = CompletionQueue(Counter.ASYNC)
TENSORS = CompletionQueue(Counter.TENSOR)
# Only a wait for 0 completes these, so classes without order can share one queue.
UNORDERED = {
    counter: CompletionQueue(counter, ordered=False)
    for counter in (
        Counter.LOAD,
        Counter.DS,
        Counter.EXP,
        Counter.STORE,
        Counter.SAMPLE,
        Counter.BVH,
        Counter.KM,
    )
}
_ALL = (
    *(LOADS, LEGACY_SAMPLES, LEGACY_BVH, STORES, SAMPLES, BVH, LDS, GDS, PARAMETER_LOADS),
    *(COLOUR_EXPORTS, POSITION_EXPORTS, PARAMETER_EXPORTS, GDS_SOURCES),
    *(TRANSLATIONS, UNORDERED_TRANSLATIONS, SCALAR_TRANSLATIONS, ASYNC_LOADS, ASYNC_STORES, TENSORS),
    *UNORDERED.values(),
)
QUEUES = {
    counter: queues for counter in Counter if (queues := tuple(q for q in _ALL if q.counter == counter))
}

# Expert scheduling adds two counters. On va_vdst there is a queue of each kind for each pipe of the VALU.
VALU_RESULTS = tuple(CompletionQueue(Counter.VA_VDST) for _ in range(4))
VALU_SOURCES = tuple(CompletionQueue(Counter.VA_VDST, source_rule="valu-sources") for _ in VALU_RESULTS)
UNORDERED_VALU_RESULTS = CompletionQueue(Counter.VA_VDST, ordered=False)
UNORDERED_VALU_SOURCES = CompletionQueue(Counter.VA_VDST, ordered=False, source_rule="valu-sources")
LDS_SOURCES = CompletionQueue(Counter.VM_VSRC, source_rule="expert-scheduling")
VMEM_SOURCES = CompletionQueue(Counter.VM_VSRC, source_rule="expert-scheduling")
UNORDERED_MEMORY_SOURCES = CompletionQueue(Counter.VM_VSRC, ordered=False, source_rule="expert-scheduling")
EXPERT_QUEUES = {
    Counter.VA_VDST: (*VALU_RESULTS, *VALU_SOURCES, UNORDERED_VALU_RESULTS, UNORDERED_VALU_SOURCES),
    Counter.VM_VSRC: (LDS_SOURCES, VMEM_SOURCES, UNORDERED_MEMORY_SOURCES),
}
ALL_QUEUES = QUEUES | EXPERT_QUEUES

# An operation that has left one of these is past an earlier stage too: translation, or reading its sources.
LATER_STAGES = (LOADS, STORES, SAMPLES, BVH, LDS, ASYNC_LOADS, ASYNC_STORES, TRANSLATIONS)

# Tokens are bits: the register units, and above them what else an operation can be asked about.
REGISTERS = (1 << registers.UNIT_COUNT) - 1
(
    ANY,  # held by every operation
    WORK,  # by all but cache operations
    LDS_LOAD,
    LDS_STORE,
    COPY_TO_LDS,  # one that the compiler waits for
    ASYNC_COPY_TO_LDS,
    COPY_FROM_LDS,
    MARKED,  # a copy that the program waits for by async marks
    AWAITED_BY_ATOMICS,  # a translation that must be done before an atomic issues
    SCRATCH_STORE,
    FLAT_STORE,  # one whose address may or may not lie in scratch
    PLAIN_TYPE,  # these four say whose result a load may overwrite without a wait
    SAMPLER_TYPE,
    BVH_TYPE,
    MIXED_TYPE,
    *_ABSENCES,
    FIRST_REGION,  # from here up, one for each part of LDS that a copy fills
) = (1 << registers.UNIT_COUNT + bit for bit in range(16 + len(LATER_STAGES)))
LDS_WRITES = LDS_STORE | COPY_TO_LDS | ASYNC_COPY_TO_LDS
LDS_ACCESSES = LDS_WRITES | LDS_LOAD | COPY_FROM_LDS
TYPES = PLAIN_TYPE | SAMPLER_TYPE | BVH_TYPE | MIXED_TYPE
# In the queue of an early stage, these say which later ones the operation does not pass through.
ABSENT_FROM = dict(zip(LATER_STAGES, _ABSENCES, strict=True))
ABSENCES = sum(_ABSENCES)


def absent_from(joined: Iterable[CompletionQueue]) -> int:
    tokens = ABSENCES
    for queue in joined:
        tokens ^= ABSENT_FROM.get(queue, 0)
    return tokens


class Severity(Enum):
    HAZARD = "error"
    WARNING = "warning"
    UNCHECKED = "unchecked"


Issues = dict[CompletionQueue, int]  # the queues that a step joins, and the tokens that it holds in each


class Demand(NamedTuple):
    """No operation on one of `counters` that holds one of `tokens` may be in flight."""

    kind: str
    rule: str
    severity: Severity
    tokens: int
    counters: frozenset[Counter] = frozenset(QUEUES)
    spared: int = 0  # how many of the youngest operations of the input may stay in flight
    fence: Instruction | None = None  # the wait of the input that asks for it
    marks: int = 0  # it applies only to operations with at least so many async marks behind them
    by_address: bool = False  # it applies only where addresses may overlap, and is a hazard where they do


class Remark(NamedTuple):
    """A finding that holds whatever is in flight."""

    kind: str
    rule: str
    severity: Severity
    message: str
    counter: Counter | None = None


def unchecked(kind: str, reason: str) -> Remark:
    return Remark(kind, "incomplete", Severity.UNCHECKED, reason)


@dataclass(eq=False, slots=True)
class WaveStep:
    """What an instruction does, in this order: wait, need things complete, issue."""

    instruction: Instruction | None  # None for the caller, and for a fence at the end of a block
    reads: int = 0
    writes: int = 0
    issues: Issues | None = None  # equal ones may be shared, so never change one
    leaves: Mapping[CompletionQueue, int] | None = None  # how many operations it leaves in flight, at most
    counts: Mapping[Counter, int] | None = None  # if it is a wait
    demands: tuple[Demand, ...] = ()
    follows: tuple[CompletionQueue, int] | None = None  # the queue and type of results that it may overwrite
    proves: tuple[CompletionQueue, int] | None = None  # a queue, and the keys that it shows to be complete
    remark: Remark | None = None
    orders_memory: bool = False  # a barrier, an atomic or a cache operation
    awaits_valu: bool = False  # in expert mode, nothing but a wait holds it up for the VALU
    may_be_skipped: bool = False  # so what it issues cannot be counted on to age older operations
    is_mark: bool = False  # an async mark
    inline_opcode: Opcode | None = None  # of its statement, if the instruction is inline assembly
    key: int = 0  # what it issues is complete once a later step `proves` any of these bits

    def completes(self, later: CompletionQueue) -> bool:
        """Whether what it takes off the queue of a later stage is known to be past the earlier ones.

        For xcnt that is known of a wait, and not of the other instructions that drain it.
        """
        return self.counts is not None or later.counter != Counter.X


Steps = tuple[WaveStep, ...]
