"""Is each needed `s_wait_alu` of expert scheduling missed when it is gone?

    python benchmarks/expert_mode.py [LLVM]

Each kernel of the corpus that is in expert mode is given the waits of LLVM 22, or of the version named, and
each `s_wait_alu` is removed in turn. If no new hazard is found, it must not have been needed. That is settled
apart from the verifier: random paths through it are run one instruction at a time, with and without it.
"""

import random
import sys
from collections import Counter as Tally
from collections.abc import Iterator
from functools import cache

from waitlab import bundled, engine, formats, verifier
from waitlab.isa import Counter, Opcode, registers, waits
from waitlab.policies import baseline_for
from waitlab.program import Function, Instruction, immediate

PATHS = 6
BEFORE, AFTER = 400, 1500  # instructions of a path, on either side of the wait

Class = tuple[Counter, str]


@cache
def classes(op: Opcode) -> tuple[Class, ...]:
    """The ordered classes that an instruction joins on gfx1250, the one for its VGPRs first."""
    if op.ds:
        return (Counter.VM_VSRC, "lds"), (Counter.DS, "")
    if op.vmem and op.async_cnt:
        return (Counter.VM_VSRC, "memory"), (Counter.ASYNC, "")
    if op.vmem and (op.may_load or op.may_store):
        counter = Counter.LOAD if op.def_count else Counter.STORE
        return ((Counter.VM_VSRC, "memory"), *([(counter, ""), (Counter.X, "")] if op.vm_cnt else []))
    if op.valu and not op.tensor_cnt:
        pipe = "matrix" if op.wmma_xdl else "trans" if op.trans else "double" if op.dpmacc else "core"
        return ((Counter.VA_VDST, pipe),)
    return ()


def races(function: Function, path: list[Instruction]) -> set[tuple[Instruction, Instruction]]:
    found = set()
    flight: dict[Class, list[tuple[int, Instruction]]] = {}
    for time, instruction in enumerate(path):
        for counter, count in instruction.counts(function.target).items():
            for key in [key for key in flight if key[0] == counter]:
                done = flight[key][: max(0, len(flight[key]) - count)]
                del flight[key][: len(done)]
                if done and counter != Counter.VA_VDST:  # it and older ones have read their sources
                    sources = classes(done[-1][1].opcode)[0]
                    flight[sources] = [each for each in flight[sources] if each[0] > done[-1][0]]
        joined = () if instruction.opcode.meta else classes(instruction.opcode)
        reads, writes = instruction.uses & registers.VECTOR, instruction.defs & registers.VECTOR
        for (counter, _), pending in flight.items() if joined else ():
            if counter == Counter.VM_VSRC and writes:
                found |= {(each, instruction) for _, each in pending if each.uses & writes}
            elif counter == Counter.VA_VDST and joined[0][0] != counter:
                found |= {
                    (each, instruction)
                    for _, each in pending
                    if each.defs & (reads | writes) or each.uses & writes
                }
        for key in joined:
            flight.setdefault(key, []).append((time, instruction))
    return found


def paths_through(function: Function, block: int, wait: Instruction) -> Iterator[list[Instruction]]:
    rng, blocks = random.Random(0), function.blocks
    at = blocks[block].instructions.index(wait)
    for _ in range(PATHS):
        before, first = list(blocks[block].instructions[:at]), block
        while len(before) < BEFORE and function.cfg.predecessors[first]:
            first = rng.choice(function.cfg.predecessors[first])
            before[:0] = blocks[first].instructions
        after, last = list(blocks[block].instructions[at:]), block
        while len(after) < AFTER and blocks[last].successors:
            last = rng.choice(blocks[last].successors)
            after += blocks[last].instructions
        yield before[-BEFORE:] + after[:AFTER]


def is_needed(function: Function, block: int, wait: Instruction) -> bool:
    return any(
        races(function, [each for each in path if each is not wait]) - races(function, list(path))
        for path in set(map(tuple, paths_through(function, block, wait)))
    )


def hazards(function: Function, *without: str) -> set[tuple[object, ...]]:
    report = verifier.check(function, without=without)
    return {(each.line, each.producer_line, each.needed) for each in report.hazards}


def outcome_of(function: Function, damaged: Function, known: set[tuple[object, ...]]) -> str:
    if hazards(damaged) != known:
        return "caught"
    if hazards(damaged, "correlated-branches") - hazards(function, "correlated-branches"):
        return "needed only on a path that its branches rule out"
    return ""


def mended(function: Function) -> Function:
    """With the waits that its findings ask for, since a finding hides those that follow from it."""
    while found := [each for each in verifier.check(function).hazards if "_" in each.counter]:
        extra = {
            each.consumer: Instruction.make(
                "S_WAITCNT_DEPCTR", immediate(waits.encode_depctr({each.counter: each.needed or 0}))
            )
            for each in found
        }
        function = function.with_blocks(
            block.with_instructions(
                new for each in block.instructions for new in (extra.get(each), each) if new is not None
            )
            for block in function.blocks
        )
    return function


def main() -> int:
    baseline = baseline_for(sys.argv[1] if sys.argv[1:] else 22)
    tally: Tally[str] = Tally()
    sources = (formats.read(path) for path in formats.find([bundled.CORPUS]) if "gfx1250" in path.name)
    for kernel in (each for source in sources for each in source.functions if each.expert_scheduling):
        result = engine.insert(kernel, baseline).function
        function = mended(result)
        own, known = set(result.instructions()), hazards(function)
        tally["kernels"] += 1
        tally["kernels with a fault of expert mode"] += function is not result
        for position, block in enumerate(function.blocks):
            for wait in block.instructions:
                if (
                    wait.opcode.name != "S_WAITCNT_DEPCTR"
                    or wait not in own
                    or not wait.counts(kernel.target)
                ):
                    continue
                rest = (each for each in block.instructions if each is not wait)
                outcome = outcome_of(function, function.with_instructions(position, rest), known)
                outcome = outcome or ("MISSED" if is_needed(function, position, wait) else "not needed")
                tally[f"waits {outcome}"] += 1
                if outcome == "MISSED":
                    print(f"{kernel.name}: {wait}", flush=True)
    for name, count in tally.items():
        print(f"{count:>7} {name}")
    return int(tally["waits MISSED"] > 0)


if __name__ == "__main__":
    sys.exit(main())
