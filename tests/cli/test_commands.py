import json
import lzma
import os
import subprocess
import sys

import pytest

from tests.support import EXAMPLES, mir
from waitlab.cli import main
from waitlab.policies import BUILTIN

LOOP = EXAMPLES / "ds_relax_16x8.mir"
AS_PROPOSED = ("--without", "ds_flush", "--set", "ds_relax.form=stage2")
POLICY_FILE = """
from __future__ import annotations
from dataclasses import dataclass
import waitlab as wl

@dataclass(frozen=True)
class Slacken(wl.Policy):
    by: int = wl.parameter(1, "How much to add")

    def adjust(self, request):
        return {counter: count + self.by for counter, count in request.counts.items()}
"""


@pytest.fixture
def run(capsys):
    def call(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return call


def counts(text):
    return [int(line.split()[1]) for line in text.splitlines() if line.strip().startswith("S_WAIT_DSCNT")]


def test_insert_adds_waits_and_changes_nothing_else(run):
    status, out, err = run("insert", LOOP)
    assert (status, counts(out), err) == (0, [0, 12, 8, 4, 0], "")
    assert [
        line for line in out.splitlines() if not line.startswith("    S_WAIT_")
    ] == LOOP.read_text().splitlines()


def test_insert_names_a_hazard_and_still_succeeds(run, tmp_path):
    status, out, err = run("insert", LOOP, *AS_PROPOSED, "-o", tmp_path / "out.mir.xz")
    assert (status, out) == (0, "")
    assert "hazard" in err
    assert counts(lzma.decompress((tmp_path / "out.mir.xz").read_bytes()).decode()) == [12, 8, 4, 0, 12, 8, 0]


def test_base_and_set_reach_the_candidate(run):
    _, out, _ = run("insert", LOOP, "--without", "ds_flush", "--base", "ds_relax.min_gain=5")
    assert counts(out) == [0, 12, 4, 0]
    _, out, _ = run(
        "insert", LOOP, "--without", "ds_flush", "--base", "ds_relax.min_gain=13", "--policy", "ds_relax"
    )
    assert counts(out) == [0]


def test_a_pipe_from_llc_and_a_feature_that_starts_with_a_dash():
    command = [sys.executable, "-m", "waitlab", "insert", "-", "--mattr", "-xnack"]
    done = subprocess.run(command, input=LOOP.read_text(), capture_output=True, text=True, check=True)
    assert counts(done.stdout) == [0, 12, 8, 4, 0]


def test_a_policy_from_a_file(run, tmp_path):
    (tmp_path / "mine.py").write_text(POLICY_FILE)
    status, out, err = run(
        "insert", LOOP, "--set", "slacken.by=2", "--policy", f"{tmp_path / 'mine.py'}:Slacken"
    )
    assert (status, counts(out)[1]) == (0, 14)
    assert "hazard" in err


def test_verify_says_when_the_hazards_are_those_of_code_with_no_waits_yet(run, tmp_path):
    status, _, err = run("verify", LOOP)
    assert status == 1 and err.count("'tile_loop' has not had its waits yet; `waitlab insert`") == 1
    run("insert", LOOP, *AS_PROPOSED, "-o", tmp_path / "racy.mir")
    assert run("verify", tmp_path / "racy.mir")[::2] == (1, "")


def test_verify_exit_codes_and_json(run, tmp_path):
    safe, racy, opaque = (tmp_path / f"{name}.mir" for name in ("safe", "racy", "opaque"))
    run("insert", LOOP, "-o", safe)
    run("insert", LOOP, *AS_PROPOSED, "-o", racy)
    opaque.write_text(mir("S_NO_SUCH_THING\nS_ENDPGM 0"))
    assert [run("verify", *paths)[0] for paths in ([safe], [racy], [opaque], [racy, opaque])] == [0, 1, 3, 1]
    (report,) = json.loads(run("verify", racy, "--format", "json")[1])
    assert report.keys() >= {"file", "kernel", "target", "verdict", "hazards", "warnings"}
    assert report["hazards"][0].keys() >= {
        "kind",
        "line",
        "producer_line",
        "register",
        "counter",
        "needed",
        "path",
    }


def test_against_shows_a_lost_fence(run, tmp_path):
    given = EXAMPLES / "soft_wait_fixed_point.mir"
    run("insert", given, "-o", tmp_path / "out.mir")
    assert run("verify", tmp_path / "out.mir")[0] == 0
    assert run("verify", tmp_path / "out.mir", "--against", given)[0] == 1
    status, _, err = run("verify", tmp_path / "out.mir", "--against", LOOP)
    assert (status, "no function 'erased_too_early'" in err) == (2, True)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_bad_file_in_a_folder_is_listed_and_the_rest_go_on(run, tmp_path, jobs):
    run("insert", LOOP, "-o", tmp_path / "good.mir")
    (tmp_path / "bad.mir").write_text("")
    status, out, err = run("verify", tmp_path, "--format", "json", "--jobs", jobs)
    assert (status, "bad.mir: the file is empty" in err) == (2, True)
    assert [(each["verdict"], "error" in each) for each in json.loads(out)] == [
        ("incomplete", True),
        ("safe", False),
    ]


def test_explain_ranks_by_modelled_stall(run):
    status, out, _ = run("explain", LOOP, "--format", "json", "--trips", "4", "--profile", "high")
    rows = json.loads(out)
    assert (status, sorted(row["count"] for row in rows)) == (0, [0, 0, 4, 8, 12])
    assert [row["modelled_stall"] for row in rows] == sorted(
        (row["modelled_stall"] for row in rows), reverse=True
    )
    assert {(row["profile"], row["trips"]) for row in rows} == {("high", 4)}


def test_a_policy_with_no_docstring_has_no_summary(run, tmp_path):
    source = (
        "import dataclasses, waitlab\n@dataclasses.dataclass(frozen=True)\nclass Mine(waitlab.Policy): pass"
    )
    (tmp_path / "mine.py").write_text(source)
    assert run("policies", f"{tmp_path / 'mine.py'}:Mine")[1].strip() == "mine (off by default)"


def test_policies_lists_every_parameter(run):
    _, out, _ = run("policies")
    assert all(name in out for name in BUILTIN)
    assert all(
        f"{policy.name}.{name} = " in out for policy in BUILTIN.values() for name in policy.parameters()
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--policy", "ds_relx"], "did you mean 'ds_relax'"),
        (["--set", "ds_relax.gain=2"], "did you mean 'min_gain'"),
        (["--set", "ds_relax.min_gain=-1"], "must be an integer from 0"),
        (["--set", "ds_relax.min_gain"], "NAME.PARAM=VALUE"),
        (["--set", "min_gain=2"], "such as ds_relax.min_gain"),
        (["--policy", "absent.py:Mine"], "no such Python file"),
        (["--mcpu", "gfx803"], "unsupported target 'gfx803'"),
    ],
)
def test_bad_usage_writes_nothing(run, tmp_path, arguments, message):
    status, out, err = run("insert", LOOP, "-o", tmp_path / "out.mir", *arguments)
    assert (status, out, message in err, list(tmp_path.iterdir())) == (2, "", True, [])


def test_insert_refuses_an_unknown_opcode_with_its_line(run, tmp_path):
    (tmp_path / "in.mir").write_text(mir("S_NO_SUCH_THING\nS_ENDPGM 0"))
    status, _, err = run("insert", tmp_path / "in.mir", "--policy", "best")
    assert (status, "in.mir:8: unknown opcode S_NO_SUCH_THING" in err) == (2, True)


@pytest.mark.parametrize("command", ["insert", "verify", "explain"])
def test_one_kernel_needs_no_heavy_imports(command):
    script = (
        f"import sys; from waitlab.cli import main; main([{command!r}, {str(LOOP)!r}]);"
        "sys.exit(', '.join({'pandas', 'matplotlib', 'ipywidgets'} & set(sys.modules)) or 0)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=False).returncode == 0


def test_verify_does_not_pass_when_its_reader_has_gone():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "waitlab", "verify", str(LOOP)]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")
