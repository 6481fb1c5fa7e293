"""What the compiler recorded about an instruction's memory accesses, and which of them may overlap."""

from typing import NamedTuple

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


def _excluded(scopes: Scopes, noalias: Scopes) -> bool:
    """Whether, in some domain, `noalias` lists every one of `scopes`."""
    return bool({domain for domain, _ in scopes} - {domain for domain, _ in scopes - noalias})


def may_overlap(a: MemoryOperand, b: MemoryOperand, *, use_scopes: bool = True) -> bool:
    """False only if the two accesses are known to touch different bytes."""
    if a.value is None or b.value is None:
        return True
    if a.value == b.value and a.size is not None and b.size is not None:
        return a.offset < b.offset + b.size and b.offset < a.offset + a.size
    return not (use_scopes and (_excluded(a.scopes, b.noalias) or _excluded(b.scopes, a.noalias)))
