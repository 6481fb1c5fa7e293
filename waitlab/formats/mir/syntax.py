"""One line of a MIR body, however it is typed: an instruction and its operands."""

import re

from waitlab.baselines import TABLES
from waitlab.formats.faults import BadSyntax
from waitlab.formats.mir import inline_asm, named_waits
from waitlab.isa import Counter, Opcode, Target, opcode, registers, waits
from waitlab.memo import Memo
from waitlab.program import Operand

WAITS = frozenset((*waits.ALL, "S_WAIT_IDLE"))
COUNTING = frozenset((*waits.ALL, waits.MARK_WAIT))  # their last operand must be a number

_QUOTED = r'"[^"]*"|`[^`]*`'
_COMMENT = re.compile(rf"({_QUOTED})|/\*.*?\*/|;.*")
_TRAILING_COMMENT = re.compile(rf'(?:{_QUOTED}|/\*.*?\*/|[^";`])*+')
_PUNCTUATION = re.compile(rf"{_QUOTED}|[(),]")
# Defs, then flags such as nofpexcept, then the opcode: the first word to start with a capital.
_HEAD = re.compile(r"(?:((?:\$\w*+|[^=\"$A-Z])++)=\s*)?(?:[a-z][a-z-]*\s+)*([A-Z]\w*)\s*")
_REGISTER = re.compile(r"((?:[a-z-]+\s+)*)\$(\w+)(?:\s*\(tied-def \d+\))?")
_VIRTUAL = re.compile(r"(?:[a-z-]+\s+)*%(?!bb\.|stack\.|fixed-stack\.|const\.|jump-table\.|ir\b|subreg\.)")
_INTEGER = re.compile(r"-?\d{1,30}")
_ANNOTATION = re.compile(r"(?:debug-location|debug-instr-number|pcsections|mmra|p\w+-instr-symbol|cfi-type) ")


def without_comment(line: str) -> str:
    """`line` up to its `;` comment."""
    code = _TRAILING_COMMENT.match(line)
    assert code is not None
    if line[code.end() : code.end() + 1] not in ("", ";"):
        raise BadSyntax("a quotation mark is not closed")
    return code[0].rstrip()


def split_commas(text: str) -> list[str]:
    """`text` split at the commas outside brackets and quotes."""
    parts, depth, start = [], 0, 0
    for mark in _PUNCTUATION.finditer(text):
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if mark[0] == "," and depth == 0:
            parts.append(text[start : mark.start()])
            start = mark.end()
    if depth:
        raise BadSyntax("brackets do not match")
    return [*parts, text[start:]]


def _operand(spelling: str, is_result: bool = False) -> Operand:
    text = spelling.strip()
    if _INTEGER.fullmatch(text) and not is_result:
        return Operand(text, value=int(text))
    if found := _REGISTER.fullmatch(text):
        flags, name = found[1].split(), found[2]
        try:
            units = registers.units(name)
        except KeyError:
            raise BadSyntax(f"unknown register ${name}") from None
        is_def = is_result or "implicit-def" in flags or "def" in flags
        return Operand(
            text, name, units, is_def, "implicit" in flags or "implicit-def" in flags, "undef" in flags
        )
    if _VIRTUAL.match(text):
        raise BadSyntax(
            f"'{text}' is a virtual register, and waits are inserted after register allocation; "
            "get MIR at that stage with `llc -stop-before=si-insert-waitcnts`"
        )
    if is_result or not text or text.startswith(("$", "implicit", "killed", "renamable", "undef")):
        raise BadSyntax(f"expected a register, found '{text}'" if text else "an operand is missing")
    return Operand(text)


def _results(text: str) -> tuple[Operand, ...]:
    return tuple([_operand(part, True) for part in text.split(",")]) if text else ()


# Caches: of each operand after the opcode, and of the whole list of results before `=`..
OPERANDS, _RESULTS = Memo(_operand), Memo(_results)


def _arguments(text: str, wave32: bool) -> list[Operand]:
    """The operands after the opcode."""
    parts = split_commas(text) if "(" in text or '"' in text else text.split(",")
    while parts and "-" in parts[-1] and _ANNOTATION.match(parts[-1].lstrip()):
        parts.pop()
    found = map(OPERANDS.__getitem__, parts)
    return list(map(_in_wave32, found) if wave32 and "$vcc" in text else found)


def _in_wave32(each: Operand) -> Operand:
    """As LLVM's reader does: descriptors name all of VCC, but a wave of 32 has only the low half."""
    narrowed = each.implicit and each.register == "vcc"
    return each._replace(register="vcc_lo", units=registers.VCC_LO) if narrowed else each


def split_line(text: str) -> tuple[str, str]:
    """An instruction's code and its memory operands, without `/* comments */`."""
    code = _COMMENT.sub(lambda found: found[1] or "", text) if "/*" in text else text
    at = code.find("::", code.rfind('"', 0, code.rfind(":: (")) + 1 if '&"' in code else 0)
    return (code, "") if at < 0 else (code[:at], code[at + 2 :])


def parse_code(code: str, target: Target) -> tuple[Opcode, tuple[Operand, ...]]:
    head = _HEAD.match(code)
    if head is None:
        if _VIRTUAL.match(code):
            _operand(code.partition("=")[0])
        raise BadSyntax(f"expected an instruction, found '{code[:60]}'")
    op, rest = opcode(head[2]), code[head.end() :]
    operands = list(_RESULTS[head[1] or ""])
    if rest.strip() and op.name != "CFI_INSTRUCTION":
        operands += _arguments(rest, target.wave32 and op.name != "INLINEASM")
    if op.name.startswith("INLINEASM"):
        operands = inline_asm.with_flag_values(operands)
    explicit = sum(not each.implicit for each in operands)
    if explicit != len(op.operand_names) and op.known and not op.variadic:
        versions = (opcode(op.name, version) for version in TABLES)
        op = next((each for each in versions if len(each.operand_names) == explicit), op)
    lacks_counter = (op.async_cnt or op.tensor_cnt) and Counter.ASYNC not in target.limits
    if lacks_counter or (op.name in WAITS and not waits.exists(op.name, target)):
        raise BadSyntax(f"{target.name} has no {op.name}; check --mcpu")
    if needed := len(op.operand_names):
        if len(operands) < needed or operands[needed - 1].implicit:
            if not op.meta or op.name == waits.MARK_WAIT:
                raise BadSyntax(f"{op.name} takes {needed} operands, but has {explicit}")
        elif op.name in COUNTING and (count := operands[needed - 1]).value is None:
            operands[needed - 1] = count._replace(value=named_waits.value(op.name, count.text, target))
    return op, tuple(operands)
