"""Which queues a memory instruction joins, and what it holds there."""

from waitlab.isa import Counter, Opcode, Target, registers
from waitlab.program import Instruction
from waitlab.verifier import model
from waitlab.verifier.model import ANY, UNORDERED, WORK, CompletionQueue, Issues, WaveStep

FLAT_SPACE, LDS_SPACE, PRIVATE_SPACE = 0, 3, 5  # AMDGPU address spaces

_ALWAYS_GDS = frozenset({"DS_ORDERED_COUNT", "DS_ADD_GS_REG_RTN", "DS_SUB_GS_REG_RTN"})
_WRITE_BACKS = frozenset({"GLOBAL_WB", "GLOBAL_WBINV"})
FROM_LDS = frozenset(
    {
        "BUFFER_STORE_LDS_DWORD",
        *(f"TENSOR_STORE_FROM_LDS{form}" for form in ("", "_D2", "_d2", "_d4")),
        *(f"GLOBAL_STORE_ASYNC_FROM_LDS_B{n}{form}" for n in (8, 32, 64, 128) for form in ("", "_SADDR")),
    }
)
_POSITIONS, _PARAMETERS = range(12, 17), range(32, 64)  # export targets
_BUSY = ANY | WORK
_NO_SCALAR_TRANSLATIONS = {model.SCALAR_TRANSLATIONS: 0}
_NOT_VECTOR = registers.SCALAR | registers.SCC
_VCCZ = registers.units("src_vccz")


def is_cache_operation(op: Opcode) -> bool:
    return op.buffer_inv or (op.flat and op.vm_cnt and not op.may_load and not op.may_store)


def is_copy(op: Opcode) -> bool:
    """Whether it moves data between memory and LDS through no register."""
    return op.lds_dma or op.tensor_cnt or op.name in FROM_LDS


def is_generic(op: Opcode) -> bool:
    """Whether it is a FLAT access proper, whose address may lie in LDS."""
    return op.flat and op.lgkm_cnt and not op.flat_global and not op.flat_scratch


def is_gds(instruction: Instruction) -> bool:
    op = instruction.opcode
    return op.gws or op.name in _ALWAYS_GDS or bool(instruction.value("gds"))


def is_marked(copy: Instruction) -> bool:
    """Whether the program itself waits for a copy, by async marks, and the compiler does not."""
    return copy.opcode.async_cnt or copy.opcode.tensor_cnt or bool(copy.value("is_async"))


def _lds_tokens(op: Opcode) -> int:
    return model.LDS_STORE if op.may_store else model.LDS_LOAD if op.may_load else 0


def _scratch_tokens(store: Instruction, scratch_apart: bool) -> int:
    op, accesses = store.opcode, store.memory
    if scratch_apart and not op.flat_scratch:
        return 0
    if op.flat_scratch or any(access.space == PRIVATE_SPACE for access in accesses):
        return model.SCRATCH_STORE
    unknown = not accesses or any(each.space == FLAT_SPACE and not each.never_private for each in accesses)
    return model.FLAT_STORE if unknown and is_generic(op) else 0


class Classifier:
    """Fills in what a step issues, given its reads and writes."""

    def __init__(self, target: Target, rules: frozenset[str], scratch_apart: bool) -> None:
        """With `scratch_apart`, the function promises that only scratch instructions reach scratch."""
        self._target, self._rules, self._scratch_apart = target, rules, scratch_apart
        features = target.features
        self._store_queue = model.STORES if Counter.STORE in target.limits else model.LOADS
        self._xcnt = Counter.X in target.limits and "xcnt" in rules
        self.translations = model.TRANSLATIONS if "xcnt-in-order" in rules else model.UNORDERED_TRANSLATIONS
        self._flat_in_order = target.generation >= 10 and "flat-in-order" in rules
        self._loads_overwrite = "vmem-write-vgpr-in-order" in features and "load-overwrite" in rules
        self._whole_registers = "d16-whole-register" in rules or "sramecc-support" in features
        self._releases_vgprs = target.generation >= 11
        self._results: dict[tuple[CompletionQueue, int, int], Issues] = {}

    def scalar(self, step: WaveStep) -> None:
        """A scalar memory instruction."""
        issues = self.message(step)
        if self._xcnt:
            issues[model.SCALAR_TRANSLATIONS] = step.reads | ANY | model.AWAITED_BY_ATOMICS
            if "xcnt-switch" in self._rules:
                step.leaves = {self.translations: 0}

    def message(self, step: WaveStep) -> Issues:
        """Anything on the scalar counter."""
        result = step.writes & _NOT_VECTOR | (_VCCZ if step.writes & registers.VCC else 0)
        step.issues = issues = {UNORDERED[self._target.scalar_counter]: result | _BUSY}
        return issues

    def gds(self, step: WaveStep) -> None:
        step.issues = issues = dict(self._result(model.GDS, step.writes, 0))
        if "gds-sources" in self._rules:
            issues[model.GDS_SOURCES] = step.reads & registers.VECTOR | registers.EXEC | _BUSY

    def lds(self, step: WaveStep, queue: CompletionQueue, op: Opcode) -> None:
        step.issues = self._result(queue, step.writes, model.PLAIN_TYPE | (_lds_tokens(op) if op.ds else 0))
        if "lds-overwrite" in self._rules:
            step.follows = queue, model.PLAIN_TYPE

    def export(self, step: WaveStep, instruction: Instruction) -> None:
        family = instruction.value("tgt")
        queue = model.POSITION_EXPORTS if family in _POSITIONS else model.COLOUR_EXPORTS
        queue = model.PARAMETER_EXPORTS if family in _PARAMETERS else queue
        step.issues = {queue: step.reads & registers.VECTOR | registers.EXEC | _BUSY}

    def cache(self, step: WaveStep, op: Opcode) -> None:
        queue = model.STORES if op.name in _WRITE_BACKS else model.LOADS
        ordered = "cache-in-order" in self._rules
        if op.buffer_inv:
            if op.name not in ("BUFFER_INV", "BUFFER_WBL2") or "cache-counted" not in self._rules:
                return
            # gfx90a's write-back needs the same wait, but nothing says that it keeps order.
            ordered = ordered and "gfx940-insts" in self._target.features
        step.issues = {queue if ordered else UNORDERED[queue.counter]: ANY}

    def copy(self, step: WaveStep, instruction: Instruction, region: int) -> None:
        """`region` is the token of the part of LDS that it fills."""
        op = instruction.opcode
        outward = op.name in FROM_LDS
        marked = is_marked(instruction)
        inward = model.ASYNC_COPY_TO_LDS if marked else model.COPY_TO_LDS
        tokens = model.COPY_FROM_LDS if outward else inward | region
        copy = _BUSY | tokens | (model.MARKED if marked else 0)
        if op.tensor_cnt:
            step.issues = {model.TENSORS: copy}
        elif op.async_cnt:
            step.issues = {model.ASYNC_STORES if outward else model.ASYNC_LOADS: copy}
        else:
            queue = model.LOADS if "cache-in-order" in self._rules else UNORDERED[Counter.LOAD]
            step.issues = issues = {queue: copy}
            if op.flat and "lds-dma-vmcnt-only" not in self._rules:
                issues[model.LDS] = _BUSY

    def vector(self, step: WaveStep, instruction: Instruction) -> None:
        """A buffer, image, global, scratch or FLAT access."""
        op = instruction.opcode
        stores = op.may_store and (op.atomic_no_return or not op.may_load)
        queue, kind = (self._store_queue, model.PLAIN_TYPE) if stores else self._load_class(op)
        in_memory, in_lds = self.halves(instruction) if is_generic(op) else (True, False)
        may_block_release = stores and self._releases_vgprs
        tokens = kind | _scratch_tokens(instruction, self._scratch_apart) if may_block_release else kind
        if in_lds:
            ordered = self._flat_in_order or not in_memory
            marks = model.MIXED_TYPE | _lds_tokens(op)
            issues = self._result(model.LDS if ordered else UNORDERED[Counter.DS], step.writes, marks)
            if in_memory:
                issues = issues | self._result(
                    queue if ordered else UNORDERED[queue.counter], step.writes, tokens
                )
        else:
            issues = self._result(queue, step.writes, tokens)
            if self._loads_overwrite and kind != model.MIXED_TYPE:
                step.follows = queue, kind
        step.issues = issues | self._translation(step, op, issues) if self._xcnt and in_memory else issues

    def halves(self, instruction: Instruction) -> tuple[bool, bool]:
        """Whether a FLAT access may reach memory, and whether it may reach LDS."""
        if "flat-address-space" not in self._rules:
            return True, True
        if "tgsplit" in self._target.features:  # a split workgroup has no LDS
            return True, False
        spaces = {access.space for access in instruction.memory} or {FLAT_SPACE}
        return spaces != {LDS_SPACE}, bool(spaces & {FLAT_SPACE, LDS_SPACE})

    def keeps_to_its_half(self, step: WaveStep) -> bool:
        """Whether it is a memory access to half a register that need not always wait for the other half."""
        if "d16-same-queue" not in self._rules or "sramecc-support" in self._target.features:
            return False
        op = step.instruction.opcode if step.instruction else None
        if op is None or not (op.vmem or op.ds):
            return False
        return registers.whole(step.reads) != step.reads or registers.whole(step.writes) != step.writes

    def _load_class(self, op: Opcode) -> tuple[CompletionQueue, int]:
        if op.bvh:
            own, legacy, kind = model.BVH, model.LEGACY_BVH, model.BVH_TYPE
        elif op.sampler or op.msaa or op.vsample:
            own, legacy, kind = model.SAMPLES, model.LEGACY_SAMPLES, model.SAMPLER_TYPE
            if op.point_sample and "point-sample-accel" in self._target.features:
                kind = model.MIXED_TYPE  # the hardware may run it as a plain load
        else:
            return model.LOADS, model.PLAIN_TYPE
        if self._target.split_counters:
            return own, kind
        return model.LOADS if "samples-in-order" in self._rules else legacy, kind

    def _translation(self, step: WaveStep, op: Opcode, issues: Issues) -> Issues:
        if "xcnt-switch" in self._rules:
            step.leaves = _NO_SCALAR_TRANSLATIONS
        if "xcnt-overwrite" in self._rules and step.writes:
            step.proves = self.translations, step.writes
        in_run = (op.atomic_return or op.atomic_no_return) and "xcnt-atomic-runs" in self._rules
        tokens = step.reads | ANY | model.absent_from(issues) | (0 if in_run else model.AWAITED_BY_ATOMICS)
        step.key = step.reads
        return {self.translations: tokens}

    def _result(self, queue: CompletionQueue, writes: int, marks: int) -> Issues:
        """An operation that will write vector registers."""
        issues = self._results.get((queue, writes, marks))
        if issues is None:
            held = registers.whole(writes) if self._whole_registers else writes
            issues = self._results[queue, writes, marks] = {queue: held | marks | _BUSY}
        return issues
