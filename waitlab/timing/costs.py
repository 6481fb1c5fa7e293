"""What each instruction costs under a profile, and which queues it joins on the hardware."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from waitlab.isa import Counter, Opcode, Target, waits
from waitlab.program import Instruction
from waitlab.timing import wave
from waitlab.timing.profile import ZERO_IF_ABSENT, Profile, load_profile, matches
from waitlab.timing.sharing import LDS_UNIT, MATRIX_UNIT, SCALAR_UNIT, UNITS, VECTOR_UNIT, VMEM_UNIT
from waitlab.timing.touches import Touch, Touches
from waitlab.timing.wave import NO_SLOT, TICKS, Multiply, Operation, Stall, TimedCode

BARRIERS = ("S_BARRIER", "S_BARRIER_WAIT")

_FIRST_TOUCH = {
    Touch.ARGUMENTS: "argument_first_touch",
    Touch.MORE_ARGUMENTS: "smem_first_touch",
    Touch.NEW: "smem_first_touch",
}
_SLEEP_CLOCKS = 64  # for each unit of S_SLEEP's operand
_DWORDS = re.compile(r"DWORDX(\d+)")
_BITS = re.compile(r"_[BUIF](64|96|128|256|512)(?:_|$)")
_TWO_ADDRESSES = re.compile(r"DS_[A-Z]+2")


@dataclass(slots=True)
class Cost:
    issue: int  # ticks until the next instruction can issue
    steps: tuple[Operation | Stall, ...] = ()
    matrix: int = 0  # ticks in the matrix unit, where other instructions can issue meanwhile
    unit: int = SCALAR_UNIT  # the shared unit that it occupies
    busy: int = 0  # for how many ticks
    has_first_touch: bool = False  # whether any of its steps has


class Costs:
    """The costs of one target under one profile."""

    def __init__(self, target: Target, profile: Profile) -> None:
        self._target = target
        self._figures: dict[str, Any] = dict.fromkeys(ZERO_IF_ABSENT, 0)
        self._figures |= {key: figure.value for key, figure in profile.figures(target).items()}
        self._everything = tuple((int(counter), 0) for counter in target.limits)
        self._by_opcode: dict[Opcode, Cost | None] = {}  # None where the opcode does not settle the cost
        self._scalar_loads: dict[tuple[Opcode, Touch], Cost] = {}
        self._counts: dict[str, tuple[tuple[int, int], ...]] = {}
        self._wait = self._ticks("wait")

    def of(self, instruction: Instruction, touch: Touch = Touch.NEW, *, with_waits: bool = True) -> Cost:
        opcode = instruction.opcode
        if with_waits and not opcode.vinterp and (counts := self._counts.get(instruction.text)):
            return Cost(self._wait, (Stall(counts, instruction),))
        if opcode.smem:
            if (opcode, touch) not in self._scalar_loads:
                self._scalar_loads[opcode, touch] = self._describe(opcode, touch)
            return self._scalar_loads[opcode, touch]
        if opcode not in self._by_opcode:
            varies = opcode.name in waits.ALL or opcode.name in ("S_NOP", "S_SLEEP", "S_WAIT_IDLE")
            self._by_opcode[opcode] = None if varies or opcode.vinterp else self._describe(opcode)
        return self._by_opcode[opcode] or self._of_operands(instruction, with_waits)

    def compile(
        self, instructions: Iterable[Instruction], touches: Touches, *, with_waits: bool = True
    ) -> TimedCode:
        steps: list[tuple[int, Operation | Stall | Multiply]] = []
        known = self._by_opcode.get
        gap, busy, has_first_touch = 0, [0] * len(UNITS), False
        for instruction in instructions:
            cost = known(instruction.opcode) or self.of(
                instruction, touches.get(instruction.id, Touch.NEW), with_waits=with_waits
            )
            busy[cost.unit] += cost.busy
            if cost.steps:
                for step in cost.steps:
                    steps.append((gap, step))
                    gap = 0
                has_first_touch |= cost.has_first_touch
            elif matrix := cost.matrix:
                busy[MATRIX_UNIT] += matrix
                if steps and type(run := steps[-1][1]) is Multiply:
                    gap = max(gap, run.busy)
                    run.busy = gap + matrix
                else:
                    steps.append((gap, Multiply(matrix)))
                    gap = 0
            gap += cost.issue
        return TimedCode(tuple(steps), gap, tuple(busy), has_first_touch)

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
        return Cost(issue if opcode.vinterp else self._wait, (Stall(counts, instruction),))

    def _describe(self, opcode: Opcode, touch: Touch = Touch.NEW) -> Cost:
        name, issue = opcode.name, self._ticks("issue")
        if opcode.meta or name == "BUNDLE":
            return Cost(0)
        if name.startswith("S_ENDPGM"):
            return Cost(issue, (Stall(self._everything, None),))
        if opcode.call:
            drained = tuple(pair for pair in self._everything if pair[0] != Counter.STORE)
            return Cost(self._ticks("call"), (Stall(drained, None),))
        if name == "S_BARRIER" and "auto-waitcnt-before-barrier" in self._target.features:
            return Cost(self._ticks("barrier"), (Stall(self._everything, None),))
        if name in BARRIERS:
            return Cost(self._ticks("barrier"))
        if opcode.branch or opcode.returns:
            return Cost(self._ticks("branch"))
        if opcode.matrix:
            return self._matrix(name)
        if raised := self._raised(opcode, touch):
            steps = tuple(step for step in raised if step.counter in self._target.limits)
            unit, busy = SCALAR_UNIT, issue
            if opcode.vmem:
                unit, busy = VMEM_UNIT, self._ticks("vmem_busy", _width(name))
            elif opcode.ds:
                unit, busy = LDS_UNIT, self._ticks("lds_busy", _lds_width(name))
            return Cost(issue, steps, 0, unit, busy, any(step.first_touch for step in steps))
        if opcode.valu:
            return _vector(self._vector_issue(opcode))
        # Hints such as S_DELAY_ALU and S_CLAUSE write nothing, and never reach the scalar unit.
        return Cost(issue, busy=issue if opcode.def_count or opcode.implicit_defs else 0)

    def _vector_issue(self, opcode: Opcode) -> int:
        passes = 2 if self._target.generation >= 10 and not self._target.wave32 else 1
        return passes * self._ticks("trans" if opcode.trans else "valu")

    def _matrix(self, name: str) -> Cost:
        patterns = (key for key in reversed(self._figures) if key.startswith("matrix."))
        ticks = self._ticks(next(key for key in patterns if matches(key.removeprefix("matrix."), name)))
        if self._figures["matrix_overlap"]:
            return replace(_vector(self._ticks("valu")), matrix=ticks)
        return _vector(ticks)

    def _raised(self, opcode: Opcode, touch: Touch) -> list[Operation]:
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
            if opcode.may_load and touch in _FIRST_TOUCH:
                load = replace(load, first_touch=self._ticks(_FIRST_TOUCH[touch]))
            # A load of more than one dword counts twice. Its second count comes back with the first.
            twin = [replace(load, interval=0)] if _width(name) else []
            return [*twin, load, self._raise(Counter.X, "scalar_translation", order=NO_SLOT)]
        if opcode.export:
            return [self._raise(Counter.EXP, "export_latency")]
        if opcode.ldsdir:
            return [self._raise(Counter.EXP, "lds_read_latency", wave.LDS_PIPE, "lds_interval")]
        if name.startswith(("S_SENDMSG", "S_GET_BARRIER_STATE", "S_BARRIER_SIGNAL_ISFIRST", "S_MEM")):
            return [self._raise(scalar, "message_latency", order=NO_SLOT)]
        return []

    def _vector_memory(self, opcode: Opcode) -> list[Operation]:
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
        if latency != "vmem_store_latency" and not opcode.flat_scratch:
            raised[0] = replace(raised[0], first_touch=self._ticks("vmem_first_touch"))
        if opcode.flat and not (opcode.flat_global or opcode.flat_scratch or opcode.async_cnt):
            raised.append(self._lds(Counter.DS, opcode))
        if not opcode.async_cnt:
            raised.append(self._raise(Counter.X, "vector_translation"))
        return raised

    def _lds(self, counter: Counter, opcode: Opcode) -> Operation:
        latency = "lds_write_latency" if opcode.may_store and not opcode.def_count else "lds_read_latency"
        # Where scalar loads share the counter, LDS accesses keep their order in a slot of their own.
        order = None if self._target.split_counters else wave.LDS_ORDER
        width = _lds_width(opcode.name)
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
    ) -> Operation:
        limit = self._target.limits.get(counter, 1)
        return Operation(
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


def _vector(ticks: int) -> Cost:
    return Cost(ticks, unit=VECTOR_UNIT, busy=ticks)


def _lds_width(name: str) -> int:
    return min(_width(name) + bool(_TWO_ADDRESSES.match(name)), 2)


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
