import pytest

from waitlab import isa
from waitlab.errors import WaitlabError
from waitlab.isa import Counter, mnemonics
from waitlab.isa.families import FAMILIES, GENERIC


def test_flags_come_from_the_descriptor_and_not_from_the_name():
    assert isa.opcode("GLOBAL_LOAD_LDS_DWORD").lds_dma
    assert not isa.opcode("V_ACCVGPR_READ_B32_e64").matrix
    assert isa.opcode("V_MFMA_F32_16X16X16F16_e64").matrix
    assert not isa.opcode("DS_READ_B33").known


def test_targets_have_their_own_counters():
    assert isa.target("gfx942").limits[Counter.DS] == 15
    assert Counter.X in isa.target("gfx1250").limits and Counter.X not in isa.target("gfx1201").limits
    assert isa.target("gfx1100").wave32 and not isa.target("gfx1100", "+wavefrontsize64").wave32
    with pytest.raises(WaitlabError, match="unsupported target 'gfx803'"):
        isa.target("gfx803")


def test_an_older_name_means_the_same_opcode_only_where_that_exists():
    assert mnemonics.forms("global_load_dword", 12)[0].opcode == "GLOBAL_LOAD_DWORD"
    assert mnemonics.forms("s_wait_loadcnt", 9) == ()
    assert mnemonics.forms("s_frobnicate", 9) is None


def test_every_processor_has_a_number_in_elf_headers():
    assert set(isa.processors()) <= {mnemonics.elf_processor(number) for number in range(256)}
    assert mnemonics.elf_processor(0x3F) == "gfx90a"


def test_each_family_has_a_processor_and_each_generic_target_is_of_its_members_generation():
    assert {isa.target(name).family.name for name in isa.all_processors()} == {each.name for each in FAMILIES}
    for generic, members in GENERIC.items():
        assert {isa.target(name).generation for name in members} == {isa.target(generic).generation}


def test_a_version_with_no_table_has_the_opcodes_and_processors_of_the_one_before():
    assert isa.processors(23) == isa.processors(22) != isa.processors(24) == isa.processors(25)
    name = "S_PREFETCH_DATA"
    assert isa.opcode(name, 23) is isa.opcode(name, 22) is not isa.opcode(name, 24) is isa.opcode(name, 25)
