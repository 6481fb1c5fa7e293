"""When waits are taken out of assembly, does waitlab leave the no-ops that LLVM's hazard recognizer would?

    python -m benchmarks.wait_states [PATH...]

Each kernel loses every wait twice: in llc's assembly, which waitlab writes back, and in the MIR just before
the recognizer, which llc then finishes. Before each instruction, waitlab's text must have the wait states
that llc's has, or have had them shortly before.
"""

import re
import subprocess
import sys
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from waitlab import bundled, formats
from waitlab.formats import llc, tools
from waitlab.formats.assembly.writing.writer import write_assembly
from waitlab.program import Function

WAIT = re.compile(r"^ *S_WAIT(?!CNT_DEPCTR|_EVENT|_IDLE).*\n", re.MULTILINE)
# A spill names the rest of its tuple as written, for liveness alone, and the recognizer takes it at its word.
PRETENDED_WRITE = re.compile(r"(_STORE_.*), implicit-def \$\w+")
WINDOW = 20  # instructions; no hazard reaches further


class Compared(NamedTuple):
    lacking: list[int]  # lines of waitlab's text
    ours: int  # wait states in no-ops that waitlab added
    theirs: int  # and that llc added


def finish(mir: str, function: Function, *stages: str) -> str:
    options = [each for each in llc.arguments(function) if not each.startswith("-run-pass")]
    command = [tools.find_tool("llc"), *options, "-x", "mir", *stages, "-o", "-"]
    text = formats.repair_for_llc(mir)
    return subprocess.run(command, input=text, text=True, stdout=subprocess.PIPE, check=True).stdout


def without_waits(function: Function) -> Function:
    return function.with_blocks(
        block.with_instructions(e for e in block.instructions if not e.is_wait or "DEPCTR" in e.opcode.name)
        for block in function.blocks
    )


def no_ops(text: str) -> list[tuple[int, int]]:
    """For each instruction that does work: its line, and the wait states in the no-ops just before it."""
    found, states = [], 0
    for each in (each for function in formats.parse(text).functions for each in function.instructions()):
        if each.opcode.name == "S_NOP":
            states += (each.value("simm16") or 0) + 1
        elif not each.is_wait and each.opcode.name not in ("S_CLAUSE", "S_DELAY_ALU"):
            found.append((each.line, states))
            states = 0
    return found


def compare(path: Path) -> Compared:
    source = formats.read(path)
    first = source.functions[0]
    mir = finish(source.text, first, "-start-before=si-insert-waitcnts", "-stop-before=post-RA-hazard-rec")
    mir = PRETENDED_WRITE.sub(r"\1", mir).replace("tracksRegLiveness: true", "tracksRegLiveness: false")
    whole, bare = (
        finish(each, first, "-start-before=post-RA-hazard-rec") for each in (mir, WAIT.sub("", mir))
    )
    assembly = formats.parse(whole)
    ours = no_ops(write_assembly(assembly, map(without_waits, assembly.functions))[0])
    theirs = no_ops(bare)
    surplus = [0, *accumulate(a - b for (_, a), (_, b) in zip(ours, theirs, strict=True))]
    lacking = [
        line
        for at, (line, _) in enumerate(ours)
        if surplus[at + 1] < min(surplus[max(at - WINDOW, 0) : at + 1])
    ]
    before = sum(states for _, states in no_ops(whole))
    return Compared(lacking, *(sum(states for _, states in each) - before for each in (ours, theirs)))


def main() -> int:
    found = {path: compare(path) for path in formats.find(sys.argv[1:] or [bundled.CORPUS])}
    for path, each in found.items():
        if each.lacking:
            print(f"{path.name}: too few wait states before lines {each.lacking}")
    ours, theirs = sum(each.ours for each in found.values()), sum(each.theirs for each in found.values())
    print(f"{len(found)} kernels; wait states added by waitlab: {ours}, by llc: {theirs}")
    return int(any(each.lacking for each in found.values()))


if __name__ == "__main__":
    sys.exit(main())
