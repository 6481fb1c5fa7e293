"""Padding the short arm of a branch with VMEM no-ops (LLVM pull request 221115).

At a join the arm that issued fewest operations sets the age of older loads. BUFFER_INV 0 raises vmcnt and
does nothing else, so adding it to that arm lets the join wait more loosely.
"""

from waitlab.policies.branch_padding.policy import BranchPadding

__all__ = ["BranchPadding"]
