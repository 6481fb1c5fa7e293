"""Instructions spelt as llc prints them, which are nearly all, read by looking up their pieces.

    renamable $vgpr0 = nofpexcept V_ADD_F32_e32 $sgpr6, $vgpr1, implicit $mode, implicit $exec
    results            flag       opcode        source  source  implicit operands

Kernels share most pieces. A piece enters a table only if it is plainly spelt. Any other line is left to
`syntax`, which alone reports errors.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from waitlab.formats.faults import BadSyntax
from waitlab.formats.mir import syntax
from waitlab.formats.mir.accesses import AccessReader
from waitlab.isa import Opcode, Target, opcode, registers, waits
from waitlab.program import Instruction, MemoryOperand, Operand
from waitlab.program.instruction import Deferred, defs_and_uses
from waitlab.tables import Table, keep

_FLAG = re.compile(r"[a-z][a-z-]*")
_OPCODE = re.compile(r"[A-Z]\w*")
_SOURCE = re.compile(r"-?\d+|(?:(?:killed|renamable|undef|internal) )*\$(\w+)")
_RESULT = re.compile(r"(?:(?:dead|renamable|undef|early-clobber) )*\$(\w+)")
_EXPLICIT = re.compile(r"(?:(.*) = )?[^A-Z]*\w+ (.*)")
_IMPLICIT = re.compile(
    r"((?:, implicit(?:-def)? (?:[a-z]+ )*\$\w+)*)(?:, debug-(?:location !|instr-number )\d+)*"
)
_SPELT_APART = frozenset(("CFI_INSTRUCTION", "INLINEASM", *waits.ALL))

_blank, _fill = object.__new__, Instruction.__init__  # called apart, they are faster than the class


def _matched(pattern: re.Pattern[str], text: str) -> re.Match[str]:
    """A piece that is not plain is a KeyError, as an unknown register is."""
    found = pattern.fullmatch(text)
    if found is None:
        raise KeyError(text)
    return found


def _opcode(word: str) -> Opcode | None:
    """None for a flag."""
    if word in _SPELT_APART:
        raise KeyError(word)
    return None if _FLAG.fullmatch(word) else opcode(_matched(_OPCODE, word)[0])


def _source_units(text: str) -> int:
    name = _matched(_SOURCE, text)[1]
    return registers.units(name) if name else 0


def _result_units(text: str) -> tuple[int, int]:
    """The units written, and by how many operands."""
    pieces, units = text.split(", ") if text else [], 0
    for piece in pieces:
        units |= registers.units(_matched(_RESULT, piece)[1])
    return units, len(pieces)


def _explicit(text: str) -> tuple[Operand, ...]:
    found = _matched(_EXPLICIT, text.partition(" :: ")[0].partition(", implicit")[0])
    return *syntax.RESULTS[found[1] or ""], *syntax.arguments(found[2], wave32=False)


def _implicit(text: str, wave32: bool) -> Deferred:
    """`text` lacks its first word, at which the line was cut."""
    spelt = _matched(_IMPLICIT, f", implicit{text}")[1] if text else ""
    operands = tuple(syntax.arguments(spelt[2:], wave32)) if spelt else ()
    return Deferred(_explicit, operands, *defs_and_uses(operands))


def _with_last(key: tuple[Deferred, str]) -> Deferred:
    return replace(key[0], last=syntax.OPERANDS[key[1]])


_OPCODES: dict[str, Opcode | None] = {}
_SOURCES: dict[str, int] = {}
_RESULTS: dict[str, tuple[int, int]] = {}
_TAILS: dict[bool, dict[str, Deferred]] = {False: {}, True: {}}  # by whether the wave is of 32
_WITH_LAST = Table(_with_last)


def read_run(
    lines: Iterator[tuple[int, str]],
    into: list[Instruction],
    target: Target,
    accesses: AccessReader,
    bundled: bool,
) -> tuple[int, str] | None:
    """Read numbered lines into `into` up to the first that is not plain, and return that one.

    This loop is most of the time of reading a file. Calls are kept out of it, those of a `Table` too.
    """
    tails, memories = _TAILS[target.wave32], accesses.known
    try:
        for number, text in lines:
            code, written = text, ""
            if ":" in text:
                code, _, written = text.partition(" :: ")
            code, cut, tail = code.partition(", implicit")
            tail = tail or cut
            try:
                deferred = tails[tail]
            except KeyError:
                deferred = keep(tails, tail, _implicit(tail, target.wave32))
            results, _, code = code.partition(" = ") if "=" in code else ("", "", code)
            try:
                defs, count = _RESULTS[results]
            except KeyError:
                defs, count = keep(_RESULTS, results, _result_units(results))
            if deferred.implicit_defs:
                defs |= deferred.implicit_defs
            op = None
            while op is None:
                word, _, code = code.partition(" ")
                try:
                    op = _OPCODES[word]
                except KeyError:
                    op = keep(_OPCODES, word, _opcode(word))
            sources, uses = code.split(", "), deferred.implicit_uses
            for source in sources:
                if source == "0":
                    continue
                try:
                    units = _SOURCES[source]
                except KeyError:
                    units = keep(_SOURCES, source, _source_units(source))
                if units:
                    uses |= units
            if count + len(sources) != len(op.operand_names):
                return number, text
            memory: tuple[MemoryOperand, ...] = ()
            if written:
                if ";" in written or "*" in written:  # perhaps a comment
                    return number, text
                memory = memories.get(written) or accesses.read(written)
                if op.ds:  # whatever looks at one asks for its last operand, `gds`
                    deferred = _WITH_LAST[deferred, sources[-1]]
            instruction = _blank(Instruction)
            _fill(instruction, op, deferred, memory, text, number, defs, uses, bundled, False)
            into.append(instruction)
    except (KeyError, BadSyntax, ValueError):
        return number, text
    return None
