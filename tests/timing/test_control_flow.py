"""Loops and branches, worked out by hand with round.toml."""

import pytest

from tests.timing.programs import ALU, BRANCH, LOAD, READ, ROUND, STORE, cycles, ds, program, stalls, vm
from waitlab import formats, timing
from waitlab.errors import WaitlabError


def loop(before, body, after=(), **options):
    return program((before, [1]), ([*body, BRANCH], [1, 2]), list(after), **options)


def alu(count):
    return [ALU] * count


def test_prologue_steady_state_and_exit():
    # The first trip stalls from 1 until 100. Later ones reach the wait 12 after their load issued.
    function = loop([LOAD], [vm(0), LOAD, *alu(10)], [vm(0)])
    result = timing.model(function, ROUND, 5, waves=1)
    assert result.loops == {"bb.1": timing.LoopTiming(101, 88, first_trip=112, settles_after=1)}
    assert list(result.stalls.values()) == [99 + 4 * 88, 88]
    assert result.cycles == 1 + 112 + 4 * 101 + 89
    assert "modelled" in repr(result) and "round.toml" in repr(result)


def test_the_steady_state_does_not_depend_on_the_trip_count():
    function = loop([LOAD], [vm(0), LOAD, *alu(10)])
    assert (
        timing.model(function, ROUND, 1, waves=1).loops == timing.model(function, ROUND, 1000, waves=1).loops
    )


def test_a_state_that_repeats_every_other_trip():
    # Two loads are in flight, so a pair of trips takes 101 cycles: one of 3 and one of 98.
    function = loop([], [vm(1), LOAD])
    assert [cycles(function, trips) for trips in (1, 2, 3, 4, 5)] == [3, 6, 104, 107, 205]
    assert cycles(function, 10**9 + 1) == 3 + 101 * 10**9 // 2
    assert timing.model(function, ROUND, 16, waves=1).loops["bb.1"].cycles_per_trip == 50.5


def test_equal_trips_are_not_extrapolated_while_a_queue_fills():
    # Trips take 2 cycles until 63 stores are in flight. The 64th issues when the first lands, at 200.
    function = loop([], [STORE])
    assert [cycles(function, trips) for trips in (63, 64, 127)] == [126, 202, 402]


def test_branches_are_weighted_by_their_probabilities():
    function = program(([BRANCH], {1: 0.25, 2: 0.75}), (alu(40), [3]), (alu(4), [3]), [ALU])
    assert cycles(function) == 1 + 10 + 3 + 1


def test_branches_without_probabilities_are_even():
    assert cycles(program(([BRANCH], [1, 2]), (alu(40), [2]), [])) == 21


def test_a_wait_at_a_join_sees_each_path():
    # One time in four there is a load, and 39 cycles of it are left. The mean state would have none left.
    function = program(([BRANCH], {1: 0.25, 2: 0.75}), ([LOAD], [2]), [*alu(60), vm(0)])
    assert stalls(function) == [39 / 4]
    assert cycles(function) == 0.25 * 102 + 0.75 * 62


def test_nested_loops_multiply():
    function = program(([], [1]), (alu(2), [2]), (alu(3), [2, 3]), (alu(5), [1, 4]), [])
    result = timing.model(function, ROUND, 10, waves=1)
    assert result.cycles == 10 * (2 + 10 * 3 + 5)
    assert {name: each.cycles_per_trip for name, each in result.loops.items()} == {"bb.1": 37, "bb.2": 3}


def test_a_deep_nest_is_not_unrolled():
    depth = 20
    headers = [([READ], [level + 1]) for level in range(depth)]
    latches = [([ds(0)], [depth - 1 - level, depth + level + 1]) for level in range(depth)]
    assert cycles(program(*headers, *latches, []), 16) > 16**depth


def test_only_the_last_trip_takes_an_exit():
    # A trip leaves at the top with chance 1/2 and at the bottom with 1/4: two times in three at the top.
    function = program(([], [1]), (alu(1), [2, 3]), (alu(30), [1, 4]), alu(6), alu(60))
    assert cycles(function, 4) == pytest.approx(3 * 31 + 1 + (2 * 6 + 30 + 60) / 3)


def test_the_trip_count_overrules_a_probability_of_zero():
    assert cycles(program(([ALU], {0: 1.0, 1: 0.0}), alu(5)), 4) == 9
    assert cycles(program(([ALU], {0: 0.0, 1: 1.0}), alu(5)), 4) == 9


def test_a_loop_with_no_exit_stops_after_its_trips():
    assert cycles(program((alu(2), [1]), (alu(3), [1])), 10) == 32


def test_a_cycle_with_two_ways_in_is_a_loop():
    function = program(([], [1, 2]), (alu(2), [2]), (alu(3), [1, 3]), [])
    assert not function.cfg.loops
    assert (cycles(function, 10), list(timing.model(function, ROUND, 10, waves=1).loops)) == (50, ["bb.1"])


def test_unreachable_blocks_and_empty_functions_cost_nothing():
    assert (cycles(program([ALU], ([LOAD, vm(0)], [1, 0]))), cycles(program())) == (1, 0)


@pytest.mark.parametrize("trips", [0, -1, 2.5, "4", True])
def test_a_bad_trip_count(trips):
    with pytest.raises(WaitlabError, match="trip count must be a whole number"):
        cycles(program([ALU]), trips)


def test_break_even_of_a_flush():
    # The flush costs 100 once and saves a wait of 1 on each trip.
    body = alu(200)
    base, flushed = loop([LOAD], [*body, vm(0)]), loop([LOAD, vm(0)], body)
    assert timing.break_even(base, flushed, "bb.1", ROUND) == 100
    assert cycles(flushed, 99) > cycles(base, 99) and cycles(flushed, 100) == cycles(base, 100)


def test_break_even_where_nothing_is_lost_or_nothing_gained():
    base = loop([LOAD], alu(5))
    assert timing.break_even(base, base, "bb.1", ROUND) == 1
    assert timing.break_even(base, loop([LOAD, vm(0)], alu(5)), "bb.1", ROUND) is None
    assert timing.break_even(base, loop([], alu(6)), "bb.1", ROUND) is None


def test_break_even_charges_a_loop_for_its_own_flush_only():
    def two_loops(flush, wait):
        body = [*alu(200), *wait]
        return program(([LOAD, *flush], [1]), (body, [1, 2]), ([READ, *flush * 9], [3]), (body, [3, 4]), [])

    base, flushed = two_loops([], [vm(0)]), two_loops([vm(0)], [])
    assert [timing.break_even(base, flushed, name, ROUND) for name in ("bb.1", "bb.3")] == [100, 9]


def test_break_even_of_a_block_that_is_no_header():
    with pytest.raises(WaitlabError, match=r"no loop of f starts at 'bb.2'; its loops start at bb.1"):
        timing.break_even(loop([], []), loop([], []), "bb.2", ROUND)


def test_assembly_is_timed_like_mir():
    text = """
    f:
        global_load_dword v0, v[2:3], off
    .Lloop:
        s_waitcnt vmcnt(0)
        global_load_dword v0, v[2:3], off
        s_cbranch_scc1 .Lloop
        s_endpgm
    """
    (function,) = formats.parse(text, "f.s", formats.ReadOptions(mcpu="gfx942")).functions
    same = loop([LOAD], [vm(0), LOAD], ["S_ENDPGM"], mcpu="gfx942")
    assert function.final and cycles(function, 5) == cycles(same, 5) == 5 * 101 + 101
