"""Instructions spelt as llc prints them, which are nearly all, read by looking up their pieces.

    renamable $vgpr0 = nofpexcept V_ADD_F32_e32 $sgpr6, $vgpr1, implicit $mode, implicit $exec
    results            flag       opcode        source  source  implicit operands

Kernels share most pieces. A piece enters a table only if it is plainly spelt. Any other line is left to
`syntax`, which alone reports errors.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

from waitlab.formats.faults import BadSyntax
from waitlab.formats.mir import syntax
from waitlab.formats.mir.accesses import AccessReader
from waitlab.isa import Opcode, Target, opcode, registers, waits
from waitlab.memo import Memo, keep
from waitlab.program import Instruction, MemoryOperand, Operand
from waitlab.program.instruction import Deferred

_FLAG, _OPCODE = re.compile(r"[a-z][a-z-]*"), re.compile(r"[A-Z]\w*")
_SPELT_APART = frozenset(("CFI_INSTRUCTION", "INLINEASM", "INLINEASM_BR", waits.MARK_WAIT, *syntax.WAITS))
_DEBUG = re.compile(r"(?:, debug-(?:location !|instr-number )\d+){1,2}$")
# What may stand before a register's `$`, and for an implicit operand whether it is a def.
_FLAGS = frozenset(
    "".join(flags)
    for flags in product(
        *(("", f"{flag} ") for flag in ("internal", "dead", "killed", "undef", "early-clobber", "renamable"))
    )
)
_IMPLICIT = {
    f"{kind} {flags}": kind != "implicit" for kind in ("implicit", "implicit-def") for flags in _FLAGS
}

_blank, _fill = object.__new__, Instruction.__init__  # calling these two is faster than calling the class


# Each of these raises KeyError or ValueError for a piece that is not plain.


def _opcode(word: str) -> Opcode | None:
    """The opcode that `word` names, or None if it is a flag such as `nofpexcept`."""
    if _OPCODE.fullmatch(word) and word not in _SPELT_APART:
        op = opcode(word)
        if not (op.async_cnt or op.tensor_cnt):  # only some targets have these, and the table serves all
            return op
    if _FLAG.fullmatch(word):
        return None
    raise KeyError(word)


def _register(text: str) -> int:
    flags, _, name = text.partition("$")
    if flags not in _FLAGS:
        raise KeyError(text)
    return registers.units(name)


def _source(text: str) -> int:
    return 0 if text.removeprefix("-").isdecimal() else _register(text)


def _results(text: str) -> tuple[int, int]:
    """The units written, and by how many operands."""
    pieces, units = text.split(", ") if text else [], 0
    for piece in pieces:
        units |= _register(piece)
    return units, len(pieces)


def _tail(text: str, target: Target) -> Deferred:
    """The implicit operands in `text`, whose first word "implicit" was removed when the line was split."""
    pieces = f"implicit{_DEBUG.sub('', text) if 'debug' in text else text}".split(", ") if text else []
    units = [0, 0]
    for piece in pieces:
        flags, _, name = piece.partition("$")
        units[_IMPLICIT[flags]] |= registers.units("vcc_lo" if name == "vcc" and target.wave32 else name)
    return Deferred(partial(_operands, target), len(pieces), units[True], units[False])


def _operands(target: Target, text: str) -> tuple[Operand, ...]:
    return syntax.parse_code(syntax.split_line(text)[0], target)[1]


def _with_last(key: tuple[Deferred, str]) -> Deferred:
    return replace(key[0], last=syntax.OPERANDS[key[1]])


_OPCODES: dict[str, Opcode | None] = {}
_SOURCES: dict[str, int] = {}
_RESULTS: dict[str, tuple[int, int]] = {}
_TAILS: defaultdict[Target, dict[str, Deferred]] = defaultdict(dict)
_WITH_LAST = Memo(_with_last)


def read_run(
    lines: Iterator[tuple[int, str]],
    into: list[Instruction],
    target: Target,
    accesses: AccessReader,
    bundled: bool,
) -> tuple[int, str] | None:
    """Read numbered lines into `into` up to the first that is not plain, and return that one.

    This loop is most of the time of reading a file, so it looks pieces up inline in plain dicts.
    """
    tails, memories = _TAILS[target], accesses.known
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
                deferred = keep(tails, tail, _tail(tail, target))
            results, _, code = code.partition(" = ") if "=" in code else ("", "", code)
            try:
                defs, count = _RESULTS[results]
            except KeyError:
                defs, count = keep(_RESULTS, results, _results(results))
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
                    units = keep(_SOURCES, source, _source(source))
                if units:
                    uses |= units
            if count + len(sources) != len(op.operand_names):
                return number, text
            memory: tuple[MemoryOperand, ...] = ()
            if written:
                if ";" in written or "*" in written:  # perhaps a comment
                    return number, text
                memory = memories.get(written) or accesses.read(written)
                if op.ds:  # the engine always reads a DS instruction's last operand, `gds`
                    deferred = _WITH_LAST[deferred, sources[-1]]
            instruction = _blank(Instruction)
            _fill(instruction, op, deferred, memory, text, number, defs, uses, bundled, False)
            into.append(instruction)
    except (KeyError, BadSyntax, ValueError):
        return number, text
    return None
