"""What a finding says, and that one cause gives one."""

import json

import pytest

from tests.verifier.cases import build, hazards
from waitlab.verifier import check

BRANCH = "S_CBRANCH_SCC1 %bb.{}, implicit $scc"


def test_a_hazard_as_json_and_as_a_diagnostic():
    report = check(
        build(f"bb.0:; load vgpr4; load vgpr5; {BRANCH.format(2)}; bb.1:; S_NOP 0; bb.2:; read vgpr4")
    )
    assert json.loads(json.dumps(report.to_dict())) == {
        "file": "<text>",
        "kernel": "f",
        "target": "gfx1200",
        "verdict": "hazard",
        "hazards": [
            {
                "kind": "read",
                "rule": "pending-result",
                "message": "v4 is read while the load at line 8 may still write it; it needs loadcnt(1)",
                "line": 14,
                "producer_line": 8,
                "register": "v4",
                "counter": "loadcnt",
                "needed": 1,
                "path": ["bb.0", "bb.2"],
            }
        ],
        "warnings": [],
        "unchecked": [],
    }
    assert str(report).splitlines() == [
        f"<text>:14: error: {report.hazards[0].message} [pending-result]",
        "     14 | $vgpr99 = V_MOV_B32_e32 $vgpr4, implicit $exec",
        "<text>:8: note: issued here",
        "      8 | $vgpr4 = GLOBAL_LOAD_DWORD $vgpr100_vgpr101, 0, 0, implicit $exec",
        "<text>:14: note: path bb.0 -> bb.2",
        "<text>: f on gfx1200: hazard",
    ]


def test_the_path_shows_a_back_edge():
    (hazard,) = check(build(f"bb.0:; bb.1:; read vgpr0; load vgpr0; {BRANCH.format(1)}; bb.2:")).hazards
    assert hazard.path == ("bb.1", "bb.1")


def test_the_finding_is_where_one_wait_mends_all():
    function = build(f"bb.0:; bb.1:; read vgpr0; lds vgpr0; write vgpr0; {BRANCH.format(1)}; bb.2:")
    assert [(hazard.kind, hazard.path) for hazard in check(function).hazards] == [("overwrite", ("bb.1",))]


def test_the_needed_count_holds_on_the_worst_path_even_if_it_is_longer():
    code = (
        f"bb.0:; load vgpr0; {BRANCH.format(3)}; bb.1:; S_NOP 0; bb.2:; S_BRANCH %bb.4;"
        "bb.3:; load vgpr1; bb.4:; S_WAIT_LOADCNT 1; read vgpr0"
    )
    (hazard,) = check(build(code)).hazards
    assert (hazard.needed, hazard.path) == (0, ("bb.0", "bb.1", "bb.2", "bb.4"))


@pytest.mark.parametrize(
    "code",
    [
        "load vgpr0; read vgpr0; read vgpr0; write vgpr0",
        "load vgpr0; load vgpr1; load vgpr2; read vgpr0; read vgpr1; read vgpr2",
        "flat vgpr0; read vgpr0; read vgpr0",
        f"bb.0:; bb.1:; write vgpr0; lds vgpr0; lds vgpr1; read vgpr0; {BRANCH.format(1)}; bb.2:",
        f"bb.0:; bb.1:; read vgpr0; lds vgpr0; lds vgpr1; read vgpr1; {BRANCH.format(1)}; bb.2:",
        f"bb.0:; load vgpr0; load vgpr1; {BRANCH.format(2)}; bb.1:; read vgpr0; S_ENDPGM 0;bb.2:; read vgpr1",
        f"bb.0:; {BRANCH.format(2)}; bb.1:; load vgpr0; S_BRANCH %bb.3; bb.2:; load vgpr0; bb.3:; read vgpr0",
    ],
)
def test_one_missing_wait_is_one_finding(code):
    assert len(hazards(code)) == 1


@pytest.mark.parametrize(
    "code",
    [
        "load vgpr0; read vgpr0; load vgpr1; read vgpr1",
        "load vgpr0; read vgpr0; load vgpr1; read vgpr0; read vgpr1",
        "load vgpr0; lds vgpr1; read vgpr0; read vgpr1",
        f"bb.0:; bb.1:; read vgpr0; lds vgpr1; read vgpr1; lds vgpr0; {BRANCH.format(1)}; bb.2:",
        "lds vgpr0; lds vgpr1; S_WAIT_DSCNT 2; read vgpr0; S_WAIT_DSCNT 1; read vgpr1",
    ],
)
def test_two_faults_are_two_findings(code):
    assert len(hazards(code)) == 2
