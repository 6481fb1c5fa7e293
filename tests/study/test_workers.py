"""The same table from one process, from several, and from Dask."""

import gc
import json
import multiprocessing
import os
import signal
import subprocess
import sys

import nbclient
import nbformat
import pytest

from tests.formats.support import assemble, kernel_text
from tests.study.sweeps import BEFORE, assert_same_tables, folder_of, relaxation
from waitlab.cli import main
from waitlab.errors import PolicyError, WaitlabError
from waitlab.study import load, sweep

CELL = """
import os, pathlib, signal
from dataclasses import dataclass
import waitlab as wl

def count():
    return LEAVE

@dataclass(frozen=True)
class Mine(wl.Policy):
    least: int = wl.threshold(1)

    def flush(self, preheader):
        if os.getpid() != PARENT and preheader.function.file.endswith("16x8.mir") and not FATAL.exists():
            FATAL.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if preheader.state.outstanding(wl.Counter.DS) >= self.least:
            return {wl.Counter.DS: count()}
"""


def cell_policy(fatal, leave=2):
    """The first worker to reach one kernel kills itself, unless the file `fatal` is there."""
    cell = {"__name__": "__main__", "LEAVE": leave, "PARENT": os.getpid(), "FATAL": fatal}
    exec(CELL, cell)
    return cell["Mine"]


@pytest.fixture
def folder(tmp_path):
    return folder_of(tmp_path)


@pytest.mark.filterwarnings("ignore:left out")
def test_local_processes_give_the_same_table_and_errors_for_a_policy_from_a_cell(folder):
    (folder / "empty.mir").write_text("")
    policy = cell_policy(folder)
    alone, shared = (
        sweep(load(folder), policy, baseline=BEFORE, least=[1, 16, 17], jobs=jobs) for jobs in (1, 2)
    )
    assert_same_tables(shared, alone, ["points", "kernels"])
    assert list(shared.points["kernels_changed"] > 0) == [True, True, False]
    assert shared.provenance == alone.provenance and len(shared.errors) == 1


def test_a_policy_that_raises_in_a_worker_is_named(folder):
    with pytest.raises(PolicyError, match="policy mine failed on"):
        sweep(load(folder), cell_policy(folder, leave=-1), jobs=2)


def test_a_local_worker_that_dies_is_an_error_and_not_a_hang(folder):
    with pytest.raises(WaitlabError, match="worker process died"):
        sweep(load(folder), cell_policy(folder / "fatal"), jobs=2)


def test_an_interrupt_leaves_no_worker_and_a_corpus_that_can_be_swept(folder):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with none
    corpus, others = load(folder), set(multiprocessing.active_children())
    with pytest.raises(KeyboardInterrupt):
        relaxation(corpus, trips=7, jobs=2, progress=lambda *_: os.kill(os.getpid(), signal.SIGINT))
    assert set(multiprocessing.active_children()) <= others and gc.isenabled()
    assert_same_tables(relaxation(corpus, trips=7), relaxation(load(folder), trips=7, cache=False))


def test_workers_end_when_their_parent_is_killed():
    script = (
        "import time; from waitlab.analysis import workers\n"
        "with workers.pool(2) as pool:\n"
        "    pool.submit(exec, 'import time; print(flush=True); time.sleep(40)').result()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as parent:
        assert parent.stdout.readline() == b"\n"
        parent.kill()
        parent.communicate(timeout=30)  # the pipe stays open for as long as a worker lives


def test_a_hook_that_exits_is_an_error(folder, tmp_path, capsys):
    (tmp_path / "quits.py").write_text(
        "import sys, waitlab as wl\nclass Quits(wl.Policy):\n    def flush(self, preheader): sys.exit()\n"
    )
    for jobs in "12":
        assert main(["sweep", str(folder), "--policy", f"{tmp_path}/quits.py:Quits", "--jobs", jobs]) == 2
        assert "policy quits failed on" in capsys.readouterr().err


@pytest.mark.needs("llvm-mc-22", "llvm-objdump-22")
def test_dask_gives_the_same_table_with_a_worker_killed_midway(folder, tmp_path, capsys):
    distributed = pytest.importorskip("distributed")
    policy = cell_policy(tmp_path / "fatal")
    alone = sweep(load(folder), policy, baseline=BEFORE, least=[1, 17], jobs=1)
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path / "dask"),
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        spread = sweep(load(folder), policy, baseline=BEFORE, least=[1, 17], scheduler=client)
        assert (tmp_path / "fatal").exists()
        assert_same_tables(spread, alone)

        body = "global_load_dword v{0}, v[8:9], off\nv_mov_b32 v0, v{0}\ns_endpgm"
        text = "".join(kernel_text(body.format(at % 3), f"k{at}") for at in range(4))
        (tmp_path / "k.s").write_text(f'.amdgcn_target "amdgcn-amd-amdhsa--gfx906"\n{text}')
        final = [assemble(text, tmp_path / "k.co"), tmp_path / "k.s"]
        assert_same_tables(*(sweep(final, cache=False, scheduler=each) for each in (client, None)))

        address = ["--scheduler", cluster.scheduler_address]
        for command in (["sweep", "--no-cache", "--policy", "ds_relax", "--by", "wait"], ["verify"]):
            outputs = []
            for means in ([], address):
                main([*command, os.path.relpath(folder), "--format", "json", *means])
                outputs.append(json.loads(capsys.readouterr().out))
            assert outputs[0] == outputs[1]


def test_verify_prints_the_same_from_several_processes(folder, capsys):
    results = [
        (main(["verify", os.path.relpath(folder), "--jobs", jobs]), capsys.readouterr().out) for jobs in "12"
    ]
    assert results[0] == results[1] and "hazard" in results[0][1]


def test_progress_goes_to_standard_error(folder, capsys):
    relaxation(load(folder), cache=False, progress=True)
    printed = capsys.readouterr()
    assert "0/5" in printed.err and "kernels" in printed.err and not printed.out


def test_progress_leaves_nothing_in_a_saved_notebook():
    source = (
        "from waitlab.analysis import workers\nwith workers.progress_bar(2, True) as advance: advance(2, 0)"
    )
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    nbclient.execute(notebook)
    assert [output["data"] for output in notebook.cells[0].outputs] == [{"text/plain": ""}]
