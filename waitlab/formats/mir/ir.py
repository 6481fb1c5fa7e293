"""The little that waits depend on in the IR at the top of a MIR file: attributes, pointers, metadata."""

import re
from collections.abc import Iterable
from functools import cached_property

from waitlab.program.memory import PRIVATE, Scopes

_DEFINE = re.compile(r'\n[ \t]*define [^@\n]*@("[^"\n]*"|[-\w$.]+)\(')
_TRIPLE = re.compile(r'\n[ \t]*target triple *= *"([^"]+)"')
_GROUP = re.compile(r"\n[ \t]*attributes #(\d+) *= *\{(.*)\}")
_ATTRIBUTE = re.compile(r'"([^"]*)"(?: *= *"([^"]*)")?|(#?\w+)')
_NODE = re.compile(r"\n[ \t]*(!\d+) *= *(?:distinct +)?!\{(.*)\}")
_TYPE = re.compile(r'\n[ \t]*(%(?:"[^"]*"|[-\w$.]+)) *= *type +(.*\S)')
_POINTER = re.compile(r"\bptr\b(?: addrspace\((\d+)\))?")


class Module:
    def __init__(self, text: str = "") -> None:
        self._text = f"\n{text}"

    @cached_property
    def _definitions(self) -> dict[str, slice]:
        found = list(_DEFINE.finditer(self._text))
        ends = [*(each.start() for each in found[1:]), None]
        return {each[1].strip('"'): slice(each.end(), end) for each, end in zip(found, ends, strict=False)}

    @cached_property
    def _groups(self) -> dict[str, str]:
        first = self._text.find("attributes #")  # they come last, and the pattern is slow to get there
        return dict(_GROUP.findall(self._text, self._text.rfind("\n", 0, first))) if first > 0 else {}

    @cached_property
    def nodes(self) -> dict[str, list[str]]:
        return metadata_nodes([self._text])

    @cached_property
    def types(self) -> dict[str, str]:
        return dict(_TYPE.findall(self._text))

    @cached_property
    def triple(self) -> str | None:
        found = _TRIPLE.search(self._text)
        return found[1] if found else None

    @property
    def functions(self) -> list[str]:
        return list(self._definitions)

    def definition(self, function: str) -> str:
        """The text of a function from its parameters on, or nothing if the IR lacks it."""
        return self._text[self._definitions.get(function, slice(0))]

    def attributes(self, function: str) -> dict[str, str]:
        definition, depth, header = self.definition(function), 1, ""
        for bracket in re.finditer(r"[()]", definition):  # the parameters may take several lines
            depth += 1 if bracket[0] == "(" else -1
            if depth == 0:
                header = definition[bracket.end() : definition.find("{", bracket.end())]
                break
        spelt_out = re.sub(r"#(\d+)", lambda group: self._groups.get(group[1], ""), header)
        return {key or word: value for key, value, word in _ATTRIBUTE.findall(spelt_out)}

    def address_space(self, function: str, value: str) -> int:
        """The address space in the type of a pointer that a memory operand names."""
        if value.startswith("`"):
            return _space_of(value)
        if value.startswith("@"):
            found = re.search(rf"\n *{re.escape(value)} *=[a-z_ ]*addrspace\((\d+)\)", self._text)
            return int(found[1]) if found else 0
        text = self.definition(function)
        name = re.escape("%" + value.removeprefix("%ir.")) + r"(?![-\w$.])"
        if found := re.search(rf"{name} *= *(\w+) (.*)", text):
            operation, rest = found.groups()
            if operation == "alloca":
                return PRIVATE if "addrspace(5)" in rest else 0
            if operation in ("addrspacecast", "inttoptr"):
                return _space_of(rest.rpartition(" to ")[2])
            if operation in ("load", "phi", "select"):
                return _space_of(rest)
            if operation == "getelementptr" and (base := re.search(r", (ptr\b[^,]*[%@(].*)", rest)):
                return _space_of(base[1])
        # A parameter, or a result whose type shows only where it is used.
        used = re.search(rf"\bptr(?: [a-z_]+(?:\([^()]*\))?| \d+)* {name}", text)
        return _space_of(used[0] if used else found[2] if found else "")


def _space_of(text: str) -> int:
    """The address space of the first pointer type in `text`."""
    found = _POINTER.search(text)
    return int(found[1] or 0) if found else 0


def metadata_nodes(texts: Iterable[str]) -> dict[str, list[str]]:
    """The operands of each numbered metadata node."""
    return {
        name: [operand.strip() for operand in operands.split(",")]
        for text in texts
        for name, operands in _NODE.findall(f"\n{text}")
    }


def scopes(nodes: dict[str, list[str]], name: str) -> Scopes:
    """The scopes that the list `name` holds, each with its domain."""
    return frozenset(
        (nodes[scope][1], scope) for scope in nodes.get(name, ()) if len(nodes.get(scope, ())) > 1
    )


def excludes_private(nodes: dict[str, list[str]], name: str) -> bool:
    """Whether the ranges of a !noalias.addrspace node cover scratch."""
    bounds = [int(number) for number in re.findall(r"i32 (\d+)", ",".join(nodes.get(name, ())))]
    return any(low <= PRIVATE < high for low, high in zip(bounds[::2], bounds[1::2], strict=False))
