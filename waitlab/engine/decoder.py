"""Instructions decoded once for the solver, which may visit them many times and in many runs."""

from collections.abc import Hashable, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from waitlab.baselines import VERSIONS
from waitlab.engine import events
from waitlab.engine.rules import Rules
from waitlab.engine.steps import INLINE_ASM, Step, selector
from waitlab.errors import InputError
from waitlab.isa import Counter, Opcode, registers, waits
from waitlab.memo import Memo, keep
from waitlab.program import Block, Function, Instruction
from waitlab.program.per_function import PerFunction

_FOLDED = frozenset(
    {"S_WAITCNT", "S_WAIT_LOADCNT_DSCNT", "S_WAIT_STORECNT_DSCNT", waits.LDS_DIRECT, *waits.SOFT}
) | {name for counter, name in waits.SINGLE.items() if counter <= Counter.X}
_ASYNC_WAITS = (waits.SINGLE[Counter.ASYNC], waits.SINGLE[Counter.TENSOR])
_TEXT, _WHERE = attrgetter("text"), attrgetter("space", "never_private")
_DECODERS: PerFunction["Decoder"] = PerFunction()
# Steps by their traits, for all the functions and rules under which they come out the same.
_SHARED_STEPS: Memo[Hashable, dict[Hashable, Step]] = Memo(lambda _: {})


class Decoded(NamedTuple):
    """A block. Its sites, where waits can stand, are its end and each instruction that has a step."""

    steps: Sequence[Step | None]  # by position; None for a wait or a meta instruction
    standing: Mapping[int, tuple[Instruction, ...]]  # those instructions, by the site that follows them
    stops: frozenset[int]  # the sites to examine even if they touch no register in flight


class Decoder:
    """The steps of a function, shared by all runs whose rules decode instructions alike."""

    def __init__(self, function: Function, rules: Rules) -> None:
        self._function, self._rules = function, rules
        self._widens = events.halves_are_whole(function)
        self._mir = not function.final
        self._arithmetic: dict[Opcode, Step] = {}  # steps that depend on the opcode alone
        self.opcodes: set[Opcode] = set()  # of every instruction that has a step
        self._by_traits: dict[Hashable, Step] = {}
        self._shared = _SHARED_STEPS[events.context_of(function), rules.decoding]
        self._blocks: dict[tuple[Instruction, ...], Decoded] = {}

    @staticmethod
    def of(function: Function, rules: Rules) -> "Decoder":
        return _DECODERS.get(function, rules.decoding, lambda: Decoder(function, rules))

    def step(self, instruction: Instruction) -> Step:
        """The step of an instruction that heads no bundle."""
        op, memory = instruction.opcode, instruction.memory
        particular: Hashable  # what else the step depends on, besides the rest of `traits`
        if not op.vmem:
            particular = (instruction.value("gds"), not memory) if op.ds else selector(instruction)
        elif op.lds_dma:
            particular = instruction.value("is_async"), *map(_WHERE, memory)
        elif len(memory) == 1:
            particular = _WHERE(memory[0])
        else:
            particular = tuple(map(_WHERE, memory))
        halves = self._widens and events.names_halves(instruction.text, self._mir)
        traits = op, instruction.inserted, instruction.operand_count, halves, particular
        step = self._by_traits.get(traits)
        if step is None:
            if not op.known:
                raise InputError(self._function.file, instruction.line, f"unknown opcode {op.name}")
            step = self._shared.get(traits) or Step(instruction, self._function, self._rules)
            self._by_traits[traits] = keep(self._shared, traits, step)
            self.opcodes.add(op)
            by_opcode = step.routine and not (halves or step.loads or step.stores)
            if by_opcode and _is_arithmetic(op) and (op.valu or not self._function.expert_scheduling):
                self._arithmetic[op] = step
        return step

    def block(self, block: Block) -> Decoded:
        decoded = self._blocks.get(block.instructions)
        if decoded is None:
            decoded = self._blocks[block.instructions] = self._decode(block.instructions)
        return decoded

    def _decode(self, instructions: Sequence[Instruction]) -> Decoded:
        steps: list[Step | None] = []
        standing: dict[int, tuple[Instruction, ...]] = {}
        stops = set()
        # In expert mode arithmetic starts an event, and the units that it holds depend on whether it names
        # 16-bit halves. The opcode alone then does not decide the step.
        expert = self._function.expert_scheduling
        halves = expert and self._widens and events.names_halves("".join(map(_TEXT, instructions)), self._mir)
        arithmetic = {} if halves else self._arithmetic
        for instruction in instructions:
            op = instruction.opcode
            step = arithmetic.get(op)
            if step is None or instruction.bundled:
                position = len(steps)
                if instruction.bundled and position and steps[-1] and not instructions[position - 1].bundled:
                    steps[-1] = self._head(instructions, position - 1)
                if (op.meta or op.name in waits.ALL) and self._stands_between(instruction):
                    standing[position + 1] = (*standing.pop(position, ()), instruction)
                else:
                    step = self.step(instruction)
                    # `Scoreboard.awaited` omits VALU results, so any other use of a VGPR is a stop.
                    if expert and not step.valu and (instruction.defs | instruction.uses) & registers.VECTOR:
                        stops.add(position)
            steps.append(step)
        return Decoded(steps, standing, frozenset((*standing, *stops)))

    def _stands_between(self, instruction: Instruction) -> bool:
        """Whether this wait or meta instruction belongs to the next site's waits. If not, it gets a step."""
        op, function = instruction.opcode, self._function
        if op.name in (waits.MARK, waits.MARK_WAIT) and not self._rules.async_marks:
            other = min(each.number for each in VERSIONS.values() if each.counting.async_marks)
            cause = f"{op.name} came with a later LLVM; choose --llvm {other}"
            raise InputError(function.file, instruction.line, cause)
        if op.meta:
            return op.name != waits.MARK
        if waits.SOFT.get(op.name, op.name) == "S_WAITCNT_VSCNT":
            return instruction.operands[0].units == registers.NULL
        if op.name == "S_WAITCNT_DEPCTR":
            return function.expert_scheduling
        return op.name in _FOLDED or (self._rules.async_marks and op.name in _ASYNC_WAITS)

    def _head(self, instructions: Sequence[Instruction], position: int) -> Step:
        end = position + 1
        while end < len(instructions) and instructions[end].bundled:
            end += 1
        return Step(instructions[position], self._function, self._rules, instructions[position + 1 : end])


def _is_arithmetic(op: Opcode) -> bool:
    return events.starts_nothing(op) and not (op.meta or op.name in INLINE_ASM or op.name in waits.ALL)
