import os
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass

import pytest

from tests.study.sweeps import BEFORE, FILES, assert_same_tables, count_calls, folder_of, relaxation
from tests.support import EXAMPLES
from waitlab import analysis, formats
from waitlab.engine import Policy, parameter
from waitlab.errors import WaitlabError
from waitlab.isa import Counter
from waitlab.policies import LLVM22
from waitlab.study import cache, load, sweep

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


def test_a_policy_file_is_cached_until_its_source_or_a_constant_changes(tmp_path, monkeypatch):
    def written(count):
        (tmp_path / "mine.py").write_text(POLICY.format(count=count))
        return analysis.resolve_policy(f"{tmp_path / 'mine.py'}:Mine")

    old = written(1)
    assert flushed_to(old) == 1
    insertions = count_calls(monkeypatch)
    assert flushed_to(written(1)) == 1 and not insertions
    new = written("(2)")
    assert (flushed_to(old), flushed_to(new)) == (1, 2)  # the class in memory counts, not only the file
    monkeypatch.setenv("EXTRA", "3")
    assert flushed_to(written("(2)")) == 5


@dataclass(frozen=True)
class FromFile(Policy):
    path: str = parameter("")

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
