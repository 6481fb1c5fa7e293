from pathlib import Path

import pytest

from tests.support import kernel
from waitlab import bundled, engine, formats, parity
from waitlab.policies import LLVM22, LLVM24, LlvmFixes

TESTS = Path(__file__).parents[1]
# These are the verifier's own examples. Every other switch has a file of its name in faults/.
SHARED = {
    "loop_fence": "loop_fence",
    "lds_dma_counter": "lds_dma_counter",
    "cache_operations": "write_back",
    "lds_dma_joins": "lds_dma_join",
    "lds_dma_size": "lds_dma_size",
    "lds_dma_same_scope": "lds_dma_first_copy",
}
LEFT_IN_24 = bundled.EXAMPLES / "llvm24"
FIXED = LLVM22 + LlvmFixes


def fault(switch):
    """The case of a switch, and the oldest baseline that has its fault."""
    name = f"verifier/llvm_faults/{SHARED[switch]}" if switch in SHARED else f"engine/faults/{switch}"
    if (path := TESTS / f"{name}.mir").exists():
        return formats.read(path).functions[0], LLVM22
    return formats.read(LEFT_IN_24 / f"{switch}.mir").functions[0], LLVM24


@pytest.mark.parametrize("switch", LlvmFixes.parameters())
def test_each_switch_mends_a_hazard_that_the_others_leave(switch):
    function, baseline = fault(switch)
    assert parity.first_hazard(function, [baseline])
    assert parity.first_hazard(function, [baseline + LlvmFixes(**{switch: False})])
    assert not parity.first_hazard(function, parity.safe_pipelines(baseline))
    assert not parity.first_hazard(function, [LLVM24 + LlvmFixes])


def test_each_fault_that_llvm_24_still_has_is_an_example():
    left = {each for each in LlvmFixes.parameters() if parity.first_hazard(fault(each)[0], [LLVM24])}
    left |= {
        "cache_operations",
        "lds_dma_counter",
    }  # mended for the opcode of LLVM 22's case, but not its kin
    assert left == {path.stem for path in LEFT_IN_24.iterdir()}
    for switch in left:
        function = formats.read(LEFT_IN_24 / f"{switch}.mir").functions[0]
        assert parity.first_hazard(function, [LLVM24]), switch
        assert parity.first_hazard(function, [LLVM24 + LlvmFixes(**{switch: False})]), switch
        assert not parity.first_hazard(function, [LLVM24 + LlvmFixes]), switch


@pytest.mark.parametrize("baseline", [LLVM22, LLVM24], ids=str)
def test_with_every_switch_off_it_is_llvm(baseline):
    off = baseline + LlvmFixes(**dict.fromkeys(LlvmFixes.parameters(), False))
    for name, text in parity.random_files(100, seed=3, llvm=baseline.llvm):
        for function in formats.parse(text, name).functions:
            assert (
                engine.insert(function, off).function.content
                == engine.insert(function, baseline).function.content
            )


@pytest.mark.parametrize("baseline", [LLVM22, LLVM24], ids=str)
def test_random_functions_have_no_hazard_under_any_safe_pipeline(baseline):
    pipelines = parity.safe_pipelines(baseline)
    for name, text in parity.random_files(300, seed=1, llvm=baseline.llvm):
        for number, function in enumerate(formats.parse(text, name).functions):
            found = parity.first_hazard(function, [pipelines[0], *pipelines[number % 16 :: 16]])
            assert not found, f"under {found[0]}:\n{found[1]}"


def test_kernels_that_copy_into_lds_have_no_hazard():
    for path in formats.find([bundled.CORPUS / "lds_dma"]):
        for function in formats.read(path).functions:
            assert not parity.first_hazard(function, [FIXED]), path


def test_only_the_stage_forms_are_left_out_of_the_safe_pipelines():
    forms = {pipeline["ds_relax"].form for pipeline in parity.safe_pipelines() if "ds_relax" in pipeline}
    assert forms == {"safe", "flush"}


def test_a_liveness_operand_of_a_message_is_no_write():
    body = """
        EXP 0, $vgpr1, $vgpr1, $vgpr1, $vgpr1, 0, 0, 15, implicit $exec
        S_SENDMSG 3, implicit $exec, implicit $m0, implicit-def $vgpr1_vgpr2
    """
    assert not parity.first_hazard(kernel(body, "gfx1030"), [FIXED])
