"""What each wait is for."""

import pytest

from tests.verifier.cases import build
from waitlab.isa import Counter
from waitlab.verifier import explain_waits


def test_a_wait_with_its_loads_its_consumer_and_its_loosest_count():
    function = build("lds vgpr0; lds vgpr1; lds vgpr2; S_WAIT_DSCNT 1; read vgpr0")
    first, second, _, wait, consumer = function.instructions()
    (use,) = explain_waits(function)
    assert (use.wait, use.block, use.counter, use.count) == (wait, 0, Counter.DS, 1)
    assert (use.producers, use.consumer, use.register) == ((first, second), consumer, "v0")
    assert (use.loosest, use.removable, use.may_order_memory) == (2, False, False)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("load vgpr0; lds vgpr1; S_WAIT_LOADCNT_DSCNT 0; read vgpr0", [0, None]),
        ("lds vgpr0; S_WAIT_DSCNT 0; S_WAIT_DSCNT 0; read vgpr0", [None, None]),
        ("lds vgpr0; lds vgpr1; S_WAIT_DSCNT 0; read vgpr0; read vgpr1", [0]),
        ("lds vgpr0; lds vgpr1; S_WAIT_DSCNT 5; read vgpr0", [1]),
        ("lds vgpr0; S_WAIT_DSCNT 64; read vgpr0", [0]),
        ("lds vgpr0; read vgpr0; load vgpr1; load vgpr2; S_WAIT_LOADCNT 0; read vgpr1", [1]),
        ("load vgpr0; S_WAIT_LOADCNT 0; write vgpr100", [0]),
        ("S_WAITCNT_DEPCTR 0", []),
    ],
)
def test_loosest(code, expected):
    uses = explain_waits(build(code, "gfx1250"))
    assert [use.loosest for use in uses] == expected
    assert [use.removable for use in uses] == [each is None for each in expected]


@pytest.mark.parametrize(
    ("code", "orders"),
    [
        ("lds vgpr0; S_WAIT_DSCNT 0; S_NOP 0; S_BARRIER_SIGNAL_IMM -1", True),
        ("bb.0:; S_WAIT_LOADCNT 0; bb.1:; GLOBAL_ATOMIC_ADD $vgpr0_vgpr1, $vgpr2, 0, 0", True),
        ("load vgpr0; S_WAIT_LOADCNT 0; GLOBAL_INV 8", True),
        ("store vgpr0; S_WAIT_STORECNT 0; load vgpr1", True),
        ("GLOBAL_WB 8; S_WAIT_STORECNT 0; store vgpr1", True),
        ("GLOBAL_LOAD_ASYNC_TO_LDS_B32 $vgpr4, $vgpr0_vgpr1, 0, 0; S_WAIT_ASYNCCNT 1", True),
        ("scalar sgpr0; S_WAIT_KMCNT 0; store vgpr1", True),
        ("load vgpr0; S_WAIT_LOADCNT 0; S_SENDMSG 3", True),
        ("lds vgpr0; S_WAIT_DSCNT 0; load vgpr1; S_BARRIER_SIGNAL_IMM -1", False),
    ],
)
def test_a_wait_that_may_order_memory_is_never_removable(code, orders):
    (use,) = explain_waits(build(code, "gfx1250", final=True))
    assert (use.loosest, use.may_order_memory, use.removable) == (None, orders, not orders)


def test_the_input_says_which_waits_are_fences():
    function = build("lds-store; S_WAIT_DSCNT 0; S_BARRIER_SIGNAL_IMM -1")
    (fence,) = explain_waits(function, function)
    assert (fence.loosest, fence.may_order_memory, fence.consumer.line) == (0, True, fence.wait.line + 1)
    (needless,) = explain_waits(function, build("lds-store; S_BARRIER_SIGNAL_IMM -1"))
    assert needless.removable


def test_nothing_is_removable_where_something_went_unchecked():
    (use,) = explain_waits(build("V_FROM_THE_FUTURE; S_WAIT_LOADCNT 0"))
    assert not use.removable
