"""A figure or a graph, ready for a notebook, a page or a paper."""

import base64
import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

from waitlab.errors import WaitlabError
from waitlab.report.markup import Html, fragment
from waitlab.report.tables.table import one_line, provenance_note

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURE_FORMATS = ("pdf", "svg", "png")
_PIXELS_AN_INCH = 150  # on a screen, where print's 8 pt type would be too small


@dataclass(frozen=True, repr=False)
class Picture:
    title: str
    _draw: Callable[[str], bytes]
    _inches: float | None = None  # its width; a graph is as wide as its layout

    def data(self, format: str) -> bytes:
        """The bytes of a file, the same for the same picture."""
        if format not in FIGURE_FORMATS:
            raise WaitlabError(f"a picture cannot be written as '{format}'; use {', '.join(FIGURE_FORMATS)}")
        return self._draw(format)

    def html(self) -> Html:
        """On its own white ground, so that it reads in any theme."""
        source = f"data:image/svg+xml;base64,{base64.b64encode(self.data('svg')).decode()}"
        size = f' width="{self._inches * _PIXELS_AN_INCH:.0f}"' if self._inches else ""
        return fragment(f'<img class="wl-picture" alt="{escape(self.title)}"{size} src="{source}">')

    def _repr_html_(self) -> str:
        return str(self.html())

    def __repr__(self) -> str:
        return f"<Picture: {self.title}>"


def of_figure(figure: "Figure", title: str, provenance: Mapping[str, str]) -> Picture:
    """A matplotlib figure, saved with no date and no random names, and with its provenance as metadata."""
    import matplotlib

    title, note = one_line(title), provenance_note(provenance) if provenance else "Made by waitlab."
    metadata: dict[str, dict[str, Any]] = {
        "pdf": {"Title": title, "Subject": note, "CreationDate": None},
        "svg": {"Title": title, "Description": note, "Date": None},
        "png": {"Title": title, "Description": note},
    }

    def draw(format: str) -> bytes:
        out = io.BytesIO()
        # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
        with matplotlib.rc_context({"svg.hashsalt": "waitlab", "pdf.fonttype": 42}):
            figure.savefig(out, format=format, dpi=200, metadata=metadata[format])
        return out.getvalue()

    return Picture(title, draw, figure.get_figwidth())
