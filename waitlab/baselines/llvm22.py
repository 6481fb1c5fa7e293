"""LLVM 22.1.8."""

from waitlab.baselines.version import LlvmVersion

VERSION = LlvmVersion(22, policies={"ds_flush": {}, "vmem_flush": {}, "xcnt": {}, "soft_waits": {}})
