import hashlib
import os
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass

import pytest

import waitlab
from tests.study.sweeps import BEFORE, FILES, assert_same_tables, count_calls, folder_of, relaxation
from tests.support import EXAMPLES
from waitlab import analysis, formats
from waitlab.engine import Policy, parameter
from waitlab.errors import WaitlabError
from waitlab.formats import tools
from waitlab.isa import Counter
from waitlab.policies import LLVM22
from waitlab.study import load, sweep
from waitlab.study.running import cache, identity

POLICY = """
import os
from dataclasses import dataclass
import waitlab as wl

EXTRA = int(os.environ.get("EXTRA", 0))

@dataclass(frozen=True)
class Mine(wl.Policy):
    least: int = wl.threshold(1)

    def flush(self, preheader):
        if preheader.state.outstanding(wl.Counter.DS) >= self.least:
            return {{wl.Counter.DS: {count} + EXTRA}}
"""


@pytest.fixture(autouse=True)
def entries(tmp_path, monkeypatch):
    monkeypatch.setenv("WAITLAB_CACHE", str(tmp_path / "cache"))
    return lambda: sorted(path for path in (tmp_path / "cache").rglob("*") if path.is_file())


@pytest.fixture
def folder(tmp_path):
    return folder_of(tmp_path)


def test_a_warm_sweep_parses_and_inserts_nothing_even_at_new_points_of_known_regions(folder, monkeypatch):
    cold = relaxation(load(folder), min_ds_loads=[12, 17], cache=False)
    earlier = relaxation(load(folder))
    assert not (earlier.loops.empty or earlier.waits.empty or cold.loops.empty or cold.waits.empty)
    reads, insertions = count_calls(monkeypatch, formats, "read"), count_calls(monkeypatch)
    assert_same_tables(relaxation(load(folder), min_ds_loads=[12, 17]), cold)
    assert not reads and not insertions


def test_no_cache_neither_reads_nor_writes(folder, entries, monkeypatch):
    corpus = load(folder)
    relaxation(corpus, cache=False)
    assert not entries()
    relaxation(corpus)
    insertions = count_calls(monkeypatch)
    relaxation(corpus, cache=False)
    assert insertions


@pytest.mark.parametrize(
    "change",
    [
        {"trips": 3},
        {"profile": "high"},
        {"baseline": LLVM22},
        {"form": "stage3"},
        {"min_gain": 13},
        "alias",
        "mcpu",
        "kernel",
        "code",
        "toml",
    ],
    ids=str,
)
def test_everything_that_a_result_depends_on_is_in_the_key(change, tmp_path, monkeypatch):
    folder, toml = folder_of(tmp_path, FILES[:1]), tmp_path / "mine.toml"
    toml.write_text("[all]\nvalu = 2\n")
    relaxation(load(folder), profile=toml)
    if change == "kernel":
        path = folder / f"{FILES[0]}.mir"
        path.write_text(path.read_text().replace("    S_ENDPGM", "    S_NOP 0\n    S_ENDPGM"))
    elif change == "code":
        monkeypatch.setattr(cache, "code_digest", lambda: "another")
    elif change == "toml":
        toml.write_text("[all]\nvalu = 3\n")
    reading = {"alias": {"alias": "none"}, "mcpu": {"mcpu": "gfx1201"}}.get(str(change), {})
    insertions = count_calls(monkeypatch)
    relaxation(load(folder, **reading), **{"profile": toml} | (change if isinstance(change, dict) else {}))
    assert insertions


def flushed_to(policy, **options):
    return sweep(load(EXAMPLES / "ds_relax_16x8.mir"), policy, baseline=BEFORE, **options).waits["after"][0]


def policy_file(path, count, asks=""):
    path.write_text(POLICY.format(count=count) + (f"    cache_version = {asks!r}\n" if asks else ""))
    return analysis.resolve_policy(f"{path}:Mine")


def test_a_users_policy_is_not_cached_unless_it_asks(tmp_path, entries, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "limits.py").write_text("COUNT = 1")
    policy = policy_file(tmp_path / "mine.py", "__import__('limits').COUNT")
    assert flushed_to(policy) == 1
    sys.modules.pop("limits")
    (tmp_path / "limits.py").write_text("COUNT = 1 + 1")
    assert flushed_to(policy) == 2 and not entries()
    sys.modules.pop("limits")


def test_a_policy_that_asks_is_cached_until_its_file_or_its_version_changes(tmp_path, monkeypatch):
    path = tmp_path / "mine.py"
    old = policy_file(path, 1, "a")
    assert flushed_to(old) == 1
    insertions = count_calls(monkeypatch)
    assert flushed_to(policy_file(path, 1, "a")) == 1 and not insertions
    new = policy_file(path, 2, "a")
    assert (flushed_to(old), flushed_to(new)) == (1, 2)  # each goes by the file as it was when it was run
    monkeypatch.setattr(new, "cache_version", "b")
    insertions.clear()
    assert flushed_to(new) == 2 and insertions


def test_provenance_names_a_policys_file_and_its_hash(tmp_path):
    policy = policy_file(tmp_path / "mine.py", 1)
    digest = hashlib.sha256((tmp_path / "mine.py").read_bytes()).hexdigest()
    (tmp_path / "mine.py").write_text("edited since")
    study = sweep(EXAMPLES / "ds_relax_16x8.mir", policy)
    assert study.points.attrs["provenance"]["policy_files"] == f"mine in mine.py (sha256 {digest[:12]})"
    assert "policy_files" not in sweep(EXAMPLES / "ds_relax_16x8.mir").provenance


def test_the_digest_of_the_code_covers_the_modules_at_the_top(tmp_path, monkeypatch):
    monkeypatch.setattr(waitlab, "__file__", str(tmp_path / "__init__.py"))
    digests = set()
    for text in ("a", "b"):
        (tmp_path / "words.py").write_text(text)
        digests.add(identity.code_digest.__wrapped__())
    assert len(digests) == 2


@pytest.mark.needs("llvm-mc-22")
def test_assembly_that_includes_another_file_is_not_cached(tmp_path):
    (tmp_path / "k.s").write_text('.include "body.inc"\ns_endpgm\n')
    cycles = []
    for count in (1, 2):
        (tmp_path / "body.inc").write_text("v_mov_b32 v0, v1\n" * count)
        cycles.append(sweep(load(tmp_path / "k.s", mcpu="gfx942")).kernels["cycles"][0])
    assert cycles[0] < cycles[1]


@pytest.mark.needs("llc-22")
def test_what_a_users_own_llc_compiles_is_not_cached(tmp_path, entries):
    (tmp_path / "k.ll").write_text("define amdgpu_kernel void @k() { ret void }")
    assert len(sweep(load(tmp_path / "k.ll", mcpu="gfx942", llc=tools.find_tool("llc"))).kernels) == 1
    assert not entries()
    sweep(load(tmp_path / "k.ll", mcpu="gfx942"))
    assert entries()


@dataclass(frozen=True)
class FromFile(Policy):
    path: str = parameter("")
    cache_version = "1"

    def flush(self, preheader):
        with open(self.path) as stream:  # noqa: PTH123
            return {Counter.DS: int(stream.read())}


def test_a_file_that_a_parameter_names_is_in_the_key(tmp_path):
    for count in (1, 2):
        (tmp_path / "count").write_text(str(count))
        assert flushed_to(FromFile(str(tmp_path / "count"))) == count


def test_a_policy_from_a_cell_is_never_cached(entries):
    cell = {"__name__": "__main__"}
    exec(POLICY.format(count=1), cell)
    corpus = load(EXAMPLES / "ds_relax_16x8.mir")
    first = sweep(corpus, cell["Mine"], baseline=BEFORE)
    cell["EXTRA"] = 4
    assert sweep(corpus, cell["Mine"], baseline=BEFORE).waits["after"][0] == 5
    assert not entries()
    with pytest.raises(WaitlabError, match="would not match"):
        _ = first.waits


@pytest.mark.parametrize("damage", ["empty", "cut", "flipped", "text", "swapped"])
def test_a_damaged_entry_is_worked_out_again(damage, folder, entries):
    good = relaxation(load(folder))
    before = [path.read_bytes() for path in entries()]
    for path, data, other in zip(entries(), before, [*before[1:], before[0]], strict=True):
        flipped = data[:60] + bytes([data[60] ^ 4]) + data[61:]
        path.write_bytes(
            {"empty": b"", "cut": data[:-9], "flipped": flipped, "text": b"[]", "swapped": other}[damage]
        )
    assert_same_tables(relaxation(load(folder)), good, ["points", "kernels"])
    assert [path.read_bytes() for path in entries()] == before


def test_a_cache_that_cannot_be_written_only_warns(folder, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    with pytest.warns(UserWarning, match="WAITLAB_CACHE") as warned:
        assert len(relaxation(load(folder)).points) == 6
    assert len(warned) == 1


def test_entries_of_other_versions_go_after_a_month(folder, tmp_path):
    ages = {f"sweeps-{'0' * 16}": 31, f"sweeps-{'1' * 16}": 29, "sweeps-of-mine": 99}
    for name, days in ages.items():
        (tmp_path / "cache" / name).mkdir(parents=True)
        os.utime(tmp_path / "cache" / name, (time.time() - days * 86400,) * 2)
    relaxation(load(folder))
    assert [(tmp_path / "cache" / name).exists() for name in ages] == [False, True, True]


def test_an_interrupted_sweep_resumes(folder, monkeypatch):
    def interrupt(done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        relaxation(load(folder), progress=interrupt)
    reads = count_calls(monkeypatch, formats, "read")
    resumed = relaxation(load(folder))
    assert len(reads) == len(FILES) - 3
    assert_same_tables(resumed, relaxation(load(folder), cache=False))


def test_two_processes_share_one_cache(folder, monkeypatch):
    script = f"""
        import waitlab as wl
        for trips in range(1, 4):
            print(wl.sweep({str(folder)!r}, wl.policies.DsRelax, trips=trips).points.to_csv())
    """
    command = [sys.executable, "-W", "error::UserWarning", "-c", textwrap.dedent(script)]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    first, second = (process.communicate()[0] for process in processes)
    assert first == second and first.count("kernels_changed") == 3
