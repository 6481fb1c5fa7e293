"""One line of a MIR body: an instruction with its operands and memory operands."""

import re
from collections import ChainMap
from collections.abc import Iterable
from functools import cached_property, lru_cache

from waitlab.formats.faults import BadSyntax
from waitlab.formats.mir import ir, named_waits
from waitlab.formats.mir.values import PointerReader
from waitlab.isa import Opcode, Target, opcode, registers, waits
from waitlab.program import Instruction, MemoryOperand, Operand
from waitlab.program.memory import CONSTANT, PRIVATE

_QUOTED = r'"[^"]*"|`[^`]*`'
_COMMENT = re.compile(rf"({_QUOTED})|/\*.*?\*/|;.*")
_TRAILING_COMMENT = re.compile(rf'(?:{_QUOTED}|/\*.*?\*/|[^";`])*+')
_PUNCTUATION = re.compile(rf"{_QUOTED}|[(),]")
# Defs, then flags such as nofpexcept, then the opcode: the first word to start with a capital.
_HEAD = re.compile(r"(?:([^=\"A-Z]+)=\s*)?(?:[a-z][a-z-]*\s+)*([A-Z]\w*)\s*")
_REGISTER = re.compile(r"((?:[a-z-]+\s+)*)\$(\w+)(?:\s*\(tied-def \d+\))?")
_VIRTUAL = re.compile(r"(?:[a-z-]+\s+)*%(?!bb\.|stack\.|fixed-stack\.|const\.|jump-table\.|ir\b|subreg\.)")
_INTEGER = re.compile(r"-?\d+")
_ANNOTATION = re.compile(r"(?:debug-location|debug-instr-number|pcsections|mmra|p\w+-instr-symbol|cfi-type) ")

_FLAGS = ("nofpexcept", "frame-setup", "frame-destroy")  # the commonest
_KNOWN: dict[str, Opcode] = {}  # the opcodes met so far

_ACCESS = re.compile(
    r"\((?P<flags>[^()]*?)\b(?P<kind>load store|load|store)\b"
    r"(?P<ordering>(?:syncscope\([^)]*\)|[a-z_ ])*?)\s*"
    r"(?:\((?P<type>[^()]*)\)|(?P<bytes>\d+)|unknown-size)"
    r"(?:\s+(?:from|into|on)\s+(?P<pointer>(?:`[^`]*`|\"[^\"]*\"|[^,`\"+ ]| (?![+-] ))+)"
    r"(?:\s*(?P<offset>[+-] *\d+))?)?(?P<rest>,.*)?\)"
)
_PLAIN_POINTER = re.compile(r"\) (?:from|into) ((%ir\.[-\w$.]+)|%stack\.\d+)(?: \+ (\d+))?(?=,)")
_TYPE = re.compile(r"<?(?:(\d+) x )?([a-z]+)(\d+)>?")
_POINTER_BITS = {2: 32, 3: 32, 5: 32, 6: 32, 7: 160, 8: 128, 9: 192}
_METADATA = re.compile(r"!(tbaa|alias\.scope|noalias|noalias\.addrspace) +(!\d+)")
_LOAD_TO_LDS = re.compile(r"_LOAD_(?!ASYNC|TO_)\w*LDS")
_ADDRSPACE = re.compile(r"addrspace (\d+)")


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


@lru_cache(maxsize=1 << 16)
def _operand(spelling: str, is_result: bool = False) -> Operand:
    text = spelling.strip()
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
    return Operand(text, value=int(text) if len(text) < 32 and _INTEGER.fullmatch(text) else None)


def _head(code: str) -> tuple[str, Opcode, str]:
    """The results of an instruction, its opcode, and the rest."""
    head = _HEAD.match(code)
    if head is None:
        if _VIRTUAL.match(code):
            _operand(code.partition("=")[0])
        raise BadSyntax(f"expected an instruction, found '{code[:60]}'")
    op = opcode(head[2])
    if op.known:
        _KNOWN[op.name] = op
    return head[1] or "", op, code[head.end() :]


@lru_cache(maxsize=1 << 14)
def _results(text: str) -> tuple[Operand, ...]:
    return tuple(_operand(part, True) for part in text.split(",")) if text else ()


def _check_count(op: Opcode, operands: list[Operand]) -> None:
    if op.known and not op.meta:
        explicit = sum(not operand.implicit for operand in operands)
        raise BadSyntax(f"{op.name} takes {len(op.operand_names)} operands, but has {explicit}")


@lru_cache(maxsize=64)
def _in_wave32(operand: Operand) -> Operand:
    """As LLVM's reader does: descriptors name all of VCC, but a wave of 32 has only the low half."""
    return operand._replace(register="vcc_lo", units=registers.VCC_LO) if operand.implicit else operand


class InstructionParser:
    """Parses the lines of one function. Equal lines and memory operands are parsed once."""

    def __init__(
        self, module: ir.Module, function: str, own_metadata: Iterable[str], target: Target, body: str = ""
    ) -> None:
        # How a pointer is computed matters only against a load into LDS that has an alias scope.
        wanted = "!alias.scope" in body and _LOAD_TO_LDS.search(body)
        self._pointers = PointerReader(module, function) if wanted else None
        self._module, self._function, self._target = module, function, target
        self._own_metadata = own_metadata
        self._code: dict[str, tuple[Opcode, tuple[Operand, ...], int, int]] = {}
        self._shapes: dict[tuple[str, str], MemoryOperand] = {}
        self._memory: dict[str, tuple[MemoryOperand, ...]] = {}

    def parse(self, text: str, line: int, bundled: bool) -> Instruction:
        code = _COMMENT.sub(lambda found: found[1] or "", text) if "/*" in text else text
        accesses = ""
        if "::" in code:
            at = code.find("::", code.rfind('"', 0, code.rfind(":: (")) + 1 if '&"' in code else 0)
            if at >= 0:
                code, accesses = code[:at], code[at + 2 :]
        parsed = self._code.get(code)
        if parsed is None:
            parsed = self._code[code] = self._parse_code(code)
        memory = self._memory.get(accesses) if accesses else ()
        if memory is None:
            parts = split_commas(accesses) if "), " in accesses or "),(" in accesses else [accesses]
            memory = self._memory[accesses] = tuple(map(self._like_earlier, parts))
        op, operands, defs, uses = parsed
        return Instruction(op, operands, memory, text, line, defs, uses, bundled)

    def _parse_code(self, code: str) -> tuple[Opcode, tuple[Operand, ...], int, int]:
        # As llc prints it, the line parts at blanks; the pattern is for all that people type.
        results, _, rest = code.rpartition(" = ")
        name, _, rest = rest.partition(" ")
        if name in _FLAGS:
            name, _, rest = rest.partition(" ")
        op = _KNOWN.get(name)
        if op is None or '"' in code:
            results, op, rest = _head(code)
            name = op.name
        operands = list(_results(results))
        if rest.strip() and name != "CFI_INSTRUCTION":
            parts = split_commas(rest) if "(" in rest or '"' in rest else rest.split(",")
            while parts and "-" in parts[-1] and _ANNOTATION.match(parts[-1].lstrip()):
                parts.pop()
            operands += map(_operand, parts)
        if needed := len(op.operand_names):
            if len(operands) < needed or operands[needed - 1].implicit:
                _check_count(op, operands)
            elif name in waits.ALL and (count := operands[needed - 1]).value is None:
                operands[needed - 1] = count._replace(value=named_waits.value(name, count.text, self._target))
        if "$vcc" in rest and self._target.wave32 and name != "INLINEASM":
            operands = [_in_wave32(each) if each.register == "vcc" else each for each in operands]
        defs = uses = 0
        for operand in operands:
            if units := operand.units:
                if operand.is_def:
                    defs |= units
                else:
                    uses |= units
        return op, tuple(operands), defs, uses

    @cached_property
    def _nodes(self) -> dict[str, list[str]]:
        return dict(ChainMap(ir.metadata_nodes(self._own_metadata), self._module.nodes))

    def _like_earlier(self, text: str) -> MemoryOperand:
        """Most memory operands differ from an earlier one only in their pointer."""
        found = _PLAIN_POINTER.search(text)
        if found is None or self._pointers or "addrspace " not in text:
            return self._access(text.strip())
        shape = text[: found.start(1)], text[found.end() :]
        if shape not in self._shapes:
            self._shapes[shape] = self._access(text.strip())
        loads, stores, space, _, _, *rest = self._shapes[shape]
        return MemoryOperand._make((loads, stores, space, found[2], int(found[3] or 0), *rest))

    def _access(self, text: str) -> MemoryOperand:
        found = _ACCESS.fullmatch(text)
        if found is None:
            raise BadSyntax(f"cannot read the memory operand '{text[:80]}'")
        flags, kind, ordering, type_, size, pointer, offset, rest = found.groups("")
        value = pointer if pointer.startswith(("%ir.", "@", "`")) else None
        if space := _ADDRSPACE.search(rest):
            number = int(space[1])
        elif value:
            number = self._module.address_space(self._function, value)
        else:
            number = PRIVATE if "stack" in pointer else CONSTANT if pointer in ("got", "constant-pool") else 0
        tags = dict(_METADATA.findall(rest)) if "!" in rest else {}
        return MemoryOperand(
            "load" in kind,
            "store" in kind,
            number,
            value,
            int(offset.replace(" ", "") or 0),
            int(size) if size else _bytes(type_),
            "invariant" in flags,
            "volatile" in flags or bool(ordering.strip()),
            str(sorted(tags.items())) if tags else "",
            ir.scopes(self._nodes, tags["alias.scope"]) if "alias.scope" in tags else frozenset(),
            ir.scopes(self._nodes, tags["noalias"]) if "noalias" in tags else frozenset(),
            "noalias.addrspace" in tags and ir.excludes_private(self._nodes, tags["noalias.addrspace"]),
            self._pointers.read(value) if self._pointers and value else None,
        )


@lru_cache(maxsize=256)
def _bytes(low_level_type: str) -> int | None:
    found = _TYPE.fullmatch(low_level_type)
    if found is None:
        return None
    bits = _POINTER_BITS.get(int(found[3]), 64) if found[2] == "p" else int(found[3])
    return (int(found[1] or 1) * bits + 7) // 8
