"""The verifier against the brute-force simulator, on seeded random control flow."""

import itertools
import os
import random

import pytest

from tests.verifier.simulator import COUNTER_OF, LIMIT, Program, wait
from waitlab.verifier import check, explain_waits

SEEDS = int(os.environ.get("WAITLAB_TEST_SEEDS", "300"))
SHORT_NAMES = {"vmcnt": "load", "lgkmcnt": "ds", "vscnt": "store"}

each_target = pytest.mark.parametrize("mcpu", COUNTER_OF)


def judge(program):
    function, ops = program.function()
    return check(function, program.function(fences=True)[0]), ops


def mend(program):
    """Give the program the waits that the findings ask for."""
    for _ in range(100):
        report, ops = judge(program)
        if not report.hazards:
            return
        for hazard in report.hazards:
            counter = SHORT_NAMES.get(hazard.counter, hazard.counter.removesuffix("cnt"))
            consumer = ops[hazard.consumer]
            program.replace(consumer, wait(program.mcpu, counter, hazard.needed), consumer)
    pytest.fail("the counts that the findings ask for do not mend them")


@each_target
def test_no_missed_hazard_and_no_false_alarm(mcpu):
    verdicts = set()
    for seed in range(SEEDS):
        program = Program(random.Random(seed), mcpu)
        report, ops = judge(program)
        races = program.races()
        assert bool(report.hazards) == bool(races), seed
        assert {(ops[h.producer], ops[h.consumer]) for h in report.hazards} <= races, seed
        verdicts.add(report.verdict)
    assert verdicts == {"safe", "hazard"}


@each_target
def test_a_path_follows_edges_from_producer_to_consumer(mcpu):
    for seed in range(SEEDS // 3):
        report, _ = judge(Program(random.Random(seed), mcpu))
        blocks = {block.name: block for block in report.function.blocks}
        for hazard in report.hazards:
            path = [blocks[name] for name in hazard.path]
            assert hazard.producer in path[0].instructions and hazard.consumer in path[-1].instructions
            for block, following in itertools.pairwise(path):
                assert report.function.blocks.index(following) in block.successors


@each_target
def test_the_loosest_count_is_safe_and_one_more_is_caught(mcpu):
    partial = 0
    for seed in range(SEEDS // 5):
        program = Program(random.Random(seed), mcpu, most_ops=5)
        mend(program)
        assert not program.races(), seed
        function, ops = program.function()
        for use in explain_waits(function, program.function(fences=True)[0]):
            old = ops[use.wait]
            trials = {LIMIT: False} if use.loosest is None else {use.loosest: False, use.loosest + 1: True}
            for count, races in trials.items():
                new = wait(mcpu, old.wait[0], count)
                program.replace(old, new)
                assert bool(program.races()) == races, (seed, use, count)
                assert bool(judge(program)[0].hazards) == races, (seed, use, count)
                program.replace(new, old)
            partial += bool(use.loosest)
    assert partial
