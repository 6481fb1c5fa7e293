"""Cases worked out by hand with round.toml, where every instruction takes one cycle to issue."""

import pytest

from tests.support import kernel
from tests.timing.programs import (
    ALU,
    LOAD,
    MFMA,
    READ,
    READ_128,
    ROUND,
    SCALAR,
    STORE,
    WMMA,
    WRITE,
    cycles,
    ds,
    program,
    stalls,
    vm,
)
from waitlab import isa, timing
from waitlab.isa import Counter, opcodes
from waitlab.program import Instruction, immediate


def test_a_wait_stalls_for_what_is_left_of_the_latency():
    # The load issues at 0 and lands at 100. The wait is reached at 11.
    function = program([LOAD, *[ALU] * 10, vm(0), ALU])
    assert (cycles(function), stalls(function)) == (102, [89])


def test_a_hidden_latency_leaves_only_the_cost_of_the_wait():
    function = program([READ, *[ALU] * 30, ds(0)])
    assert (cycles(function), stalls(function)) == (32, [0])


def test_partial_waits_follow_the_lds_issue_interval():
    # Four reads start 8 apart and land at 20, 28, 36 and 44. The waits are reached at 4, 22 and 38.
    function = program([*[READ_128] * 4, ds(3), ALU, ds(1), ALU, ds(0)])
    assert (cycles(function), stalls(function)) == (45, [16, 14, 6])


def test_a_quick_write_cannot_overtake_a_read():
    # Alone, the write would land at 12, and a count of 1 would be reached then.
    assert cycles(program([READ, WRITE, ds(1)])) == 21
    assert cycles(program([READ, WRITE, ds(1)], mcpu="gfx942")) == 21


def test_lds_overtakes_a_scalar_load_on_a_shared_counter():
    # The scalar load lands at 40, the read at 21.
    assert cycles(program([SCALAR, READ, ds(1)], mcpu="gfx942")) == 22
    assert cycles(program([SCALAR, READ, ds(0)], mcpu="gfx942")) == 41
    assert cycles(program([SCALAR, READ, ds(0)])) == 22


def test_a_wide_scalar_load_counts_twice():
    assert cycles(program(["S_LOAD_DWORDX2_IMM", ds(1)], mcpu="gfx942")) == 41
    assert cycles(program([SCALAR, ds(1)], mcpu="gfx942")) == 2


@pytest.mark.parametrize(("mcpu", "expected"), [("gfx942", 201), ("gfx1030", 102), ("gfx1200", 102)])
def test_stores_share_the_load_counter_on_gfx9_only(mcpu, expected):
    assert cycles(program([STORE, LOAD, vm(0)], mcpu=mcpu)) == expected


def test_a_full_queue_holds_up_issue():
    # lgkmcnt holds 15. The sixteenth load issues when the first lands, at 40.
    assert cycles(program([SCALAR] * 15, mcpu="gfx942")) == 15
    assert cycles(program([SCALAR] * 16, mcpu="gfx942")) == 41


def test_a_pad_takes_an_issue_slot_and_retires_in_order():
    assert cycles(program([LOAD, "BUFFER_INV", vm(1)], mcpu="gfx942")) == 101
    assert cycles(program(["BUFFER_INV", vm(0)], mcpu="gfx942")) == 11


def test_flat_raises_both_counters():
    assert stalls(program(["FLAT_LOAD_DWORD", ds(0), vm(0)])) == [19, 79]


def test_a_load_into_lds_is_a_load_on_vmcnt_alone():
    assert stalls(program(["GLOBAL_LOAD_LDS_DWORD", ds(0), vm(0)], mcpu="gfx950")) == [0, 98]


def test_gfx1250_counts_translations_and_async_copies():
    assert stalls(program([LOAD, (Counter.X, 0), vm(0)], mcpu="gfx1250")) == [14, 84]
    copy = ["GLOBAL_LOAD_ASYNC_TO_LDS_B128", (Counter.X, 0), vm(0), ds(0), (Counter.ASYNC, 0)]
    assert stalls(program(copy, mcpu="gfx1250")) == [0, 0, 0, 96]


def test_other_work_overlaps_an_mfma_but_not_a_wmma():
    # The MFMAs issue at 0, 16 and 32.
    assert cycles(program([MFMA, ALU, MFMA, READ, MFMA, ALU], mcpu="gfx942")) == 34
    assert cycles(program([WMMA, ALU, WMMA, READ, WMMA, ALU])) == 51


def test_a_stall_behind_a_busy_matrix_unit_is_free():
    waiting = program([WRITE, MFMA, ds(0), MFMA], mcpu="gfx942")
    assert stalls(waiting) == [8]
    assert cycles(waiting) == timing.floor(waiting, ROUND, 1, waves=1) == 18


def test_a_barrier_costs_its_time_and_waits_for_no_counter():
    assert cycles(program([LOAD, "S_BARRIER"], mcpu="gfx942")) == 31
    assert cycles(program([LOAD, "S_BARRIER_SIGNAL_IMM", "S_BARRIER_WAIT"])) == 32


def test_the_wave_ends_when_its_stores_have_landed():
    function = program([STORE, "S_ENDPGM"])
    assert (cycles(function), stalls(function)) == (201, [])


def test_a_call_drains_all_but_stores():
    assert cycles(program([STORE, LOAD, "SI_CALL"])) == 151


def test_nops_sleeps_and_instructions_that_are_not_there():
    nop, sleep = Instruction.make("S_NOP", immediate(3)), Instruction.make("S_SLEEP", immediate(2))
    assert cycles(program([nop, sleep, "KILL", "BUNDLE", "SCHED_BARRIER", "NO_SUCH_OPCODE"])) == 4 + 129 + 1


def test_wave64_doubles_vector_issue_on_rdna():
    assert cycles(program([ALU, "V_EXP_F32_e32", "S_MOV_B32"], mattr="+wavefrontsize64")) == 2 + 8 + 1


def test_the_floor_has_neither_stalls_nor_waits():
    assert timing.floor(program([LOAD, vm(0), ALU]), ROUND, 1, waves=1) == 2


def test_mir_with_a_combined_wait():
    function = kernel("""
        $vgpr0 = GLOBAL_LOAD_DWORD $vgpr2_vgpr3, 0, 0, implicit $exec
        $vgpr1 = DS_READ_B32_gfx9 $vgpr4, 0, 0, implicit $exec
        S_WAIT_LOADCNT_DSCNT 256
        S_ENDPGM 0
    """)
    assert (cycles(function), stalls(function)) == (101, [19])


@pytest.mark.parametrize(
    ("mcpu", "name", "expected"),
    [
        ("gfx90a", MFMA, 32),
        ("gfx942", MFMA, 16),
        ("gfx942", "V_MFMA_F32_32X32X8F16_mac_vgprcd_e64", 32),
        ("gfx942", "V_MFMA_F32_32X32X2F32_e64", 64),
        ("gfx950", "V_MFMA_F32_16X16X128_F8F6F4_f4_f6_e64", 16),
        ("gfx950", "V_MFMA_F32_16X16X128_F8F6F4_f4_f8_e64", 32),
        ("gfx1100", "V_WMMA_F32_16X16X16_F16_twoaddr_w32", 32),
        ("gfx1201", WMMA, 16),
        ("gfx1201", "V_WMMA_F32_16X16X16_FP8_BF8_w32_twoaddr", 8),
        ("gfx1250", "V_WMMA_F32_16X16X32_F16_w32_twoaddr", 8),
        ("gfx1250", "V_WMMA_I32_16X16X64_IU8_w32_twoaddr", 16),
        ("gfx942", "V_ACCVGPR_READ_B32_e64", 4),
    ],
)
def test_published_matrix_rates(mcpu, name, expected):
    assert isa.opcode(name).known
    assert timing.issue_cycles(Instruction.make(name), isa.target(mcpu), "typical") == expected


@pytest.mark.parametrize("mcpu", isa.processors())
def test_every_kind_of_opcode_has_a_cost_on_every_target(mcpu):
    one_of_each = [names.split()[0] for _, names in opcodes.table()["descriptors"]]
    function = program(one_of_each, mcpu=mcpu)
    low, typical, high = (timing.model(function, name, 1).cycles for name in timing.PROFILES)
    assert 0 < low < typical < high
