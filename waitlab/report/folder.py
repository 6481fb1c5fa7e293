"""A report as files: each table and figure in every format for a paper, and one page that shows them all."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import groupby
from urllib.parse import quote

import pandas as pd

from waitlab.report import views
from waitlab.report.macros import headline_macros
from waitlab.report.markup import page
from waitlab.report.picture import Picture
from waitlab.report.standard import Item, Section
from waitlab.report.tables import FORMATS, render
from waitlab.report.tables.table import model_note, provenance_note
from waitlab.study import Study
from waitlab.study.captions import kernels_words

PAGE = "index.html"
_MACROS = "numbers.tex"
FOLDERS = ("tables", "figures")
_ROWS_SHOWN = 80  # a longer table scrolls


def usual_formats() -> list[str]:
    return [name for name, each in FORMATS.items() if each.in_report]


def files(
    study: Study,
    sections: Sequence[Section],
    width: float,
    anonymous: bool = False,
    formats: Sequence[str] | None = None,
) -> dict[str, str | bytes]:
    """The content of each file, by its path in the report's folder. The page comes last.

    `formats` are those of the tables. `anonymous` is for the tables, figures and macros. The page shows the
    code, and is for the authors.
    """
    formats = formats or usual_formats()
    macros = headline_macros(study)
    found: dict[str, str | bytes] = {_MACROS: macros.anonymous() if anonymous else macros}
    for item in (item for section in sections for item in section.items):
        for format, path in _paths(item, formats).items():
            if isinstance(item.content, Picture):
                found[path] = item.content.styled(anonymous=anonymous).data(format)
            elif isinstance(item.content, pd.DataFrame):
                found[path] = render(
                    item.content, format, label=f"tab:{item.name}", width=width, anonymous=anonymous
                )
    data = {
        f"tables/all-{name}.csv": render(getattr(study, name), "csv", anonymous=anonymous)
        for name in ("points", "kernels", "loops", "waits")
    }
    return found | data | {PAGE: _page(study, sections, [_MACROS, *data], formats)}


def _paths(item: Item, formats: Sequence[str]) -> dict[str, str]:
    if isinstance(item.content, Picture):
        return {format: f"figures/{item.name}.{format}" for format in ("pdf", "svg")}
    if isinstance(item.content, pd.DataFrame):
        return {format: f"tables/{item.name}.{FORMATS[format].suffix}" for format in formats}
    return {}


def _page(study: Study, sections: Sequence[Section], data: Iterable[str], formats: Sequence[str]) -> str:
    about = study.provenance
    title = f"{about['candidate'].removeprefix('baseline + ')} against {about['baseline']}"
    contents = "".join(f'<a href="#part{n}">{escape(each.title)}</a> ' for n, each in enumerate(sections))
    parts = [
        f"<h1>{escape(title)}</h1>",
        f"<p>Wait counts in {escape(kernels_words(study.corpus.manifest))}. "
        f"Cycles are <b>modelled</b>, not measured ({escape(model_note(about))}).</p>",
        f"<nav>{contents}</nav>",
        views.errors_html(study.errors),
    ]
    for number, section in enumerate(sections):
        parts.append(f'<h2 id="part{number}">{escape(section.title)}</h2><p>{escape(section.lead)}</p>')
        for pictures, items in groupby(section.items, lambda item: isinstance(item.content, Picture)):
            shown = "\n".join(_item(item, formats) for item in items)
            parts.append(f'<div class="wl-figures">{shown}</div>' if pictures else shown)
    parts += [
        f"<h2>Data</h2><p>LaTeX macros of the headline, and every row: {_links({p: p for p in data})}.</p>",
        f'<p class="wl-note">{escape(provenance_note(about))}</p>',
    ]
    return page(title, "\n".join(parts))


def _item(item: Item, formats: Sequence[str]) -> str:
    if item.fold:
        unfolded = _item(item._replace(fold=""), formats)
        return f"<details><summary>{escape(item.fold)}</summary>{unfolded}</details>"
    content, links = item.content, _links(_paths(item, formats))
    if isinstance(content, str):
        return content
    files = f'<p class="wl-note">{escape(item.name)}: {links}</p>'
    if isinstance(content, Picture):
        return f"<figure>{content.html()}{files}</figure>"
    shown = views.table_html(content, max_rows=None)
    return f'<div class="{"wl-tall" * (len(content) > _ROWS_SHOWN)}">{shown}</div>{files}'


def _links(paths: dict[str, str]) -> str:
    return ", ".join(f'<a href="{quote(path)}">{escape(text)}</a>' for text, path in paths.items())
