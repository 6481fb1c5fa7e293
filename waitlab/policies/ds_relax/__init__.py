"""Relaxation of LDS waits in software-pipelined matrix loops (LLVM pull requests 171942 to 171952).

Such a loop loads its next operands at the bottom of its body. If the preheader loads the same registers in
another order, the join at the header takes the worse age and the first WMMA drains everything.
"""

from waitlab.policies.ds_relax.policy import DsRelax

__all__ = ["DsRelax"]
