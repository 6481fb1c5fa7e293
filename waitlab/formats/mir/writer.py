"""MIR out. A block that changed is printed from the program, each instruction with its comments."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import zip_longest

from waitlab.errors import InputError, WaitlabError
from waitlab.formats.mir import named_waits
from waitlab.formats.source import Source
from waitlab.isa import Target, opcode
from waitlab.program import Block, Function, Instruction
from waitlab.program.sites import displaced_ids

_SCAVENGE = re.compile(r"^ *scavengeFI:.*\n", re.MULTILINE)
_IMPLICIT_VCC_LO = re.compile(r"(implicit(?:-def)?(?: [a-z-]+)* \$vcc)_lo\b")
_BRACE = re.compile(r"^\s*[{}]")
_KILLED = re.compile(r"\bkilled (?=[a-z -]*\$)")
_OPCODE = re.compile(r"\b[A-Z]\w*")


def write(source: Source, functions: Iterable[Function]) -> str:
    """The text of `source`, with `functions` in place of those of the same names."""
    if source.format not in ("mir", "ir"):
        raise InputError(source.file, 0, "only MIR can be written, and this is finished code")
    printer = _Printer(source.text, named_waits.spelt_by_name(source.functions))
    originals = {function.name: function for function in source.functions}
    for function in functions:
        printer.rewrite(originals[function.name], function)
    return printer.text()


def repair_for_llc(text: str) -> str:
    """`text` without the two things that llc 22 prints but refuses to read. Neither affects a wait.

    In wave32 it prints the implicit VCC of a descriptor as `$vcc_lo` but reads only `$vcc`, which it then
    narrows again. And it cannot resolve the `scavengeFI` of some functions that spill.
    """

    def widen(line: str) -> str:
        name = _OPCODE.search(line)
        described = opcode(name[0] if name else "")
        if "vcc" not in described.implicit_uses + described.implicit_defs:
            return line
        return _IMPLICIT_VCC_LO.sub(r"\1", line)

    lines = _SCAVENGE.sub("", text).split("\n")
    return "\n".join(widen(line) if "$vcc_lo" in line else line for line in lines)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _successors(block: Block, function: Function) -> str:
    weights = [f"({round(share * 2**31):#010x})" for share in block.probabilities] or [""] * len(
        block.successors
    )
    edges = (
        f"%{function.blocks[to].name}{weight}" for to, weight in zip(block.successors, weights, strict=True)
    )
    return f"successors: {', '.join(edges)}"


@dataclass
class _Written:
    """How an instruction stands in the file."""

    instruction: Instruction
    above: list[str]  # the comments and blank lines since the instruction before
    indent: str
    comment: str  # what follows it on its line, braces aside


class _Printer:
    """The lines of a file, in which those of changed blocks are replaced."""

    def __init__(self, text: str, by_name: set[str]) -> None:
        self._by_name = by_name
        self._lines = ["", *text.split("\n")]
        self._replaced: dict[int, list[str]] = {}
        self._after: defaultdict[int, list[str]] = defaultdict(list)

    def text(self) -> str:
        out = []
        for number, line in enumerate(self._lines[1:], 1):
            out += self._replaced.get(number, [line])
            out += self._after.get(number, ())
        return "\n".join(out)

    def rewrite(self, old: Function, new: Function) -> None:
        originals = {block.name: block for block in old.blocks}
        if [block.name for block in new.blocks if block.name in originals] != list(originals):
            raise WaitlabError(f"cannot write '{new.name}': a policy has removed or reordered its blocks")
        margin = _indent(self._lines[old.blocks[0].line])
        written = self._as_written(old, new, f"{margin}  ")
        end = 0
        for block in new.blocks:
            original = originals.get(block.name)
            if original is None:
                head = [_successors(block, new), *([f"liveins: {block.liveins}"] if block.liveins else [])]
                self._after[end] += ["", f"{margin}{block.name}:", *(f"{margin}  {line}" for line in head)]
                self._after[end] += self._printed(block, new.target, written, f"{margin}  ")
                continue
            body = self._body(original)
            end = body.stop - 1
            if block.instructions != original.instructions:
                self._replaced |= {number: [] for number in body}
                printed = self._printed(block, new.target, written, f"{margin}  ")
                if original.line in body:  # the first instruction stood on the line of the label
                    stays = block.instructions[:1] == original.instructions[:1]
                    label = self._lines[original.line].partition(": ")[0]
                    self._replaced[original.line] = [
                        f"{label}: {printed.pop(0).strip()}" if stays else f"{label}:"
                    ]
                self._after[end] += printed
            if _leads_to(block, new) != _leads_to(original, old):
                stale = (n for n in range(original.line, body.start) if "successors:" in self._lines[n])
                self._replaced |= {number: [] for number in stale}
                self._after[original.line].insert(0, f"{margin}  {_successors(block, new)}")

    def _body(self, block: Block) -> range:
        """The lines from the block's successors and live-ins to its last instruction."""
        start = block.line + 1
        for number in range(start, len(self._lines)):
            text = self._lines[number].strip()
            if text.startswith(("successors:", "liveins:")):
                start = number + 1
            elif text and text[0] not in ";#":
                break
        if not block.instructions:
            return range(start, start)
        last = block.instructions[-1]
        end = last.line
        while last.bundled and not self._lines[end].partition(";")[0].rstrip().endswith("}"):
            end += 1
        return range(min(start, block.instructions[0].line), end + 1)

    def _as_written(self, old: Function, new: Function, indent: str) -> dict[int | str, _Written]:
        """How each kept instruction is written, by its id.

        The comments of a deleted instruction pass to the next one. Those left at a block's end are under the
        block's name.
        """
        kept = {each.id for each in new.instructions()}
        written: dict[int | str, _Written] = {}
        for block in old.blocks:
            by_line = {each.line: each for each in block.instructions}
            above: list[str] = []
            for number in self._body(block):
                line, instruction = self._lines[number], by_line.get(number)
                if instruction is None and line.strip()[:1] not in ("{", "}"):
                    above.append(line)
                    continue
                own = indent if number == block.line else _indent(line)
                comment = _BRACE.sub("", line.partition(instruction.text)[2] if instruction else line)
                if instruction and instruction.id in kept:
                    written[instruction.id], above = _Written(instruction, above, own, comment), []
                elif comment.strip():
                    above.append(own + comment.strip())
            if block.instructions:
                written[block.name] = _Written(block.instructions[-1], above, indent, "")
        return written

    def _printed(
        self, block: Block, target: Target, written: Mapping[int | str, _Written], indent: str
    ) -> list[str]:
        instructions = block.instructions
        displaced = displaced_ids(instructions)
        lines: list[str] = []
        inserted_from = 0  # what is inserted before an instruction goes below that instruction's comments
        for instruction, following in zip_longest(instructions, instructions[1:]):
            own, text = written.get(instruction.id), instruction.text
            if self._by_name and not (own and own.instruction is instruction):
                text = named_waits.respell(instruction, self._by_name, target)
            if instruction.id in displaced:
                text = _KILLED.sub("", text)  # another instruction may now be the last to read the register
            if own and not instruction.bundled and not own.instruction.bundled:
                indent = own.indent
            continues = following is not None and following.bundled
            opens = " {" if continues and not instruction.bundled else ""
            lines.append(f"{indent}{'  ' * instruction.bundled}{text}{opens}{own.comment if own else ''}")
            if instruction.bundled and not continues:
                lines.append(f"{indent}}}")
            if own:
                lines[inserted_from:inserted_from] = own.above
                inserted_from = len(lines)
        return lines + (written[block.name].above if block.name in written else [])


def _leads_to(block: Block, function: Function) -> list[str]:
    return [function.blocks[to].name for to in block.successors]
