"""Shorthand for small kernels, one instruction to a `;`."""

import re
from dataclasses import replace

from tests.support import kernel
from waitlab import formats
from waitlab.verifier import check

_MACROS = {
    r"load (\w+)": r"$\1 = GLOBAL_LOAD_DWORD $vgpr100_vgpr101, 0, 0, implicit $exec",
    r"store (\w+)": r"GLOBAL_STORE_DWORD $vgpr102_vgpr103, $\1, 0, 0, implicit $exec",
    r"flat (\w+)(.*)": r"$\1 = FLAT_LOAD_DWORD $vgpr100_vgpr101, 0, 0, implicit $exec\2",
    r"sample (\w+)": r"$\1 = IMAGE_SAMPLE_V1_V1 $vgpr100,"
    r" $sgpr40_sgpr41_sgpr42_sgpr43_sgpr44_sgpr45_sgpr46_sgpr47,"
    r" $sgpr48_sgpr49_sgpr50_sgpr51, 1, 0, 0, 0, 0, 0, 0, 0, implicit $exec",
    r"lds (\w+)(.*)": r"$\1 = DS_READ_B32_gfx9 $vgpr104, 0, 0, implicit $exec\2",
    r"lds-store(.*)": r"DS_WRITE_B32_gfx9 $vgpr104, $vgpr105, 0, 0, implicit $exec\1",
    r"scalar (\w+)": r"$\1 = S_LOAD_DWORD_IMM $sgpr60_sgpr61, 0, 0",
    r"dma(.*)": r"GLOBAL_LOAD_LDS_DWORD $vgpr100_vgpr101, 0, 0, implicit $m0, implicit $exec\1",
    r"export (\d+) (\w+)": r"EXP \1, $\2, $\2, $\2, $\2, 0, 0, 15, implicit $exec",
    r"read (\w+)": r"$vgpr99 = V_MOV_B32_e32 $\1, implicit $exec",
    r"write (v\w+)": r"$\1 = V_MOV_B32_e32 0, implicit $exec",
    r"write (\w+)": r"$\1 = S_MOV_B32 0",
    r"call": r"$sgpr30_sgpr31 = SI_CALL $sgpr4_sgpr5, 0, implicit $vgpr0, implicit-def $vgpr0",
}
# On gfx9; the second is the same on gfx10.
VMCNT = [f"S_WAITCNT {0x0F70 | count}" for count in range(8)]
LGKMCNT = [f"S_WAITCNT {0xC07F | count << 8}" for count in range(8)]


def expand(line):
    for pattern, text in _MACROS.items():
        if found := re.fullmatch(pattern, line):
            return found.expand(text)
    return line


def build(code, mcpu="gfx1200", final=False, **options):
    lines = [expand(line.strip()) for line in (code.split(";") if isinstance(code, str) else code)]
    body = "\n".join(line if line.startswith("bb.") else f"  {line}" for line in lines)
    return replace(kernel(body, mcpu, **options), final=final)


def assembled(code, mcpu, workgroup_size=None):
    """A kernel in assembly. A label needs no `;` after it."""
    text = "\n".join([*code.replace(": ", ":\n").split(";"), "s_endpgm", ""])
    (function,) = formats.parse(text, options=formats.ReadOptions(mcpu=mcpu)).functions
    return replace(function, resources=function.resources._replace(workgroup_size=workgroup_size))


def summary(findings):
    return [f"{each.kind} {each.counter}({each.needed})" for each in findings]


def hazards(code, mcpu="gfx1200", without=(), **options):
    report = check(build(code, mcpu, **options), without=without)
    assert not report.unchecked
    return summary(report.hazards)
