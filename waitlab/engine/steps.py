"""An instruction decoded once for the solver, which may visit it many times and in many runs."""

from collections.abc import Sequence
from typing import NamedTuple

from waitlab.engine import events
from waitlab.engine.events import Event
from waitlab.engine.rules import Rules
from waitlab.errors import InputError
from waitlab.isa import Counter, Opcode, registers, waits
from waitlab.program import Block, Function, Instruction

RETURNS = ("SI_RETURN", "SI_RETURN_TO_EPILOG", "S_SETPC_B64_return", "SI_WHOLE_WAVE_FUNC_RETURN")
PROGRAM_ENDS = ("S_ENDPGM", "S_ENDPGM_SAVED")
CACHE_INVALIDATES = (
    "BUFFER_WBINVL1",
    "BUFFER_WBINVL1_SC",
    "BUFFER_WBINVL1_VOL",
    "BUFFER_GL0_INV",
    "BUFFER_GL1_INV",
)
INLINE_ASM = ("INLINEASM", "INLINEASM_BR")
_SPECIAL = frozenset((*RETURNS, *PROGRAM_ENDS, *INLINE_ASM, "BUNDLE", "S_BARRIER", "S_BARRIER_WAIT"))
_ASM_MAY_LOAD, _ASM_MAY_STORE = 8, 16

_FOLDED = frozenset(
    {"S_WAITCNT", "S_WAIT_LOADCNT_DSCNT", "S_WAIT_STORECNT_DSCNT", waits.LDS_DIRECT, *waits.SOFT}
) | {name for counter, name in waits.SINGLE.items() if counter <= Counter.X}


class Step:
    """What the register scan looks at, and what the instruction starts."""

    __slots__ = ("defs", "events", "instruction", "loads", "overwrites", "paths", "stores", "uses")

    def __init__(
        self, instruction: Instruction, members: Sequence[Instruction], function: Function, rules: Rules
    ):
        op = instruction.opcode
        self.instruction = instruction
        self.loads, self.stores = _accesses(instruction, members)
        defs, uses = instruction.defs, instruction.uses
        if self.loads or self.stores or op.tied_source_not_read:
            defs = uses = 0
            for position, operand in enumerate(instruction.operands):
                # Implicit vector operands of a memory operation only describe liveness.
                if operand.implicit and operand.units & registers.VECTOR and (self.loads or self.stores):
                    continue
                if operand.is_def:
                    defs |= operand.units
                elif not (op.tied_source_not_read and position in op.tied):
                    uses |= operand.units
        self.defs, self.uses = events.tracked(defs, function), events.tracked(uses, function)
        quiet = events.starts_nothing(op) and not function.expert_scheduling
        self.events: Sequence[Event] = () if quiet else events.events_of(instruction, function, rules)
        self.overwrites = 0  # defs that need not wait for an older load by the same path
        self.paths: tuple[int, ...] = ()
        if events.is_pure_vmem(op):
            # Such a sample may come back by either path.
            either = op.point_sample and "point-sample-accel" in function.target.features
            self.paths = (events.return_path(op), events.PLAIN_PATH) if either else (events.return_path(op),)
            if "vmem-write-vgpr-in-order" in function.target.features:
                self.overwrites = self.defs & registers.VECTOR


class Site(NamedTuple):
    """A place where waits can stand: before an instruction, or at the end of a block."""

    instruction: Instruction | None
    standing: tuple[Instruction, ...]  # the waits and meta instructions that the input has there
    touches: int  # the site can be passed over if none of these units is pending; -1 if it never can
    members: Sequence[Instruction] = ()  # of the bundle that the instruction heads


def sites_of(block: Block, function: Function) -> list[Site]:
    sites = []
    standing: tuple[Instruction, ...] = ()
    instructions = block.instructions
    expert, widen = function.expert_scheduling, "d16-write-vgpr32" in function.target.features
    classes: dict[Opcode, bool] = function.memo(_is_plain, dict)
    for position, instruction in enumerate(instructions):
        op = instruction.opcode
        plain = classes.get(op)
        if plain is None:
            if not op.known:
                raise InputError(function.file, instruction.line, f"unknown opcode {op.name}")
            plain = classes[op] = _is_plain(op) and not expert
        if plain and not (standing or instruction.memory or instruction.defs & _NEVER_PASSED_OVER):
            touches = instruction.defs | instruction.uses
            sites.append(Site(instruction, (), registers.whole(touches) if widen else touches))
        elif op.meta or is_folded(instruction, function):
            standing += (instruction,)
        else:
            end = position + 1
            while not instruction.bundled and end < len(instructions) and instructions[end].bundled:
                end += 1
            sites.append(Site(instruction, standing, -1, instructions[position + 1 : end]))
            standing = ()
    sites.append(Site(None, standing, -1))
    return sites


_NEVER_PASSED_OVER = registers.EXEC


def is_folded(instruction: Instruction, function: Function) -> bool:
    """Whether the solver treats this as a wait of its own kind. Others are ordinary instructions to it."""
    name = instruction.opcode.name
    if waits.SOFT.get(name, name) == "S_WAITCNT_VSCNT":
        return instruction.operands[0].units == registers.NULL
    return name in _FOLDED or (name == "S_WAITCNT_DEPCTR" and function.expert_scheduling)


def _is_plain(op: Opcode) -> bool:
    special = op.meta or op.call or op.terminator or op.vinterp or op.may_load or op.may_store
    return events.starts_nothing(op) and not (special or op.name in _SPECIAL or op.name in waits.ALL)


def _accesses(instruction: Instruction, members: Sequence[Instruction]) -> tuple[bool, bool]:
    """Whether it may load and whether it may store. The head of a bundle answers for all of it."""
    op = instruction.opcode
    loads, stores = op.may_load, op.may_store
    if op.name in INLINE_ASM and len(instruction.operands) > 1:
        extra = instruction.operands[1].value or 0
        loads, stores = bool(extra & _ASM_MAY_LOAD), bool(extra & _ASM_MAY_STORE)
    for member in members:
        loads |= member.opcode.may_load
        stores |= member.opcode.may_store
    return loads, stores
