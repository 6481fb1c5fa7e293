import pytest

import waitlab as wl
from tests.support import EXAMPLES
from waitlab.policies import LLVM22, DsFlush, DsRelax

FILES = [EXAMPLES / f"{name}.mir" for name in ("ds_relax_16x8", "ds_relax_15_loads", "ds_relax_7_wmma")]
CLEAN = "kernel,time_base,time\ntile_loop,1250.5,1000.4\none_load_short,10,10.5\none_wmma_short,20,21\n"


@pytest.fixture(scope="module")
def study():
    return wl.sweep(FILES, DsRelax, baseline=LLVM22.without(DsFlush), min_gain=[4, 13])


@pytest.fixture
def join(study, tmp_path):
    def call(text, fixed=True, **options):
        (tmp_path / "times.csv").write_bytes(text.encode())
        return wl.join_measured(study.at(min_gain=4) if fixed else study, tmp_path / "times.csv", **options)

    return call


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("1250.5", '"1,250.5"'),
        "Timings, über Nacht\n\n"
        + CLEAN.replace("kernel,time_base", " Kernel , Time Base").replace("\n", " ,,\n,,\n"),
        CLEAN + "tile_loop,1250.5,1\ntile_loop,1250.5,9000\n",
    ],
)
def test_files_as_they_are_saved(join, text):
    measured = join(text)
    assert measured.table["measured_change"].tolist() == pytest.approx([-0.2, 0.05, 0.05])
    assert measured.correlation == pytest.approx(1)


def test_a_reversed_ranking_is_minus_one(join):
    assert join(CLEAN.replace("1000.4", "2000")).correlation == pytest.approx(-1)


def test_a_line_with_no_kernel_is_reported(join):
    with pytest.warns(UserWarning, match="times.csv:5"):
        assert len(join(CLEAN + "other,1,1\n").unmatched) == 1


def test_axes_are_columns(join):
    text = "kernel,ds_relax.min_gain,time_base,time\ntile_loop,13,1,1\ntile_loop,4,2,1\n"
    table = join(text, fixed=False).table
    assert (table["measured_change"].tolist(), (table["modelled_change"] < 0).tolist()) == (
        [-0.5, 0],
        [True, False],
    )
    with pytest.raises(wl.WaitlabError, match=r"needs a column ds_relax\.min_gain"):
        join(CLEAN, fixed=False)


def test_an_ambiguous_comma_is_asked_about(join):
    text = "kernel;time_base;time\ntile_loop;1,250;2\n"
    with pytest.raises(wl.WaitlabError, match="csv:2: the comma in 1,250 may mark decimals or thousands"):
        join(text)
    assert [join(text, decimal=mark).table["time_base"].iloc[0] for mark in ",."] == [1.25, 1250]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no row names the columns kernel, time_base, time"),
        (CLEAN.replace("10.5", "10.5 ms"), "csv:3: time must be a positive number"),
        (CLEAN.replace("10.5", "10,5"), "csv:3: more cells than the header"),
        (CLEAN.replace(",21", ""), "csv:4: time must be a positive number"),
        (CLEAN.replace("time\n", "time,time\n"), "the column time appears twice"),
    ],
)
def test_bad_files_name_the_line_and_the_cause(join, text, message):
    with pytest.raises(wl.WaitlabError, match=message):
        join(text)


def stats(**times):
    rows = (f'"{name}",9,0,{time},1.0' for name, time in times.items())
    return "\n".join(['"Name","Calls","TotalDurationNs","AverageNs","Percentage"', *rows])


def dispatches(**times):
    rows = (
        f'"KERNEL_DISPATCH","{name}",2016988682735847,{2016988682735847 + each}'
        for name, time in times.items()
        for each in (9 * time, time, time - 1)
    )
    return "\n".join(['"Kind","Kernel_Name","Start_Timestamp","End_Timestamp"', *rows])


@pytest.mark.parametrize("layout", [stats, dispatches])
def test_two_runs_of_rocprof_give_what_one_table_does(join, tmp_path, layout):
    (tmp_path / "base.csv").write_text(layout(one_wmma_short=20, tile_loop=1000, one_load_short=40))
    after = {"tile_loop.kd": 800, "one_load_short": 42, "one_wmma_short": 22, "void fill<int, 4>(int*)": 5}
    with pytest.warns(UserWarning, match=r"no row for void fill<int, 4>"):
        measured = join(layout(**after), base=tmp_path / "base.csv")
    own = join("kernel,time_base,time\ntile_loop,1000,800\none_load_short,40,42\none_wmma_short,20,22\n")
    assert measured.table.equals(own.table)
    assert measured.correlation == own.correlation


def test_one_run_of_rocprof_ranks_times_against_cycles(study, join):
    kernels = study.at(min_gain=4).kernels
    measured = join(stats(**dict(zip(kernels["kernel"], kernels["cycles"] * 3, strict=True))))
    assert (measured.has_baseline, measured.correlation) == (False, pytest.approx(1))
    assert "time of a launch" in measured._repr_html_()


def test_rounded_timestamps_are_refused(join):
    with pytest.raises(wl.WaitlabError, match=r"times.csv:2: .*spreadsheet"):
        join("Kernel_Name,Start_Timestamp,End_Timestamp\ntile_loop,2.01699E+15,2.01699E+15\n")


@pytest.mark.needs("llvm-cxxfilt-22")
def test_demangled_names_find_their_kernels(tmp_path):
    (tmp_path / "k.mir").write_text(FILES[0].read_text().replace("tile_loop", "_Z4tileIfLi4EEvPT_"))
    (tmp_path / "stats.csv").write_text(stats(**{"void tile<float, 4>(float*)": 5}))
    measured = wl.join_measured(wl.sweep([tmp_path / "k.mir"], DsRelax), tmp_path / "stats.csv")
    assert measured.table["kernel"].tolist() == ["_Z4tileIfLi4EEvPT_"]
