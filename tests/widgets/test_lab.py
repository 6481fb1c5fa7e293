from pathlib import Path

import pytest
from jupyterlab.labapp import LabApp

from waitlab import bundled
from waitlab.cli import main

NAMES = sorted(path.name for path in bundled.NOTEBOOKS.glob("*.ipynb"))


@pytest.fixture
def launched(monkeypatch):
    arguments = []
    monkeypatch.setattr(LabApp, "launch_instance", arguments.extend)
    monkeypatch.setenv("JUPYTER_PREFER_ENV_PATH", "1")
    monkeypatch.setenv("WAITLAB_UPLOAD_MIB", "10")
    return arguments


def test_it_copies_the_notebooks_and_opens_the_first(launched):
    assert main(["lab", "my lab/deep"]) == 0
    assert sorted(path.name for path in Path("my lab/deep").iterdir()) == NAMES
    assert f"--ServerApp.root_dir={Path('my lab/deep').resolve()}" in launched
    assert "--LabApp.default_url=/lab/tree/1-tune-the-thresholds.ipynb" in launched


def test_it_overwrites_nothing_and_restores_what_is_missing(launched):
    main(["lab", "lab"])
    Path("lab", NAMES[0]).write_text("my work")
    Path("lab", NAMES[1]).unlink()
    main(["lab", "lab"])
    assert Path("lab", NAMES[0]).read_text() == "my work"
    assert Path("lab", NAMES[1]).read_bytes() == (bundled.NOTEBOOKS / NAMES[1]).read_bytes()


@pytest.mark.parametrize(
    ("typed", "folder", "passed"),
    [
        ("", "waitlab-notebooks", ""),
        ("--port 8890", "waitlab-notebooks", "--port 8890"),
        ("here --port 8890 --no-browser", "here", "--port 8890 --no-browser"),
        ("--port=8890 here", "here", "--port=8890"),
        ("--port 8890 here", "here", "--port 8890"),
        ("--no-browser here", "here", "--no-browser"),
        ("--allow-root here", "here", ""),
        ("--log-level DEBUG --debug", "waitlab-notebooks", "--log-level DEBUG --debug"),
    ],
)
def test_other_options_go_to_jupyterlab(launched, typed, folder, passed):
    main(["lab", *typed.split()])
    assert [path.name for path in Path().iterdir()] == [folder]
    assert launched[2:] == ["--allow-root", *passed.split()]


def test_a_file_in_the_way_is_a_plain_error(launched, capsys):
    Path("lab").write_text("")
    assert main(["lab", "lab"]) == 2
    assert "as a folder" in capsys.readouterr().err and not launched
