"""A DataFrame as text, CSV, JSON, Markdown, LaTeX or HTML, with its provenance and its unsafe rows marked."""

import pandas as pd

from waitlab.errors import WaitlabError
from waitlab.report.markup import page
from waitlab.report.tables.hypertext import to_html
from waitlab.report.tables.latex import PAGE_WIDTH, to_latex
from waitlab.report.tables.markdown import to_markdown
from waitlab.report.tables.records import to_csv, to_json
from waitlab.report.tables.table import describe
from waitlab.report.tables.text import to_text

TABLE_FORMATS = ("text", "csv", "json", "md", "tex", "html")


def render(
    table: pd.DataFrame,
    format: str = "text",
    *,
    caption: str | None = None,
    label: str | None = None,
    width: float = PAGE_WIDTH,
) -> str:
    """The whole text of a file. The same table always gives the same text.

    `label` and `width`, the most points that a table may take across, are for LaTeX.
    """
    match format:
        case "csv":
            return to_csv(table)
        case "json":
            return to_json(table)
        case "text":
            return to_text(describe(table, caption))
        case "md":
            return to_markdown(describe(table, caption), table)
        case "tex":
            return to_latex(describe(table, caption), label, width)
        case "html":
            described = describe(table, caption)
            return page(described.caption or "waitlab", to_html(described))
    raise WaitlabError(f"a table cannot be written as '{format}'; use one of {', '.join(TABLE_FORMATS)}")
