"""What the solver needs to know about an instruction."""

from collections.abc import Sequence

from waitlab.engine import events
from waitlab.engine.rules import Rules
from waitlab.isa import Counter, registers, waits
from waitlab.program import Function, Instruction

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
_UNSCANNED = frozenset((*RETURNS, *PROGRAM_ENDS, "S_BARRIER_WAIT"))
_WAITING = frozenset((*CACHE_INVALIDATES, *events.ALWAYS_GDS, "S_BARRIER"))
_SEND_MESSAGE = ("S_SENDMSG", "S_SENDMSGHALT")
_GS_DONE = 3
_ASM_MAY_LOAD, _ASM_MAY_STORE = 8, 16


class Step:
    """How the solver treats all instructions that differ only in their registers and offsets."""

    __slots__ = (
        *("events", "fills_lds", "hinted", "inexact", "loads", "overwrites"),
        *("paths", "routine", "scanned", "special", "stores", "whole"),
        *("drains", "may_meet_any_copy", "valu"),
    )

    def __init__(
        self, instruction: Instruction, function: Function, rules: Rules, members: Sequence[Instruction] = ()
    ) -> None:
        op, features = instruction.opcode, function.target.features
        self.loads, self.stores = accesses(instruction, members)
        in_memory = self.loads or self.stores
        # Operands of an access beyond those declared only describe liveness.
        self.hinted = in_memory and instruction.operand_count > op.operand_count
        self.valu = events.is_valu(op, rules)
        self.whole = events.halves_are_whole(function) and (op.valu or not rules.separate_halves)
        self.inexact = self.hinted or self.whole or op.tied_source_not_read  # `scan` has work to do
        # `scanned`: its operands are checked. `special`: it may need a wait for something else.
        bare = rules.bare_invalidates and op.name in CACHE_INVALIDATES
        self.scanned = not (bare or op.call or op.name in _UNSCANNED or ends_geometry(instruction, function))
        self.may_meet_any_copy = (
            rules.bare_accesses_meet_copies
            and in_memory
            and not (instruction.memory or op.lds_dma)
            and (op.ds or events.reaches_lds(instruction, function, rules))
        )
        self.special = not self.scanned or op.gws or op.name in _WAITING or self.may_meet_any_copy
        self.events = events.events_of(instruction, function, rules)
        self.fills_lds = any(event.places & events.ANY_LDS for event in self.events)
        self.overwrites = False  # whether its defs need not wait for an older load by the same path
        self.paths: tuple[int, ...] = ()
        if events.is_pure_vmem(op):
            # With point-sample acceleration, the result may come back by the sampler's path or the plain one.
            either = op.point_sample and "point-sample-accel" in features
            self.paths = (events.return_path(op), events.PLAIN_PATH) if either else (events.return_path(op),)
            self.overwrites = "vmem-write-vgpr-in-order" in features
        elif op.flat and rules.flat_on_every_path:
            self.paths = (events.PLAIN_PATH, events.SAMPLER_PATH, events.RAY_PATH)
        branches = (each.opcode for each in members if each.opcode.branch)
        self.drains = (
            rules.xcnt_implicit_drains
            and Counter.X in function.target.limits
            and any(events.drains_translations(each, rules) for each in (op, *branches))
        )
        # Whether the solver need only record its events, unless it touches a register in flight.
        self.routine = not (
            self.special
            or self.drains
            or op.name == waits.MARK
            or op.terminator
            or op.vinterp
            or op.smem
            or op.lds_dma
            or (in_memory and "precise-memory" in features)
        )

    def scan(self, instruction: Instruction, widen: bool = True) -> tuple[int, int]:
        """The units written and read, without operands that only describe liveness or an untouched half."""
        op, defs, uses = instruction.opcode, instruction.defs, instruction.uses
        if self.hinted or op.tied_source_not_read:
            defs = uses = 0
            for position, operand in enumerate(instruction.operands):
                if (self.loads or self.stores) and operand.implicit and operand.units & registers.VECTOR:
                    continue
                if operand.is_def:
                    defs |= operand.units
                elif not (op.tied_source_not_read and position in op.tied):
                    uses |= operand.units
        if widen and self.whole and events.names_halves(instruction.text):
            return registers.whole(defs), registers.whole(uses)
        return defs, uses


def selector(instruction: Instruction) -> int | None:
    """The immediate that says what an export, a message or inline assembly does."""
    if instruction.opcode.name in INLINE_ASM:
        return instruction.operands[1].value if len(instruction.operands) > 1 else None
    return instruction.value("simm16" if instruction.opcode.name in _SEND_MESSAGE else "tgt")


def ends_geometry(instruction: Instruction, function: Function) -> bool:
    return (
        instruction.opcode.name in _SEND_MESSAGE
        and function.target.generation < 11
        and (instruction.value("simm16") or 0) & 15 == _GS_DONE
    )


def accesses(instruction: Instruction, members: Sequence[Instruction]) -> tuple[bool, bool]:
    """Whether it may load and whether it may store. The head of a bundle answers for all of it."""
    op = instruction.opcode
    loads, stores = op.may_load, op.may_store
    if op.name in INLINE_ASM:
        extra = selector(instruction) or 0
        loads, stores = bool(extra & _ASM_MAY_LOAD), bool(extra & _ASM_MAY_STORE)
    for member in members:
        loads |= member.opcode.may_load
        stores |= member.opcode.may_store
    return loads, stores
