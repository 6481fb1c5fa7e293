"""Graphs are built with graphviz and drawn by pygraphviz, whose wheel holds Graphviz itself."""

import os
import re
import subprocess
import sys
import textwrap
from collections.abc import Iterable
from html import escape

import graphviz

from waitlab.errors import WaitlabError
from waitlab.report.picture import PNG_DPI, Appearance, Picture
from waitlab.report.subjects import Subject
from waitlab.report.tables.table import one_line

_FONT = {"fontname": "Helvetica", "fontsize": "10"}
BLUE, PALE_BLUE, PALE_ORANGE, RED, _GREY = "#0072b2", "#dcecf8", "#fbe8bf", "#c24400", "#666666"
_COLUMN_INCHES, _PAGE_INCHES = 3.15, 7.0
_CAPTION_COLUMNS = 52
_LEAST_SCALE = 0.6  # so that no type is below 6 pt
# It runs in a process of its own, because the Fontconfig inside pygraphviz writes warnings to standard error,
# and because Graphviz takes the date of a PDF only from the environment.
_DRAW = """
import sys, pygraphviz
format, inches_across, inches_high, least_scale, dpi = sys.argv[1], *map(float, sys.argv[2:])
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
graph.layout("dot")
across, high = (float(points) / 72 + 0.2 for points in graph.graph_attr["bb"].split(",")[2:])
if format == "pdf":
    scale = max(least_scale, min(1, inches_across / across, inches_high / high))
    graph.graph_attr["size"] = f"{scale * across},{scale * high}"
if format == "png":
    graph.graph_attr["dpi"] = dpi
sys.stdout.buffer.write(graph.draw(format=format))
"""

THICK = {"color": RED, "penwidth": "2.5"}


def new_graph(subject: Subject, caption: Iterable[str], **attributes: str) -> graphviz.Digraph:
    said = [subject.name, *caption, subject.pipeline and f"Waits: {subject.pipeline}."]
    lines = (line for sentence in said for line in textwrap.wrap(sentence, _CAPTION_COLUMNS))
    return graphviz.Digraph(
        graph_attr={**_FONT, **attributes, "label": literal(*lines), "margin": "0", "pad": "0.1"},
        node_attr={**_FONT, "shape": "box", "style": "filled", "margin": "0.08,0.04", "height": "0.3"},
        edge_attr={"color": _GREY, "arrowsize": "0.7"},
    )


def literal(*lines: str) -> str:
    """DOT gives a meaning to backslashes, to entities and to angle brackets around the whole."""
    escaped = (one_line(line).replace("\\", "\\\\").replace("&", "&amp;") for line in lines)
    label: str = graphviz.nohtml("\\n".join(escaped).replace('"', "&quot;"))
    return label


def picture(graph: graphviz.Digraph, title: str, subject: Subject) -> Picture:
    """A PDF shrinks towards a paper's column, but grows beyond it sooner than become unreadable."""

    def draw(format: str, appearance: Appearance) -> bytes:
        sizes = (appearance.inches or _COLUMN_INCHES, _PAGE_INCHES, _LEAST_SCALE, PNG_DPI)
        run: subprocess.CompletedProcess[bytes] = subprocess.run(
            [sys.executable, "-P", "-c", _DRAW, format, *map(str, sizes)],
            input=graph.source.encode(errors="replace"),
            capture_output=True,
            env={"SOURCE_DATE_EPOCH": "0", **os.environ},
        )
        if run.returncode:
            cause = run.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise WaitlabError(f"Graphviz could not draw {subject.name}: {cause}")
        if format == "svg":
            described = f"<desc>{escape(appearance.note(subject.provenance))}</desc>\n<g id="
            return run.stdout.replace(b"<g id=", described.encode(), 1)
        # An old Cairo dates a PDF regardless. Blanks keep the file's offsets right.
        return re.sub(rb"/CreationDate \(D:[^)]*\)", lambda date: b" " * len(date[0]), run.stdout)

    return Picture(one_line(title), draw)
