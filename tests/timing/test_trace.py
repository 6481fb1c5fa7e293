from tests.timing.programs import ALU, BRANCH, LOAD, READ, ROUND, program, vm
from waitlab import timing
from waitlab.isa import Counter


def test_issue_completion_and_stall_times():
    path = timing.trace(program([LOAD, LOAD, READ, vm(1), ALU]), ROUND)
    assert [(event.issue, event.stall, event.completions) for event in path.events] == [
        (0, 0, ((Counter.LOAD, 100),)),
        (1, 0, ((Counter.LOAD, 101),)),
        (2, 0, ((Counter.DS, 22),)),
        (100, 97, ()),
        (101, 0, ()),
    ]
    assert path.counters == (Counter.LOAD, Counter.DS)
    assert path.in_flight(Counter.LOAD) == [(0, 1), (1, 2), (100, 1), (101, 0)]


def test_the_likelier_arm_on_every_trip():
    function = program(
        ([ALU], [1]), ([BRANCH], {2: 0.25, 3: 0.75}), ([ALU], [4]), ([ALU], [4]), ([BRANCH], [1, 5]), [ALU]
    )
    visited = [f"{event.block}/{event.trip}" for event in timing.trace(function, ROUND, 2).events]
    assert visited == ["bb.0/0", "bb.1/1", "bb.3/1", "bb.4/1", "bb.1/2", "bb.3/2", "bb.4/2", "bb.5/0"]


def test_a_long_path_is_cut_and_says_so():
    function = program(([ALU], [0, 1]), [])
    assert timing.trace(function, ROUND, 10**9, limit=10).truncated
    assert not timing.trace(function, ROUND, 10, limit=10).truncated
