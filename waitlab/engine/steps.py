"""An instruction decoded once for the solver, which may visit it many times and in many runs."""

from collections.abc import Iterator, Sequence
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
_UNSCANNED = frozenset((*RETURNS, *PROGRAM_ENDS, "S_BARRIER_WAIT"))
_WAITING = frozenset((*CACHE_INVALIDATES, *events.ALWAYS_GDS, "S_BARRIER"))
_GS_DONE = 3
_ASM_MAY_LOAD, _ASM_MAY_STORE = 8, 16

_FOLDED = frozenset(
    {"S_WAITCNT", "S_WAIT_LOADCNT_DSCNT", "S_WAIT_STORECNT_DSCNT", waits.LDS_DIRECT, *waits.SOFT}
) | {name for counter, name in waits.SINGLE.items() if counter <= Counter.X}


class Step:
    """What the register scan looks at, and what the instruction starts."""

    __slots__ = (
        *("defs", "events", "instruction", "loads", "overwrites", "paths"),
        *("scanned", "special", "stores", "touched", "uses", "vector"),
    )

    def __init__(self, site: "Site", function: Function, rules: Rules) -> None:
        instruction = site.instruction
        assert instruction is not None
        op, features = instruction.opcode, function.target.features
        self.instruction = instruction
        self.loads, self.stores = _accesses(instruction, site.members)
        self.defs, self.uses = _scanned_units(instruction, self.loads or self.stores, function)
        self.touched = self.defs | self.uses
        self.vector = self.touched & registers.VECTOR
        self.overwrites = 0  # defs that need not wait for an older load by the same path
        self.paths: tuple[int, ...] = ()
        self.events: Sequence[Event] = ()
        self.scanned = True  # whether its operands are looked at
        self.special = False  # whether it may have to wait for more than its operands
        if site.touches >= 0:
            return
        self.scanned = not (op.call or op.name in _UNSCANNED or ends_geometry(instruction, function))
        self.special = not self.scanned or op.gws or op.name in _WAITING or bool(self.defs & registers.EXEC)
        self.events = events.events_of(instruction, function, rules)
        if events.is_pure_vmem(op):
            # Such a sample may come back by either path.
            either = op.point_sample and "point-sample-accel" in features
            self.paths = (events.return_path(op), events.PLAIN_PATH) if either else (events.return_path(op),)
            if "vmem-write-vgpr-in-order" in features:
                self.overwrites = self.defs & registers.VECTOR
        elif op.flat and rules.flat_on_every_path:
            self.paths = (events.PLAIN_PATH, events.SAMPLER_PATH, events.RAY_PATH)


class Site(NamedTuple):
    """A place where waits can stand: before an instruction, or at the end of a block."""

    instruction: Instruction | None
    standing: tuple[Instruction, ...]  # the waits and meta instructions that the input has there
    touches: int  # the site can be passed over if none of these units is pending; -1 if it never can
    at: int = 0  # the instruction's position in its block
    members: Sequence[Instruction] = ()  # of the bundle that the instruction heads


def known_steps(function: Function, rules: Rules) -> dict[Instruction, Step]:
    """The steps decoded so far, for all runs on `function` that count events alike."""
    return function.memo((Step, rules.decoding), dict)


def step_of(site: Site, function: Function, rules: Rules) -> Step:
    assert site.instruction is not None
    steps = known_steps(function, rules)
    if site.instruction not in steps:
        steps[site.instruction] = Step(site, function, rules)
    return steps[site.instruction]


def sites_of(block: Block, function: Function) -> list[Site]:
    return function.memo((Site, block.instructions), lambda: list(_sites(block.instructions, function)))


def _sites(instructions: Sequence[Instruction], function: Function) -> Iterator[Site]:
    standing: tuple[Instruction, ...] = ()
    widen = "d16-write-vgpr32" in function.target.features
    classes: dict[Opcode, bool] = function.memo(_is_plain, dict)
    for position, instruction in enumerate(instructions):
        op = instruction.opcode
        plain = classes.get(op)
        if plain is None:
            if not op.known:
                raise InputError(function.file, instruction.line, f"unknown opcode {op.name}")
            plain = classes[op] = _is_plain(op) and not (op.valu and function.expert_scheduling)
        if plain and not (standing or instruction.memory or instruction.defs & registers.EXEC):
            touches = instruction.defs | instruction.uses
            halves = widen and events.names_halves(instruction)
            yield Site(instruction, (), registers.whole(touches) if halves else touches, position)
        elif op.meta or is_folded(instruction, function):
            standing += (instruction,)
        else:
            end = position + 1
            while not instruction.bundled and end < len(instructions) and instructions[end].bundled:
                end += 1
            yield Site(instruction, standing, -1, position, instructions[position + 1 : end])
            standing = ()
    yield Site(None, standing, -1, len(instructions))


def ends_geometry(instruction: Instruction, function: Function) -> bool:
    return (
        instruction.opcode.name in ("S_SENDMSG", "S_SENDMSGHALT")
        and function.target.generation < 11
        and (instruction.value("simm16") or 0) & 15 == _GS_DONE
    )


def _scanned_units(instruction: Instruction, in_memory: bool, function: Function) -> tuple[int, int]:
    """The units written and read, without operands that only describe liveness or an untouched half."""
    op, operands = instruction.opcode, instruction.operands
    defs, uses = instruction.defs, instruction.uses
    declared = len(op.operand_names) + len(op.implicit_defs) + len(op.implicit_uses)
    if op.tied_source_not_read or (in_memory and len(operands) > declared):
        defs = uses = 0
        for position, operand in enumerate(operands):
            if in_memory and operand.implicit and operand.units & registers.VECTOR:
                continue
            if operand.is_def:
                defs |= operand.units
            elif not (op.tied_source_not_read and position in op.tied):
                uses |= operand.units
    return events.tracked(defs, instruction, function), events.tracked(uses, instruction, function)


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
