"""The heuristics, each in a module. `builtin` lists them, and makes each version of LLVM a pipeline."""

from waitlab.policies.always_flush import AlwaysFlush
from waitlab.policies.best import Best
from waitlab.policies.branch_padding import BranchPadding
from waitlab.policies.builtin import BASELINES, BUILTIN, baseline_for, describe
from waitlab.policies.ds_flush import DsFlush
from waitlab.policies.ds_relax import DsRelax
from waitlab.policies.force_zero import ForceZero
from waitlab.policies.llvm_fixes import LlvmFixes
from waitlab.policies.preheader_order import PreheaderOrder
from waitlab.policies.soft_waits import SoftWaits
from waitlab.policies.timelines import Timelines
from waitlab.policies.vmem_flush import VmemFlush
from waitlab.policies.xcnt import Xcnt

LLVM22, LLVM24 = BASELINES[22], BASELINES[24]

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
