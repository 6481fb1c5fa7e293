"""Reading, from the IR of a function, how its pointers are computed. Values go by their names in MIR."""

import re
from functools import cached_property

from waitlab.formats.mir.ir import Module
from waitlab.program.pointers import Pointers
from waitlab.program.values import IrOperand, Value

_NAME = r'(?:"[^"]*"|[-\w$.]+)'
_LINE = re.compile(rf"\s*(?:({_NAME}):|%({_NAME}) = (.*))")
_SUCCESSOR = re.compile(rf"label %({_NAME})")
_PARAMETER = re.compile(rf"(.*)%({_NAME})$")
_BRACKET = re.compile(r'"[^"]*"|[][(){}<>,]')
_OPERATION = re.compile(r"(?:\w*tail )?(\w+)((?: (?:nuw|nsw|nusw|nneg|inbounds|disjoint|exact))*) *(.*)")
_SCALAR = re.compile(r"i(\d+)\b|ptr\b(?: addrspace\((\d+)\))?")
_SEQUENCE = re.compile(r"[\[<](\d+) x (.*)[]>]")
_RANGE = re.compile(r"\brange\(i\d+ (-?\d+), (-?\d+)\)")
_FLOAT_BYTES = {"half": 2, "bfloat": 2, "float": 4, "double": 8}
_NARROW_SPACES = ("2", "3", "5", "6")
_ARITHMETIC = frozenset(
    ("add", "sub", "mul", "shl", "lshr", "ashr", "and", "or", "xor", "udiv", "urem", "srem")
)
_CASTS = frozenset(("zext", "sext", "trunc", "bitcast", "addrspacecast"))


def _fields(text: str) -> list[str]:
    """`text` split at the commas outside all brackets, without metadata."""
    parts, depth, start = [], 0, 0
    for mark in _BRACKET.finditer(text):
        depth += (mark[0] in "[({<") - (mark[0] in "])}>")
        if depth < 0 or (mark[0] == "," and depth == 0):
            parts.append(text[start : mark.start()])
            start = mark.end()
        if depth < 0:
            start = len(text)
            break
    return [part.strip() for part in (*parts, text[start:]) if part.strip() and part.strip()[0] != "!"]


def _typed(text: str) -> tuple[int, str]:
    """The width of the integer or pointer type that `text` starts with, and the rest."""
    found = _SCALAR.match(text)
    if found is None:
        raise ValueError(text)
    return int(found[1] or (32 if found[2] in _NARROW_SPACES else 64)), text[found.end() :].strip()


class PointerReader:
    """Fills the table of `pointers` on demand, since few of a function's values lead to an LDS address."""

    def __init__(self, module: Module, function: str) -> None:
        self._module, self._function = module, function
        self._values: dict[str, Value] = {}
        self._seen: set[str] = set()
        self._pointers = Pointers(self._values)

    def read(self, name: str) -> Pointers:
        """The function's pointers, with `name` and all that it is computed from among them."""
        waiting = [name]
        while waiting:
            name = waiting.pop()
            if name not in self._seen:
                self._seen.add(name)
                try:
                    self._values[name] = value = self._value(name)
                except (ValueError, LookupError):
                    continue  # nothing is known of it, so it may point anywhere
                waiting += [operand for operand in value.operands if isinstance(operand, str)]
        return self._pointers

    @cached_property
    def _code(self) -> tuple[dict[str, tuple[str, str]], dict[str, list[str]]]:
        """The block and the text of each value, and the successors of each block."""
        header, *lines = self._module.definition(self._function).split("\n")
        found = filter(None, map(_PARAMETER.match, _fields(header)))
        definitions = {f"%ir.{parameter[2]}": ("", f"argument {parameter[1]}") for parameter in found}
        block, successors = "", dict[str, list[str]]()
        for line in lines:
            if (start := _LINE.match(line)) and start[1]:
                block = start[1]
            elif start:
                definitions[f"%ir.{start[2]}"] = (block, start[3])
            elif "label" in line:
                successors.setdefault(block, []).extend(_SUCCESSOR.findall(line))
        return definitions, successors

    @cached_property
    def _cycles(self) -> set[str]:
        import networkx as nx  # slow to import, and few files get here

        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_edges_from((block, to) for block, targets in self._code[1].items() for to in targets)
        parts = [part for part in nx.strongly_connected_components(graph) if len(part) > 1]
        return set(nx.nodes_with_selfloops(graph)).union(*parts)

    def _value(self, name: str) -> Value:
        if name.startswith("@"):
            return Value("global", bits=64 if self._module.address_space("", name) in (0, 1, 4) else 32)
        if name.startswith("`"):
            bits, text = _typed(name.strip("`"))
            if text in ("poison", "undef"):
                return Value("poison", bits=bits)
            operation, _, arguments = text.partition("(")
            return self._instruction(operation + arguments[:-1])
        block, text = self._code[0][name]
        try:
            value = self._instruction(text)
        except (ValueError, LookupError):
            value = Value("unknown")
        return value._replace(block=block, in_cycle=bool(block) and block in self._cycles)

    def _operand(self, text: str) -> IrOperand:
        """An operand, given with its type."""
        rest = _typed(text)[1].removeprefix("noundef ")
        if re.fullmatch(r"-?\d+", rest):
            return int(rest)
        return f"%ir.{rest[1:]}" if rest[0] == "%" else rest if rest[0] == "@" else f"`{text}`"

    def _instruction(self, text: str) -> Value:
        found = _OPERATION.match(text)
        if found is None:
            raise ValueError(text)
        operation, flags, rest = found[1], frozenset(found[2].split()), found[3]
        fields = _fields(rest)
        if operation == "getelementptr":
            return self._element(fields, flags)
        if operation == "select":
            return Value(operation, tuple(map(self._operand, fields)), bits=_typed(fields[1])[0])
        if operation in _CASTS:
            source, _, result = fields[0].rpartition(" to ")
            return Value(operation, (self._operand(source),), flags, _typed(result)[0])
        if operation == "phi" or operation in _ARITHMETIC:
            bits, first = _typed(fields[0])
            kind = fields[0].removesuffix(first)
            pairs = [_fields(each.removeprefix("[")) for each in (first, *fields[1:])]
            operands = tuple(self._operand(kind + pair[0]) for pair in pairs)
            return Value(operation, operands, flags, bits, sources=tuple(pair[-1] for pair in pairs))
        # An argument, a call or a load: only its type and attributes say anything.
        result, _, callee = _RANGE.sub("", rest).partition("@")
        kind_found = re.search(rf"\b(?:{_SCALAR.pattern})", result)
        bits = _typed(kind_found[0])[0] if kind_found else 32
        if callee.startswith("llvm.umin."):
            return Value("umin", tuple(map(self._operand, _fields(callee.partition("(")[2]))), bits=bits)
        noalias = operation in ("argument", "call") and "noalias" in result.split()
        return Value(operation, (), frozenset(["noalias"] * noalias), bits, bounds=self._bounds(rest))

    def _bounds(self, text: str) -> tuple[int, int] | None:
        if promised := _RANGE.search(text.partition("@")[0]):
            low, high = int(promised[1]), int(promised[2])
        elif node := re.search(r"!range (!\d+)", text):
            low, *_, high = (int(bound.split()[-1]) for bound in self._module.nodes[node[1]])
        else:
            return None
        return (low, high - 1) if low < high else None

    def _element(self, fields: list[str], flags: frozenset[str]) -> Value:
        kind, base, *indices = fields
        operands, strides = [self._operand(base)], []
        for place, index in enumerate(map(self._operand, indices)):
            kind = self._resolve(kind)
            if place and not (sequence := _SEQUENCE.fullmatch(kind)):
                kind, offset = self._members(kind)[int(index)]
                operands.append(offset)
                strides.append(1)
                continue
            kind = sequence[2] if place and sequence else kind
            operands.append(index)
            strides.append(self._layout(kind)[0])
        return Value("getelementptr", tuple(operands), flags, _typed(base)[0], tuple(strides))

    def _resolve(self, kind: str) -> str:
        return self._module.types[kind] if kind.startswith("%") else kind

    def _members(self, struct: str) -> list[tuple[str, int]]:
        """The type and the offset of each member."""
        members, end = [], 0
        for member in _fields(struct.partition("{")[2]):
            size, alignment = self._layout(member)
            end += 0 if struct.startswith("<") else -end % alignment
            members.append((member, end))
            end += size
        return members

    def _layout(self, kind: str) -> tuple[int, int]:
        """The size of a type in an array, and its alignment."""
        kind = self._resolve(kind)
        if sequence := _SEQUENCE.fullmatch(kind):
            size, alignment = self._layout(sequence[2])
            size *= int(sequence[1])
            alignment = alignment if kind[0] == "[" else 1 << (size - 1).bit_length()
        elif kind.endswith(("}", "}>")):
            members = [(*self._layout(member), offset) for member, offset in self._members(kind)]
            size = max((size + offset for size, _, offset in members), default=0)
            alignment = 1 if kind[0] == "<" else max((alignment for _, alignment, _ in members), default=1)
        else:
            size = _FLOAT_BYTES.get(kind) or (_typed(kind)[0] + 7) // 8
            alignment = min(1 << (size - 1).bit_length(), 8)
        return size + -size % alignment, alignment
