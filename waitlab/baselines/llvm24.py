"""LLVM's main branch at commit b010a18d2b64, which Triton 3.9.0 is built with."""

from waitlab.baselines.counting import Counting
from waitlab.baselines.version import LlvmVersion

VERSION = LlvmVersion(
    24,
    policies={"ds_flush": {"form": "flush_points"}, "vmem_flush": {}, "xcnt": {}, "soft_waits": {}},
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
    renamed_opcodes={
        "TENSOR_LOAD_TO_LDS": "TENSOR_LOAD_TO_LDS_d4",
        "TENSOR_LOAD_TO_LDS_D2": "TENSOR_LOAD_TO_LDS_d2",
        "TENSOR_STORE_FROM_LDS": "TENSOR_STORE_FROM_LDS_d4",
        "TENSOR_STORE_FROM_LDS_D2": "TENSOR_STORE_FROM_LDS_d2",
    },
    dropped_keys=("noSignedZerosFPMath",),
    feature_attributes={"tgsplit": "amdgpu-tg-split"},
    prints_wait_fields=True,
)
