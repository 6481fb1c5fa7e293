"""Graphs are built with graphviz and drawn by pygraphviz, whose wheel holds Graphviz itself."""

import os
import re
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from html import escape
from pathlib import Path

import graphviz
import pygraphviz

from waitlab.report.picture import Picture
from waitlab.report.subjects import Subject
from waitlab.report.tables.table import one_line, provenance_note

_FONT = {"fontname": "Helvetica", "fontsize": "10"}
BLUE, PALE_BLUE, PALE_ORANGE, RED, _GREY = "#0072b2", "#dcecf8", "#fbe8bf", "#c24400", "#666666"
_COLUMN_INCHES, _PAGE_INCHES = 3.15, 7.0
_CAPTION_COLUMNS = 52
_EPOCH = "SOURCE_DATE_EPOCH"


THICK = {"color": RED, "penwidth": "2.5"}


def new_graph(subject: Subject, caption: Iterable[str], **attributes: str) -> graphviz.Digraph:
    said = [subject.name, *caption, subject.pipeline and f"Waits by {subject.pipeline}."]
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
    note = provenance_note(subject.provenance)

    @cache
    def draw(format: str) -> bytes:
        parsed = pygraphviz.AGraph(string=graph.source)
        if format == "pdf":
            parsed.graph_attr["size"] = f"{_COLUMN_INCHES},{_PAGE_INCHES}"
        with _undated(), _quiet():
            data: bytes = parsed.draw(format=format, prog="dot")
        if format == "svg":
            return data.replace(b"<g id=", f"<desc>{escape(note)}</desc>\n<g id=".encode(), 1)
        # An old Cairo dates a PDF regardless. Blanks keep the file's offsets right.
        return re.sub(rb"/CreationDate \(D:[^)]*\)", lambda date: b" " * len(date[0]), data)

    return Picture(one_line(title), draw)


@contextmanager
def _undated() -> Iterator[None]:
    """Graphviz takes the date of a PDF from this variable, and from nowhere else."""
    unset = _EPOCH not in os.environ
    os.environ.setdefault(_EPOCH, "0")
    try:
        yield
    finally:
        if unset:
            del os.environ[_EPOCH]


@contextmanager
def _quiet() -> Iterator[None]:
    """The Fontconfig inside pygraphviz complains of newer settings on descriptor 2. Faults are raised."""
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
