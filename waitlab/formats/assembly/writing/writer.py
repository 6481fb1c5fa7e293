"""From functions with other waits to the text of their file."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count

from waitlab.errors import InputError, WaitlabError
from waitlab.formats.assembly import assembler, dump, reader
from waitlab.formats.assembly.comments import without_comments
from waitlab.formats.assembly.decoder import InstructionParser
from waitlab.formats.assembly.listing import PRELOAD_ENTRY, is_label_name
from waitlab.formats.assembly.writing import gaps, hints, offsets, wait_states
from waitlab.formats.assembly.writing.lines import expanded_rows, plain_rows
from waitlab.formats.options import ReadOptions
from waitlab.formats.source import Source
from waitlab.program import Function, Instruction

Change = tuple[Function, Function]  # as read, and as it is to be written

_BRANCH_REACH = 1 << 17  # bytes
_LONGEST_INSTRUCTION = 20
_LARGE_FILLER = re.compile(
    r"\.(?:fill|space|skip|zero|incbin)\s+(?!\d{1,3}\b)|\.p2align\s+\d\d", re.IGNORECASE
)


def write_assembly(source: Source, functions: Iterable[Function]) -> tuple[str, list[str]]:
    """The text of `source` with `functions` in place of those that they were made from, and notes on it.

    Raises InputError for a function that cannot be written so that it still does what it did.
    """
    if source.format == "binary":
        raise InputError(source.file, 0, "code objects are not written back; give the compiler's assembly")
    if source.format != "assembly":
        raise InputError(source.file, 0, "it is not assembly")
    if dump.is_dump(source.text):
        raise InputError(
            source.file, 0, "a disassembly does not assemble again; give the compiler's assembly"
        )
    read = {(each.name, each.line): each for each in source.functions}
    notes: list[str] = []
    changes = []
    for function in functions:
        if (old := read.get((function.name, function.line))) is None:
            raise InputError(source.file, 0, f"'{function.name}' was not read from this file")
        new = _settled(old, function, notes)
        if new.content != old.content:
            changes.append((old, _mended(old, new)))
    lines = source.text.split("\n")
    for span in reversed(reader.part_lines(source.text)):
        if inside := [change for change in changes if change[0].line in span]:
            text = "\n" * (span.start - 1) + "\n".join(lines[span.start - 1 : span.stop - 1])
            part = _Part(text, source.file, [each for each in source.functions if each.line in span])
            lines[span.start - 1 : span.stop - 1] = part.rewritten(inside, notes)[span.start - 1 :]
    return "\n".join(lines), notes


def _settled(old: Function, new: Function, notes: list[str]) -> Function:
    """`new` in assembly's words, with the instructions of `old` wherever they will do."""
    read = {each.id: each for each in old.instructions()}
    was = {block.name: block.instructions for block in old.blocks}
    pinned = gaps.workarounds(old)
    try:
        spelt = [[gaps.spelt(e, read, old.target) for e in block.instructions] for block in new.blocks]
    except WaitlabError as error:
        raise offsets.refusal(old, old.line, str(error)) from None
    blocks = [
        block.with_instructions(gaps.settle(was.get(block.name, ()), code, pinned))
        for block, code in zip(new.blocks, spelt, strict=True)
    ]
    given = {(each.opcode, each.value("simm16")) for code in spelt for each in code if each.is_wait}
    if kept := sorted(each.line for each in pinned if (each.opcode, each.value("simm16")) not in given):
        notes.append(f"{old.name}: the wait at line {kept[0]} stays, since it also avoids a hardware hazard")
    order = [each.id for block in blocks for each in block.instructions if each.id in read]
    kept_ids = set(order)
    if old.target.generation >= 11 and order != [id for id in read if id in kept_ids]:
        notes.append(
            f"{old.name}: instructions moved, and hazards that take a v_nop or an ALU wait are not checked"
        )
    return new.with_blocks(blocks)


def _mended(old: Function, new: Function) -> Function:
    """`new` with all that counts instructions or bytes made true again."""
    decoder = InstructionParser(old.target)
    was = {block.name: block.instructions for block in old.blocks}
    for mend in (hints.mend_clauses, hints.mend_delays):
        new = new.with_blocks(
            block.with_instructions(mend(was[block.name], block.instructions, decoder))
            if block.instructions != was.get(block.name, block.instructions)
            else block
            for block in new.blocks
        )
    return offsets.mend_pc_offsets(old, wait_states.restore(old, new, decoder))


class _Part:
    """The code for one target, being edited."""

    def __init__(self, text: str, file: str, functions: Sequence[Function]) -> None:
        self._file, self._functions = file, functions
        targets = {each.name: each.target for each in functions}
        self._target_for = lambda name: targets.get(name, functions[0].target)
        self._limit = ReadOptions().max_bytes
        self._rows = written = plain_rows(text, file)
        self._by_id = dict(enumerate(written, 1))
        if any(each.id >= assembler.FIRST_ID for function in functions for each in function.instructions()):
            expansion = reader.scanned(text, file, self._target_for, self._limit).expansion
            self._rows, self._by_id = expanded_rows(written, expansion, file)
        self._is_expanded = [row.text for row in self._rows] != [row.text for row in written]
        self._labels = (name for n in count() if (name := f".Lwaitlab{n}") not in text)

    def rewritten(self, changes: list[Change], notes: list[str]) -> list[str]:
        if self._is_expanded:
            notes.append("macros, repetitions, conditions and encoded instructions are written expanded")
        # Such a distance may reach across any function, not only its own.
        for counted in filter(None, map(offsets.counted_distance, self._functions)):
            cause = "this distance from the PC is a number; write it as the difference of two labels"
            raise offsets.refusal(changes[0][0], counted.line, cause)
        for old, new in changes:
            if PRELOAD_ENTRY in old.attributes:
                offsets.check_preload_header(old, new, self._is_aligned(old))
            self._edit(old, new)
        lines = [line for row in self._rows for line in row.printed()]
        self._check("\n".join(lines), changes)
        return lines

    def _is_aligned(self, function: Function) -> bool:
        """Whether the last statement before the entry for preloaded arguments is an alignment."""
        entry = next(block for block in function.blocks if block.name == function.attributes[PRELOAD_ENTRY])
        first = self._by_id[entry.instructions[0].id]
        above = self._rows[: next(at for at, row in enumerate(self._rows) if row is first)]
        statements = (row.parts()[1].lower() for row in reversed(above))
        last = next(each for each in statements if each and not each.startswith((".loc", ".cfi", ".file")))
        return last.startswith((".p2align", ".balign", ".align"))

    def _edit(self, old: Function, new: Function) -> None:
        was = {block.name: [e for e in block.instructions if e.id in self._by_id] for block in old.blocks}
        new, labels = self._with_labels(old, new)
        # Lines for a block that had no instruction go where the one before it ends.
        end = self._by_id[next(code[0].id for code in was.values() if code)].before
        for block in new.blocks:
            former = was.get(block.name)
            label = [f"{labels[block.name]}:"] if block.name in labels else []
            code = [each for each in block.instructions if each.inserted or each.id in self._by_id]
            if former:
                self._by_id[former[0].id].before += label
                self._edit_block(former, code)
                end = self._by_id[former[-1].id].after
            else:
                end += label + [each.text for each in code]

    def _with_labels(self, old: Function, new: Function) -> tuple[Function, dict[str, str]]:
        """`new` with a label in each branch that is new or counted words, and the labels to add, by block."""
        named = {block.name for block in old.blocks if is_label_name(block.name)}
        counted = {
            block.instructions[-1]: old.blocks[block.successors[0]].name
            for block in old.blocks
            if block.successors and block.instructions and block.instructions[-1].opcode.branch
            if block.instructions[-1].value("simm16") is not None
        }
        read, labels = set(old.instructions()), {}

        def labelled(branch: Instruction) -> Instruction:
            to = branch.named("simm16")
            if (
                (branch.opcode.branch or branch.opcode.call)
                and to
                and branch not in counted
                and to.value is not None
            ):
                raise offsets.refusal(old, branch.line, "this jump out of the function counts words")
            if not (branch.opcode.branch and to) or (branch in read and branch not in counted):
                return branch
            block = counted.get(branch) or to.text.removeprefix("%")
            if block not in named and block not in labels:
                labels[block] = next(self._labels)
            operands = [each.text for each in branch.operands if each.register and not each.implicit]
            text = ", ".join([*operands, labels.get(block, block)])
            return replace(branch, text=f"{branch.opcode.name.lower()} {text}")

        blocks = [block.with_instructions(map(labelled, block.instructions)) for block in new.blocks]
        return new.with_blocks(blocks), labels

    def _edit_block(self, old: list[Instruction], new: list[Instruction]) -> None:
        places = {each.id: at for at, each in enumerate(old)}
        staying = _longest_rise([places[each.id] for each in new if each.id in places])
        for at, instruction in enumerate(old):
            if at not in staying:
                self._by_id[instruction.id].code = ""
        waiting: list[str] = []
        for instruction in new:
            at = places.get(instruction.id, -1)
            if at not in staying:
                waiting.append(instruction.text if at < 0 else self._taken(old[at], instruction))
                continue
            row = self._by_id[instruction.id]
            row.before += waiting
            row.code, waiting = None if instruction.text == old[at].text else instruction.text, []
        self._by_id[old[-1].id].after += waiting

    def _taken(self, old: Instruction, new: Instruction) -> str:
        """The line for an instruction that moves, which takes its comment along."""
        row = self._by_id[old.id]
        head, code, tail = row.parts()
        comment = "" if "/*" in tail else tail
        row.text = (head + code + tail).removesuffix(comment)
        return (code if new.text == old.text else new.text) + comment

    def _check(self, text: str, changes: list[Change]) -> None:
        """Read the new text, which must hold what was meant, and let the assembler judge far branches."""
        found = [_effects(each) for each in reader.read_part(text, self._file, self._target_for, self._limit)]
        for old, new in changes:
            if (meant := _effects(new)) and meant not in found:
                cause = "its text would mean other code, as when an instruction moves to other VGPR banks"
                raise offsets.refusal(old, old.line, cause)
        has_filler = _LARGE_FILLER.search(text)
        for old, new in changes:
            is_far = new.size * _LONGEST_INSTRUCTION >= _BRANCH_REACH or has_filler
            if is_far and len(new.blocks) > 1 and set(new.instructions()) - set(old.instructions()):
                if assembler.has_far_branch(
                    without_comments(text, self._file), self._file, new.target, self._limit
                ):
                    raise offsets.refusal(old, old.line, "a branch would no longer reach its target")
                return


def _effects(function: Function) -> list[tuple[object, ...]]:
    return [
        (each.counts(function.target),) if each.is_wait else (each.opcode.valu, each.opcode.salu, each.defs)
        for each in function.instructions()
        if each.opcode.known and each.opcode.name != "S_NOP"
    ]


def _longest_rise(numbers: list[int]) -> set[int]:
    """A longest rising subsequence: the instructions that can stay on their lines while the others move."""
    ends: list[int] = []
    previous = {}
    for number in numbers:
        length = bisect_left(ends, number)
        previous[number] = ends[length - 1] if length else -1
        ends[length : length + 1] = [number]
    found, number = set(), ends[-1] if ends else -1
    while number >= 0:
        found.add(number)
        number = previous[number]
    return found
