"""The versions of LLVM whose waits are reproduced. tests/parity/ holds the recorded output of each llc."""

from waitlab.engine import Baseline, Counting, Pipeline
from waitlab.errors import PolicyError
from waitlab.policies.ds_flush import DsFlush
from waitlab.policies.soft_waits import SoftWaits
from waitlab.policies.vmem_flush import VmemFlush
from waitlab.policies.xcnt import Xcnt

# 22.1.8
LLVM22 = Baseline([DsFlush, VmemFlush, Xcnt, SoftWaits], llvm=22)

# The main branch at commit b010a18d2b64, which Triton 3.9.0 is built with.
LLVM24 = Baseline(
    [DsFlush(form="flush_points"), VmemFlush, Xcnt, SoftWaits],
    llvm=24,
    counting=Counting(
        async_marks=True,
        count_write_backs=True,
        global_dma_on_vmcnt_only=True,
        kinds_on_vmcnt=True,
        separate_halves=True,
        xcnt_implicit_drains=True,
        xcnt_once_for_atomics=True,
        valu_holds_sources=True,
        copies_are_not_valu=True,
        later_valu_units=True,
        vm_vsrc_by_one_counter=True,
        gfx1250_backs_off=True,
        bare_invalidates=True,
        idle_wait_after_flush=True,
        no_waits_in_naked=True,
        release_by_last_visit=True,
        unclaused_entry=True,
    ),
)

BASELINES = {each.llvm: each for each in (LLVM22, LLVM24)}


def baseline_for(llvm: int | str | Pipeline) -> Baseline:
    """The baseline of a version such as 24, or the one that a pipeline was made from."""
    version = str(llvm.llvm if isinstance(llvm, Pipeline) else llvm).strip()
    for each in BASELINES.values():
        if version == str(each.llvm):
            return each
    raise PolicyError(f"there is no baseline for LLVM {version}; choose {' or '.join(map(str, BASELINES))}")


def describe(pipeline: Pipeline) -> str:
    """A pipeline by how it differs from its baseline, such as "LLVM 24 without xcnt + ds_relax"."""
    baseline = baseline_for(pipeline)
    return pipeline.described(baseline, baseline.name)
