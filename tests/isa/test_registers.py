import pytest

from waitlab.isa import registers


def test_a_tuple_is_the_union_of_its_registers_and_a_register_of_its_halves():
    units = registers.units
    assert units("vgpr2_vgpr3") == units("vgpr2") | units("vgpr3")
    assert units("vgpr2") == units("vgpr2_lo16") | units("vgpr2_hi16")
    assert units("vcc") == units("vcc_lo") | units("vcc_hi") == registers.VCC
    assert registers.whole(units("vgpr2_hi16")) == units("vgpr2")


def test_different_registers_never_overlap():
    names = [
        "scc",
        "vcc_lo",
        "vcc_hi",
        "exec",
        "m0",
        "ttmp15",
        "sgpr0",
        "sgpr105",
        "vgpr0",
        "vgpr1023",
        "agpr0",
    ]
    masks = [registers.units(name) for name in names]
    assert all(masks) and sum(masks).bit_count() == sum(mask.bit_count() for mask in masks)


@pytest.mark.parametrize("name", ["vgpr1024", "agpr256", "sgpr106", "rax", "vgpr0_", ""])
def test_registers_that_do_not_exist(name):
    with pytest.raises(KeyError):
        registers.units(name)


def test_masks_are_described_as_assembly_spells_them():
    mask = (
        registers.units("vgpr4_vgpr5_vgpr6_vgpr7") | registers.units("sgpr2") | registers.units("agpr1_lo16")
    )
    assert registers.describe(mask) == "s2, v[4:7], a1"
    assert registers.describe(registers.units("vgpr254_vgpr255_vgpr256")) == "v[254:256]"
    assert registers.describe(registers.vgprs_from(96)) == "v[96:1023]"
    assert registers.describe(registers.VECTOR) == "v[0:1023], a[0:255]"
