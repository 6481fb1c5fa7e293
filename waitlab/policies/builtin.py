"""The built-in policies by name, and each version of LLVM in `waitlab.baselines` as a pipeline of them."""

from waitlab.baselines import VERSIONS, LlvmVersion, llvm_version
from waitlab.engine import Baseline, Pipeline, Policy
from waitlab.policies.always_flush import AlwaysFlush
from waitlab.policies.best import Best
from waitlab.policies.branch_padding import BranchPadding
from waitlab.policies.ds_flush import DsFlush
from waitlab.policies.ds_relax import DsRelax
from waitlab.policies.force_zero import ForceZero
from waitlab.policies.llvm_fixes import LlvmFixes
from waitlab.policies.preheader_order import PreheaderOrder
from waitlab.policies.soft_waits import SoftWaits
from waitlab.policies.timelines import Timelines
from waitlab.policies.vmem_flush import VmemFlush
from waitlab.policies.xcnt import Xcnt

BUILTIN: dict[str, type[Policy]] = {
    policy.name: policy
    for policy in (
        DsRelax,
        DsFlush,
        VmemFlush,
        BranchPadding,
        Xcnt,
        SoftWaits,
        Timelines,
        PreheaderOrder,
        LlvmFixes,
        ForceZero,
        AlwaysFlush,
        Best,
    )
}


def _pipeline(version: LlvmVersion) -> Baseline:
    policies = (BUILTIN[name](**parameters) for name, parameters in version.policies.items())
    return Baseline(policies, version.number, version.counting)


BASELINES = {number: _pipeline(VERSIONS[number]) for number in sorted(VERSIONS)}


def baseline_for(llvm: int | str | Pipeline) -> Baseline:
    """The baseline of a version such as 24, or the one that a pipeline was made from."""
    return BASELINES[llvm_version(llvm.llvm if isinstance(llvm, Pipeline) else llvm).number]


def describe(pipeline: Pipeline) -> str:
    """A pipeline by how it differs from its baseline, such as "LLVM 24 without xcnt + ds_relax"."""
    baseline = baseline_for(pipeline)
    return pipeline.described(baseline, baseline.name)
