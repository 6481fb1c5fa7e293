import random

import pytest

from tests.timing.programs import ROUND, instruction, program, random_block, random_program
from waitlab import timing

TARGETS = ["gfx900", "gfx942", "gfx1030", "gfx1100", "gfx1201", "gfx1250"]


def loosened(function, wait, rng):
    ((counter, count),) = wait.counts(function.target).items()
    looser = instruction((counter, count + rng.choice([1, 1, 2, 10])), function.target)
    return function.with_blocks(
        block.with_instructions(looser if each is wait else each for each in block.instructions)
        for block in function.blocks
    )


@pytest.mark.parametrize("mcpu", TARGETS)
def test_loosening_a_count_never_adds_cycles(mcpu):
    rng, gains = random.Random(mcpu), 0
    for _ in range(40):
        function = random_program(rng, mcpu)
        profile, trips = rng.choice(timing.PROFILES), rng.choice([1, 2, 5])
        before = timing.model(function, profile, trips)
        assert timing.floor(function, profile, trips) <= before.cycles
        for wait in list(before.stalls)[:4]:
            after = timing.model(loosened(function, wait, rng), profile, trips)
            assert after.cycles <= before.cycles
            gains += after.cycles < before.cycles
    assert gains > 10


@pytest.mark.parametrize("mcpu", TARGETS)
def test_extrapolation_equals_running_every_instruction(mcpu):
    rng = random.Random(mcpu)
    for _ in range(8):
        a, b, c, d, e = (random_block(rng) for _ in range(5))
        flat = program((a, [1]), (b + c, [1, 2]), e, mcpu=mcpu)
        nested = program((a, [1]), (b, [2]), (c, [2, 3]), (d, [1, 4]), e, mcpu=mcpu)
        for function, trips in ((flat, rng.randint(1, 40)), (nested, rng.randint(1, 7))):
            result, path = timing.model(function, "typical", trips), timing.trace(function, "typical", trips)
            assert result.cycles - result.queueing == pytest.approx(path.cycles, rel=1e-12)
            for wait, stall in result.stalls.items():
                assert stall == pytest.approx(sum(e.stall for e in path.events if e.instruction is wait))


def test_results_do_not_depend_on_what_was_timed_before():
    for seed in range(20):
        fresh, used = (random_program(random.Random(seed), "gfx942") for _ in range(2))
        timing.model(used, "high", 3)
        timing.floor(used, ROUND, 4)
        first, second = timing.model(fresh, ROUND, 4), timing.model(used, ROUND, 4)
        assert (first.cycles, first.loops) == (second.cycles, second.loops)
        assert list(first.stalls.values()) == list(second.stalls.values())


def test_a_trace_follows_edges_to_the_end():
    rng = random.Random(0)
    for _ in range(60):
        function = random_program(rng, "gfx1201")
        path = timing.trace(function, ROUND, 2)
        times = [event.issue for event in path.events]
        assert times == sorted(times)
        if all(max(block.successors, default=99) > place for place, block in enumerate(function.blocks)):
            assert path.events[-1].instruction.opcode.name == "S_ENDPGM"
