"""The memory operands that follow `::` on a line of MIR."""

import re
from collections import ChainMap
from collections.abc import Iterable
from functools import cached_property, lru_cache

from waitlab.formats.faults import BadSyntax
from waitlab.formats.mir import ir
from waitlab.formats.mir.syntax import split_commas
from waitlab.formats.mir.values import PointerReader
from waitlab.program import MemoryOperand
from waitlab.program.memory import CONSTANT, PRIVATE

_ACCESS = re.compile(
    r"\((?P<flags>[^()]*?)\b(?P<kind>load store|load|store)\b"
    r"(?P<ordering>(?:syncscope\([^)]*\)|[a-z_ ])*?)\s*"
    r"(?:\((?P<type>[^()]*)\)|(?P<bytes>\d+)|unknown-size)"
    r"(?:\s+(?:from|into|on)\s+(?P<pointer>(?:`[^`]*`|\"[^\"]*\"|[^,`\"+ ]| (?![+-] ))+)"
    r"(?:\s*(?P<offset>[+-] *\d+))?)?(?P<rest>,.*)?\)"
)
_PLAIN_POINTER = re.compile(r"(?:(ir\.[-\w$.]+)|stack\.\d+)(?: \+ (\d+))?")
_PREPOSITIONS = (") from ", ") into ")
_TYPE = re.compile(r"<?(?:(\d+) x )?([a-z]+)(\d+)>?")
_POINTER_BITS = {2: 32, 3: 32, 5: 32, 6: 32, 7: 160, 8: 128, 9: 192}
_METADATA = re.compile(r"!(tbaa|alias\.scope|noalias|noalias\.addrspace) +(!\d+)")
_LOAD_TO_LDS = re.compile(r"_LOAD_(?!ASYNC|TO_)\w*LDS")
_ADDRSPACE = re.compile(r"addrspace (\d+)")


class AccessReader:
    """Reads the memory operands of one function."""

    def __init__(self, module: ir.Module, function: str, own_metadata: Iterable[str], body: str) -> None:
        # How a pointer is computed matters only against a load into LDS that has an alias scope.
        wanted = "!" in body and "!alias.scope" in body and _LOAD_TO_LDS.search(body)
        self._pointers = PointerReader(module, function) if wanted else None
        self._module, self._function, self._own_metadata = module, function, own_metadata
        self.known: dict[str, tuple[MemoryOperand, ...]] = {}  # what has been read
        self._shapes: dict[tuple[str, str], tuple[MemoryOperand, ...]] = {}  # by the text around the pointer

    def read(self, text: str) -> tuple[MemoryOperand, ...]:
        """The memory operands in `text`. One that differs from an earlier only in its pointer reuses it."""
        before, _, rest = text.partition("%")
        pointer, _, after = rest.partition(",")
        plain = _PLAIN_POINTER.fullmatch(pointer)
        found = self._shapes.get((before, after))
        if not (plain and found):
            found = self._accesses(text)
            alone = len(found) == 1 and before.endswith(_PREPOSITIONS)
            if plain and alone and _ADDRSPACE.search(after) and not self._pointers:
                self._shapes[before, after] = found
        # Else both are stack slots with no offset, so equal.
        elif plain.lastindex or found[0].value or found[0].offset:
            (like,), (value, offset) = found, plain.groups()
            place = (value and f"%{value}", int(offset) if offset else 0)
            found = (MemoryOperand._make(like[:3] + place + like[5:]),)
        self.known[text] = found
        return found

    def _accesses(self, text: str) -> tuple[MemoryOperand, ...]:
        parts = split_commas(text) if "), " in text or "),(" in text else [text]
        return tuple(self._access(part.strip()) for part in parts)

    @cached_property
    def _nodes(self) -> dict[str, list[str]]:
        return dict(ChainMap(ir.metadata_nodes(self._own_metadata), self._module.nodes))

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
