"""Which edges into a join have fewer VMEM operations, and by how many. It runs before waits are inserted."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from waitlab.engine import COUNTED_CACHE_OPERATIONS, reaches_vmem
from waitlab.isa import Counter, waits
from waitlab.policies.branch_padding.rewrite import Join, can_split
from waitlab.program import Function, Instruction

_OPAQUE = ("INLINEASM", "INLINEASM_BR", "WAIT_ASYNCMARK", waits.LDS_DIRECT)


class _State(NamedTuple):
    epoch: int  # a wait, a call or a loop starts a new one; counts compare only within one
    events: int


class Refusal(NamedTuple):
    block: str
    reason: str
    parameter: str = ""


def plan(
    function: Function, max_events: int = 62, max_pads: int | None = None, ignore_idle_waits: bool = False
) -> Iterator[Join | Refusal]:
    """What to do at each join whose arms differ, in reverse post-order."""
    cfg = function.cfg
    epochs = count()
    exits: dict[int, _State] = {}
    for block in cfg.order:
        name, sources = function.blocks[block].name, list(dict.fromkeys(cfg.predecessors[block]))
        loop = cfg.loop_of.get(block)
        state = _State(next(epochs), 0)
        comparable = block != 0 and all(
            source in exits and cfg.loop_of.get(source) is loop for source in sources
        )
        if comparable and len({exits[source].epoch for source in sources}) > 1:
            yield Refusal(name, "a wait, a call or a loop lies between the branch and the join")
        elif comparable:
            target = max(exits[source].events for source in sources)
            short = [
                (source, target - exits[source].events) for source in sources if exits[source].events < target
            ]
            join = Join.of(function, block, short)
            if not all(can_split(function, source, block) for source, _ in short):
                yield Refusal(name, "a short edge cannot be split")
            elif max_pads is not None and join.pads > max_pads:
                yield Refusal(name, f"{join.pads} pads, at most {max_pads} allowed", "max_pads")
            else:
                state = _State(exits[sources[0]].epoch, target)
                if short:
                    yield join
        for instruction in function.blocks[block].instructions:
            if _is_event(instruction) and state.events < max_events:
                state = _State(state.epoch, state.events + 1)
            elif _is_event(instruction) or _starts_afresh(instruction, function, ignore_idle_waits):
                state = _State(next(epochs), 0)
        exits[block] = state


def _is_event(instruction: Instruction) -> bool:
    op = instruction.opcode
    return op.name in COUNTED_CACHE_OPERATIONS if op.buffer_inv else reaches_vmem(instruction)


def _starts_afresh(instruction: Instruction, function: Function, ignore_idle_waits: bool) -> bool:
    op = instruction.opcode
    if op.call or op.name in _OPAQUE:
        return True
    if waits.SOFT.get(op.name, op.name) != "S_WAITCNT":
        return False
    return not ignore_idle_waits or Counter.LOAD in instruction.counts(function.target)
