"""Several waves: the closed form that sweeps use, the replay that traces use, and first touches in both."""

import random

import pytest

from tests.timing.programs import ALU, BRANCH, LOAD, READ, ROUND, ds, program, random_block, vm
from tests.timing.traces import replayed, write_trace
from waitlab import formats, timing
from waitlab.timing.replay import Launch, Replay

COLD = ROUND.with_figure("vmem_first_touch", 1000)
ADD, BARRIER = "v_add_f32_e32 v1, v1, v1", "s_barrier"


def test_waves_hide_latency_until_a_unit_is_full():
    function = program([LOAD, vm(0), *[ALU] * 25])
    cycles = [timing.model(function, ROUND, 1, waves).cycles for waves in (1, 2, 16)]
    assert cycles == [126, pytest.approx(126, rel=0.01), pytest.approx(16 * 25, rel=0.01)]


def test_a_gain_shrinks_with_more_waves_but_keeps_its_sign():
    tight, loose = (program([LOAD, *first, *[ALU] * 50, vm(0)]) for first in ([vm(0)], [vm(1)]))
    gains = [
        timing.model(tight, ROUND, 1, n).cycles / timing.model(loose, ROUND, 1, n).cycles for n in (1, 3, 16)
    ]
    assert gains[0] > gains[1] > gains[2] > 1


def test_the_lds_is_shared_by_four_simds():
    profile = ROUND.with_figure("lds_busy", 50)
    assert timing.model(program([READ, ds(0)]), profile, 1, 2).cycles == pytest.approx(8 * 50, rel=0.01)


def test_a_trip_costs_what_one_more_adds_to_a_long_run():
    function = program(([LOAD], [1]), ([LOAD, vm(0), *[ALU] * 40, BRANCH], [1, 2]), [])
    few, more = (timing.model(function, COLD, trips, 3) for trips in (100_000, 100_001))
    assert more.cycles - few.cycles == pytest.approx(few.loops["bb.1"].cycles_per_trip, rel=1e-4)


@pytest.mark.parametrize("trips", [1, 2, 9])
def test_only_the_first_run_of_a_load_is_dearer(trips):
    nest = program(([], [1]), ([], [2]), ([LOAD, vm(0), BRANCH], [2, 3]), ([BRANCH], [1, 4]), [])
    assert timing.model(nest, COLD, trips, 1).cycles == timing.model(nest, ROUND, trips, 1).cycles + 1000


def test_a_scalar_load_is_dear_only_if_its_line_is_new():
    text = "".join(
        f"s_load_dwordx2 s[2:3], {address}\ns_waitcnt lgkmcnt(0)\n"
        for address in ("s[0:1], 0x0", "s[0:1], 0x8", "s[0:1], 0x40", "s[2:3], 0x0", "s[2:3], 0x0")
    )
    (function,) = formats.parse(f"{text}s_endpgm\n", "k.s", formats.ReadOptions("gfx950")).functions
    profile = ROUND.with_figure("argument_first_touch", 1000).with_figure("smem_first_touch", 500)
    assert list(timing.model(function, profile).stalls.values()) == [1039, 39, 539, 539, 539]


@pytest.mark.parametrize("mcpu", ["gfx942", "gfx1100", "gfx1250"])
def test_a_lone_wave_replays_as_the_closed_form_times_it(mcpu):
    rng = random.Random(mcpu)
    for _ in range(10):
        blocks = [[*random_block(rng), BRANCH] for _ in range(3)]
        function = program((blocks[0], [1]), (blocks[1], [1, 2]), blocks[2], mcpu=mcpu)
        path = [event.instruction for event in timing.trace(function, COLD, 5).events]
        replay = Replay([function], [Launch(0, 0, 0, 77, path)]).run(COLD)
        assert replay.cycles == [timing.model(function, COLD, 5, 1).cycles]


@pytest.mark.parametrize(("other", "cycles"), [({"slot": 1}, 160), ({"simd": 1}, 80), ({"engine": 1}, 80)])
def test_only_the_waves_of_one_simd_share_its_vector_unit(tmp_path, other, cycles):
    assert max(replayed(write_trace(tmp_path, [ADD] * 80, [{}, other]), ROUND).cycles) == cycles


@pytest.mark.parametrize(("begin", "cycles"), [(0, [130, 130]), (500, [30, 130])])
def test_a_barrier_waits_for_the_slowest_wave_of_its_workgroup(tmp_path, begin, cycles):
    waves = [{"path": [2]}, {"simd": 1, "begin": begin, "path": [1] * 100 + [2]}]
    assert replayed(write_trace(tmp_path, [ADD, BARRIER], waves), ROUND).cycles == cycles


def test_a_wave_that_ends_lets_a_barrier_go(tmp_path):
    waves = [{"path": [2]}, {"simd": 1, "path": [1] * 10}]
    assert replayed(write_trace(tmp_path, [ADD, BARRIER], waves), ROUND).cycles == [40, 10]


def test_waves_do_not_pile_up_in_a_slot(tmp_path):
    waves = [{"begin": 100 * number} for number in range(5)]
    assert replayed(write_trace(tmp_path, [ADD] * 300, waves), ROUND).cycles == [300] * 5


def test_later_waves_find_the_arguments_in_the_cache(tmp_path):
    code = ["s_load_dword s2, s[0:1], 0x0", "s_waitcnt lgkmcnt(0)"]
    folder = write_trace(tmp_path, code, [{}, {"begin": 5000}])
    assert replayed(folder, ROUND.with_figure("argument_first_touch", 1000)).cycles == [1041, 41]
