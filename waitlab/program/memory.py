"""What the compiler recorded about an instruction's memory accesses, and which of them may overlap."""

from typing import NamedTuple

from waitlab.program.pointers import Access, Pointers

FLAT, GLOBAL, REGION, LDS, CONSTANT, PRIVATE = range(6)  # AMDGPU address spaces

Scopes = frozenset[tuple[str, str]]  # (domain, scope)


class MemoryOperand(NamedTuple):
    loads: bool
    stores: bool
    space: int
    value: str | None = None  # the IR pointer; None if absent or a pseudo source such as a stack slot
    offset: int = 0
    size: int | None = None  # bytes
    invariant: bool = False
    ordered: bool = False  # volatile or atomic
    alias_metadata: str = ""  # all of it as written: equal text means equal metadata
    scopes: Scopes = frozenset()
    noalias: Scopes = frozenset()
    never_private: bool = False  # by !noalias.addrspace
    pointers: Pointers | None = None  # how `value` is computed; read only where a load into LDS may need it


def _excluded(scopes: Scopes, noalias: Scopes) -> bool:
    """Whether, in some domain, `noalias` lists every one of `scopes`."""
    return bool({domain for domain, _ in scopes} - {domain for domain, _ in scopes - noalias})


def may_overlap(a: MemoryOperand, b: MemoryOperand, *, use_scopes: bool = True) -> bool:
    """False only if the two accesses are known to touch different bytes.

    Without `use_scopes` there is no alias analysis at all, and only offsets from one pointer tell them apart.
    """
    if a.value is None or b.value is None:
        return True
    if a.value == b.value:
        unsized = a.size is None or b.size is None
        return unsized or (a.offset < b.offset + (b.size or 0) and b.offset < a.offset + (a.size or 0))
    if not use_scopes or any(access.size is None and access.offset > 0 for access in (a, b)):
        return True
    excluded = _excluded(a.scopes, b.noalias) or _excluded(b.scopes, a.noalias)
    if a.pointers is None or b.pointers is None:
        return not excluded
    # As LLVM does: drop the offset that both have, and stretch each access over the rest of its own.
    shared = min(a.offset, b.offset)
    first = Access(a.value, None if a.size is None else a.size + a.offset - shared)
    second = Access(b.value, None if b.size is None else b.size + b.offset - shared)
    # LLVM asks its pointer analysis first, so scopes decide only where that gives no answer.
    return a.pointers.overlap(first, second) if excluded else not a.pointers.apart(first, second)
