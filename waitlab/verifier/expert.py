"""Expert scheduling on gfx12, where the hardware no longer keeps the VALU and memory off each other's VGPRs.

va_vdst counts VALU instructions until they are done, and vm_vsrc counts memory instructions until they have
read their VGPRs. So a memory instruction must wait for the VALU results that it touches and the VALU sources
that it overwrites, and nothing may overwrite a source that a memory instruction has yet to read.
"""

from collections.abc import Callable

from waitlab.isa import Opcode, Target, registers
from waitlab.program import Instruction
from waitlab.verifier import model
from waitlab.verifier.model import ANY, CompletionQueue, Issues, Steps, WaveStep
from waitlab.verifier.operations import is_generic

_CORE, _DOUBLE_PRECISION, _TRANSCENDENTAL, _MATRIX = range(len(model.VALU_RESULTS))
_WIDE_RESULT = 2 * 8  # units of eight VGPRs
_UNFLAGGED_DOUBLES = ("V_ADD_F64_pseudo", "V_MUL_F64_pseudo")  # LLVM 24 flags these, and LLVM 22 does not

# With the mode off, the hardware holds up whatever needs these.
SWITCH_OFF = {queue: 0 for queues in model.EXPERT_QUEUES.values() for queue in queues}


class ExpertMode:
    """Adds to the steps of an instruction what they do on the two counters."""

    def __init__(self, target: Target, rules: frozenset[str]) -> None:
        self._target, self._rules = target, rules
        self._wide_wmma_is_last = {"valu-pipes", "wide-wmma-last"} <= rules
        # For each VALU opcode, the queue of its results and that of its sources.
        self._queues: dict[Opcode, tuple[CompletionQueue, CompletionQueue | None]] = {}
        self._decoded: dict[Instruction, WaveStep] = {}

    def steps(self, instruction: Instruction, decode: Callable[[Instruction], Steps]) -> Steps:
        """`decode` gives the instruction's steps in the usual mode, as new objects."""
        if known := self._decoded.get(instruction):
            return (known,)
        steps: Steps = ()
        for step in decode(instruction):
            steps += self._extend(step, step.inline_opcode or instruction.opcode)
        if len(steps) == 1 and not instruction.inserted:  # those are new in every result
            self._decoded[instruction] = steps[0]
        return steps

    def _extend(self, step: WaveStep, op: Opcode) -> Steps:
        if step.counts is not None:
            return (step,)
        if op.vmem or op.ds:  # LLVM flags copies into LDS as VALU too, which they are not
            step.issues, step.awaits_valu = (step.issues or {}) | self._memory(step, op), True
        elif op.export:
            step.awaits_valu = True
        elif op.valu and not op.tensor_cnt:
            step.issues = self._valu(op, step.reads, step.writes)
            if op.wmma and "_SCALE" in op.name and "scaled-wmma-twice" in self._rules:
                return WaveStep(step.instruction, issues=self._valu(op, 0, 0)), step
        return (step,)

    def _valu(self, op: Opcode, reads: int, writes: int) -> Issues:
        results, sources = self._queues.get(op) or self._learn(op)
        issues = {results: writes & registers.VECTOR | ANY}
        if sources:
            issues[sources] = reads & registers.VECTOR | ANY
        if op.wmma_xdl and writes.bit_count() >= _WIDE_RESULT and self._wide_wmma_is_last:
            # It holds nothing in the other pipes, but counts there as a younger operation.
            issues = dict.fromkeys(model.VALU_RESULTS + (model.VALU_SOURCES if sources else ()), 0) | issues
        return issues

    def _learn(self, op: Opcode) -> tuple[CompletionQueue, CompletionQueue | None]:
        if "valu-pipes" in self._rules:
            pipe = self._pipe(op)
            results, sources = model.VALU_RESULTS[pipe], model.VALU_SOURCES[pipe]
        else:
            results, sources = model.UNORDERED_VALU_RESULTS, model.UNORDERED_VALU_SOURCES
        queues = self._queues[op] = results, sources if "valu-sources" in self._rules else None
        return queues

    def _pipe(self, op: Opcode) -> int:
        gfx1250 = "gfx1250-insts" in self._target.features
        if op.wmma_xdl if gfx1250 else op.wmma or op.swmmac or op.dot:
            return _MATRIX
        if op.trans:
            return _TRANSCENDENTAL
        return _DOUBLE_PRECISION if op.dpmacc or op.name.startswith(_UNFLAGGED_DOUBLES) else _CORE

    def _memory(self, step: WaveStep, op: Opcode) -> Issues:
        held = step.reads & registers.VECTOR | ANY | model.absent_from(step.issues or {})
        if "vsrc-in-order" not in self._rules:
            return {model.UNORDERED_MEMORY_SOURCES: held}
        if op.ds:
            return {model.LDS_SOURCES: held}
        issues = {model.VMEM_SOURCES: held}
        if is_generic(op):  # it takes a place in the queue to LDS as well
            issues[model.LDS_SOURCES] = held & ~model.REGISTERS
        return issues
