"""Instructions that are written as data, such as `.long 0xbf810000`, which llvm-objdump decodes."""

import re
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from waitlab.formats import tools
from waitlab.formats.assembly import assembler
from waitlab.formats.assembly.assembler import Line
from waitlab.isa import Target

_DECODED = re.compile(r"\s*(\S.*?)\s*// ([0-9A-F]+):((?: [0-9A-F]{8}\b)*)")
_OFFSET = re.compile(r"([0-9a-f]+) .* line\.(\d+)\.(\d+)$")
_RUN = re.compile(r"Disassembly of section \.text\.(\d+):")
_BANK_NOTE = re.compile(r" ?/\*v[^*]*\*/")
_CONSTANT_DATA = re.compile(r"\s*\.(?:asci[iz]\s.*|(?!p2align)\w+(?:[\s,]+-?\d\w*)+\s*)")


def decoded(runs: Sequence[Sequence[Line]], file: str, target: Target, limit: int) -> list[list[list[Line]]]:
    """For each line of each run of data directives, the instructions that begin on it.

    A run that is not all constants, or not all instructions, comes back as it is.
    """
    text = "".join(
        f'.section .text.{number},"ax"\n'
        + "".join(f"line.{number}.{at} = . - .text.{number}\n{line.text}\n" for at, line in enumerate(run))
        for number, run in enumerate(runs)
        if all(_CONSTANT_DATA.fullmatch(line.text) for line in run)
    )
    arguments = [*assembler.options("", file, target), "-filetype=obj", "-o", "-"]
    output, _ = tools.run_tool("llvm-mc", arguments, text.encode(errors="replace"), limit)
    found = [[[line._replace(text="", data="")] for line in run] for run in runs]
    is_code: dict[int, bool] = {}
    for number, at, code, words in _disassembled(output, target) if output and text else ():
        data = "\t.long " + ", ".join(f"0x{word}" for word in words)
        found[number][at].append(Line(runs[number][at].number, code, 4 * len(words), data))
        is_instruction = bool(words) and code[0].isalpha() and "/*Invalid" not in code
        is_code[number] = is_code.get(number, True) and is_instruction
    return [found[n] if is_code.get(n) else [[line] for line in run] for n, run in enumerate(runs)]


def _disassembled(code_object: bytes, target: Target) -> Iterator[tuple[int, int, str, list[str]]]:
    """For each instruction: its run, the line of the run where it begins, its text and its words."""
    features = ["+wavefrontsize64"] * (target.generation >= 10 and not target.wave32)
    features += ["+real-true16"] * (target.generation >= 11)
    starts: dict[int, list[tuple[int, int]]] = defaultdict(list)  # by run: the offset of each line
    with TemporaryDirectory() as folder:
        path = Path(folder, "data.o")
        path.write_bytes(code_object)
        arguments = ["-dzt", f"--mcpu={target.name}", *(f"--mattr={each}" for each in features), str(path)]
        run = 0
        for line in tools.tool_lines("llvm-objdump", arguments):
            if symbol := _OFFSET.match(line):
                insort(starts[int(symbol[2])], (int(symbol[1], 16), int(symbol[3])))
            elif section := _RUN.match(line):
                run = int(section[1])
            elif found := _DECODED.match(line):
                place = bisect_right(starts[run], int(found[2], 16), key=lambda start: start[0]) - 1
                yield run, starts[run][place][1], _BANK_NOTE.sub("", found[1]), found[3].split()
