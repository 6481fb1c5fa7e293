"""The counters that a wave can wait on."""

from enum import IntEnum


class Counter(IntEnum):
    """Wait counters by their gfx12 names, in the order LLVM emits their waits."""

    LOAD = 0  # vmcnt before gfx12
    DS = 1  # lgkmcnt before gfx12
    EXP = 2
    STORE = 3  # vscnt on gfx10 and gfx11
    SAMPLE = 4
    BVH = 5
    KM = 6
    X = 7
    VA_VDST = 8
    VM_VSRC = 9
    ASYNC = 10
    TENSOR = 11
