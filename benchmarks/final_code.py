"""Does the verifier judge llc's assembly and object file as it judges the MIR they were made from?

    python benchmarks/final_code.py [PATH...]

Each kernel is compiled from its MIR to the end. The assembly and the object file must be read whole and hold
the same instructions, and the assembly must get the register findings of the MIR just after wait insertion.
Then each wait is removed in turn: wherever that leaves a register unprotected in the MIR, it must do so in
the assembly.
"""

import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

from waitlab import bundled, formats, verifier
from waitlab.formats import llc, tools
from waitlab.isa import Target, registers
from waitlab.program import Function, Instruction

STAGES = {"mir": ["-stop-after=si-insert-waitcnts"], "s": [], "o": ["-filetype=obj"]}


def compile_stages(source: formats.Source, folder: Path) -> list[Function]:
    """The first function of `source` just after wait insertion, as assembly and as an object file."""
    first = source.functions[0]
    options = [each for each in llc.arguments(first) if not each.startswith("-run-pass")]
    command = [tools.find_tool("llc"), *options, "-x", "mir", "-start-before=si-insert-waitcnts"]
    found = []
    for suffix, stage in STAGES.items():
        path = folder / f"kernel.{suffix}"
        text = formats.repair_for_llc(source.text)
        subprocess.run([*command, *stage, "-o", path], input=text, text=True, check=True)
        found.append(next(each for each in formats.read(path).functions if each.name == first.name))
    return found


def shape(function: Function) -> list[object]:
    """All that a verdict can depend on. The assembler aligns loops with no-ops, which may add a block."""
    code = [[each for each in block.instructions if each.opcode.name != "S_NOP"] for block in function.blocks]
    places = [0, *accumulate(map(len, code))]
    return [
        (effects(each, function.target), {places[to] for to in block.successors if each.opcode.branch})
        for block, instructions in zip(function.blocks, code, strict=True)
        for each in instructions
    ]


def effects(instruction: Instruction, target: Target) -> tuple[object, ...]:
    """What an instruction does, apart from what the disassembler spells otherwise than the compiler.

    It prints 16-bit operands as halves, and a scalar load's offset of 0 as `null`. On gfx9 it cannot tell how
    many registers the address of an image has.
    """
    uses = instruction.uses & ~registers.NULL
    if instruction.opcode.image and target.generation == 9:
        uses &= registers.SCALAR
    mnemonic = instruction.text.split()[0]
    return mnemonic, registers.whole(instruction.defs), registers.whole(uses), instruction.counts(target)


def register_findings(function: Function) -> set[tuple[str, str, str]]:
    # A later pass adds s_set_vgpr_msb, which would make the MIR's waits on xcnt needless in the assembly.
    report = verifier.check(function, without=["xcnt-drains"])
    disputed = (each for each in report.warnings if each.rule == "xcnt-outlives-branches")
    return {
        (each.kind, each.register, each.counter) for each in (*report.hazards, *disputed) if each.register
    }


def without(function: Function, wait: Instruction) -> Function:
    return function.with_blocks(
        block.with_instructions(each for each in block.instructions if each is not wait)
        if wait in block.instructions
        else block
        for block in function.blocks
    )


def paired_waits(mir: Function, assembly: Function) -> Iterator[tuple[Instruction, Instruction | None]]:
    """Each wait of the MIR with itself in the assembly, where later passes have added some of their own."""
    waits = [
        [each for each in function.instructions() if each.is_wait and each.opcode.name != "S_WAITCNT_DEPCTR"]
        for function in (mir, assembly)
    ]
    a, b = ([(each.opcode.name, *each.counts(mir.target).items()) for each in side] for side in waits)
    blocks = SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks()
    partners = {i + step: j + step for i, j, size in blocks for step in range(size)}
    for at, wait in enumerate(waits[0]):
        yield wait, waits[1][partners[at]] if at in partners else None


def compare(path: Path, tally: Counter[str]) -> Iterator[str]:
    """Each way in which the final code of a kernel is judged otherwise than its MIR."""
    with TemporaryDirectory() as folder:
        mir, assembly, binary = compile_stages(formats.read(path), Path(folder))
    tally["kernels"] += 1
    if shape(assembly) != shape(binary):
        yield "the assembly and the object file differ"
    for finding in verifier.check(assembly).unchecked:
        yield f"line {finding.line} is unchecked: {finding.message}"
    in_mir, in_assembly = register_findings(mir), register_findings(assembly)
    if in_mir != in_assembly:
        yield f"only in the MIR: {in_mir - in_assembly}; only in the assembly: {in_assembly - in_mir}"
    for wait, partner in paired_waits(mir, assembly):
        tally["waits"] += 1
        if register_findings(without(mir, wait)) - in_mir:
            tally["waits that protect a register"] += 1
            if partner and register_findings(without(assembly, partner)) - in_assembly:
                tally["caught when removed from the assembly"] += 1
            else:
                yield f"not caught without {partner or 'the lost wait'}, which is {wait} in the MIR"


def main() -> int:
    tally: Counter[str] = Counter()
    for path in formats.find(sys.argv[1:] or [bundled.CORPUS]):
        for difference in compare(path, tally):
            tally["differences"] += 1
            print(f"{path.name}: {difference}", flush=True)
    for name, count in tally.items():
        print(f"{count:>7} {name}")
    return int(tally["differences"] > 0)


if __name__ == "__main__":
    sys.exit(main())
