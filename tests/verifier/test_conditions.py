"""Branches that go together rule paths out, and no others do."""

import itertools
import operator
import random

import pytest

from tests.verifier.cases import assembled
from waitlab.verifier import check, explain_waits

LOAD, USE = "global_load_dword v1, v[2:3], off", "v_mov_b32 v9, v1"
ONE = "s_cmp_eq_u32 s4, 1; s_cbranch_scc1"
FLAG = "s_and_b64 vcc, exec, s[6:7]; s_cbranch_vccnz"


def verdict(code):
    return check(assembled(code, "gfx90a")).verdict


@pytest.mark.parametrize(
    ("skip_load", "skip_use", "expected"),
    [
        (ONE, "s_cbranch_scc0", "safe"),
        (ONE, "s_cbranch_scc1", "hazard"),
        (ONE, "s_cmp_lg_u32 1, s4; s_cbranch_scc1", "safe"),
        (ONE, "s_cmpk_eq_u32 s4, 1; s_cbranch_scc0", "safe"),
        (ONE, "s_cmp_lg_u32 s4, 2; s_cbranch_scc1", "hazard"),
        (ONE, "s_add_u32 s4, s4, 1; s_cmp_lg_u32 s4, 1; s_cbranch_scc1", "hazard"),
        (ONE, "s_add_u32 s5, s5, 1; s_cbranch_scc0", "hazard"),
        (ONE, "v_readfirstlane_b32 s4, v0; s_cmp_lg_u32 s4, 1; s_cbranch_scc1", "hazard"),
        (ONE, "s_mov_b32 s5, s4; s_cmp_lg_u32 s5, 1; s_cbranch_scc1", "safe"),
        ("s_cmp_lt_i32 s4, 2; s_cbranch_scc1", "s_cmp_gt_i32 s4, 1; s_cbranch_scc1", "safe"),
        ("s_cmp_lt_i32 s4, 2; s_cbranch_scc1", "s_cmp_gt_u32 s4, 1; s_cbranch_scc0", "hazard"),
        ("s_cmp_lt_u32 s4, s5; s_cbranch_scc1", "s_cmp_le_u32 s5, s4; s_cbranch_scc1", "safe"),
        ("s_bitcmp1_b32 s4, 3; s_cbranch_scc1", "s_bitcmp0_b32 s4, 3; s_cbranch_scc1", "safe"),
        ("s_and_b32 s5, s4, 1; s_cbranch_scc1", "s_and_b32 s5, s4, 1; s_cbranch_scc0", "safe"),
        ("s_cbranch_vccz", "s_cbranch_vccnz", "safe"),
        ("s_cbranch_vccz", "v_cmp_eq_u32 vcc, v0, v4; s_cbranch_vccnz", "hazard"),
        ("s_cbranch_execz", "s_mov_b64 exec, s[0:1]; s_cbranch_execnz", "hazard"),
        (FLAG, "s_and_b64 vcc, s[6:7], exec; s_cbranch_vccz", "safe"),
        ("s_cmp_eq_u32 s4, 1; s_cselect_b64 s[6:7], 0, -1; s_mov_b32 s4, s9; s_cbranch_scc1", FLAG, "safe"),
    ],
)
def test_two_branches(skip_load, skip_use, expected):
    assert verdict(f"{skip_load} past; {LOAD}; past: {skip_use} end; {USE}; end: s_nop 0") == expected


@pytest.mark.parametrize(("flag", "expected"), [(-1, "safe"), (0, "hazard")])
def test_a_flag_set_to_a_constant(flag, expected):
    code = f"s_mov_b64 s[6:7], 0; s_cbranch_execz past; {LOAD}; s_mov_b64 s[6:7], {flag}"
    assert verdict(f"{code}; past: {FLAG} end; {USE}; end: s_nop 0") == expected


@pytest.mark.parametrize(("change", "expected"), [("s_nop 0", "safe"), ("s_sub_u32 s4, s4, 1", "hazard")])
def test_a_condition_that_a_loop_leaves_alone(change, expected):
    body = f"{ONE} past; s_waitcnt vmcnt(0); past: {USE}; {ONE} latch; {LOAD}; latch: {change}"
    assert verdict(f"again: {body}; s_cbranch_vccz again") == expected


def test_a_wait_is_explained_on_the_paths_that_can_run():
    prefetch = LOAD.replace("v1", "v5")
    code = f"{LOAD}; {ONE} past; {prefetch}; past: {ONE} end; s_waitcnt vmcnt(1); {USE}; end: s_nop 0"
    assert [use.loosest for use in explain_waits(assembled(code, "gfx90a"))] == [1]


RELATIONS = {"eq": operator.eq, "lg": operator.ne, "lt": operator.lt, "ge": operator.ge, "gt": operator.gt}
LOGIC = {"and": operator.and_, "or": operator.or_, "xor": operator.xor, "andn2": lambda a, b: a & ~b}


def random_block(rng, count):
    def operand():
        return rng.choice(["s4", "s5", -1, 0, 1])

    choices = [
        lambda: ("cmp", rng.choice(list(RELATIONS)), rng.choice(["s4", "s5"]), operand()),
        lambda: (rng.choice(["cselect", *LOGIC]), rng.choice(["s4", "s5"]), operand(), operand()),
        lambda: ("mov", rng.choice(["s4", "s5"]), operand(), None),
        lambda: (rng.choice([LOAD, USE, "s_waitcnt vmcnt(0)"]), None, None, None),
    ]
    body = [rng.choices(choices, [3, 1, 1, 4])[0]() for _ in range(rng.randrange(4))]
    return body, rng.randrange(2), rng.randrange(count + 1)


def spelt(kind, first, a, b):
    if first is None:
        return kind
    if kind == "cmp":
        return f"s_cmp_{first}_i32 {a}, {b}"
    return f"s_{kind}_b32 {first}, {a}" + ("" if b is None else f", {b}")


def races(blocks, s4, s5, scc):
    """Run the program until it ends or repeats itself."""
    values, block, pending, seen = {"s4": s4, "s5": s5}, 0, False, set()
    while block < len(blocks) and (state := (block, *values.values(), scc, pending)) not in seen:
        seen.add(state)
        body, taken_on, target = blocks[block]
        for kind, first, a, b in body:
            a, b = values.get(a, a), values.get(b, b)
            if kind == USE and pending:
                return True
            if first is None:
                pending = kind == LOAD or (pending and kind == USE)
            elif kind == "cmp":
                scc = RELATIONS[first](a, b)
            elif kind in LOGIC:
                values[first] = LOGIC[kind](a, b)
                scc = values[first] != 0
            else:
                values[first] = a if kind == "mov" or scc else b
        block = target if scc == taken_on else block + 1
    return False


def test_no_path_that_can_run_is_ruled_out():
    cleared = 0
    for seed in range(400):
        rng = random.Random(seed)
        count = rng.randint(2, 6)
        blocks = [random_block(rng, count) for _ in range(count)]
        lines = [
            f".L{index}: " + "; ".join([*(spelt(*each) for each in body), f"s_cbranch_scc{on} .L{target}"])
            for index, (body, on, target) in enumerate(blocks)
        ]
        function = assembled("; ".join(["s_nop 0", *lines, f".L{count}: s_nop 0"]), "gfx90a")
        if check(function).verdict == "safe":
            inputs = itertools.product(range(-2, 3), range(-2, 3), (False, True))
            assert not any(races(blocks, *each) for each in inputs), seed
            cleared += check(function, without=["correlated-branches"]).verdict == "hazard"
    assert cleared > 5
