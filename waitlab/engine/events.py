"""What an instruction starts, as LLVM sees it: which counters it raises and which registers it holds."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial

from waitlab.engine.rules import Rules
from waitlab.errors import InputError
from waitlab.isa import Counter, Opcode, registers
from waitlab.program import Function, Instruction
from waitlab.program.memory import FLAT, LDS, PRIVATE

# Kinds of event, as bits. A counter with two kinds pending completes in no known order.
(
    READ,
    INVALIDATE,
    WRITE_BACK,
    SAMPLER,
    RAY,
    WRITE,
    SCRATCH_WRITE,
    LOCAL,
    GDS,
    SMEM,
    MESSAGE,
    SCC_WRITE,
    GDS_LOCK,
    EXPORT,
    EXPORT_POSITION,
    EXPORT_PARAMETER,
    LDS_DIRECT,
    X_VMEM,
    X_SMEM,
    VALU_XDL,
    VALU_TRANS,
    VALU_DOUBLE,
    VALU_OTHER,
    SOURCE_FLAT,
    SOURCE_LDS,
    SOURCE_VMEM,
    ASYNC_COPY,
    ASYNC_STORE,
    TENSOR_COPY,
    VM_WRITE,
    VM_SCRATCH_WRITE,
    VM_SAMPLER,
    VM_RAY,
) = (1 << bit for bit in range(33))
# Where one vmcnt counts them all, these complete in order with READ.
LIKE_READ = VM_WRITE | VM_SCRATCH_WRITE | VM_SAMPLER | VM_RAY

# Pseudo-registers ("places"), tracked as bits above the real ones: the latest FLAT access, the latest GDS
# access, any write to LDS, and from FIRST_SLOT up one slot for each alias scope of LDS.
LAST_FLAT, LAST_GDS, ANY_LDS, FIRST_SLOT = (1 << registers.UNIT_COUNT + bit for bit in range(4))
# va_vdst needs no places, so it uses those bits for source registers: their units shifted left this far.
SOURCES = registers.UNIT_COUNT

# The return paths by which a load reaches its VGPRs. Loads that take the same one write in order.
PLAIN_PATH, SAMPLER_PATH, RAY_PATH = range(3)

ALWAYS_GDS = ("DS_ORDERED_COUNT", "DS_ADD_GS_REG_RTN", "DS_SUB_GS_REG_RTN")
_CACHE_EVENTS = {
    "GLOBAL_INV": (Counter.LOAD, INVALIDATE),
    "GLOBAL_WB": (Counter.STORE, WRITE),
    "GLOBAL_WBINV": (Counter.STORE, WRITE),
}
COUNTED_CACHE_OPERATIONS = ("BUFFER_INV", "BUFFER_WBL2")
_SCC_WRITERS = ("S_BARRIER_SIGNAL_ISFIRST_IMM", "S_BARRIER_SIGNAL_ISFIRST_M0", "S_BARRIER_LEAVE")
_MESSAGES = ("S_SENDMSG", "S_SENDMSGHALT", "S_SENDMSG_RTN_B32", "S_SENDMSG_RTN_B64")
_BARRIER_STATE = ("S_GET_BARRIER_STATE_IMM", "S_GET_BARRIER_STATE_M0")
_NOT_SCC = registers.SCALAR | registers.VECTOR
_NAMED = frozenset((*_SCC_WRITERS, *_MESSAGES, *_BARRIER_STATE))
_DRAINING = ("S_BARRIER_SIGNAL", "S_BARRIER_WAIT", "S_SENDMSG", "S_SETREG", "S_TRAP")  # beginnings of names
_NO_FLAT_SCRATCH = "amdgpu-no-flat-scratch-init"
_LATER_DOUBLES = ("V_ADD_F64_pseudo", "V_MUL_F64_pseudo")


Holds = Callable[[Instruction], int]


@dataclass(frozen=True, slots=True)
class Event:
    """One increment of a counter. Instructions that differ only in their registers share it."""

    counter: Counter
    kind: int
    holds: Holds  # the units of an instruction that may not be touched until it completes
    places: int = 0  # and the places that are tracked like them
    is_async: bool = False  # whether the next ASYNCMARK covers it


def context_of(function: Function) -> Hashable:
    """All that an instruction's events, and so its step, may depend on in its function."""
    return function.target, function.expert_scheduling, _NO_FLAT_SCRATCH in function.attributes


def starts_nothing(op: Opcode) -> bool:
    """Whether `op` raises no counter outside expert scheduling mode."""
    return not (op.vmem or op.ds or op.smem or op.ldsdir or op.export or op.tensor_cnt or op.name in _NAMED)


def always_gds(op: Opcode) -> bool:
    return op.gws or op.name in ALWAYS_GDS


def writes_lds_by_dma(op: Opcode) -> bool:
    return op.lds_dma and op.name != "BUFFER_STORE_LDS_DWORD"


def is_async_copy(instruction: Instruction) -> bool:
    """Whether the program orders this copy itself, with marks."""
    op = instruction.opcode
    return op.tensor_cnt or (op.lds_dma and (op.async_cnt or bool(instruction.value("is_async"))))


def is_valu(op: Opcode, rules: Rules) -> bool:
    return op.valu and not (rules.copies_are_not_valu and (op.lds_dma or op.tensor_cnt))


def drains_translations(op: Opcode, rules: Rules) -> bool:
    """Whether the hardware is taken to wait until XCNT is 0 before it runs `op`."""
    if op.branch:
        return op.no_fallthrough or not rules.xcnt_outlives_branches
    return op.call or op.returns or op.name.startswith(_DRAINING) or op.name == "S_GETREG_B32"


def is_pure_vmem(op: Opcode) -> bool:
    """Buffer, image, global or scratch: an access that cannot reach LDS instead."""
    return op.vmem and (not op.flat or op.flat_global or op.flat_scratch)


def reaches_vmem(instruction: Instruction) -> bool:
    """Whether this is a buffer or image operation, or a FLAT encoding that may leave LDS."""
    op, memory = instruction.opcode, instruction.memory
    if not op.flat:
        return op.vmem
    return op.vm_cnt and (not memory or any(access.space != LDS for access in memory))


def reaches_lds(instruction: Instruction, function: Function, rules: Rules) -> bool:
    """Whether this is a FLAT encoding that may raise the counter of LDS."""
    op = instruction.opcode
    if op.lds_dma and (rules.lds_dma_on_vmcnt_only or (rules.global_dma_on_vmcnt_only and op.flat_global)):
        return False
    if not (op.flat and op.lgkm_cnt) or "tgsplit" in function.target.features:
        return False
    return not instruction.memory or any(access.space in (FLAT, LDS) for access in instruction.memory)


def is_translated(instruction: Instruction, rules: Rules) -> bool:
    """Whether LLVM assumes that this has its address translated after those of older vector accesses."""
    op = instruction.opcode
    if rules.xcnt_lds_flat_waits:
        return reaches_vmem(instruction) and (op.may_load or op.may_store)
    return op.vmem and not op.buffer_inv


def return_path(op: Opcode) -> int:
    return RAY_PATH if op.bvh else SAMPLER_PATH if op.sampler or op.msaa or op.vsample else PLAIN_PATH


def halves_are_whole(function: Function) -> bool:
    """Whether a 16-bit load writes both halves of a register, so that a half is tracked as the whole."""
    return "d16-write-vgpr32" in function.target.features


def names_halves(text: str, is_mir: bool = False) -> bool:
    """Whether some code may name half of a register. Knowing that it is MIR saves three of five searches."""
    if "_lo16" in text or "_hi16" in text:
        return True
    return not is_mir and ("_d16" in text or ".l" in text or ".h" in text)


def events_of(instruction: Instruction, function: Function, rules: Rules) -> tuple[Event, ...]:
    found = _memory_events(instruction, function, rules)
    if function.expert_scheduling:
        found[:0] = _scheduling_events(instruction.opcode, function, rules)
    if halves_are_whole(function) and not rules.separate_halves and names_halves(instruction.text):
        return tuple(replace(event, holds=partial(_whole, event.holds)) for event in found)
    return tuple(found)


def _memory_events(instruction: Instruction, function: Function, rules: Rules) -> list[Event]:
    op, target = instruction.opcode, function.target
    if starts_nothing(op):
        return []
    if op.ds and op.lgkm_cnt:
        places = ANY_LDS if op.may_store else 0
        if not (always_gds(op) or instruction.value("gds")):
            return [Event(Counter.DS, LOCAL, _results, places)]
        return [
            Event(Counter.DS, GDS, _results, places | LAST_GDS),
            Event(Counter.EXP, GDS_LOCK, _gds_sources),
        ]
    if op.name in _CACHE_EVENTS:
        return [Event(*_CACHE_EVENTS[op.name], _nothing)]
    if op.buffer_inv:
        return _cache_events(instruction, function, rules)
    if op.tensor_cnt:
        return [Event(Counter.TENSOR, TENSOR_COPY, _nothing, is_async=True)] if rules.async_marks else []
    if op.vmem:
        return _vector_memory_events(instruction, function, rules)
    if op.smem:
        translated = Counter.X in target.limits and (op.lgkm_cnt or not rules.xcnt_without_prefetches)
        return [
            Event(target.scalar_counter, SMEM, _results),
            *([_translation(X_SMEM, rules)] if translated else []),
        ]
    if op.ldsdir:
        return [Event(Counter.EXP, LDS_DIRECT, _results)]
    if op.export:
        to = instruction.value("tgt") or 0
        kind = EXPORT_PARAMETER if 32 <= to <= 63 else EXPORT_POSITION if 12 <= to <= 16 else EXPORT
        return [Event(Counter.EXP, kind, _vector_operands)]
    if op.name in _SCC_WRITERS:
        if Counter.KM not in target.limits:
            raise InputError(function.file, instruction.line, f"{target.name} has no {op.name}; check --mcpu")
        return [Event(Counter.KM, SCC_WRITE, _nothing, registers.SCC)]
    if op.name in _MESSAGES or op.name in _BARRIER_STATE:
        return [Event(target.scalar_counter, MESSAGE if op.name in _MESSAGES else SMEM, _results)]
    return []


def _cache_events(instruction: Instruction, function: Function, rules: Rules) -> list[Event]:
    name = instruction.opcode.name
    if name in COUNTED_CACHE_OPERATIONS and (rules.count_cache_operations or instruction.inserted):
        # Only from gfx942 are they known to keep order with loads.
        in_order = "gfx940-insts" in function.target.features or instruction.inserted
        return [Event(Counter.LOAD, READ if in_order else WRITE_BACK, _nothing)]
    return [Event(Counter.LOAD, READ, _nothing)] if name == "BUFFER_WBL2" and rules.count_write_backs else []


def _vector_memory_events(instruction: Instruction, function: Function, rules: Rules) -> list[Event]:
    op, target = instruction.opcode, function.target
    is_async = rules.async_marks and is_async_copy(instruction)
    places = ANY_LDS if writes_lds_by_dma(op) and op.may_store and not is_async else 0
    split = "tgsplit" in target.features
    in_vmem = reaches_vmem(instruction) or (split and op.vm_cnt and rules.tgsplit_flat_in_memory)
    in_lds = reaches_lds(instruction, function, rules)
    if in_vmem and in_lds and not op.lds_dma:
        places |= LAST_FLAT
    found = []
    if in_vmem:
        counter, kind = _vmem_kind(instruction, function, rules)
        holds, marked = (_nothing, 0) if counter is Counter.STORE else (_vector_results, places)
        found.append(Event(counter, kind, holds, marked, is_async))
        if Counter.X in target.limits:
            found.append(_translation(X_VMEM, rules))
    if in_lds:
        found.append(Event(Counter.DS, LOCAL, _vector_results, places))
    if op.async_cnt and rules.async_marks:
        kind = ASYNC_STORE if rules.unordered_async_stores and "FROM_LDS" in op.name else ASYNC_COPY
        found.append(Event(Counter.ASYNC, kind, _nothing, is_async=is_async))
    return found


def _translation(kind: int, rules: Rules) -> Event:
    return Event(Counter.X, kind, _true_sources if rules.xcnt_true_sources else _sources)


def _vmem_kind(instruction: Instruction, function: Function, rules: Rules) -> tuple[Counter, int]:
    op, target = instruction.opcode, function.target
    if writes_lds_by_dma(op):
        return Counter.LOAD, READ
    if op.may_store and (not op.may_load or op.atomic_no_return):
        scratch = _may_touch_scratch(instruction, function)
        if Counter.STORE in target.limits:
            return Counter.STORE, SCRATCH_WRITE if scratch else WRITE
        kind = VM_SCRATCH_WRITE if scratch else VM_WRITE
    elif op.image and return_path(op) != PLAIN_PATH:
        if target.split_counters:
            return (Counter.BVH, RAY) if op.bvh else (Counter.SAMPLE, SAMPLER)
        kind = VM_RAY if op.bvh else VM_SAMPLER
    else:
        kind = READ
    return Counter.LOAD, kind if rules.kinds_on_vmcnt else READ


def _may_touch_scratch(instruction: Instruction, function: Function) -> bool:
    op = instruction.opcode
    if op.flat_scratch:
        return True
    if op.flat_global or op.image or _NO_FLAT_SCRATCH in function.attributes:
        return False
    return not instruction.memory or any(
        access.space == PRIVATE or (access.space == FLAT and not access.never_private)
        for access in instruction.memory
    )


def _scheduling_events(op: Opcode, function: Function, rules: Rules) -> list[Event]:
    if is_valu(op, rules):
        holds = _vector_defs_and_sources if rules.valu_holds_sources else _vector_defs
        scaled = rules.later_valu_units and op.name.startswith("V_WMMA_SCALE")
        repeats = 2 if scaled and "vop3px2-increments-va-vdst-twice" in function.target.latest_features else 1
        return [Event(Counter.VA_VDST, _valu_kind(op, function, rules), holds)] * repeats
    if op.vmem or op.ds:
        kind = SOURCE_FLAT if op.flat else SOURCE_LDS if op.ds else SOURCE_VMEM
        return [Event(Counter.VM_VSRC, kind, _vector_uses)]
    return []


def _valu_kind(op: Opcode, function: Function, rules: Rules) -> int:
    if op.dot or (
        (op.wmma or op.swmmac) and (op.wmma_xdl or "gfx1250-insts" not in function.target.features)
    ):
        return VALU_XDL
    if op.trans:
        return VALU_TRANS
    double = op.dpmacc or (rules.later_valu_units and op.name.startswith(_LATER_DOUBLES))
    return VALU_DOUBLE if double else VALU_OTHER


# The choices for `Event.holds`.


def _results(instruction: Instruction) -> int:
    return instruction.defs and instruction.results


def _nothing(_: Instruction) -> int:
    return 0


def _whole(holds: Holds, instruction: Instruction) -> int:
    units = holds(instruction)
    return registers.whole(units) | registers.whole(units >> SOURCES) << SOURCES


def _vector_results(instruction: Instruction) -> int:
    return instruction.defs and instruction.results & registers.VECTOR


def _vector_defs(instruction: Instruction) -> int:
    return instruction.defs & registers.VECTOR


def _vector_defs_and_sources(instruction: Instruction) -> int:
    return instruction.defs & registers.VECTOR | (instruction.uses & registers.VECTOR) << SOURCES


def _vector_uses(instruction: Instruction) -> int:
    return instruction.uses & registers.VECTOR


def _vector_operands(instruction: Instruction) -> int:
    return (instruction.defs | instruction.uses) & registers.VECTOR


def _sources(instruction: Instruction) -> int:
    return instruction.uses & _NOT_SCC


def _true_sources(instruction: Instruction) -> int:
    """The source units, without implicit VGPR operands, which only record liveness."""
    units = 0
    for operand in instruction.operands:
        if not operand.is_def and not (operand.implicit and operand.units & registers.VECTOR):
            units |= operand.units
    return units & _NOT_SCC


def _gds_sources(instruction: Instruction) -> int:
    names = ("addr", "data0", "data1") if instruction.opcode.may_store else ("addr",)
    units = 0
    for operand in filter(None, map(instruction.named, names)):
        units |= operand.units
    return units
