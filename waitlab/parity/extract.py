"""One function as a MIR file of its own, with no more IR than its waits depend on."""

import json
import re
from collections.abc import Sequence

from waitlab.formats import Source, llc
from waitlab.parity.slicing import slice_module, with_names
from waitlab.program import Function, Instruction, MemoryOperand
from waitlab.program.memory import PRIVATE, Scopes

_ATTRIBUTES = (
    "amdgpu-dynamic-vgpr-block-size",
    "amdgpu-no-flat-scratch-init",
    "amdgpu-tg-split",
    "naked",
    "target-features",
)
_ANNOTATION = re.compile(
    r",? (?:debug-location|debug-instr-number|pcsections|mmra) !?\d+|, !\d+$|\s*/\*.*?\*/"
)
_SYMBOL = re.compile(r'(?:target-flags\([^)]*\) )?@(?:"[^"]*"|[-\w$.]+)(?: [+-] \d+)?')
_LIVENESS = re.compile(r"\b(?:killed|dead|renamable|internal) ")


def extract(function: Function, source: Source | None = None) -> str:
    """The text of `function`. Its IR is made up to suit its memory operands, or cut from `source` if given.

    Made-up IR is short, but it keeps only which pointers are equal and not how they were computed.
    """
    module = _Module()
    body = [
        line
        for position in range(len(function.blocks))
        for line in _block(function, position, None if source else module)
    ]
    ir = module.lines(function)
    if source:
        body = with_names("\n".join(body)).split("\n")
        ir = slice_module(with_names(source.text), function.name, "\n".join(body))
    lines = [
        llc.run_line(function),
        *(["--- |", *(f"  {line}" for line in ir), "..."] if ir else []),
        "---",
        f"name: {_quoted(function.name)}",
        *(["frameInfo: {hasCalls: true}"] if function.has_calls else []),
        *(["machineFunctionInfo: {isEntryFunction: true}"] if function.is_entry else []),
        "body: |",
        *body,
        "...",
    ]
    return "\n".join(lines) + "\n"


def _bare(attribute: str) -> str:
    """An attribute with no value. Those that LLVM itself defines have no quotes."""
    return f'"{attribute}" ' if "-" in attribute else f"{attribute} "


def _quoted(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else json.dumps(name, ensure_ascii=False)


def _block(function: Function, position: int, module: "_Module | None") -> list[str]:
    block = function.blocks[position]
    lines = []
    if len(block.successors) > 1:  # their order matters; a single one is plain from the code
        lines.append(f"successors: {', '.join(f'%{function.blocks[to].name}' for to in block.successors)}")
    following: Sequence[Instruction | None] = (*block.instructions[1:], None)
    for instruction, after in zip(block.instructions, following, strict=False):
        text = _instruction(instruction, module)
        bundle_goes_on = after is not None and after.bundled
        if instruction.bundled:
            lines += [f"  {text}"] + ["}"] * (not bundle_goes_on)
        else:
            lines.append(text + " {" * bundle_goes_on)
    return [f"  {block.name}:", *(f"    {line}" for line in lines)]


def _instruction(instruction: Instruction, module: "_Module | None") -> str:
    code, _, accesses = (
        instruction.text.rpartition(" :: ") if instruction.memory else (instruction.text, "", "")
    )
    code = _LIVENESS.sub("", _ANNOTATION.sub("", code))
    if module is not None:
        code = _SYMBOL.sub("0", code)
    # Stack objects are left out either way.
    if module is not None or "stack." in accesses:
        accesses = ", ".join((module or _Module()).access(access) for access in instruction.memory)
    return f"{code} :: {accesses}" if accesses else code


class _Module:
    """IR that holds a parameter for each pointer, and the metadata, that memory operands name."""

    def __init__(self) -> None:
        self._pointers: dict[str, str] = {}
        self._parameters: list[str] = []
        self._nodes: dict[object, str] = {}
        self._metadata: list[str] = []

    def access(self, access: MemoryOperand) -> str:
        verbs = {"volatile": access.ordered, "invariant": access.invariant}
        verbs |= {"load": access.loads, "store": access.stores}
        text = " ".join(verb for verb, applies in verbs.items() if applies)
        text += f" (s{8 * access.size})" if access.size else " unknown-size"
        if access.value is not None:
            text += " on " if access.loads and access.stores else " from " if access.loads else " into "
            text += self._pointer(access.value, access.space)
            text += f" {'+' if access.offset > 0 else '-'} {abs(access.offset)}" if access.offset else ""
        if not access.size or access.size & access.size - 1:
            text += ", align 4"
        if "tbaa" in access.alias_metadata:
            root = self._node("root", '!{!"root"}')
            kind = self._node(access.alias_metadata, f'!{{!"type{len(self._nodes)}", {root}}}')
            text += f", !tbaa {self._node(('tag', kind), f'!{{{kind}, {kind}, i64 0}}')}"
        for tag, scopes in (("alias.scope", access.scopes), ("noalias", access.noalias)):
            text += f", !{tag} {self._scopes(scopes)}" if scopes else ""
        if access.never_private:
            text += f", !noalias.addrspace {self._node('private', f'!{{i32 {PRIVATE}, i32 {PRIVATE + 1}}}')}"
        return f"({text}, addrspace {access.space})" if access.space else f"({text})"

    def lines(self, function: Function) -> list[str]:
        kept = {key: value for key, value in function.attributes.items() if key in _ATTRIBUTES}
        attributes = "".join(f'"{key}"="{value}" ' if value else _bare(key) for key, value in kept.items())
        attributes += "noinline optnone " * ("optnone" in function.attributes)
        if not (attributes or self._parameters or self._metadata):
            return []
        signature = f"@{_quoted(function.name)}({', '.join(self._parameters)})"
        return [f"define void {signature} {attributes}{{ ret void }}", *self._metadata]

    def _pointer(self, value: str, space: int) -> str:
        if value not in self._pointers:
            self._pointers[value] = f"%ir.p{len(self._parameters)}"
            self._parameters.append(f"ptr addrspace({space}) %p{len(self._parameters)}")
        return self._pointers[value]

    def _node(self, key: object, text: str) -> str:
        if key not in self._nodes:
            self._nodes[key] = name = f"!{len(self._nodes)}"
            self._metadata.append(f"{name} = {text.replace('self', name)}")
        return self._nodes[key]

    def _scopes(self, scopes: Scopes) -> str:
        members = [
            self._node(scope, f"distinct !{{self, {self._node(domain, 'distinct !{self}')}}}")
            for domain, scope in sorted(scopes)
        ]
        return self._node(scopes, f"!{{{', '.join(members)}}}")
