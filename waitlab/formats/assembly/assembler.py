"""Macros, symbols and expressions, which llvm-mc turns into plain instructions."""

import re
from pathlib import Path
from typing import NamedTuple

from waitlab.errors import InputError
from waitlab.formats import tools
from waitlab.formats.assembly.listing import SYMBOL
from waitlab.formats.assembly.syntax import KEYWORDS
from waitlab.formats.options import too_large
from waitlab.isa import Target

_MACROS = re.compile(r"^[ \t]*\.(?:macro|rept?|irpc?|if\w*|include)\b", re.MULTILINE | re.IGNORECASE)
_REPETITION = re.compile(r"\.rept?[ \t]+(\d{1,99})[ \t]*$", re.MULTILINE | re.IGNORECASE)
_BLOCK = re.compile(r"\s*\.(macro|amdhsa_kernel|amd_kernel_code_t)\b", re.IGNORECASE)
_BLOCK_END = re.compile(r"\s*\.(endm|endmacro|end_amdhsa_kernel|end_amd_kernel_code_t)\b", re.IGNORECASE)
_TARGET = re.compile(r"\s*\.amdgcn_target\b", re.IGNORECASE)
_MARK = re.compile(r'\s*\.ident\s+"waitlab (\d+)"')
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


def has_macros(text: str) -> int:
    """The first line that only the assembler can make sense of, or 0."""
    found = _MACROS.search(text)
    return text.count("\n", 0, found.start()) + 1 if found else 0


def expand(text: str, file: str, target: Target, limit: int) -> list[Line]:
    """What llvm-mc makes of `text`, which has no comments."""
    for repetition in _REPETITION.finditer(text):
        if int(repetition[1]) > limit:
            raise InputError(file, text.count("\n", 0, repetition.start()) + 1, too_large(limit))
    marked, origins = _marked(_lower_case(text))
    # The assembler takes 16-bit operands in one spelling or the other, and has to be told which.
    halves = f"{'+' if _HALF.search(text) else '-'}real-true16" if target.generation >= 11 else ""
    arguments = [
        "-triple=amdgcn-amd-amdhsa",
        f"-mcpu={target.name}",
        f"-mattr={','.join(filter(None, (halves, target.mattr)))}",
        f"-I={Path(file).parent}",
        "-show-encoding",
    ]
    output, complaints = tools.run_tool("llvm-mc", arguments, marked.encode(errors="replace"), limit)
    if output is None:
        raise _refusal(complaints, file, origins)
    lines, number = [], 1
    for line in output.decode(errors="replace").split("\n"):
        if mark := _MARK.match(line):
            number = int(mark[1])
        else:
            code, _, note = line.partition(";")
            lines.append(Line(number, code, note.count(",") + 1 if note.startswith(" encoding:") else 0))
    return lines


def _lower_case(text: str) -> str:
    """The assembler takes mnemonics in either case, but registers and modifiers only in lower case."""
    own = {name for pair in _DEFINED.findall(text) for name in pair}
    own.update(re.findall(r"\\(\w+)", text))  # parameters of macros
    return _CAPITALS.sub(lambda found: found[0] if found[0] in own else found[0].lower(), text)


def _marked(text: str) -> tuple[str, list[int]]:
    """`text` with a mark, which the assembler repeats, before each statement; and where each line is from."""
    lines, origins, depth = [], [0], 0
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or _TARGET.match(line):
            continue
        added = [line] if depth else [f'.ident "waitlab {number}"', line]
        lines += added
        origins += [number] * len(added)
        depth = max(0, depth + bool(_BLOCK.match(line)) - bool(_BLOCK_END.match(line)))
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
