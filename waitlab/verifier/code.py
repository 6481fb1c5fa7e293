"""A function as the verifier runs it: steps, with the plain instructions between them summed up."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from waitlab.isa import Counter
from waitlab.program import Block, Cfg, Function, Instruction
from waitlab.program.per_function import PerFunction
from waitlab.verifier import expert, fences, graph, model, modes, rules
from waitlab.verifier.decode import INDIRECT_JUMP, StepDecoder
from waitlab.verifier.graph import Edge, Graph
from waitlab.verifier.model import UNORDERED, CompletionQueue, Demand, Remark, Steps, WaveStep, unchecked

# The position of a step's instruction, where the plain ones before it start, what they read and write.
Entry = tuple[int, int, int, int, WaveStep]

UNBOUNDED = 1 << 30
NOTHING = WaveStep(None)
_FEW_ENTRIES = 16  # up to so many, it costs less to pass them all than to pick some out
_INDEXING = ("S_SET_GPR_IDX_ON", "S_SET_GPR_IDX_OFF")
_DECODERS: PerFunction[StepDecoder] = PerFunction()


class Hit(NamedTuple):
    """A place where `step` may meet an operation of `queue` that holds tokens which it needs."""

    block: int
    entry: int  # the step itself, or the one that follows if it is a plain instruction
    position: int
    step: WaveStep
    queue: CompletionQueue
    demand: Demand | None  # None for the step's own registers


class Code:
    def __init__(self, function: Function, against: Function | None, without: Iterable[str]) -> None:
        self.rules = in_force = rules.in_force(without, function)
        self.function, self.target = function, function.target
        self.decoder = _DECODERS.get(function, in_force, lambda: StepDecoder(function, in_force))
        self.fences_known = against is not None and not function.final
        limits = self.target.limits
        stalling = model.QUEUES.keys() & limits if "full-counter" in in_force else ()
        self.capacity = {each: limits[each] if each in stalling else UNBOUNDED for each in Counter}
        # How many ages the forward pass tells apart. Waits on other counters take operations off vm_vsrc too.
        self.depth = {each: limits[each] + (each not in stalling) for each in limits} | {Counter.VM_VSRC: 64}
        matched = fences.Match({}, set(), []) if against is None else fences.match(function, against)
        self.added = matched.added
        self.remarks: list[tuple[Block, Instruction, Remark]] = []
        self.modes_seen = modes.USUAL
        self._branch_early: set[Block] = set()  # those in which a wait or an access follows a branch
        self.lowered = self._lower_all()  # by position in the function
        self.remarks += matched.remarks
        for position, placed in matched.fences.items():
            self.lowered[position] = _with_fences(self.lowered[position], placed, function.blocks[position])
        self.later_stages = self._later_stages()
        self._connect(graph.of(function))

    def along(self, paths: Graph) -> "Code":
        """The same steps on another graph. Nodes of one block share its entries."""
        other = copy(self)
        other._connect(paths)
        return other

    def _connect(self, paths: Graph) -> None:
        function = self.function
        self.origins = list(paths.origins)
        self.blocks = [self.lowered[origin] for origin in self.origins]
        self._bearing: dict[tuple[int, CompletionQueue], list[int]] = {}
        self.first_split = len(self.blocks)  # the nodes from here on run what follows a branch in its block
        successors = list(paths.successors)
        for node in range(len(successors)) if self._branch_early else ():
            if self.block_of(node) in self._branch_early:
                self._split_at_branches(node, successors)
        whole = paths.successors is function.cfg.successors and not self._branch_early
        cfg = function.cfg if whole else Cfg(successors)

        # One more node comes before the entry and holds what the caller left in flight.
        self.start = len(self.blocks)
        self.blocks.append([] if function.is_entry else [(0, 0, 0, 0, self.decoder.caller())])
        self.order = (self.start, *cfg.order)
        self.rank = {block: rank for rank, block in enumerate(self.order)}
        self.successors = (*cfg.successors, (0,))
        self.predecessors = ((self.start, *cfg.predecessors[0]), *cfg.predecessors[1:], ())
        self.draining_edges: set[Edge] = set()  # those of taken branches, on which xcnt drains
        self.disputed_edges: set[Edge] = set()  # those, and the ones by which a branch on SCC falls through
        for node in cfg.order if self.decoder.control_drains else ():
            self._sort_edges(node)

    def _branches(self, node: int) -> list[tuple[int, Instruction]]:
        """The branches of a node, each with its entry."""
        steps = enumerate(entry[4].instruction for entry in self.blocks[node])
        return [(entry, each) for entry, each in steps if each is not None and each.opcode.branch]

    def _split_at_branches(self, node: int, successors: list[Sequence[int]]) -> None:
        """Give what follows a branch its own node, so that a wait there does nothing for the taken edge."""
        origin = self.origins[node]
        while (branches := self._branches(node)) and branches[0][0] + 1 < len(self.blocks[node]):
            entries, cut = self.blocks[node], branches[0][0] + 1
            # A target of None is one that cannot be told, and may be any successor.
            target, *later = (graph.branch_target(self.function, origin, each) for _, each in branches)
            taken = [each for each in successors[node] if target in (None, self.origins[each])]
            onward = [
                each
                for each in successors[node]
                if each not in taken or None in later or self.origins[each] in (*later, origin + 1)
            ]
            self.blocks[node], successors[node] = entries[:cut], [*taken, len(self.blocks)]
            node = len(self.blocks)
            self.blocks.append(entries[cut:])
            self.origins.append(origin)
            successors.append(onward)

    def _sort_edges(self, node: int) -> None:
        branches = [each.opcode for _, each in self._branches(node)]
        for successor in self.successors[node] if branches else ():
            follows = successor >= self.first_split or self.origins[successor] == self.origins[node] + 1
            if not follows or any(op.no_fallthrough for op in branches):
                self.draining_edges.add((node, successor))
            if (node, successor) in self.draining_edges or any("scc" in op.implicit_uses for op in branches):
                self.disputed_edges.add((node, successor))

    @property
    def in_expert_mode(self) -> bool:
        """Whether any of it is, and is checked as such."""
        return bool(self.modes_seen & modes.EXPERT) and "expert-scheduling" in self.rules

    def block_of(self, block: int) -> Block:
        return self.function.blocks[self.origins[block]]

    def bearing_on(self, node: int, queue: CompletionQueue) -> Sequence[int]:
        """At least the entries of a node that wait, mark, or issue to `queue` or its later stages."""
        entries = self.blocks[node]
        if len(entries) <= _FEW_ENTRIES:
            return range(len(entries))
        if (node, queue) not in self._bearing:
            queues = {queue, *self.later_stages.get(queue, ())}
            self._bearing[node, queue] = [
                entry
                for entry, (_, _, _, _, step) in enumerate(entries)
                if (step.issues and not queues.isdisjoint(step.issues))
                or step.leaves is not None
                or step.proves
                or step.is_mark
            ]
        return self._bearing[node, queue]

    @cached_property
    def joined(self) -> set[CompletionQueue]:
        """The queues that any step issues to."""
        every_block = chain(self.blocks[self.start], *self.lowered)
        return {queue for _, _, _, _, step in every_block if step.issues for queue in step.issues}

    def room_before(self, step: WaveStep, queue: CompletionQueue) -> int:
        """How many operations of `queue` can be in flight when `step` issues. It may need a place itself."""
        capacity = self.capacity[queue.counter]
        joins = step.issues and queue in step.issues and queue.ordered and not step.may_be_skipped
        return capacity - 1 if joins and capacity < UNBOUNDED else capacity

    def meets_by_halves(self, hit: Hit) -> bool:
        """Whether it matters which half of a register is in flight, which the forward pass does not tell."""
        if hit.demand or hit.queue.source_rule or hit.queue.counter == Counter.VA_VDST:
            return False
        return self.decoder.classify.keeps_to_its_half(hit.step)

    def _later_stages(self) -> dict[CompletionQueue, tuple[CompletionQueue, ...]]:
        """For the queue of an early stage, those that an operation leaves only after it."""
        stages: dict[CompletionQueue, tuple[CompletionQueue, ...]] = {}
        in_memory = (model.LOADS, model.STORES, UNORDERED[Counter.LOAD], UNORDERED[Counter.STORE])
        if Counter.X in self.target.limits and "xcnt-completion" in self.rules:
            stages = dict.fromkeys(model.QUEUES[Counter.X], in_memory)
        if self.in_expert_mode:
            later: tuple[CompletionQueue, ...] = ()
            if "vsrc-completion" in self.rules:
                later = (*in_memory, model.SAMPLES, model.BVH, model.LDS, *model.QUEUES[Counter.ASYNC])
            if "vsrc-translation" in self.rules:
                later += (self.decoder.classify.translations,)
            stages |= dict.fromkeys(model.EXPERT_QUEUES[Counter.VM_VSRC], later)
        return stages

    def _lower_all(self) -> list[list[Entry]]:
        """Few functions leave the usual mode, so modes are followed across blocks only once one has."""
        function = self.function
        if not function.expert_scheduling:
            blocks = [self._lower(block, modes.USUAL) for block in function.blocks]
            if self.modes_seen == modes.USUAL:
                return blocks
            self.remarks.clear()
        return list(map(self._lower, function.blocks, modes.on_entry(function)))

    def _in_mode(self, mode: int, indexing: bool, instruction: Instruction) -> Steps:
        decoder, op = self.decoder, instruction.opcode
        decode = decoder.indexed if indexing and op.valu and decoder.handlers[op] is None else decoder.decode
        if mode & modes.EXPERT and "expert-scheduling" in self.rules:
            return decoder.expert.steps(instruction, decode)
        steps = decode(instruction)
        if mode & modes.SKIPS and (op.valu or op.vmem or op.ds) and "vskip" in self.rules:
            return tuple(replace(each, may_be_skipped=True) for each in steps) if mode & modes.ISSUES else ()
        return steps

    def _lower(self, block: Block, mode: int) -> list[Entry]:
        decoder = self.decoder
        handlers = decoder.handlers
        entries: list[Entry] = []
        first = reads = writes = 0
        indexing, branched = None, False
        special = mode != modes.USUAL  # whether vector arithmetic does more than read and write registers
        self.modes_seen |= mode
        for position, instruction in enumerate(block.instructions):
            op = instruction.opcode
            if handlers[op] is None and not (special and op.valu):
                reads |= instruction.uses
                writes |= instruction.defs
                continue
            if branched and not op.branch:
                self._branch_early.add(block)
            if op.salu:
                steps = decoder.steps(instruction)
                branched |= op.branch
                if op.name in _INDEXING:
                    indexing = instruction if op.name == _INDEXING[0] else None
                elif op.name in modes.SWITCHES:
                    before, mode = mode, modes.after(mode, block, position, self.target)
                    self.modes_seen |= mode
                    if before & modes.EXPERT and not mode & modes.EXPERT:
                        steps += (WaveStep(instruction, leaves=expert.SWITCH_OFF),)
                special = indexing is not None or mode != modes.USUAL
            elif special:
                steps = self._in_mode(mode, indexing is not None, instruction)
            else:
                steps = decoder.steps(instruction)
            for step in steps or (NOTHING,):
                entries.append((position, first, reads, writes, step))
                first, reads, writes = position + 1, 0, 0
                if step.remark:
                    self.remarks.append((block, instruction, step.remark))
        if decoder.has_marks:
            _put_waits_before_marks(entries)
        if first < len(block.instructions):
            entries.append((len(block.instructions), first, reads, writes, NOTHING))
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


def _put_waits_before_marks(entries: list[Entry]) -> None:
    """Move the step of each WAIT_ASYNCMARK behind the waits and meta instructions that follow it."""
    for index in reversed(range(len(entries))):
        if any(demand.marks for demand in entries[index][4].demands):
            for at in range(index, len(entries) - 1):
                mark, following = entries[at : at + 2]
                position, first, *_, step = following
                is_silent = step is NOTHING or step.is_mark or any(each.marks for each in step.demands)
                if first < position or not (is_silent or step.counts is not None):
                    break
                # A mark that it is moved past is one more that may stay outstanding.
                demands = tuple(each._replace(marks=each.marks + step.is_mark) for each in mark[4].demands)
                entries[at : at + 2] = (*mark[:4], step), (*following[:4], replace(mark[4], demands=demands))


def _with_fences(entries: list[Entry], placed: dict[int, tuple[Demand, ...]], block: Block) -> list[Entry]:
    """`entries` with a step for the demands at each position, after any wait within its instruction."""
    merged: list[Entry] = []
    waiting = sorted(placed, reverse=True)
    end = len(block.instructions)
    for position, first, reads, writes, step in (*entries, (end, end, 0, 0, NOTHING)):
        own_wait = step.counts is not None
        while waiting and waiting[-1] < position + (not own_wait):
            at = waiting.pop()
            instruction = block.instructions[at] if at < end else None
            # Both parts of a run of plain instructions keep the masks of the whole, which only filter.
            merged.append((at, first, reads, writes, WaveStep(instruction, demands=placed[at])))
            first = max(first, at)
        merged.append((position, first, reads, writes, step))
    return merged
