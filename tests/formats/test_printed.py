"""The fast way of reading MIR against the general one."""

import pickle
import re
from dataclasses import replace
from random import Random

import pytest

from tests.support import kernel, mir
from waitlab import bundled, formats, parity
from waitlab.errors import InputError
from waitlab.formats.mir import accesses, printed
from waitlab.isa import registers

COMPILED = sorted(bundled.CORPUS.glob("*/*.xz"), key=lambda path: path.stat().st_size)[:300:20]
SLOT = "  - { id: 0, name: '', type: spill-slot, offset: 0, size: 4, \n      stack-id: default }\n"
LINES = """\
renamable $vgpr0, dead $sgpr4 = nsw V_ADD_CO_U32_e64 -1, killed $vgpr1, 0, implicit $exec
$vgpr0 = V_ADD_CO_U32_e32 $sgpr6, $vgpr1, implicit-def dead $vcc, implicit $exec, debug-location !7
$vgpr4 = DS_READ_B32 $vgpr5, 0, 1, implicit $m0, implicit $exec :: (load (s32) from %ir.a + 4, addrspace 3)
$vgpr4 = SCRATCH_LOAD_DWORD_ST 8, 0, implicit-def $vgpr4_vgpr5 :: (load (s32) from %stack.1, addrspace 5)
$sgpr0 = S_LOAD_DWORD_IMM $sgpr2_sgpr3, 0, 0 :: (invariant load (s32) from %ir.b, align 4, addrspace 4)
S_NOP 0""".splitlines()
SLIPS = [*" ,=:;${}()%\"'x0", "", ", ", " = ", " :: ", ", implicit", "/* c */", "def ", "undef ", " ; (c)"]


def contents(text):
    try:
        functions = formats.parse(text).functions
    except InputError as error:
        return str(error)
    return [
        (
            *(each.opcode.name, each.text, each.line, each.defs, each.uses, each.bundled),
            *(each.results, each.operand_count, each.named("gds"), [access[:-1] for access in each.memory]),
            each.operands,  # last, so that the rest is asked before they are made
        )
        for function in functions
        for each in function.instructions()
    ]


def assert_both_ways_agree(texts, monkeypatch):
    fast = list(map(contents, texts))
    monkeypatch.setattr(printed, "read_run", lambda lines, *_: next(lines, None))
    monkeypatch.setattr(accesses, "_PLAIN_POINTER", re.compile("(?!)"))
    for text, expected in zip(texts, fast, strict=True):
        assert contents(text) == expected, text[-600:]
    return fast


def test_compiled_and_random_code(monkeypatch):
    texts = [formats.read(path).text for path in COMPILED] + [text for _, text in parity.random_files(200, 3)]
    assert not any(isinstance(read, str) for read in assert_both_ways_agree(texts, monkeypatch))


def test_lines_with_a_slip_of_the_hand(monkeypatch):
    random, texts = Random(5), []
    for _ in range(3000):
        line = random.choice(LINES)
        at = random.randrange(len(line) + 1)
        slipped = line[:at] + random.choice(SLIPS) + line[at + random.choice([0, 0, 1, 4, 200]) :]
        texts.append(mir(f"{line}\n{slipped}\nS_ENDPGM 0", random.choice(["gfx1030", "gfx942"])))
    refused = sum(isinstance(read, str) for read in assert_both_ways_agree(texts, monkeypatch))
    assert 500 < refused < 2500


@pytest.mark.parametrize("copy", [lambda each: pickle.loads(pickle.dumps(each)), replace])
def test_operands_that_were_never_asked_for_are_copied(copy):
    instruction = copy(next(kernel(LINES[1], "gfx1030").instructions()))
    assert [each.register for each in instruction.operands] == ["vgpr0", "sgpr6", "vgpr1", "vcc_lo", "exec"]
    assert registers.describe(instruction.results) == "v0"


def test_stack_slots_keep_their_lines():
    text = mir("S_ENDPGM 0").replace("name: f\n", f"name: f\nstack:\n{SLOT * 3}")
    (function,) = formats.parse(text).functions
    assert function.is_entry and function.blocks[0].instructions[0].line == 15
    with pytest.raises(InputError, match="bad YAML") as caught:
        formats.parse(text.replace("machineFunctionInfo:", "machineFunctionInfo: a: b"))
    assert caught.value.line == 11
    with pytest.raises(InputError, match="bad YAML"):
        formats.parse(text.replace("default }", "default", 1))


@pytest.mark.parametrize("ending", ["", "\n"])
def test_a_run_line_may_come_last(ending):
    run, _, rest = mir("S_ENDPGM 0", "gfx90a").partition("\n")
    assert formats.parse(rest + run + ending).functions[0].target.name == "gfx90a"


def test_metadata_about_address_spaces_gives_a_pointer_none():
    ir = "--- |\n  define void @f(ptr addrspace(1) %a, ptr addrspace(3) %b) { ret void }\n"
    ir += "  !0 = !{i32 5, i32 6}\n"
    load = "$vgpr0 = FLAT_LOAD_DWORD $vgpr2_vgpr3, 0, 0 :: (load (s32) from %ir.{}, !noalias.addrspace !0)\n"
    (function,) = formats.parse(ir + mir(load.format("a") + load.format("b"))).functions
    assert [each.memory[0].space for each in function.instructions()] == [1, 3]
