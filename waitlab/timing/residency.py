"""How many waves of a kernel a SIMD holds at once, given its registers, its LDS and its workgroup size."""

from waitlab.isa import Target, registers
from waitlab.program import Function
from waitlab.program.per_function import PerFunction

DEFAULT_WORKGROUP_SIZE = 256  # where a kernel does not say
SIMDS = 4  # SIMDs that share one LDS: a CU on gfx9, a WGP later

_LDS_FEATURE = "addressablelocalmemorysize"
_WAVES_BY_SGPRS = ((80, 10), (88, 9), (100, 8))  # on gfx9: the most SGPRs that allow so many waves
_OCCUPANCY: PerFunction[int] = PerFunction()


def occupancy(function: Function) -> int:
    """The most waves of `function` that one SIMD can hold. A launch with few workgroups reaches less."""
    return _OCCUPANCY.get(function, None, lambda: _occupancy(function))


def workgroup_waves(function: Function) -> int:
    size = function.resources.workgroup_size or DEFAULT_WORKGROUP_SIZE
    return _divide_up(size, 32 if function.target.wave32 else 64)


def _occupancy(function: Function) -> int:
    target, resources = function.target, function.resources
    vgprs = _vgprs_used(function) if resources.vgprs is None else resources.vgprs
    slots = target.family.wave_slots
    limits = [slots, _waves_by_vgprs(target, vgprs)]
    if target.generation == 9 and resources.sgprs:
        limits.append(next((waves for most, waves in _WAVES_BY_SGPRS if resources.sgprs <= most), 7))
    # Waves come and go in whole workgroups, each of which needs its own LDS.
    together = workgroup_waves(function)
    workgroups = slots * SIMDS // together
    if resources.lds_bytes:
        workgroups = min(workgroups, _lds_bytes(target) // resources.lds_bytes)
    return max(1, min(*limits, _divide_up(max(1, workgroups) * together, SIMDS)))


def _waves_by_vgprs(target: Target, vgprs: int) -> int:
    total, granule = target.family.vgprs, target.family.vgpr_granule
    if target.generation >= 10:
        if "allocate1_5xvgprs" in target.features:
            total, granule = total * 3 // 2, granule * 3 // 2
        if not target.wave32:
            total, granule = total // 2, granule // 2
    return total // (max(1, _divide_up(vgprs, granule)) * granule)


def _lds_bytes(target: Target) -> int:
    """The LDS that `SIMDS` SIMDs share. An RDNA WGP has twice what one workgroup can address."""
    sizes = (
        int(name.removeprefix(_LDS_FEATURE)) for name in target.features if name.startswith(_LDS_FEATURE)
    )
    return max(sizes, default=65536) * target.family.lds_pools


def _vgprs_used(function: Function) -> int:
    units = 0
    for instruction in function.instructions():
        units |= instruction.defs | instruction.uses
    vgprs, agprs = (_highest(units, bank) for bank in (registers.VGPRS, registers.AGPRS))
    if "gfx90a-insts" in function.target.features:  # one register file holds both
        return _divide_up(vgprs, 4) * 4 + agprs
    return max(vgprs, agprs)


def _highest(units: int, bank: int) -> int:
    """How many registers of `bank` there are up to the last one in `units`."""
    return _divide_up((bank & ((1 << (units & bank).bit_length()) - 1)).bit_count(), 2)


def _divide_up(amount: int, by: int) -> int:
    return -(-amount // by)
