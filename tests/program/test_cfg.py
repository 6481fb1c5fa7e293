from random import Random

import networkx as nx
import pytest

from waitlab.program import Cfg


@pytest.mark.parametrize("seed", range(5))
def test_loops_are_the_natural_loops_that_dominators_define(seed):
    random, found = Random(seed), 0
    for size in (random.randint(1, 9) for _ in range(100)):
        cfg = Cfg([random.sample(range(size), random.randint(0, min(2, size))) for _ in range(size)])
        graph = nx.DiGraph({block: cfg.successors[block] for block in cfg.order})
        expected = {}
        for latch, header in graph.edges:
            if cfg.dominates(header, latch):
                within = (
                    set() if latch == header else nx.ancestors(graph.subgraph(set(graph) - {header}), latch)
                )
                expected.setdefault(header, {header}).update({latch, *within})
        assert {loop.header: set(loop.blocks) for loop in cfg.loops} == expected, cfg.successors
        found += len(expected)
    assert found > 20
