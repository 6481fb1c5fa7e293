"""The verifier's own alias reasoning, on the pointers that the engine's is tested with."""

import pytest

from tests.engine.test_pointers import APART, IR, MAY_MEET
from waitlab.formats.mir.ir import Module
from waitlab.formats.mir.values import PointerReader
from waitlab.program import MemoryOperand
from waitlab.verifier.aliasing import may_alias

# That two values always differ is beyond it, as it knows each only by its range.
UNEQUAL = ["%mine %neighbour", "%front %back", "%walk %next"]


def accesses(pair):
    reader = PointerReader(Module(IR), "f")
    names = pair.replace("%", "%ir.").split()
    return [MemoryOperand(True, True, 3, name, size=4, pointers=reader.read(name)) for name in names]


@pytest.mark.parametrize("pair", APART + MAY_MEET)
def test_pointers_are_told_apart(pair):
    a, b = accesses(pair)
    assert may_alias(a, b) == may_alias(b, a) == (pair in MAY_MEET + UNEQUAL)
    assert may_alias(a, b, use_scopes=False)


def test_an_index_may_differ_between_lanes():
    (a,) = accesses("%mine")
    b = a._replace(offset=4)
    assert not may_alias(a, b) and may_alias(a, b, one_lane=False)
    assert not may_alias(*accesses("%low %high"), one_lane=False)


def test_scopes_exclude_only_if_all_of_a_domain_are_disclaimed():
    both = frozenset({("domain", "x"), ("domain", "y")})
    a = MemoryOperand(True, False, 3, "%ir.a", scopes=both)
    assert not may_alias(a, MemoryOperand(False, True, 3, "%ir.b", noalias=both))
    assert may_alias(a, MemoryOperand(False, True, 3, "%ir.b", noalias=frozenset({("domain", "x")})))
