"""What each instruction costs under a profile, and which queues it joins on the hardware."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from waitlab.isa import Counter, Opcode, Target, waits
from waitlab.program import Instruction
from waitlab.timing import wave
from waitlab.timing.profile import Profile, load_profile, matches
from waitlab.timing.wave import NO_SLOT, TICKS, Code, Multiply, Raise, Wait

_SLEEP_CLOCKS = 64  # for each unit of S_SLEEP's operand
_DWORDS = re.compile(r"DWORDX(\d+)")
_BITS = re.compile(r"_[BUIF](64|96|128|256|512)(?:_|$)")
_TWO_ADDRESSES = re.compile(r"DS_[A-Z]+2")


class Cost(NamedTuple):
    issue: int  # ticks until the next instruction can issue
    steps: tuple[Raise | Wait, ...] = ()
    matrix: int = 0  # ticks in the matrix unit, where other instructions can issue meanwhile


class Costs:
    """The costs of one target under one profile."""

    def __init__(self, target: Target, profile: Profile) -> None:
        self._target = target
        self._figures = {key: figure.value for key, figure in profile.figures(target).items()}
        self._everything = tuple((int(counter), 0) for counter in target.limits)
        # Issue ticks alone for most opcodes; None where the operands matter.
        self._by_opcode: dict[Opcode, int | Cost | None] = {}
        self._counts: dict[str, tuple[tuple[int, int], ...]] = {}
        self._wait = self._ticks("wait")

    def of(self, instruction: Instruction, *, with_waits: bool = True) -> Cost:
        cost = self._of_opcode(instruction.opcode)
        if cost is None:
            return self._of_operands(instruction, with_waits)
        return Cost(cost) if isinstance(cost, int) else cost

    def compile(self, instructions: Iterable[Instruction], *, with_waits: bool = True) -> Code:
        steps: list[tuple[int, Raise | Wait | Multiply]] = []
        known = self._by_opcode.get
        gap = 0
        for instruction in instructions:
            cost = known(instruction.opcode)
            if type(cost) is int:
                gap += cost
                continue
            issue, effects, matrix = (
                cost if type(cost) is Cost else self.of(instruction, with_waits=with_waits)
            )
            if matrix and steps and type(run := steps[-1][1]) is Multiply:
                gap = max(gap, run.busy)
                steps[-1] = steps[-1][0], Multiply(gap + matrix)
            elif matrix:
                steps.append((gap, Multiply(matrix)))
                gap = 0
            for effect in effects:
                steps.append((gap, effect))
                gap = 0
            gap += issue
        return Code(tuple(steps), gap)

    def _of_opcode(self, opcode: Opcode) -> int | Cost | None:
        if opcode not in self._by_opcode:
            if (
                opcode.name in waits.ALL
                or opcode.vinterp
                or opcode.name in ("S_NOP", "S_SLEEP", "S_WAIT_IDLE")
            ):
                self._by_opcode[opcode] = None
            else:
                cost = self._describe(opcode)
                self._by_opcode[opcode] = cost if cost.steps or cost.matrix else cost.issue
        return self._by_opcode[opcode]

    def _of_operands(self, instruction: Instruction, with_waits: bool) -> Cost:
        opcode = instruction.opcode
        if opcode.name in ("S_NOP", "S_SLEEP"):
            amount = next((operand.value or 0 for operand in instruction.operands), 0)
            if opcode.name == "S_NOP":
                return Cost(self._ticks("issue") * ((amount & 0xF) + 1))
            return Cost(self._ticks("issue") + (amount & 0x7F) * _SLEEP_CLOCKS * TICKS)
        issue = self._vector_issue(opcode) if opcode.vinterp else 0
        if not with_waits or opcode.name == waits.LDS_DIRECT:
            return Cost(issue)
        counts = self._counts.get(instruction.text)
        if counts is None:
            # From gfx12 the packed wait ignores its operand and waits for idle.
            if opcode.name == "S_WAIT_IDLE" or (opcode.name == "S_WAITCNT" and self._target.split_counters):
                counts = self._everything
            else:
                counts = tuple((int(c), count) for c, count in instruction.counts(self._target).items())
            self._counts[instruction.text] = counts
        return Cost(issue if opcode.vinterp else self._wait, (Wait(counts, instruction),))

    def _describe(self, opcode: Opcode) -> Cost:
        name, issue = opcode.name, self._ticks("issue")
        if opcode.meta or name == "BUNDLE":
            return Cost(0)
        if name.startswith("S_ENDPGM"):
            return Cost(issue, (Wait(self._everything, None),))
        if opcode.call:
            drained = tuple(pair for pair in self._everything if pair[0] != Counter.STORE)
            return Cost(self._ticks("call"), (Wait(drained, None),))
        if name == "S_BARRIER" and "auto-waitcnt-before-barrier" in self._target.features:
            return Cost(self._ticks("barrier"), (Wait(self._everything, None),))
        if name in ("S_BARRIER", "S_BARRIER_WAIT"):
            return Cost(self._ticks("barrier"))
        if opcode.branch or opcode.returns:
            return Cost(self._ticks("branch"))
        if opcode.matrix:
            return self._matrix(name)
        if raised := self._raised(opcode):
            return Cost(issue, tuple(step for step in raised if step.counter in self._target.limits))
        return Cost(self._vector_issue(opcode) if opcode.valu else issue)

    def _vector_issue(self, opcode: Opcode) -> int:
        passes = 2 if self._target.generation >= 10 and not self._target.wave32 else 1
        return passes * self._ticks("trans" if opcode.trans else "valu")

    def _matrix(self, name: str) -> Cost:
        patterns = (key for key in reversed(self._figures) if key.startswith("matrix."))
        ticks = self._ticks(next(key for key in patterns if matches(key.removeprefix("matrix."), name)))
        if self._figures["matrix_overlap"]:
            return Cost(self._ticks("valu"), matrix=ticks)
        return Cost(ticks)

    def _raised(self, opcode: Opcode) -> list[Raise]:
        name, scalar = opcode.name, self._target.scalar_counter
        if "PREFETCH" in name:
            return []
        if opcode.tensor_cnt:
            return [self._raise(Counter.TENSOR, "tensor_latency", wave.TENSOR_PIPE, "tensor_interval")]
        if opcode.vmem:
            return self._vector_memory(opcode)
        if opcode.ds:
            counter = Counter.ASYNC if opcode.async_cnt else Counter.DS
            return [self._lds(counter, opcode)] if opcode.lgkm_cnt or opcode.async_cnt else []
        if opcode.smem:
            load = self._raise(scalar, "smem_latency", wave.SMEM_PIPE, "smem_interval", order=NO_SLOT)
            # A load of more than one dword counts twice. Its second count comes back with the first.
            twin = [load._replace(interval=0)] if _width(name) else []
            return [*twin, load, self._raise(Counter.X, "scalar_translation", order=NO_SLOT)]
        if opcode.export:
            return [self._raise(Counter.EXP, "export_latency")]
        if opcode.ldsdir:
            return [self._raise(Counter.EXP, "lds_read_latency", wave.LDS_PIPE, "lds_interval")]
        if name.startswith(("S_SENDMSG", "S_GET_BARRIER_STATE", "S_BARRIER_SIGNAL_ISFIRST", "S_MEM")):
            return [self._raise(scalar, "message_latency", order=NO_SLOT)]
        return []

    def _vector_memory(self, opcode: Opcode) -> list[Raise]:
        name, target = opcode.name, self._target
        stores = Counter.STORE if Counter.STORE in target.limits else Counter.LOAD
        if name in ("BUFFER_INV", "GLOBAL_INV"):
            return [self._raise(Counter.LOAD, "pad_latency", wave.VMEM_PIPE, "vmem_interval")]
        if name in ("BUFFER_WBL2", "GLOBAL_WB", "GLOBAL_WBINV"):
            return [self._raise(stores, "vmem_store_latency", wave.VMEM_PIPE, "vmem_interval")]
        if opcode.buffer_inv or name.startswith(("BUFFER_GL", "BUFFER_WBINV", "BUFFER_INV")):
            return []
        if opcode.async_cnt:
            counter, latency = Counter.ASYNC, "vmem_store_latency" if "STORE" in name else "vmem_load_latency"
        elif opcode.may_store and not opcode.atomic_return and not (opcode.lds_dma and "LOAD" in name):
            counter, latency = stores, "vmem_store_latency"
        elif opcode.sampler or opcode.msaa or opcode.bvh:
            own = Counter.BVH if opcode.bvh else Counter.SAMPLE
            counter, latency = own if target.split_counters else Counter.LOAD, "sample_latency"
        else:
            counter, latency = Counter.LOAD, "vmem_load_latency"
        raised = [self._raise(counter, latency, wave.VMEM_PIPE, "vmem_interval", width=_width(name))]
        if opcode.flat and not (opcode.flat_global or opcode.flat_scratch or opcode.async_cnt):
            raised.append(self._lds(Counter.DS, opcode))
        if not opcode.async_cnt:
            raised.append(self._raise(Counter.X, "vector_translation"))
        return raised

    def _lds(self, counter: Counter, opcode: Opcode) -> Raise:
        latency = "lds_write_latency" if opcode.may_store and not opcode.def_count else "lds_read_latency"
        # Where scalar loads share the counter, its latest time may be one of theirs.
        order = None if self._target.split_counters else wave.LDS_ORDER
        width = min(_width(opcode.name) + bool(_TWO_ADDRESSES.match(opcode.name)), 2)
        return self._raise(counter, latency, wave.LDS_PIPE, "lds_interval", width=width, order=order)

    def _raise(
        self,
        counter: Counter,
        latency: str,
        pipe: int = NO_SLOT,
        interval: str = "",
        *,
        width: int = 0,
        order: int | None = None,
    ) -> Raise:
        limit = self._target.limits.get(counter, 1)
        return Raise(
            int(counter),
            min(limit, self._figures.get(f"capacity.{counter.name.lower()}", limit)),
            self._ticks(latency, width),
            pipe,
            self._ticks(interval, width) if interval else 0,
            int(counter) if order is None else order,
        )

    def _ticks(self, key: str, width: int = 0) -> int:
        clocks: float | tuple[float, ...] = self._figures[key]
        return round((clocks[width] if isinstance(clocks, tuple) else clocks) * TICKS)


def _width(name: str) -> int:
    """0, 1 or 2 for an access of up to 32 bits a lane, 64 bits, or more."""
    if dwords := _DWORDS.search(name):
        return 1 if dwords[1] == "2" else 2
    if bits := _BITS.search(name):
        return 1 if bits[1] == "64" else 2
    return 1 if "_X2" in name else 0


@lru_cache(maxsize=128)
def costs_of(target: Target, profile: Profile) -> Costs:
    return Costs(target, profile)


def issue_cycles(instruction: Instruction, target: Target, profile: Profile | str) -> float:
    """The cycles that `instruction` takes if nothing stalls it; for a matrix instruction, its full time."""
    cost = costs_of(target, load_profile(profile)).of(instruction)
    return max(cost.issue, cost.matrix) / TICKS
