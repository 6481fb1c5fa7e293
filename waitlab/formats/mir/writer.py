"""MIR out: the text that came in, with only the lines that differ rewritten."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from waitlab.errors import InputError
from waitlab.formats.mir import named_waits
from waitlab.formats.source import Source
from waitlab.isa import Target, opcode
from waitlab.program import Block, Function

_SCAVENGE = re.compile(r"^ *scavengeFI:.*\n", re.MULTILINE)
_IMPLICIT_VCC_LO = re.compile(r"(implicit(?:-def)?(?: [a-z-]+)* \$vcc)_lo\b")
_OPCODE = re.compile(r"\b[A-Z]\w*")


def write(source: Source, functions: Iterable[Function]) -> str:
    """The text of `source`, with `functions` in place of those of the same names."""
    if source.format not in ("mir", "ir"):
        raise InputError(source.file, 0, "only MIR can be written, and this is finished code")
    editor = _Editor(source.text, named_waits.spelt_by_name(source.functions))
    originals = {function.name: function for function in source.functions}
    for function in functions:
        editor.rewrite(originals[function.name], function)
    return editor.text()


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


class _Editor:
    """Edits by line number, so that comments and layout stay as they were."""

    def __init__(self, text: str, by_name: set[str]) -> None:
        self._by_name = by_name
        self._lines = ["", *text.split("\n")]
        self._deleted: set[int] = set()
        self._after: defaultdict[int, list[str]] = defaultdict(list)

    def text(self) -> str:
        out = []
        for number, line in enumerate(self._lines[1:], 1):
            if number not in self._deleted:
                out.append(line)
            out += self._after.get(number, ())
        return "\n".join(out)

    def rewrite(self, old: Function, new: Function) -> None:
        originals = {block.name: block for block in old.blocks}
        margin = _indent(self._lines[old.blocks[0].line])
        end = 0
        for block in new.blocks:
            original = originals.get(block.name)
            if self._by_name:
                block = self._respelt(block, original, new.target)
            if original is None:
                inner = [_successors(block, new), *([f"liveins: {block.liveins}"] if block.liveins else [])]
                inner += [instruction.text for instruction in block.instructions]
                self._after[end] += ["", f"{margin}{block.name}:", *(f"{margin}  {line}" for line in inner)]
                continue
            preamble = self._preamble(original)
            if [new.blocks[to].name for to in block.successors] != [
                old.blocks[to].name for to in original.successors
            ]:
                self._deleted.update(n for n in preamble if self._lines[n].lstrip().startswith("successors:"))
                self._after[original.line].append(f"{margin}  {_successors(block, new)}")
            end = self._instructions(original, block, max(preamble, default=original.line), f"{margin}  ")

    def _respelt(self, block: Block, original: Block | None, target: Target) -> Block:
        """`block` with its new and changed waits spelt as the file spells its own."""
        kept = set(original.instructions if original else ())
        return block.with_instructions(
            each if each in kept else replace(each, text=named_waits.respell(each, self._by_name, target))
            for each in block.instructions
        )

    def _preamble(self, block: Block) -> list[int]:
        """The lines of the block's successors and live-ins."""
        found = []
        for number in range(block.line + 1, len(self._lines)):
            text = self._lines[number].strip()
            if text.startswith(("successors:", "liveins:")):
                found.append(number)
            elif text and text[0] not in ";#":
                break
        return found

    def _instructions(self, old: Block, new: Block, end: int, indent: str) -> int:
        """Turn the lines of `old` into those of `new`, and return the number of the last."""
        remaining = {instruction.line: instruction for instruction in old.instructions}
        waiting: list[str] = []
        for instruction in new.instructions:
            if instruction.inserted:
                waiting.append(instruction.text)
                continue
            number = instruction.line
            if waiting:
                self._put_before(number, waiting, indent, number == old.line)
                waiting = []
            before = remaining.pop(number)
            self._lines[number] = self._lines[number].replace(before.text, instruction.text, 1)
        for number, instruction in remaining.items():
            self._lines[number] = self._lines[number].replace(instruction.text, "", 1)
            if not self._lines[number].strip():
                self._deleted.add(number)
        if old.instructions:
            last = old.instructions[-1]
            end, indent = (
                last.line,
                indent if last.bundled or last.line == old.line else _indent(self._lines[last.line]),
            )
            while last.bundled and not self._lines[end].partition(";")[0].rstrip().endswith("}"):
                end += 1
        self._after[end] += [indent + text for text in waiting]
        return end

    def _put_before(self, number: int, texts: list[str], indent: str, after_label: bool) -> None:
        line = self._lines[number]
        if after_label:
            label, _, rest = line.partition(": ")
            self._lines[number] = "\n".join([f"{label}:", *(indent + text for text in (*texts, rest))])
        else:
            self._after[number - 1] += [_indent(line) + text for text in texts]
