"""The second notebook on other kernels, with what it says held against the model and the verifier.

A sample is run, unless WAITLAB_EVERY_KERNEL is set: then the whole corpus is, which takes minutes.
"""

import ast
import os
import re
import subprocess
from types import SimpleNamespace

import nbformat
import pytest
from matplotlib.figure import Figure

import waitlab as wl
from tests.report import captions
from waitlab import bundled, timing, verifier
from waitlab.report import Picture
from waitlab.report.answers import Answer
from waitlab.report.graphs import dot
from waitlab.study.conclusions.heuristics import STANDARD

(NOTEBOOK,) = bundled.NOTEBOOKS.glob("2-*.ipynb")
CELLS = [cell.source for cell in nbformat.read(NOTEBOOK, as_version=4).cells if cell.cell_type == "code"]
CORPUS = wl.load()
SAMPLE = [
    ("softmax", "gfx942"),
    ("flat_search", "gfx1100"),
    ("gemv_dma", "gfx950"),
    ("syr2k_4x1", "gfx1201"),
    ("smith_waterman", "gfx90a"),
]
KERNELS = (
    list(zip(CORPUS.column("kernel"), CORPUS.column("target"), strict=True))
    if os.environ.get("WAITLAB_EVERY_KERNEL")
    else SAMPLE
)


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Runs the cells in this process. Pictures are built but not laid out, and a graph stays DOT."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)
    echo = SimpleNamespace(run=lambda _, input, **__: subprocess.CompletedProcess([], 0, input))
    monkeypatch.setattr(dot, "subprocess", echo)
    exported = captions.record(monkeypatch.setattr)

    def run(kernel):
        names, shown = {"chosen": kernel}, []
        for source in CELLS:
            *statements, last = ast.parse(re.sub(r"(?m)^kernel = .*", "kernel = chosen", source)).body
            exec(compile(ast.Module(statements, []), NOTEBOOK.name, "exec"), names)
            shown.append(eval(compile(ast.Expression(last.value), NOTEBOOK.name, "eval"), names))
        captions.check(exported, CORPUS.manifest)
        answers = [each for each in shown if isinstance(each, Answer)]
        graphs = [each.data("svg").decode() for a in answers for each in a.shows if isinstance(each, Picture)]
        assert not re.search(r"\bnan\b|<NA>", " ".join(map(repr, answers)))
        return names["case"], list(map(repr, answers)), graphs

    return run


@pytest.mark.parametrize("name", [*KERNELS, "syr2k_assembly"], ids=str)
def test_what_the_notebook_says_is_so(name, run):
    kernel = wl.example(name) if isinstance(name, str) else CORPUS[name]
    case, (costliest, loop, heuristics, change, payback), graphs = run(kernel)
    check_costliest(costliest, case.before)
    check_loop(loop, graphs, case.before.function)
    check_heuristics(heuristics, case)
    check_change(change, graphs, case.change)
    check_payback(payback, case.change)


def number(text):
    return float(text.replace(",", ""))


def check_costliest(text, before):
    function = before.function
    cycles = timing.model(function)
    assert ("hazard" in text) == (before.verdict == "hazard")
    assert ("has no wait" in text) == (not verifier.explain_waits(function))
    if not (said := re.search(r"(\w+) (\d+) at line (\d+), .* stalls for ([\d,]+) of ([\d,]+) ", text)):
        assert max(cycles.stalls.values(), default=0) < 0.5
        return
    most = max(cycles.stalls.values())
    assert (number(said[4]), number(said[5])) == pytest.approx((most, cycles.cycles), abs=0.51)
    (use, *_) = (
        each
        for each in verifier.explain_waits(function, None if function.final else before.original)
        if cycles.stalls.get(each.wait) == most
        and (function.target.counter_name(each.counter), each.count, each.wait.line)
        == (said[1], int(said[2]), int(said[3]))
    )
    assert ("outside any loop" in text) == (use.block not in function.cfg.loop_of)
    assert ("It protects" in text) == bool(use.register) and use.register in text
    assert ("too loose" in text) == (use.loosest is not None and use.loosest < use.count)
    if "a fence" in text:
        soft = [each.line for each in before.original.instructions() if each.is_soft]
        assert any(abs(line - use.wait.line) < 12 for line in soft)
    if "a copy" in text:
        assert any(re.search("LDS|ASYNC|TENSOR", each.opcode.name) for each in use.producers)


def check_loop(text, graphs, function):
    cfg, stalls = function.cfg, timing.model(function).stalls
    by_loop = {}
    for position, loop in cfg.loop_of.items():
        own = [stalls[each] for each in function.blocks[position].instructions if each in stalls]
        by_loop.setdefault(function.blocks[loop.header].name, []).extend(own)
    assert ("has no loop" in text) == (not cfg.loops)
    if not (said := re.search(r"The loop at (\S+) holds .* stall for ([\d,]+) ", text)):
        assert not any(map(any, by_loop.values()))
        return
    assert max(by_loop[said[1]]) == max(stall for own in by_loop.values() for stall in own)
    assert number(said[2]) == pytest.approx(sum(by_loop[said[1]]), abs=0.51)
    assert ("that is in a loop" in text) == (max(by_loop[said[1]]) < max(stalls.values())) or not any(
        by_loop[said[1]]
    )
    assert f"loop at {said[1]}" in graphs[0].replace("\\n", " ")
    if len(function.loop(said[1]).blocks) == 1:
        # With one path through the loop, a load that is used but not waited for would be a hazard.
        assert "not waited for" not in graphs[0] or "hazard" in graphs[0]


def check_heuristics(text, case):
    results = {
        name: wl.insert(case.kernel, wl.policies.LLVM22 + policy)
        for name, policy in STANDARD.items()
        if not (case.kernel.final and policy.needs_mir)
    }
    changed = {name: each for name, each in results.items() if wl.compare(case.before, each).changed}
    safe = {name: each.timing().cycles for name, each in changed.items() if each.verdict == "safe"}
    if case.before.verdict != "safe":
        assert ("leaves it safe" in text) == (case.change.changed and case.change.candidate.verdict == "safe")
        return
    assert ("No built-in heuristic" in text) == (not changed)
    assert not changed or f"changed by {len(changed)} heuristic" in text
    before = case.before.timing().cycles
    if said := re.search(r"fastest safe one is (.+), with a modelled speed-up of ([\d.]+)\.", text):
        assert safe[said[1]] == min(safe.values()) < before
        assert float(said[2]) == pytest.approx(before / safe[said[1]], abs=5.1e-5)
    else:
        assert min(safe.values(), default=before) >= before * (1 - 1e-9)


def check_change(text, graphs, change):
    assert ("no safe change" in text) == (not change.changed)
    for kind in ("relaxed", "tightened", "added", "removed"):
        count = sum(each.change == kind for each in change.changes)
        assert re.findall(rf"(\d+) {kind}", text) == [str(count)] * bool(count)
    function = change.candidate.function
    preheaders = {
        function.blocks[each.preheader].name for each in function.cfg.loops if each.preheader is not None
    }
    for counter, count, block in re.findall(r"(\w+cnt) (\d+) in ([\w.]*\w)", text):
        assert block in preheaders
        assert (block, counter, int(count)) in {(c.block, c.counter, c.after) for c in change.changes}
        assert f"flush: {counter}({count})" in graphs[-1]
    assert not change.changed or f"verdict is {change.candidate.verdict}" in text


def check_payback(text, change):
    def speedup(trips):
        return change.base.timing(trips=trips).cycles / change.candidate.timing(trips=trips).cycles

    def word(trips):
        return (
            "ties"
            if speedup(trips) == pytest.approx(1, abs=1e-9)
            else "gains"
            if speedup(trips) > 1
            else "loses"
        )

    if not change.changed:
        assert "Nothing changed" in text
    elif change.base.verdict != "safe":
        assert f"{1 / speedup(None) - 1:+.2%}" in text
    elif not change.base.function.cfg.loops:
        assert f"it {word(None)} in the model" in text
    else:
        clauses = re.findall(r"(gains|ties|loses) at ([^;.]+)", text)
        said = {int(trips): each for each, counts in clauses for trips in re.findall(r"\d+", counts)}
        assert len(said) >= 5 and said == {trips: word(trips) for trips in said}
