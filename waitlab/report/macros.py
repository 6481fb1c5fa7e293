"""The headline numbers of a study as LaTeX macros, so that a paper's prose follows its tables."""

import re
import string
import unicodedata
from typing import TYPE_CHECKING

import pandas as pd

from waitlab.errors import WaitlabError
from waitlab.report.tables.columns import format_cells, heading
from waitlab.report.tables.frames import columns_of
from waitlab.report.tables.marks import UNSAFE
from waitlab.report.tables.table import model_note, one_line
from waitlab.report.tables.tex_text import escape, number
from waitlab.study import captions
from waitlab.study.running.grid import MODEL_AXES

if TYPE_CHECKING:
    from waitlab.study import Study

_DIGITS = {ord(digit): unicodedata.name(digit).split()[1].capitalize() for digit in string.digits}


class Macros(str):
    """LaTeX definitions, which `export` writes as they are."""

    def anonymous(self) -> "Macros":
        """Without the comments and the macros that name the tool, a hash or a path."""
        identifying = re.compile(r"% (?!UNSAFE)|\\newcommand\{\\\w*(Version|CorpusHash|NotRead)\}")
        return Macros("".join(line for line in self.splitlines(True) if not identifying.match(line)))


def headline_macros(study: "Study", prefix: str = "waitlab") -> Macros:
    r"""Such as \waitlabKernelsChanged and \waitlabSpeedup, and by kind, \waitlabTypicalSpeedup.

    Probes were built to respond, so they count only in their own macros, and in \waitlabVerdict.
    """
    if not re.fullmatch("[A-Za-z]+", prefix):
        raise WaitlabError(f"the name of a LaTeX macro may hold only letters, which '{prefix}' does not")
    if len(study.points) != 1:
        raise WaitlabError(f"macros are of one point; fix {', '.join(study.axes)} with .at(...) first")
    quoted = study.without_probes().points
    about = study.provenance | {"corpus": captions.current(quoted).provenance["corpus"]}
    macros = {_camel(key): escape(one_line(value)) for key, value in about.items()}
    macros["Model"] = escape(f"modelled, {model_note(about)}")
    macros |= _figures(quoted) | {"Verdict": _figures(study.points)["Verdict"]}
    for kind, row in study.points_by("kind").groupby("kind", sort=False):
        macros |= {
            _camel(str(kind)) + name: text for name, text in _figures(row).items() if _camel(str(kind))
        }
    lines = [f"% {one_line(f'{key}: {value}')}" for key, value in about.items()]
    lines.append(rf"% Cycles and speed-ups are modelled, not measured: say so with \{prefix}Model.")
    if study.points[UNSAFE].any():
        lines.append(f"% UNSAFE: the verifier found a hazard. \\{prefix}Verdict says so.")
    lines += [rf"\newcommand{{\{prefix}{name}}}{{{text}}}" for name, text in macros.items()]
    return Macros("\n".join(lines) + "\n")


def _figures(row: pd.DataFrame) -> dict[str, str]:
    found = {
        _camel(name.rpartition(".")[2]): number(format_cells(values, heading(name).digits)[0])
        for name, values in columns_of(row.drop(columns=["kind", *MODEL_AXES, UNSAFE], errors="ignore"))
    }
    unchecked = "incomplete" if row["kernels_incomplete"].any() else "no new hazard"
    return found | {"Verdict": UNSAFE if row[UNSAFE].any() else unchecked}


def _camel(name: str) -> str:
    return "".join(word.capitalize() for word in re.findall("[A-Za-z0-9]+", name)).translate(_DIGITS)
