"""MIR in and out."""

import pytest

from tests.support import EXAMPLES, kernel, mir
from waitlab import bundled, engine, formats
from waitlab.errors import InputError
from waitlab.isa import Counter, registers
from waitlab.policies import LLVM22
from waitlab.program import memory

LOAD = "$vgpr0 = GLOBAL_LOAD_DWORD $vgpr2_vgpr3, 0, 0, implicit $exec"
USE = "$vgpr1 = V_MOV_B32_e32 $vgpr0, implicit $exec"
COMPILED = bundled.CORPUS / "atomics" / "hash_insert.gfx942.mir.xz"

TYPED = f"""\
# RUN: llc -mtriple=amdgcn \\
# RUN:   -mcpu=gfx942 -run-pass si-insert-waitcnts %s -o - | FileCheck %s
--- |
  define amdgpu_kernel void @first(ptr addrspace(1) %out,
                                   ptr addrspace(3) %lds) #0
  {{
    ret void
  }}
  define void @"second one"() {{ ret void }}
  attributes #0 = {{ noinline optnone }}
...
---

# CHECK-LABEL: name: first
name:   first  # größe
machineFunctionInfo: {{ isEntryFunction: true }}
body:             |
  ; CHECK: S_WAITCNT
  bb.0.entry (align 16):
    liveins: $vgpr2_vgpr3:0x000000000000000F

    {LOAD} :: (volatile load (s32) from %ir.out + 4) ; why
     S_CBRANCH_SCC1 %bb.7, implicit undef $scc
  bb.3: $vgpr4=V_MOV_B32_e32 0,implicit $exec
    BUNDLE implicit-def $vgpr5 {{
      renamable $vgpr5 = nnan nofpexcept V_ADD_F32_e32 1, killed $vgpr0, implicit $mode, implicit $exec
    }}
  bb.7 (%ir-block.0):
    INLINEASM &"x = y ; a, b :: c", 1 /* sideeffect attdialect */, 10 /* regdef */, def $vgpr6
    DBG_VALUE $vgpr0, $noreg, !1, !DIExpression(DW_OP_constu, 1), debug-location !DILocation(line: 1)
    frame-setup CFI_INSTRUCTION offset $vgpr40, 4
    DS_WRITE_B32_gfx9 $vgpr0, $vgpr0, 0, 0, implicit $exec, debug-location !2 :: (store 4 into %ir.lds)
    S_ENDPGM 0
---
name: second one
body: |
  bb.0:
    $sgpr4 = S_ADD_U32 $sgpr4, target-flags(amdgpu-rel32-lo) @first + 4, implicit-def $scc
"""


def inserted(text):
    source = formats.parse(text)
    return formats.write(source, [engine.insert(each, LLVM22).function for each in source.functions])


def test_mir_as_people_type_it():
    first, second = formats.parse(TYPED).functions
    assert (first.target.name, first.is_entry, first.optimised) == ("gfx942", True, False)
    assert (second.name, second.is_entry, second.optimised) == ("second one", False, True)
    assert [(block.name, block.successors) for block in first.blocks] == [
        ("bb.0", (2, 1)),
        ("bb.3", (2,)),
        ("bb.7", ()),
    ]
    load, _, move, _, add, asm, _, _, store, _ = first.instructions()
    assert (load.line, load.memory[0][:6], load.memory[0].ordered) == (
        22,
        (True, False, 1, "%ir.out", 4, 4),
        True,
    )
    assert store.memory[0].space == memory.LDS
    assert [registers.describe(each.defs) for each in (move, add, asm)] == ["v4", "v5", "v6"]
    assert add.bundled and not move.bundled


def test_the_writer_changes_only_what_the_pass_changes():
    source = formats.parse(TYPED)
    assert formats.write(source, source.functions) == TYPED
    kept = [line for line in inserted(TYPED).split("\n") if not line.strip().startswith("S_WAITCNT")]
    assert kept == TYPED.split("\n") != inserted(TYPED).split("\n")


@pytest.mark.parametrize(
    "change",
    [lambda text: text.replace("\n", "\r\n"), lambda text: text.replace("\n", " \t\n"), "\ufeff{}".format],
)
def test_as_people_save_it(change, tmp_path):
    def waits(source):
        results = [engine.insert(each, LLVM22).function for each in source.functions]
        return [(each.line, each.text) for function in results for each in function.instructions()]

    (tmp_path / "ü.mir").write_bytes(change(TYPED).encode())
    assert waits(formats.read(tmp_path / "ü.mir")) == waits(formats.parse(TYPED))


@pytest.mark.parametrize(
    ("mcpu", "text", "counts"),
    [
        ("gfx942", "S_WAITCNT .Vmcnt_17_Lgkmcnt_0", {Counter.LOAD: 17, Counter.DS: 0}),
        ("gfx1100", "S_WAITCNT_soft .Expcnt_1", {Counter.EXP: 1}),
        ("gfx1100", "S_WAITCNT .AllOff", {}),
        ("gfx1200", "S_WAIT_LOADCNT_DSCNT .Dscnt_2", {Counter.DS: 2}),
        ("gfx1200", "S_WAITCNT_DEPCTR .VaVdst_1_SaSdst_0", {Counter.VA_VDST: 1}),
    ],
)
def test_waits_spelt_by_name(mcpu, text, counts):
    function = kernel(text, mcpu)
    assert function.blocks[0].instructions[0].counts(function.target) == counts


def test_waits_are_written_as_the_file_spells_them():
    read = "$vgpr4 = DS_READ_B32_gfx9 $vgpr5, 0, 0, implicit $exec"
    body = "\n".join([read, LOAD, "S_WAITCNT_soft .Lgkmcnt_0", USE, LOAD, USE, "S_ENDPGM 0"])
    waits = [line.strip() for line in inserted(mir(body, "gfx942")).split("\n") if "S_WAITCNT" in line]
    assert waits == ["S_WAITCNT .Vmcnt_0_Lgkmcnt_0", "S_WAITCNT .Vmcnt_0"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("%0:vgpr_32 = V_MOV_B32_e32 0, implicit $exec", "-stop-before=si-insert-waitcnts"),
        ("$vgpr0 = COPY %1", "virtual register"),
        ("S_BRANCH %bb.9", "unknown block %bb.9"),
        ("successors: %bb.9", "unknown block %bb.9"),
        ("$VGPR1 = V_MOV_B32_e32 0", "unknown register $VGPR1"),
        ("$vgpr9999 = V_MOV_B32_e32 0", "unknown register"),
        ("$vgpr0 = GLOBAL_LOAD_DWORD $vgpr2_vgpr3, implicit $exec", "takes 4 operands, but has 2"),
        (f"{LOAD} :: (load (s32) from", "cannot read the memory operand"),
        ("S_WAITCNT .Dscnt_0", "has no field Dscnt"),
        ("S_WAITCNT .Lgkmcnt_16", "goes up to 15"),
        ("S_WAITCNT vmcnt", "needs an integer"),
        ("BUNDLE {", "not closed"),
        ("bb.0:", "defined twice"),
        (f"bb.{'9' * 5000}:", "too many digits"),
    ],
)
def test_bad_lines(line, cause):
    with pytest.raises(InputError) as caught:
        kernel(f"S_NOP 0\n{line}", "gfx942")
    assert caught.value.line == 9 and cause in caught.value.cause


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("x: " + "[" * 40 + "]" * 40, "nested more than 32 deep"),
        ("x: " + "[" * 100_000 + "]" * 100_000, "nest"),
        ("a: &a [x, x]\nb: [*a, *a]", "MIR has no aliases"),
        ("x: [", "bad YAML"),
    ],
    ids=["deep", "deeper", "aliases", "open"],
)
def test_bad_yaml(header, cause):
    with pytest.raises(InputError, match=cause):
        formats.parse(mir("S_ENDPGM 0").replace("name: f\n", f"name: f\n{header}\n"))


def test_the_target_is_never_guessed():
    text = mir("S_ENDPGM 0")
    with pytest.raises(InputError, match="no target for 'f'"):
        formats.parse(text.partition("\n")[2])
    with pytest.raises(InputError, match=r"several targets \(gfx942, gfx1200\)"):
        formats.parse("# RUN: llc -mcpu=gfx942\n" + text)


def test_what_llc_printed_is_refused_wherever_it_is_cut():
    text = formats.read(COMPILED).text
    for end in range(0, text.rindex("S_ENDPGM") + len("S_ENDPGM"), 97):
        with pytest.raises(InputError):
            formats.parse(text[:end], "k.mir")


def test_every_example_reads_back_with_its_waits():
    for path in sorted(EXAMPLES.glob("*.mir")):
        source = formats.read(path)
        results = [engine.insert(each, LLVM22).function for each in source.functions]
        again = formats.parse(formats.write(source, results)).functions
        assert [[each.text for each in function.instructions()] for function in again] == [
            [each.text for each in function.instructions()] for function in results
        ]
