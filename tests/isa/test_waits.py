import itertools

import pytest

from waitlab import isa
from waitlab.isa import Counter, waits


@pytest.mark.parametrize(
    ("mcpu", "name", "counts", "immediate"),
    [
        ("gfx942", "S_WAITCNT", {Counter.LOAD: 0}, 0x0F70),
        ("gfx942", "S_WAITCNT", {Counter.DS: 0}, 0xC07F),
        ("gfx942", "S_WAITCNT", {Counter.LOAD: 17}, 0x4F71),
        ("gfx1030", "S_WAITCNT", {Counter.LOAD: 0}, 0x3F70),
        ("gfx1100", "S_WAITCNT", {Counter.LOAD: 0}, 0x03F7),
        ("gfx1100", "S_WAITCNT", {Counter.DS: 1}, 0xFC17),
        ("gfx1200", "S_WAIT_LOADCNT_DSCNT", {Counter.LOAD: 1, Counter.DS: 2}, 0x0102),
        ("gfx1250", "S_WAIT_XCNT", {Counter.X: 3}, 3),
    ],
)
def test_encodings(mcpu, name, counts, immediate):
    assert waits.encode(name, counts, isa.target(mcpu)) == immediate


@pytest.mark.parametrize("mcpu", ["gfx90a", "gfx1030", "gfx1100"])
def test_every_packed_wait_decodes_to_what_was_encoded(mcpu):
    target, counters = isa.target(mcpu), (Counter.LOAD, Counter.DS, Counter.EXP)
    for values in itertools.product(*(range(0, target.limits[each] + 1, 3) for each in counters)):
        counts = dict(zip(counters, values, strict=True))
        assert waits.decode("S_WAITCNT_soft", waits.encode("S_WAITCNT", counts, target), target) == counts


def test_depctr_leaves_other_fields_idle():
    assert waits.encode_depctr({}) == waits.DEPCTR_IDLE
    assert waits.encode_depctr({"va_vdst": 0, "hold_cnt": 0}) == 0x0F1F
    assert waits.decode_depctr(0xFFE3)["vm_vsrc"] == 0
