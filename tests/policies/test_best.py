import pytest

from tests.support import example, kernel
from waitlab import bundled, engine, formats, timing, verifier
from waitlab.errors import WaitlabError
from waitlab.isa import Counter
from waitlab.parity import random_files
from waitlab.policies import LLVM22, Best, BranchPadding, DsFlush, DsRelax, Timelines
from waitlab.policies.best import ReleasedBest
from waitlab.program.sites import pads, waits_by_site


def load(register):
    return f"$vgpr{register} = GLOBAL_LOAD_DWORD $vgpr8_vgpr9, 0, 0, implicit $exec"


def read(register):
    return f"$vgpr{register} = DS_READ_B32_gfx9 $vgpr3, 0, 0, implicit $exec"


def use(register):
    return f"$vgpr1 = V_ADD_U32_e32 $vgpr{register}, $vgpr1, implicit $exec"


def branch(block):
    return f"S_CBRANCH_SCC1 %bb.{block}, implicit $scc"


STORE = "GLOBAL_STORE_DWORD $vgpr8_vgpr9, $vgpr1, 0, 0, implicit $exec"
SCALAR = "$sgpr10 = S_LOAD_DWORD_IMM $sgpr4_sgpr5, 0, 0"
WORK = use(2)
END = ([], ["S_ENDPGM 0"])


def function_of(*blocks, mcpu="gfx942"):
    lines = []
    for number, (successors, body) in enumerate(blocks):
        listed = ["successors: " + ", ".join(f"%bb.{each}" for each in successors)] if successors else []
        lines += [f"bb.{number}:", *(f"  {line}" for line in [*listed, *body])]
    return kernel("\n".join(lines), mcpu)


def cycles(function, pipeline, *setting):
    return timing.model(engine.insert(function, pipeline).function, *setting).cycles


def chosen(function, best=None, baseline=LLVM22):
    """The result, which must be safe and no slower, and what was taken at each block."""
    best = best or Best()
    result = engine.insert(function, baseline + best)
    assert verifier.check(result.function, function).verdict == "safe"
    assert timing.model(result.function, best.model).cycles <= cycles(function, baseline, best.model)
    return result.function, {each.block: each.reason.split(";")[0] for each in result.decisions if each.taken}


def counts(function, block, counter):
    return [wait.value for site, wait in waits_by_site(function, [block]).items() if site.counter is counter]


def test_it_finds_the_flush_of_a_pipelined_loop():
    function, baseline = example("ds_relax_16x8"), LLVM22.without(DsFlush)
    result, taken = chosen(function, baseline=baseline)
    assert (taken, counts(result, 1, Counter.DS)) == ({"bb.1": "dscnt(0) on entry"}, [12, 8, 4, 0])
    assert timing.model(result).cycles <= cycles(function, baseline + DsRelax())


def test_the_choice_depends_on_the_trip_count():
    # The flush gives up 200 cycles of overlap once, and saves one wait a trip.
    function = function_of(
        ([1], [load(20)]), ([1, 2], [*[WORK] * 200, use(20), branch(1)]), END, mcpu="gfx1200"
    )
    assert chosen(function, Best(trips=16, waves=1))[1] == {}
    assert chosen(function, Best(trips=1000, waves=1))[1] == {"bb.1": "loadcnt(0) on entry"}
    # Sixteen waves fill the vector unit whatever the waits.
    assert chosen(function, Best(trips=1000, waves=16))[1] == {}


def test_it_puts_a_preheader_in_the_loops_order_as_the_release_did_not():
    body = [use(20), load(20), *[WORK] * 100, use(21), load(21), *[WORK] * 100, branch(1)]
    function = function_of(([1], [load(21), load(20)]), ([1, 2], body), END)
    result, taken = chosen(function, Best(waves=1))
    assert (taken["bb.1"], counts(result, 1, Counter.LOAD)) == (
        "the preheader's loads in the loop's order",
        [1, 1],
    )
    assert not any("order" in each for each in chosen(function, ReleasedBest())[1].values())


def test_it_flushes_to_an_exact_count_in_place_of_llvms_zero():
    # LLVM drains all 21 loads, though the loop needs only the first.
    before = [load(20), *[WORK] * 70, *map(load, range(30, 50))]
    function = function_of(([1], before), ([1, 2], [use(20), *[WORK] * 10, STORE, branch(1)]), END)
    assert counts(engine.insert(function, LLVM22).function, 0, Counter.LOAD) == [0]
    result, taken = chosen(function)
    assert taken == {"bb.1": "the pipeline's own flush left out, vmcnt(20) on entry"}
    assert (counts(result, 0, Counter.LOAD), counts(result, 1, Counter.LOAD)) == ([20], [])


def test_it_flushes_before_a_loop_with_no_preheader():
    function = function_of(([1, 2], [load(20), branch(2)]), ([1, 2], [use(20), STORE, branch(1)]), END)
    assert chosen(function)[1] == {"bb.1": "vmcnt(0) on entry"}


def test_it_pads_the_join_that_gains_and_no_other():
    function = function_of(
        ([1, 2], [load(20), *[WORK] * 70, branch(2)]),
        ([2], [load(21)]),
        ([3, 4], [use(20), *[WORK] * 70, branch(4)]),
        ([4], [STORE]),
        END,
    )
    result, taken = chosen(function)
    assert (taken, sum(pads(result).values())) == ({"bb.2": "1 pad"}, 1)
    assert timing.model(result).cycles < cycles(function, LLVM22 + BranchPadding())


def test_it_moves_a_wait_into_the_arm_that_needs_it():
    # Only bb.1 loads v20, but the wait at the join also holds up bb.2 for its store.
    function = function_of(
        ([1, 2], [branch(2)]),
        ([3], [load(20), "S_BRANCH %bb.3"]),
        ([3], [STORE]),
        ([], [use(20), *[WORK] * 80, "S_ENDPGM 0"]),
        mcpu="gfx90a",
    )
    assert chosen(function)[1] == {"bb.1": "vmcnt(0) at its end"}


def test_it_takes_timelines_only_where_they_pay():
    # In bb.0 the first read lands long before the last. In bb.1 all have landed, and waits only cost slots.
    early = [SCALAR, *map(read, range(20, 30)), use(20), *[WORK] * 30, "$sgpr11 = S_MOV_B32 $sgpr10"]
    late = [SCALAR, *map(read, range(20, 30)), *[WORK] * 30, *map(use, range(20, 30)), "S_ENDPGM 0"]
    function = function_of(([1], early), ([], late))
    result, taken = chosen(function)
    assert taken == {"bb.0": "timelines, except in bb.1"}
    assert (counts(result, 0, Counter.DS), counts(result, 1, Counter.DS)) == ([9, 0], [0])
    assert timing.model(result).cycles < cycles(function, LLVM22 + Timelines())


def test_a_flush_does_not_cost_a_fence_its_wait():
    # Behind a flush, LLVM 22 would erase the soft wait before it sees the store on the back edge.
    body = ["S_WAIT_DSCNT_soft 0", "S_BARRIER_SIGNAL_IMM -1", "S_BARRIER_WAIT -1", use(21), STORE]
    body += ["DS_WRITE_B32_gfx9 $vgpr3, $vgpr4, 0, 0, implicit $exec", branch(1)]
    function = function_of(([1], [load(21), read(20)]), ([1, 2], body), END, mcpu="gfx1200")
    result, taken = chosen(function, Best(trips=1000))
    assert taken and counts(result, 1, Counter.DS) == [0]


def test_where_nothing_pays_the_result_is_llvms():
    function = example("ds_relax_16x8")
    result = engine.insert(function, LLVM22 + Best())
    assert result.function.content == engine.insert(function, LLVM22).function.content
    assert [each.reason for each in result.decisions if each.policy == "best"] == [
        "no flush or pad saves modelled cycles (profile typical, 16 trips)"
    ]


def test_it_chooses_with_a_users_profile(tmp_path):
    (tmp_path / "free.toml").write_text("[all]\nwait = 0\n")
    function = function_of(([1], [load(20)]), ([1, 2], [use(20), branch(1)]), END, mcpu="gfx1200")
    assert chosen(function)[1]
    assert not chosen(function, Best(str(tmp_path / "free.toml")))[1]
    assert Best(timing.load_profile(tmp_path / "free.toml")) == Best(tmp_path / "free.toml")


@pytest.mark.parametrize(
    ("options", "message"), [({"profile": "tipical"}, "typical"), ({"trips": 0}, "from 1")]
)
def test_bad_parameters(options, message):
    with pytest.raises(WaitlabError, match=message):
        Best(**options)


def breaks_and_hurts_none(functions):
    gains = 0
    for function in functions:
        baseline = engine.insert(function, LLVM22).function
        if verifier.check(baseline, function).verdict == "safe":
            gains += timing.model(chosen(function)[0]).cycles < timing.model(baseline).cycles
    return gains


def test_on_a_sample_of_the_corpus():
    paths = [path for path in formats.find([bundled.CORPUS]) if path.stat().st_size < 10_000][::12]
    assert breaks_and_hurts_none(each for path in paths for each in formats.stream(path)) >= 3


@pytest.mark.parametrize("mcpu", ["gfx942", "gfx1100", "gfx1250"])
def test_on_random_programs(mcpu):
    ((name, text),) = random_files(30, mcpu=mcpu)
    assert breaks_and_hurts_none(formats.parse(text, name).functions)
