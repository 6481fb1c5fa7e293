"""Macros, symbols and expressions, which llvm-mc turns into plain instructions."""

import re
from pathlib import Path
from typing import NamedTuple

from waitlab.errors import InputError
from waitlab.formats import tools
from waitlab.formats.assembly import directives
from waitlab.formats.assembly.listing import LABEL
from waitlab.formats.assembly.syntax import KEYWORDS, SYMBOL
from waitlab.formats.options import too_large
from waitlab.isa import Target

FIRST_ID = 1 << 32  # an instruction of the assembler's output has this plus its index there for its id

_REPETITION = re.compile(r"\.rept?[ \t]+(\d{1,99})[ \t]*$", re.MULTILINE | re.IGNORECASE)
_STATEMENT = re.compile(rf"\s*((?:{LABEL})*)([\w.$]*)(.*)")
_OPENS = (".macro", ".amdhsa_kernel")  # no mark may stand within these
_CLOSES = (".endm", ".endmacro", ".end_amdhsa_kernel")
_UNWANTED = (".amdgcn_target", ".print")
_RENAMED = {".hsatext": ".text", ".hsadata_global_agent": ".data", ".hsarodata_readonly_agent": ".rodata"}
_MARK = re.compile(r'\s*\.ident\s+"waitlab:(\d+)"')
_PASSED = re.compile(r'\s*\.ident\s+"waitlab passes (.*)"')
_COMPLAINT = re.compile(r"^(?:(.*?):(\d+):\d+: )?(error|note): (.*)", re.MULTILINE)
_HALF = re.compile(r"[\d\]]\.[lh]\b", re.IGNORECASE)
_DEFINED = re.compile(
    rf"^[ \t]*(?:\.(?:set|equ|equiv)\s+({SYMBOL})|({SYMBOL})\s*[:=])", re.MULTILINE | re.IGNORECASE
)
_CAPITALS = re.compile(
    r"(?<![\w.$\\])(?:[VSA](?:\d+(?:\.[LH])?\b|(?=\[))|(?:VCC|EXEC)(?:_LO|_HI)?\b|(?:M0|OFF|NULL|OFFSET[01]?|"
    rf"VMCNT|EXPCNT|LGKMCNT|{'|'.join(sorted(KEYWORDS)).upper()})\b)"
)


class Line(NamedTuple):
    number: int  # in the user's file: for what a macro made, the line that uses the macro
    text: str
    size: int  # in bytes; 0 unless it is an instruction
    data: str | None = None  # if it was written as data: its words, as a directive


def expand(text: str, file: str, target: Target, limit: int) -> list[Line]:
    """What llvm-mc makes of `text`, which has no comments. Each statement that it saw has a line at least."""
    for repetition in _REPETITION.finditer(text):
        if int(repetition[1]) > limit:
            raise InputError(file, text.count("\n", 0, repetition.start()) + 1, too_large(limit))
    marked, origins = _marked(_lower_case(text))
    arguments = [*options(text, file, target), "-show-encoding"]
    output, complaints = tools.run_tool("llvm-mc", arguments, marked.encode(errors="replace"), limit)
    if output is None:
        raise _refusal(complaints, file, origins)
    lines, number = [], 1
    for line in output.decode(errors="replace").split("\n"):
        if mark := _MARK.match(line):
            number = min(int(mark[1]), origins[-1])
            lines.append(Line(number, "", 0))
        elif passed := _PASSED.match(line):
            lines.append(Line(number, "\t" + passed[1].replace("'", '"'), 0))
        elif not line.lstrip().startswith((";", ".amdgcn_target", ".no_dead_strip")):
            code, _, encoding = line.partition("; encoding:")
            lines.append(Line(number, code, encoding.count(",") + 1 if encoding else 0))
    return lines


def has_far_branch(text: str, file: str, target: Target, limit: int) -> bool:
    """Whether a branch of `text`, which has no comments, is too far from its target."""
    marked = _marked(_lower_case(text))[0].encode(errors="replace")
    arguments = [*options(text, file, target), "-filetype=obj", "-o", "-"]
    return "branch size exceeds" in tools.run_tool("llvm-mc", arguments, marked, limit)[1]


def options(text: str, file: str, target: Target) -> list[str]:
    # The assembler takes 16-bit operands in one spelling or the other, and has to be told which.
    halves = f"{'+' if _HALF.search(text) else '-'}real-true16" if target.generation >= 11 else ""
    features = ",".join(filter(None, (halves, target.mattr)))
    return [
        "-triple=amdgcn-amd-amdhsa",
        f"-mcpu={target.name}",
        f"-mattr={features}",
        f"-I={Path(file).parent}",
    ]


def _lower_case(text: str) -> str:
    """The assembler takes mnemonics in either case, but registers and modifiers only in lower case."""
    own = {name for pair in _DEFINED.findall(text) for name in pair}
    own.update(re.findall(r"\\(\w+)", text))  # parameters of macros
    return _CAPITALS.sub(lambda found: found[0] if found[0] in own else found[0].lower(), text)


def _marked(text: str) -> tuple[str, list[int]]:
    """`text` with a mark, which the assembler repeats, before each statement; and where each line is from."""
    lines, origins, depth, is_version_2 = [], [0], 0, False
    for number, line in enumerate(text.split("\n"), 1):
        found = _STATEMENT.match(line)
        assert found is not None
        labels, word, rest = found[1], found[2].lower(), found[3]
        if is_version_2 or word.startswith(directives.VERSION_2):
            statement = (found[2] + rest).replace('"', "'")
            line = f'{labels}.ident "waitlab passes {statement}"'
            is_version_2 = word == ".amd_kernel_code_t" or (is_version_2 and word != ".end_amd_kernel_code_t")
        elif word in _UNWANTED or word in _RENAMED:
            line = labels + _RENAMED.get(word, "")
        if line.strip():
            added = [line] if depth else [f'.ident "waitlab:{number}"', line]
            lines += added
            origins += [number] * len(added)
        depth = max(0, depth + (word in _OPENS) - (word in _CLOSES))
    return "\n".join(lines) + "\n", origins


def _refusal(complaints: str, file: str, origins: list[int]) -> InputError:
    """The first error. One within a macro is followed by notes that lead back to the user's line."""
    found = _COMPLAINT.findall(complaints)
    first = next((at for at, (_, _, kind, _) in enumerate(found) if kind == "error"), None)
    if first is None:
        return InputError(file, 0, "llvm-mc failed: " + complaints.strip().partition("\n")[0])
    places = (int(line) for name, line, _, _ in found[first:] if name == "<stdin>")
    name, line, _, cause = found[first]
    if name and not name.startswith("<"):
        return InputError(name, int(line), f"llvm-mc: {cause}")  # an included file
    return InputError(file, origins[min(next(places, 0), len(origins) - 1)], f"llvm-mc: {cause}")
