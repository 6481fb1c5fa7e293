"""LDS that waves share: proved overlap is a hazard, unknown overlap is one warning, and none is nothing."""

import random

import pytest

from tests.verifier.cases import assembled, summary
from waitlab.verifier import check, explain_waits

READ = "ds_read_b32 v20, v{} offset:{}".format
WRITE = "ds_write_b32 v{}, v21 offset:{}".format
COPY = "s_mov_b32 m0, {}; buffer_load_dword v6, s[8:11], 0 offen lds".format
OWN_SLOT = "v_lshlrev_b32 v2, 2, v0"
OWN_TILE = "v_readfirstlane_b32 s0, v0; s_lshl_b32 s0, s0, 2"
LOADED = "global_load_dword v2, v[10:11], off; s_waitcnt vmcnt(0)"
SOME_LANES, ALL_LANES = "s_and_saveexec_b64 s[0:1], vcc", "s_or_b64 exec, exec, s[0:1]"
LOOP = "s_cbranch_vccz again"
STAGGER = "s_cbranch_vccz past; s_barrier; past:"
DRAIN = "s_waitcnt lgkmcnt(0)"


def outcome(code, mcpu="gfx950", workgroup_size=256):
    report = check(assembled(code, mcpu, workgroup_size))
    assert len(report.hazards + report.warnings + report.unchecked) <= 1
    return "hazard" if report.hazards else "warning" if report.warnings else report.verdict


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (f"{READ(2, 0)}; s_barrier; {WRITE(2, 0)}", "hazard"),
        (f"{READ(2, 0)}; s_barrier; {WRITE(2, 1024)}", "safe"),
        (f"{READ(2, 0)}; s_barrier; {WRITE(3, 0)}; {WRITE(4, 0)}", "warning"),
        (f"{READ(2, 0)}; {DRAIN}; s_barrier; {WRITE(2, 0)}", "safe"),
        (f"{READ(2, 0)}; s_barrier; {DRAIN}; {WRITE(2, 0)}", "hazard"),
        (f"{READ(2, 0)}; s_barrier; {DRAIN}; s_barrier; {WRITE(2, 0)}", "safe"),
        (f"{READ(2, 0)}; s_barrier; {READ(2, 0)}", "safe"),
        (f"{WRITE(2, 0)}; s_barrier; {READ(2, 0)}", "hazard"),
        (f"{WRITE(2, 0)}; s_barrier; {READ(2, 64)}", "safe"),
        ("ds_add_u32 v2, v3; s_barrier; ds_add_u32 v2, v3", "safe"),
        (f"{READ(2, 64)}; v_add_u32 v2, 60, v2; s_barrier; {WRITE(2, 4)}", "hazard"),
        (
            "ds_read2st64_b64 v[20:23], v2 offset0:1 offset1:3; s_barrier; ds_write_b8 v2, v9 offset:1543",
            "hazard",
        ),
        (
            "ds_read2st64_b64 v[20:23], v2 offset0:1 offset1:3; s_barrier; ds_write_b8 v2, v9 offset:1544",
            "safe",
        ),
        (f"{LOADED}; {READ(2, 0)}; s_barrier; {WRITE(2, 1024)}", "warning"),
        (f"{LOADED}; v_and_b32 v2, 0x3fc, v2; {READ(2, 0)}; s_barrier; {WRITE(2, 1024)}", "safe"),
        # Addresses that are computed from the work-item ID.
        (f"{OWN_SLOT}; {READ(2, 0)}; s_barrier; {WRITE(2, 0)}", "safe"),
        (f"{OWN_SLOT}; {READ(2, 0)}; s_barrier; {WRITE(2, 4)}", "hazard"),
        (f"{OWN_SLOT}; {READ(2, 0)}; s_barrier; {WRITE(2, 1020)}", "hazard"),
        (f"{OWN_SLOT}; {READ(2, 0)}; s_barrier; {WRITE(2, 1024)}", "safe"),
        (f"{OWN_SLOT}; v_xor_b32 v3, 0x100, v2; {READ(3, 0)}; s_barrier; {WRITE(2, 0)}", "hazard"),
        (f"{OWN_SLOT}; v_xor_b32 v3, 0x10, v2; {READ(3, 0)}; s_barrier; {WRITE(2, 0)}", "safe"),
        (f"v_bfe_u32 v2, v0, 10, 10; {READ(2, 0)}; s_barrier; {WRITE(2, 0)}", "warning"),
        # Lanes that are off prove nothing, and keep what they held.
        (
            f"{SOME_LANES}; {READ(2, 0)}; {ALL_LANES}; s_barrier; {WRITE(2, 0)}",
            "warning",
        ),
        (
            f"{SOME_LANES}; {ALL_LANES}; {READ(2, 0)}; s_barrier; {WRITE(2, 0)}",
            "hazard",
        ),
        (
            f"{READ(2, 0)}; {SOME_LANES}; v_add_u32 v2, 64, v2; {ALL_LANES};s_barrier; {WRITE(2, 0)}",
            "warning",
        ),
        # Loops.
        (
            f"again: {WRITE(2, 0)}; {DRAIN}; s_barrier; {READ(2, 0)}; s_barrier; {LOOP}",
            "hazard",
        ),
        (
            f"again: {WRITE(2, 0)}; {DRAIN}; s_barrier; {READ(2, 0)}; {DRAIN}; s_barrier; {LOOP}",
            "safe",
        ),
        (
            f"again: {WRITE(2, 64)}; {DRAIN}; s_barrier; {READ(2, 0)}; s_barrier; v_sub_u32 v2, v2, 64;"
            f"{LOOP}",
            "warning",
        ),
        # Waves that run a barrier apart.
        (
            f"{STAGGER} {READ(2, 0)}; s_barrier; {DRAIN}; s_barrier; {WRITE(2, 0)}",
            "warning",
        ),
        # Copies.
        (f"{COPY(0)}; {COPY(0x400)}; s_waitcnt vmcnt(1); s_barrier; v_mov_b32 v2, 0; {READ(2, 252)}", "safe"),
        (f"{COPY(0x400)}; s_barrier; s_waitcnt vmcnt(0); v_mov_b32 v2, 0x400; {READ(2, 252)}", "hazard"),
        (f"{COPY(0x400)}; s_barrier; v_mov_b32 v2, 0x400; {READ(2, 256)}", "safe"),
        (f"{COPY('s4')}; v_mov_b32 v2, s4; {READ(2, 16)}", "hazard"),
        (f"{COPY('s4')}; s_barrier; v_mov_b32 v2, s5; {READ(2, 16)}", "warning"),
        (f"{OWN_SLOT}; {OWN_TILE}; {COPY('s0')}; s_barrier; s_waitcnt vmcnt(0); {READ(2, 0)}", "safe"),
        (f"{OWN_SLOT}; {OWN_TILE}; {COPY('s0')}; s_barrier; s_waitcnt vmcnt(0); {READ(2, 256)}", "hazard"),
        (f"v_mov_b32 v2, 16; {READ(2, 0)}; s_barrier; {COPY(0)}", "hazard"),
    ],
)
def test_overlap(code, expected):
    assert outcome(code) == expected


@pytest.mark.parametrize(
    ("size", "offset", "expected"),
    [(64, 4, "safe"), (None, 4, "hazard"), (None, 1024, "warning"), (None, 4096, "safe")],
)
def test_the_size_of_the_workgroup_counts(size, offset, expected):
    assert (
        outcome(f"{OWN_SLOT}; {READ(2, 0)}; s_barrier; {WRITE(2, offset)}", workgroup_size=size) == expected
    )


@pytest.mark.parametrize(
    ("before", "between", "expected"),
    [("s_wait_asynccnt 0", "s_nop 0", "safe"), ("s_nop 0", "s_wait_asynccnt 0", "hazard")],
)
def test_a_split_barrier_needs_the_wait_before_its_signal(before, between, expected):
    code = f"global_load_async_to_lds_b128 v2, v[4:5], off; {before}; s_barrier_signal -1; {between}"
    assert outcome(f"{code}; s_barrier_wait -1; ds_load_b32 v9, v2 offset:12", "gfx1250") == expected


def test_the_warning_names_both_accesses_and_the_barrier():
    report = check(assembled(f"{READ(2, 0)}; s_barrier; {WRITE(3, 0)}", "gfx942"))
    (warning,) = report.warnings
    assert (warning.producer_line, warning.line, warning.to_dict()["other_access_line"]) == (1, 2, 3)
    assert summary([warning]) == ["barrier lgkmcnt(0)"] and WRITE(3, 0) in str(report)


def test_a_report_counts_what_more_is_in_flight_at_barriers():
    tight, loose = (
        check(
            assembled(
                f"{READ(2, 0)}; {READ(2, 4)}; {READ(2, 8)}; s_waitcnt lgkmcnt({n}); s_barrier", "gfx942"
            )
        )
        for n in (1, 3)
    )
    assert tight.at_barriers == {5: {3}}
    assert (loose.more_at_barriers(tight), tight.more_at_barriers(loose)) == (2, 0)


def test_a_wait_that_prevents_a_race_is_explained_by_its_barrier():
    code = f"{READ(2, 0)}; {READ(2, 64)}; {DRAIN}; s_barrier; {WRITE(2, 0)}"
    (use,) = explain_waits(assembled(code, "gfx942"))
    assert (use.loosest, use.consumer.text) == (1, "s_barrier")


STEPS = {
    "v_add_u32 v{r}, {n}, v{r}": lambda x, n: x + n,
    "v_xor_b32 v{r}, {n}, v{r}": lambda x, n: x ^ n,
    "v_or_b32 v{r}, {n}, v{r}": lambda x, n: x | n,
    "v_and_b32 v{r}, {n}, v{r}": lambda x, n: x & n,
    "v_lshl_add_u32 v{r}, v{r}, 1, 0": lambda x, _: 2 * x,
    "v_mad_u32_u24 v{r}, v{r}, 3, 8": lambda x, _: 3 * x + 8,
    "v_lshrrev_b32 v{r}, 1, v{r}": lambda x, _: x >> 1,
}


@pytest.mark.parametrize("is_known", [True, False], ids=["from the ID", "from a load"])
def test_random_addresses_against_every_pair_of_work_items(is_known):
    outcomes = set()
    for seed in range(150):
        rng = random.Random(seed)
        start = list(range(128)) if is_known else [rng.randrange(256) for _ in range(128)]
        lines = ["v_mov_b32 v2, v0" if is_known else f"{LOADED}; v_and_b32 v2, 255, v2", "v_mov_b32 v3, v2"]
        addresses = {2: start, 3: start}
        for _ in range(rng.randrange(6)):
            register, text, number = (
                rng.choice([2, 3]),
                rng.choice(list(STEPS)),
                rng.choice([4, 64, 252, 1024]),
            )
            lines.append(text.format(r=register, n=number))
            addresses[register] = [STEPS[text](each, number) for each in addresses[register]]
        offset = rng.choice([0, 128, 512])
        reads, writes = (
            [
                {at + shift + byte for at in addresses[r][wave : wave + 64] for byte in range(4)}
                for wave in (0, 64)
            ]
            for r, shift in ((2, 0), (3, offset))
        )
        races = bool(reads[0] & writes[1] or reads[1] & writes[0])
        found = outcome("; ".join([*lines, READ(2, 0), "s_barrier", WRITE(3, offset)]), workgroup_size=128)
        assert found in ("hazard" if races else "safe", "warning"), seed
        outcomes.add(found)
    assert outcomes >= ({"hazard", "safe"} if is_known else {"warning", "safe"})
