"""The heuristics, one a file, and the baselines: the pipelines that are versions of LLVM."""

from waitlab.engine import Policy
from waitlab.policies.always_flush import AlwaysFlush
from waitlab.policies.baselines import BASELINES, LLVM22, LLVM24, baseline_for, describe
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

__all__ = [
    "BASELINES",
    "BUILTIN",
    "LLVM22",
    "LLVM24",
    "AlwaysFlush",
    "Best",
    "BranchPadding",
    "DsFlush",
    "DsRelax",
    "ForceZero",
    "LlvmFixes",
    "PreheaderOrder",
    "SoftWaits",
    "Timelines",
    "VmemFlush",
    "Xcnt",
    "baseline_for",
    "describe",
]
