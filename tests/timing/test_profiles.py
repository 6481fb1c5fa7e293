import pickle

import pytest

from tests.timing.programs import LOAD, MFMA, READ, cycles, program, vm
from waitlab import isa, timing
from waitlab.errors import WaitlabError


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "mine.toml").write_bytes(text.encode(encoding))
        return timing.load_profile(str(tmp_path / "mine.toml"))

    return load


@pytest.mark.parametrize("name", timing.PROFILES)
def test_every_figure_is_marked_measured_documented_or_guessed(name):
    for mcpu in isa.processors():
        for key, figure in timing.load_profile(name).figures(mcpu).items():
            assert figure.basis, (mcpu, key)


def test_no_figure_falls_from_low_to_high():
    for mcpu in isa.processors():
        low, typical, high = (timing.load_profile(name).figures(mcpu) for name in timing.PROFILES)
        for key in typical:
            values = [each[key].value for each in (low, typical, high)]
            for row in zip(*values, strict=True) if isinstance(values[0], tuple) else [values]:
                assert list(row) == sorted(row), (mcpu, key)


def test_a_file_replaces_only_what_it_names(load):
    mine = load('extends = "high"\n[gfx942]\nvmem_load_latency = { value = 700, source = "my GPU" }')
    high = timing.load_profile("high")
    assert mine.name == "mine.toml"
    assert mine.figures("gfx942") == high.figures("gfx942") | {"vmem_load_latency": (700, "my GPU")}
    assert mine.figures("gfx950") == high.figures("gfx950")
    assert (
        timing.model(program([LOAD, vm(0)], mcpu="gfx942"), mine).stalls.popitem()[1] == 700 + 700 - 4
    )  # a first touch


def test_the_most_specific_section_wins_and_a_file_wins_over_its_base(load):
    mine = load("[gfx942]\nwait = 4\n[cdna3]\nwait = 3\n[gfx12]\nwait = 2\n[all]\nwait = 9")
    targets = ["gfx942", "gfx9-4-generic", "gfx1250", "gfx900"]
    assert [mine.figures(name)["wait"].value for name in targets] == [4, 3, 2, 9]


def test_matrix_rates_and_capacities_can_be_replaced(load):
    mine = load("[gfx942.matrix]\n16x16x16f16 = 100\n[all.capacity]\nds = 1")
    assert timing.model(program([MFMA, MFMA], mcpu="gfx942"), mine, waves=1).cycles == 104
    assert timing.model(program([READ, READ], mcpu="gfx942"), mine, waves=1).cycles // 1 == 36
    assert cycles(program([READ, READ], mcpu="gfx942")) == 2


def test_the_digest_follows_the_figures_and_not_the_spelling(load):
    plain = load("[all]\nwait = 2\n")
    assert load("\ufeff# mine\r\n[all]\r\nwait = 2.0\r\n") == plain
    assert load("[all]\nwait = 3\n").digest != plain.digest
    assert len({timing.load_profile(name).digest for name in timing.PROFILES}) == 3


def test_a_profile_can_be_sent_to_another_process(load):
    mine = load("[all]\nwait = 2")
    copy = pickle.loads(pickle.dumps(mine))
    assert {mine: 1}[copy] == 1
    assert copy.figures("gfx942") == mine.figures("gfx942")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[all]\nsmem_latncy = 3", r"\[all\]: unknown key 'smem_latncy' \(did you mean 'smem_latency'\?\)"),
        ("[GFX942]\nwait = 3", r"unknown section 'GFX942' \(did you mean 'gfx942'\?\)"),
        ("# nothing yet", "the file is empty"),
        ("wait = 3", r"'wait' belongs in a section"),
        ("extend = 'low'", r"did you mean 'extends'"),
        ("extends = 'hihg'", r"extends: unknown profile 'hihg'"),
        ("[all]\nextends = 'low'", r"'extends' belongs at the top"),
        ("[all]\nwait = '3'", r"\[all\] wait must be a number of clocks from 0 to 1000000, not '3'"),
        ("[all]\nwait = -1", "must be a number of clocks"),
        ("[all]\nwait = nan", "must be a number of clocks"),
        ("[all]\nwait = true", "must be a number of clocks"),
        ("[all]\nwait = 1,5", "line 2"),
        ("[all]\nwait = { vaule = 3 }", "must hold 'value'"),
        ("[all]\nlds_interval = [1, 2]", "one number, or three"),
        ("[all]\nmatrix_overlap = 1", "true or false"),
        ("[all]\nmatrix = 16", r"write \[all.matrix\]"),
        ("[all.matrix]\n16X61 = 16", "no matrix opcode has '16X61'"),
        ("[all.capacity]\nlgkm = 8", "unknown counter 'lgkm'"),
        ("[all.capacity]\nds = 0", "whole number from 1"),
    ],
)
def test_a_fault_in_a_file_is_named(load, text, message):
    with pytest.raises(WaitlabError, match=f"mine.toml: .*{message}"):
        load(text)


def test_a_profile_that_cannot_be_read(load):
    with pytest.raises(WaitlabError, match=r"unknown latency profile 'typcial' \(did you mean 'typical'"):
        timing.load_profile("typcial")
    with pytest.raises(WaitlabError, match=r"missing.toml: No such file"):
        timing.load_profile("missing.toml")
    with pytest.raises(WaitlabError, match=r"mine.toml: 'utf-8' codec"):
        load("[all]", "utf-16")
