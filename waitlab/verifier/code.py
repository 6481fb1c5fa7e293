"""A function as the verifier runs it: steps, with the plain instructions between them summed up."""

from collections.abc import Iterable
from typing import NamedTuple

from waitlab.isa import Counter
from waitlab.program import Block, Function, Instruction
from waitlab.verifier import fences, rules
from waitlab.verifier.decode import INDIRECT_JUMP, LDS_STORE_AT_BARRIER, Decoder
from waitlab.verifier.model import Demand, Queue, Remark, Step, unchecked

# The position of a step's instruction, where the plain ones before it start, what they read and write.
Entry = tuple[int, int, int, int, Step]

_NOTHING = Step(None)
_UNBOUNDED = 1 << 30


class Hit(NamedTuple):
    """A place where `step` may meet an operation of `queue` that holds tokens which it needs."""

    block: int
    entry: int  # the step itself, or the one that follows if it is a plain instruction
    position: int
    step: Step
    queue: Queue
    demand: Demand | None  # None for the step's own registers


class Code:
    def __init__(self, function: Function, against: Function | None, without: Iterable[str]) -> None:
        in_force = rules.in_force(without)
        self.function, self.target = function, function.target
        key = Decoder, function.target, function.alias_scopes, in_force
        self.decoder = function.memo(key, lambda: Decoder(function, in_force))
        self.ignored = None if against is None else LDS_STORE_AT_BARRIER  # the input's fences say better
        self.capacity: dict[Counter, int] = {
            counter: self.target.limits.get(counter, _UNBOUNDED) if "full-counter" in in_force else _UNBOUNDED
            for counter in Counter
        }
        matched = fences.Match({}, set(), []) if against is None else fences.match(function, against)
        self.added = matched.added
        self.remarks: list[tuple[Block, Instruction, Remark]] = list(matched.remarks)
        self.blocks = [self._lower(block) for block in function.blocks]
        for position, placed in matched.fences.items():
            self.blocks[position] = _with_fences(self.blocks[position], placed, function.blocks[position])

        # One more block comes before the entry and holds what the caller left in flight.
        self.start = len(self.blocks)
        self.blocks.append([] if function.is_entry else [(0, 0, 0, 0, self.decoder.caller())])
        cfg = function.cfg
        self.order = (self.start, *cfg.order)
        self.rank = {block: rank for rank, block in enumerate(self.order)}
        self.successors = (*cfg.successors, (0,))
        self.predecessors = ((self.start, *cfg.predecessors[0]), *cfg.predecessors[1:], ())

    def _lower(self, block: Block) -> list[Entry]:
        decoder = self.decoder
        plain, decoded = decoder.plain, decoder.decoded
        entries: list[Entry] = []
        first = reads = writes = 0
        indexing = None
        for position, instruction in enumerate(block.instructions):
            op = instruction.opcode
            if op in plain and not indexing:
                reads |= instruction.uses
                writes |= instruction.defs
                continue
            steps = decoded.get(instruction) or decoder.steps(instruction)
            if op.name == "S_SET_GPR_IDX_ON" or op.name == "S_SET_GPR_IDX_OFF":
                indexing = instruction if op.name == "S_SET_GPR_IDX_ON" else None
            elif indexing and op.valu and op in plain:
                steps = decoder.indexed(instruction)
            for step in steps or (_NOTHING,):
                entries.append((position, first, reads, writes, step))
                first, reads, writes = position + 1, 0, 0
                if step.remark:
                    self.remarks.append((block, instruction, step.remark))
        if first < len(block.instructions):
            entries.append((len(block.instructions), first, reads, writes, _NOTHING))
        if indexing:
            reason = "register indexing stays on beyond this block"
            self.remarks.append((block, indexing, unchecked("indexed-register", reason)))
        if not block.successors:
            self.remarks += [
                (block, each, INDIRECT_JUMP)
                for each in block.instructions[block.first_terminator :]
                if each.opcode.indirect_branch
            ]
        return entries


def _with_fences(entries: list[Entry], placed: dict[int, tuple[Demand, ...]], block: Block) -> list[Entry]:
    """`entries` with a step for the demands at each position, after any wait within its instruction."""
    merged: list[Entry] = []
    waiting = sorted(placed, reverse=True)
    end = len(block.instructions)
    for position, first, reads, writes, step in (*entries, (end, end, 0, 0, _NOTHING)):
        own_wait = step.counts is not None
        while waiting and waiting[-1] < position + (not own_wait):
            at = waiting.pop()
            instruction = block.instructions[at] if at < end else None
            # Both parts of a run of plain instructions keep the masks of the whole, which only filter.
            merged.append((at, first, reads, writes, Step(instruction, demands=placed[at])))
            first = max(first, at)
        merged.append((position, first, reads, writes, step))
    return merged
