import json
import re
import shutil

import pytest

import waitlab as wl
from tests.report import captions
from tests.report.latex import typeset
from tests.support import EXAMPLES
from waitlab.cli import main
from waitlab.report import Picture


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    """The proposal as written, on a typical kernel and a probe."""
    folder = tmp_path_factory.mktemp("report")
    kernels = folder / "kernels"
    kernels.mkdir()
    for name in ("ds_relax_16x8.mir", "vmem_flush.mir"):
        shutil.copy(EXAMPLES / name, kernels)
    (kernels / "manifest.csv").write_text("file,kind\nds_relax_16x8.mir,probe\nvmem_flush.mir,typical\n")
    (folder / "times.csv").write_text("kernel,time_base,time\ntile_loop,10,9\n")
    options = ["--without", "ds_flush", "--set", "ds_relax.form=stage2", "--trips", "8", "--jobs", "1"]
    out = folder / "new" / "out"
    with pytest.MonkeyPatch.context() as patch:
        exported = captions.record(patch.setattr)
        code = main(
            ["report", str(kernels), "-o", str(out), "--measured", str(folder / "times.csv"), *options]
        )
    assert code == 0
    return out, exported


@pytest.fixture
def report(reported):
    return reported[0]


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr(Picture, "data", lambda picture, format: picture.title.encode())


def test_the_page_needs_nothing_else_and_links_every_file(report):
    page = (report / "index.html").read_text("utf-8")
    assert not re.search(r'<script|<link|src="(?!data:)|href="\w+:', page)
    files = {path.relative_to(report).as_posix() for path in report.rglob("*.*")}
    assert set(re.findall('href="([^#"]+)"', page)) == files - {"index.html"}
    assert {"figures/heat-map-probe.pdf", "figures/measured.svg", "figures/hazard-cfg.pdf"} <= files
    assert "The candidate adds a hazard to 1 kernel." in page and "8 trips a loop" in page


def test_each_caption_counts_what_its_rows_hold(reported):
    out, exported = reported
    captions.check(exported, wl.load(out.parents[1] / "kernels").manifest)
    assert len(exported) >= 2 * len(list(out.glob("tables/*.tex"))) > 20


def test_typical_kernels_and_probes_are_apart(report):
    rows = json.loads((report / "tables" / "changes.json").read_text())
    found = {row["kind"]: (row["relaxed"], row["added"], row["unsafe"]) for row in rows}
    assert found == {"probe": (1, 6, True), "typical": (0, 0, False)}


@pytest.mark.needs("pdflatex", "pdftotext")
def test_all_of_it_goes_into_a_paper(report, tmp_path):
    body = "".join(path.read_text() for path in sorted(report.glob("tables/*.tex")))
    body += "".join(f"\\par\\noindent\\includegraphics{{{path}}}" for path in report.glob("figures/*.pdf"))
    preamble = "\\usepackage{graphicx}" + (report / "numbers.tex").read_text()
    text = typeset(tmp_path, f"It is \\waitlabProbeVerdict.\n{body}", "twocolumn", preamble)
    assert "It is unsafe." in text and "no thresholds" in text


def test_one_file_with_no_loop_gives_the_same_bytes_twice(tmp_path, no_pictures, capsys):
    runs = []
    for out in (tmp_path / "a", tmp_path / "b"):
        arguments = [str(EXAMPLES / "pad_triangle.mir"), "-o", str(out), "--policy", "timelines"]
        assert main(["report", *arguments]) == 0
        assert capsys.readouterr().out == f"{out / 'index.html'}\n"
        runs.append({path.relative_to(out): path.read_bytes() for path in out.rglob("*.*")})
    assert runs[0] == runs[1] and len(runs[0]) > 20


def test_a_report_says_that_it_replaced_another_and_can_be_anonymous(tmp_path, no_pictures, capsys):
    arguments = ["report", str(EXAMPLES / "pad_triangle.mir"), "-o", str(tmp_path), "--policy", "timelines"]
    assert main(arguments) == 0 and "replaced" not in capsys.readouterr().err
    assert main([*arguments, "--anonymous"]) == 0 and "replaced" in capsys.readouterr().err
    for path in tmp_path.glob("tables/*"):
        assert "waitlab" not in path.read_text() and str(EXAMPLES) not in path.read_text()


def test_a_bad_file_is_named_on_the_page_and_in_the_exit_code(tmp_path, no_pictures):
    (tmp_path / "bad.mir").write_text("---\nname: f\nbody: [")
    paths = [str(tmp_path / "bad.mir"), str(EXAMPLES / "pad_triangle.mir")]
    assert main(["report", *paths, "-o", str(tmp_path / "out"), "--policy", "timelines"]) == 2
    assert re.search("Left out: [^<]*bad.mir", (tmp_path / "out" / "index.html").read_text("utf-8"))


def test_bad_usage_writes_nothing(tmp_path, capsys):
    (tmp_path / "file").write_text("mine")
    source = str(EXAMPLES / "pad_triangle.mir")
    assert main(["report", source, "-o", str(tmp_path / "file")]) == 2
    assert "is not a folder" in capsys.readouterr().err
    assert main(["report", source, "-o", str(tmp_path / "out"), "--policy", "nonesuch"]) == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_kinds_in_another_script_get_files_of_their_own(tmp_path, no_pictures):
    for name in ("ds_relax_16x8.mir", "vmem_flush.mir"):
        shutil.copy(EXAMPLES / name, tmp_path)
    rows = "file,kind\nds_relax_16x8.mir,训练\nvmem_flush.mir,推理\n"
    (tmp_path / "manifest.csv").write_text(rows, encoding="utf-8")
    assert main(["report", str(tmp_path), "-o", str(tmp_path / "out"), "--policy", "timelines"]) == 0
    assert len(list((tmp_path / "out" / "tables").glob("heuristics-*.csv"))) == 2
