"""From an instruction to its steps: what it waits for, needs and issues."""

from collections.abc import Callable, Mapping
from functools import cache

from waitlab.isa import Counter, Opcode, registers, waits
from waitlab.memo import Memo
from waitlab.program import Function, Instruction
from waitlab.verifier import inline_asm, model, modes
from waitlab.verifier.expert import ExpertMode
from waitlab.verifier.model import (
    ANY,
    QUEUES,
    UNORDERED,
    WORK,
    Demand,
    Severity,
    Steps,
    WaveStep,
    unchecked,
)
from waitlab.verifier.operations import FROM_LDS, Classifier, is_cache_operation, is_copy, is_gds, is_generic
from waitlab.verifier.regions import Regions
from waitlab.verifier.waiting import EVERYTHING, is_wait, wait_decoder

Handler = Callable[["StepDecoder", Instruction], Steps]

_ENDS = frozenset({"S_ENDPGM", "S_ENDPGM_SAVED", "S_ENDPGM_ORDERED_PS_DONE", "S_CODE_END"})
_SENDS = frozenset({"S_SENDMSG", "S_SENDMSGHALT", "S_SENDMSG_RTN_B32", "S_SENDMSG_RTN_B64"})
_MESSAGES = _SENDS | {"S_GET_BARRIER_STATE_IMM", "S_GET_BARRIER_STATE_M0"}
_RELEASE_VGPRS = 3  # the number of that message, from gfx11
_LEAVES = frozenset({"S_BARRIER_LEAVE", "S_BARRIER_LEAVE_IMM"})
_LATE_SCC = _LEAVES | {"S_BARRIER_SIGNAL_ISFIRST_IMM", "S_BARRIER_SIGNAL_ISFIRST_M0"}
_BARRIERS = _LATE_SCC | {"S_BARRIER", "S_BARRIER_SIGNAL_IMM", "S_BARRIER_SIGNAL_M0", "S_BARRIER_WAIT"}
_DRAIN_XCNT = (
    _SENDS
    | _BARRIERS - _LEAVES
    | modes.SET_REGISTER
    | {"S_GETREG_B32", "S_GETREG_B32_const", "S_TRAP", "S_SET_VGPR_MSB"}
)
_NO_TRANSLATIONS = dict.fromkeys(QUEUES[Counter.X], 0)
# Flagged as loads or stores only to keep the scheduler from moving them.
_NO_ACCESS = frozenset(
    {
        *("S_WAKEUP", "S_WAKEUP_imm", "SI_END_CF", "SI_LIVE_MASK", "SI_DEMOTE_I1"),
        *("SI_KILL_I1_PSEUDO", "SI_KILL_F32_COND_IMM_PSEUDO"),
    }
)
_INDEXED = frozenset(
    {
        *("S_MOVRELS_B32", "S_MOVRELS_B64", "S_MOVRELD_B32", "S_MOVRELD_B64", "S_MOVRELSD_2_B32"),
        *("V_SWAPREL_B32", "V_MOV_B32_indirect_read", "V_MOV_B32_indirect_write"),
        *(
            f"V_MOVREL{form}_B32_{encoding}"
            for form in ("S", "D", "SD", "SD_2")
            for encoding in ("e32", "e64", "sdwa", "dpp", "e64_dpp")
        ),
    }
)
_HIDDEN_JUMPS = frozenset(
    {"S_RFE_B64", "S_RFE_RESTORE_B64", "S_CBRANCH_G_FORK", "S_CBRANCH_I_FORK", "S_CBRANCH_JOIN"}
)
_ASM = frozenset({"INLINEASM", "INLINEASM_BR"})
_SGPRS = sum(registers.units(f"sgpr{index}") for index in range(106))
_GENERAL = _SGPRS | registers.VECTOR
_NULL, _NOT_NULL = registers.NULL, ~registers.NULL
_SRC_SCC = registers.units("src_scc")
_COPY_COUNTERS = frozenset({Counter.ASYNC, Counter.TENSOR})
_BARRIER_COUNTERS = frozenset(QUEUES) - _COPY_COUNTERS - {Counter.X}
_CALLEE_COUNTERS = frozenset(QUEUES) - _COPY_COUNTERS - {Counter.STORE}

_LDS_AT_BARRIER = Demand(
    "barrier", "lds-across-barrier", Severity.WARNING, model.LDS_ACCESSES, by_address=True
)
_SCRATCH_AT_RELEASE = (
    Demand("release", "release-after-scratch", Severity.HAZARD, model.SCRATCH_STORE),
    Demand("release", "release-after-scratch", Severity.WARNING, model.FLAT_STORE),
)
# What a caller or a callee may leave in flight.
_FOREIGN_STORES = {UNORDERED[Counter.STORE]: ANY | WORK | model.SCRATCH_STORE}
INDIRECT_JUMP = unchecked("indirect-jump", "cannot tell where this jump leads")
_DRAIN_AT_RETURN = Demand("return", "callee-drains", Severity.HAZARD, WORK, _CALLEE_COUNTERS)
_STORED_BEFORE_COPY = Demand("lds", "async-copy", Severity.WARNING, model.LDS_STORE, by_address=True)


def does_nothing(op: Opcode) -> bool:
    """A bundle's header only sums up its members, and meta instructions are not emitted."""
    return op.meta or op.name == "BUNDLE"


def _access(instruction: Instruction) -> WaveStep:
    """A step with the units that the hardware reads and writes. Some operands only record liveness."""
    op = instruction.opcode
    has_liveness = instruction.operand_count > op.operand_count and instruction.implicit_units & _GENERAL
    if not (has_liveness or op.tied_source_not_read):
        writes = instruction.defs
        return WaveStep(instruction, instruction.uses, writes & _NOT_NULL if writes & _NULL else writes)
    in_memory = op.vmem or op.ds or op.smem or op.ldsdir or op.export or op.may_load or op.may_store
    explicit = 0
    masks = [0, 0]
    for position, operand in enumerate(instruction.operands):
        if not operand.implicit:
            explicit |= operand.units
            if op.tied_source_not_read and position in op.tied:
                continue
        elif operand.units & _GENERAL and (in_memory or op.name in _MESSAGES or operand.units & explicit):
            continue
        masks[operand.is_def] |= operand.units
    return WaveStep(instruction, masks[0], masks[1] & _NOT_NULL)


def _memory_access(instruction: Instruction) -> WaveStep:
    op, step = instruction.opcode, _access(instruction)
    if "PREFETCH" in op.name:  # a prefetch from an undefined address needs no value
        step.reads &= ~sum({each.units for each in instruction.operands if each.undef})
    step.orders_memory = op.atomic_return or (op.atomic_no_return and op.may_load)
    return step


def _barrier_key(instruction: Instruction) -> int:
    number = instruction.operands[0].value if instruction.operands else None
    return 0 if number is None else 1 << number % 256


class StepDecoder:
    """Decodes the instructions of one kernel under one set of rules, each only once."""

    def __init__(self, function: Function, rules: frozenset[str]) -> None:
        self.target, self.rules = function.target, rules
        self.waits = wait_decoder(function.target, rules)
        self.classify = Classifier(
            function.target, rules, "amdgpu-no-flat-scratch-init" in function.attributes
        )
        self.expert = ExpertMode(function.target, rules)
        self._regions = Regions(function)
        has_xcnt = Counter.X in self.target.limits
        self._all_branches_drain = has_xcnt and "xcnt-outlives-branches" not in rules
        self.control_drains = self._all_branches_drain or (has_xcnt and "xcnt-drains" in rules)
        # Compilers drain at such a barrier, but hand-tuned kernels that do not are known to work.
        severity = Severity.WARNING if function.final else Severity.HAZARD
        self._drain_at_barrier = Demand("barrier", "barrier-drain", severity, ANY, _BARRIER_COUNTERS)
        self.handlers = _handlers(self._all_branches_drain, self.control_drains)
        self.has_marks = False  # whether an instruction seen so far waits for an async mark
        self._decoded: dict[Instruction, WaveStep] = {}

    def steps(self, instruction: Instruction) -> Steps:
        """As `decode`, but the step of an instruction that has just one is kept, so never change it."""
        if step := self._decoded.get(instruction):
            return (step,)
        steps = (self.handlers[instruction.opcode] or StepDecoder._ordinary)(self, instruction)
        if len(steps) == 1 and not instruction.inserted:  # those are new in every result
            self._decoded[instruction] = steps[0]
        return steps

    def decode(self, instruction: Instruction) -> Steps:
        return (self.handlers[instruction.opcode] or StepDecoder._ordinary)(self, instruction)

    def caller(self) -> WaveStep:
        """What a caller may have left in flight."""
        target = self.target
        held = {Counter.LOAD: registers.VECTOR, Counter.DS: registers.VECTOR, Counter.KM: 0}
        held[target.scalar_counter] |= _SGPRS | registers.VCC
        if "image-insts" in target.features and "gfx90a-insts" not in target.features:
            held |= dict.fromkeys((Counter.EXP, Counter.SAMPLE, Counter.BVH), registers.VECTOR)
        held = (held if "callee-drains" in self.rules else {}) | {Counter.STORE: model.SCRATCH_STORE}
        return WaveStep(
            None,
            issues={UNORDERED[c]: mask | ANY | WORK for c, mask in held.items() if c in target.limits},
        )

    def indexed(self, instruction: Instruction) -> Steps:
        """An instruction whose register numbers are offset at run time."""
        if any(operand.implicit and operand.units & _GENERAL for operand in instruction.operands):
            return (WaveStep(instruction, instruction.uses, instruction.defs),)  # MIR lists the whole array
        bank = registers.VECTOR if instruction.opcode.valu else _SGPRS
        named = (instruction.uses | instruction.defs) & bank
        doubt = Demand("indexed-register", "incomplete", Severity.UNCHECKED, bank & -(named & -named))
        return (WaveStep(instruction, instruction.uses, instruction.defs, demands=(doubt,)),)

    def _ordinary(self, instruction: Instruction) -> Steps:
        return (_access(instruction),)

    def _nothing(self, instruction: Instruction) -> Steps:
        return ()

    def _wait(self, instruction: Instruction) -> Steps:
        return (self.waits.decode(instruction),)

    def _interpolation(self, instruction: Instruction) -> Steps:
        return self.waits.step(instruction, instruction.counts(self.target)), _access(instruction)

    def _hidden_jump(self, instruction: Instruction) -> Steps:
        return (WaveStep(instruction, instruction.uses, instruction.defs, remark=INDIRECT_JUMP),)

    def _mark(self, instruction: Instruction) -> Steps:
        return (WaveStep(instruction, is_mark=True),)

    def _wait_for_mark(self, instruction: Instruction) -> Steps:
        """It stands for the waits that follow it, and `Code` puts its step after those."""
        self.has_marks = True
        marks = (instruction.operands[0].value or 0) + 1
        demand = Demand("mark", "async-mark", Severity.HAZARD, model.MARKED, marks=marks)
        return (WaveStep(instruction, demands=(demand,)),)

    def _unknown(self, instruction: Instruction) -> Steps:
        op = instruction.opcode
        step = _access(instruction)
        if op.known:
            step.remark = unchecked(
                "unknown-opcode", f"{op.name} stands for memory accesses not yet spelt out"
            )
        else:
            is_reason = " " in op.name  # a reader names so what it cannot follow
            step.remark = unchecked(
                "unknown-opcode", op.name if is_reason else f"unknown instruction {op.name}"
            )
        return (step,)

    def _ds(self, instruction: Instruction) -> Steps:
        op, step = instruction.opcode, _memory_access(instruction)
        if op.async_cnt:
            step.issues = {model.ASYNC_LOADS: ANY | WORK}
        elif is_gds(instruction):
            self.classify.gds(step)
        else:
            self.classify.lds(step, model.LDS, op)
            if self._regions.any and (op.may_load or op.may_store):
                step.demands = self._copies_met(instruction)
        return (step,)

    def _scalar(self, instruction: Instruction) -> Steps:
        op, step = instruction.opcode, _memory_access(instruction)
        if op.lgkm_cnt:
            self.classify.scalar(step)
            step.orders_memory |= not (op.may_load or op.may_store or op.def_count)
        return (step,)

    def _vector(self, instruction: Instruction) -> Steps:
        op, step = instruction.opcode, _memory_access(instruction)
        if op.vm_cnt:
            self.classify.vector(step, instruction)
            if self._regions.any and is_generic(op) and self.classify.halves(instruction)[1]:
                step.demands = self._copies_met(instruction)
        return (step,)

    def _other_memory(self, instruction: Instruction) -> Steps:
        op, step = instruction.opcode, _memory_access(instruction)
        if op.export:
            self.classify.export(step, instruction)
        elif op.ldsdir:
            self.classify.lds(step, model.PARAMETER_LOADS, op)
        elif is_copy(op):
            self.classify.copy(step, instruction, self._regions.filled_by(instruction))
            if op.name in FROM_LDS and "async-copy" in self.rules:
                step.demands = (_STORED_BEFORE_COPY,)
        else:
            self.classify.cache(step, op)
            step.orders_memory = True
        return (step,)

    def _copies_met(self, access: Instruction) -> tuple[Demand, ...]:
        tokens, marked = self._regions.met_by(access), self._regions.marked
        demands = []
        if marked and "async-copy" in self.rules:
            # The kernel's author places these waits, and rotates buffers in ways that MIR does not record.
            outward = model.COPY_FROM_LDS if access.opcode.may_store else 0
            demands.append(
                Demand("lds", "async-copy", Severity.WARNING, tokens & marked | outward, by_address=True)
            )
        if "lds-dma-wait" in self.rules and Counter.ASYNC not in self.target.limits:
            severity = Severity.HAZARD if access.memory else Severity.WARNING
            demands.append(
                Demand("lds", "lds-dma-wait", severity, tokens & ~marked, by_address=not access.memory)
            )
        return tuple(demands)

    def _call(self, instruction: Instruction) -> Steps:
        after = WaveStep(instruction)
        if "callee-drains" in self.rules:
            # The callee waits for the arguments; the jump itself needs only its address and link register.
            jump = WaveStep(instruction)
            for operand in instruction.operands:
                if not operand.implicit and operand.is_def:
                    jump.writes |= operand.units
                elif not operand.implicit:
                    jump.reads |= operand.units
            after.leaves = {queue: 0 for counter in _CALLEE_COUNTERS for queue in QUEUES[counter]}
        else:
            jump = WaveStep(instruction, instruction.uses, instruction.defs)
        if Counter.STORE in self.target.limits:
            after.issues = _FOREIGN_STORES
        if self.control_drains:
            after.leaves = {**(after.leaves or {}), **_NO_TRANSLATIONS}
        return jump, after

    def _return(self, instruction: Instruction) -> Steps:
        if instruction.opcode.name in _ENDS:
            return ()
        if "callee-drains" in self.rules:
            return (WaveStep(instruction, demands=(_DRAIN_AT_RETURN,)),)
        return (WaveStep(instruction, instruction.uses, instruction.defs),)

    def _controlling(self, instruction: Instruction) -> Steps:
        return self._control(_access(instruction), instruction.opcode, _barrier_key(instruction))

    def _control(self, step: WaveStep, op: Opcode, key: int) -> Steps:
        """A barrier, a message, or what else drains xcnt. `key` stands for the number that it names."""
        name = op.name
        step.orders_memory = name in _BARRIERS
        if _drains_xcnt(op, self._all_branches_drain, self.control_drains):
            step.leaves = _NO_TRANSLATIONS
        if name in _MESSAGES:
            self.classify.message(step)
            releases = name == "S_SENDMSG" and key == 1 << _RELEASE_VGPRS and self.target.generation >= 11
            if releases and "release-after-scratch" in self.rules:
                step.demands = _SCRATCH_AT_RELEASE
        elif name in _LATE_SCC and "late-scc" in self.rules:
            signal = WaveStep(None, writes=registers.SCC | _SRC_SCC)
            step.issues = self.classify.message(signal)
            step.key = 0 if name in _LEAVES else key
        elif name == "S_BARRIER_WAIT" and "barrier-settles-scc" in self.rules:
            step.proves = UNORDERED[Counter.KM], key
        if name == "S_BARRIER" and "auto-waitcnt-before-barrier" in self.target.features:
            step.leaves = self.waits.step(None, EVERYTHING).leaves
        elif (
            name == "S_BARRIER"
            and "back-off-barrier" not in self.target.features
            and "barrier-drain" in self.rules
        ):
            step.demands = (self._drain_at_barrier,)
        if name in _BARRIERS and name != "S_BARRIER_WAIT" and name not in _LEAVES:
            step.demands += (_LDS_AT_BARRIER,)
        return (step,)

    def _asm(self, instruction: Instruction) -> Steps:
        steps: list[WaveStep] = []
        operands = WaveStep(instruction, instruction.uses, instruction.defs)
        for text, op, counts, reads, writes, understood in inline_asm.statements(instruction, self.target):
            if counts is not None:
                idle = self.waits.until_idle(op.name)
                steps.append(self.waits.step(instruction, EVERYTHING if idle else counts))
                continue
            step = WaveStep(
                instruction, instruction.uses | reads, instruction.defs | writes, inline_opcode=op
            )
            if not understood:
                step.remark = unchecked(
                    "inline-asm", f"cannot tell what the inline assembly '{text}' touches"
                )
            elif op.name in _BARRIERS - _LATE_SCC or op.name in modes.SET_REGISTER:
                self._control(step, op, 0)
            elif not self._is_arithmetic(op):
                step.remark = unchecked("inline-asm", f"cannot tell what the inline assembly '{text}' does")
            steps.append(step)
        # With no statement to use them, operands are taken to be needed once the text's waits are done.
        return (*steps, operands) if all(step.counts is not None for step in steps) else tuple(steps)

    def _is_arithmetic(self, op: Opcode) -> bool:
        if op.salu and not op.branch:
            return op.name in ("S_GETREG_B32", "S_TRAP") or self.handlers[op] is None
        return op.valu and not (op.vmem or op.tensor_cnt or op.name in _INDEXED)


def _drains_xcnt(op: Opcode, all_branches_drain: bool, control_drains: bool) -> bool:
    """Whatever way it goes. A branch that drains only if it is taken does so on its edge."""
    return all_branches_drain if op.branch else control_drains and op.name in _DRAIN_XCNT


@cache
def _handlers(all_branches_drain: bool, control_drains: bool) -> Mapping[Opcode, Handler | None]:
    """The method that decodes each opcode. None for a plain one, which only reads and writes registers."""
    return Memo(lambda op: _handler(op, _drains_xcnt(op, all_branches_drain, control_drains)))


def _handler(op: Opcode, drains_xcnt: bool) -> Handler | None:
    name = op.name
    if name == waits.MARK:
        return StepDecoder._mark
    if name == waits.MARK_WAIT:
        return StepDecoder._wait_for_mark
    if does_nothing(op) or name == waits.LDS_DIRECT:
        return StepDecoder._nothing
    if is_wait(op):
        return StepDecoder._wait
    if op.ds:
        return StepDecoder._ds
    if op.smem:
        return StepDecoder._scalar
    if op.export or op.ldsdir or is_copy(op) or is_cache_operation(op):
        return StepDecoder._other_memory
    if op.vmem:
        return StepDecoder._vector
    if not op.known or ((op.may_load or op.may_store) and name not in _NO_ACCESS):
        return StepDecoder._unknown
    if op.vinterp:
        return StepDecoder._interpolation
    if op.call:
        return StepDecoder._call
    if op.returns:
        return StepDecoder._return
    if name in _HIDDEN_JUMPS:
        return StepDecoder._hidden_jump
    if name in _ASM:
        return StepDecoder._asm
    if name in _INDEXED:
        return StepDecoder.indexed
    if name in _BARRIERS or name in _MESSAGES or drains_xcnt:
        return StepDecoder._controlling
    if name in ("S_SET_GPR_IDX_ON", "S_SET_GPR_IDX_OFF") or name in modes.SWITCHES or op.branch:
        return StepDecoder._ordinary
    return None
