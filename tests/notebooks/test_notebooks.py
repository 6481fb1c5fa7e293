import ast
import json
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbconvert import HTMLExporter

from waitlab import bundled

FIRST, *OTHERS = NOTEBOOKS = sorted(bundled.NOTEBOOKS.glob("*.ipynb"))

# Run in the first notebook's kernel. It prints, for each preset and slider, whether the table of waits
# changes one step below the default and one step above.
MOVE_EACH_SLIDER = """
import json
import ipywidgets

def within(widget, kind):
    found = [widget] if isinstance(widget, kind) else []
    return found + [each for child in getattr(widget, "children", ()) for each in within(child, kind)]

moves, presets = {}, within(bench, ipywidgets.ToggleButtons)[0]
for preset in presets.options:
    presets.value = preset
    at_defaults = bench.table
    for slider in within(bench, (ipywidgets.IntSlider, ipywidgets.FloatSlider)):
        default, changed = slider.value, []
        for step in (-slider.step, slider.step):
            slider.value = default + step
            changed.append(not bench.table.equals(at_defaults))
        slider.value = default
        assert bench.table.equals(at_defaults)
        moves[f"{preset}: {slider.description}"] = changed
print(json.dumps(moves))
"""
NO_PANEL_FAILED = "assert 'bench' not in globals() or not bench.error, bench.error"
RECORD_CAPTIONS = f"""
import sys
sys.path.append({str(Path(__file__).parents[2])!r})
from tests.report import captions as _captions
_exported = _captions.record(setattr)
"""
CHECK_CAPTIONS = "_captions.check(_exported, wl.load().manifest)"
CHECK_SURVEY_CAPTIONS = "_captions.check_survey(_exported, survey)"


def by_name(path):
    return path.stem


def execute(path, folder, *more):
    """The notebook after a run in `folder`, and the outputs of the cells `more`, which are run after it."""
    notebook = nbformat.read(path, as_version=4)
    own = len(notebook.cells)
    check = CHECK_SURVEY_CAPTIONS if path.stem == "6-shipped-code" else CHECK_CAPTIONS
    after = map(nbformat.v4.new_code_cell, (NO_PANEL_FAILED, check, *more))
    notebook.cells = [nbformat.v4.new_code_cell(RECORD_CAPTIONS), *notebook.cells, *after]
    client = NotebookClient(notebook, timeout=900, store_widget_state=False)
    client.execute(cwd=str(folder))
    added = [cell.outputs for cell in notebook.cells[own + 3 :]]
    notebook.cells = notebook.cells[1 : own + 1]
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    # A view that fails to show itself leaves an error among the outputs, but does not fail its cell.
    assert [each for each in outputs if each.output_type == "error" or each.get("name") == "stderr"] == []
    assert not re.search(r"\b(nan|None\b(?! (of|makes)))\b|<NA>", prose(notebook))
    saved = re.findall(r"Saved (.+)", "".join(output.text for output in notebook.cells[-1].outputs))
    assert saved and set(saved) <= {file.name for file in folder.iterdir() if file.stat().st_size}
    labels = [
        label for file in folder.glob("*.tex") for label in re.findall(r"\\label{.*}", file.read_text())
    ]
    assert len(labels) == len(set(labels))
    return notebook, added


def prose(notebook):
    """What the notebook's cells have worked out, in words."""
    bundles = (output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ()))
    said = (each["text/plain"] for each in bundles if 'class="wl-answer"' in each.get("text/html", ""))
    return " ".join(" ".join(said).split())


def check_sanitised_outputs(notebook):
    """JupyterLab sanitises a page by default, which prints as text each tag that it does not allow."""
    cells = [cell for cell in notebook.cells if cell.cell_type == "code" and "bench" not in cell.source]
    exporter = HTMLExporter(sanitize_html=True, exclude_input=True)
    page, _ = exporter.from_notebook_node(nbformat.v4.new_notebook(cells=cells))
    assert "lm-Widget.lm-mod-hidden" in page
    seen = re.sub(r'<div class="lm-Widget lm-mod-hidden">.*?</div>', "", page, flags=re.DOTALL)
    assert set(re.findall(r"&lt;(\w+)", seen)) <= {"details", "summary"}
    return seen


def test_the_first_notebook_opens_on_the_proposal_and_every_slider_moves_its_table(tmp_path):
    notebook, (outputs,) = execute(FIRST, tmp_path, MOVE_EACH_SLIDER)
    assert "16 loads and 8 WMMAs, and its wait of 0 becomes 12" in prose(notebook)
    moves = json.loads("".join(output.get("text", "") for output in outputs))
    assert len(moves) == 2 * 5
    assert [move for move, changed in moves.items() if not any(changed)] == []

    # A page exported from it shows the panel without running any widget.
    page, _ = HTMLExporter(template_name="basic").from_notebook_node(notebook)
    assert "A snapshot of the panel" in page and "Typical kernels" in page
    assert "The loop has 16 loads" in check_sanitised_outputs(notebook)


@pytest.mark.parametrize("path", OTHERS, ids=by_name)
def test_a_notebook_runs_without_a_warning_and_ends_in_an_export(path, tmp_path):
    notebook, _ = execute(path, tmp_path)
    assert "<table" in check_sanitised_outputs(notebook)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=by_name)
def test_a_notebook_is_stored_clean_and_holds_no_logic(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert notebook.metadata.kernelspec.name == "python3" and "widgets" not in notebook.metadata
    assert "Run All Cells" in " ".join(notebook.cells[0].source.split())
    for cell in notebook.cells:
        for link in re.findall(r"\]\(([^)#]+)\)", cell.source):
            assert (path.parent / link).is_file()
        if cell.cell_type == "code":
            assert not cell.outputs and cell.execution_count is None
            statements = ast.parse(cell.source).body
            assert not any(isinstance(each, ast.For | ast.While | ast.FunctionDef) for each in statements)
