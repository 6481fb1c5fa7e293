"""A figure or a graph, ready for a notebook, a page or a paper."""

import base64
import io
import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple

from waitlab.errors import WaitlabError
from waitlab.report.markup import Html, fragment
from waitlab.report.tables.table import anonymised, one_line, provenance_note

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURE_FORMATS = ("pdf", "svg", "png")
POINTS_AN_INCH = 72.27  # TeX's
PNG_DPI = 200
_PIXELS_AN_INCH = 150  # on a screen, where print's 8 pt type would be too small
_GRAPH_PIXELS_AN_INCH = 96
_NARROWEST, _WIDEST = 100, 2000  # points


class Appearance(NamedTuple):
    """How a picture is to be drawn."""

    inches: float | None = None  # across; None for a paper's column
    anonymous: bool = False
    style: Mapping[str, Any] = {}  # matplotlib's rcParams

    def note(self, provenance: Mapping[str, str]) -> str:
        """For the file's metadata."""
        return provenance_note(anonymised(provenance) if self.anonymous else provenance)


@dataclass(frozen=True, repr=False)
class Picture:
    title: str
    _draw: Callable[[str, Appearance], bytes]
    _inches: float | None = None  # its width; a graph is as wide as its layout
    _figure: Callable[[Appearance], "Figure"] | None = None
    _appearance: Appearance = Appearance()  # noqa: RUF009
    _drawn: dict[str, bytes] = field(default_factory=dict, init=False, compare=False)

    def data(self, format: str) -> bytes:
        """The bytes of a file, the same for the same picture."""
        if format not in FIGURE_FORMATS:
            raise WaitlabError(f"a picture cannot be written as '{format}'; use {', '.join(FIGURE_FORMATS)}")
        if format not in self._drawn:
            self._drawn[format] = self._draw(format, self._appearance)
        return self._drawn[format]

    def styled(
        self,
        style: Mapping[str, Any] | None = None,
        *,
        width: float | None = None,
        anonymous: bool | None = None,
    ) -> "Picture":
        """This picture with matplotlib's rcParams in `style`, or `width` points across."""
        if width is not None and not _NARROWEST <= width <= _WIDEST:
            raise WaitlabError(f"a picture's width is in points, from {_NARROWEST} to {_WIDEST}, not {width}")
        if style:
            self._require_matplotlib()
        appearance = Appearance(
            self._appearance.inches if width is None else width / POINTS_AN_INCH,
            self._appearance.anonymous if anonymous is None else anonymous,
            {**self._appearance.style, **(style or {})},
        )
        return self if appearance == self._appearance else replace(self, _appearance=appearance)

    def figure(self) -> "Figure":
        """A new matplotlib figure of this picture, to change at will and then give to `wl.export`."""
        return self._require_matplotlib()(self._appearance)

    def _require_matplotlib(self) -> Callable[[Appearance], "Figure"]:
        if self._figure is None:
            raise WaitlabError(
                "this picture is drawn by Graphviz, not matplotlib; save it as .svg to edit it"
            )
        return self._figure

    def html(self) -> Html:
        """On its own white ground, so that it reads in any theme. A wide graph scrolls."""
        source = f"data:image/svg+xml;base64,{base64.b64encode(self.data('svg')).decode()}"
        image = f'alt="{escape(self.title)}" src="{source}"'
        if self._inches is None:
            return fragment(f'<div class="wl-graph"><img class="wl-picture" {image}></div>')
        pixels = (self._appearance.inches or self._inches) * _PIXELS_AN_INCH
        return fragment(f'<img class="wl-picture" width="{pixels:.0f}" {image}>')

    def _repr_html_(self) -> str:
        return str(self.html())

    def _ipython_display_(self) -> None:
        """As a PNG, the one form that shows in an untrusted notebook and in a sanitised export."""
        from IPython.display import publish_display_data

        png = self.data("png")
        (pixels,) = struct.unpack_from(">I", png, 16)
        scale = (_PIXELS_AN_INCH if self._inches else _GRAPH_PIXELS_AN_INCH) / PNG_DPI
        publish_display_data(  # type: ignore[no-untyped-call]
            {"image/png": base64.b64encode(png).decode(), "text/plain": repr(self)},
            {"image/png": {"width": round(pixels * scale), "unconfined": self._inches is None}},
        )

    def __repr__(self) -> str:
        return f"<Picture: {self.title}>"


def of_figure(figure: "Figure", title: str, provenance: Mapping[str, str] | None = None) -> Picture:
    """A matplotlib figure that is already drawn."""

    def draw(format: str, appearance: Appearance) -> bytes:
        size = figure.get_figwidth(), figure.get_figheight()
        figure.set_figwidth(appearance.inches or size[0])
        try:
            return figure_data(figure, format, title, appearance.note(provenance or {}))
        finally:
            figure.set_size_inches(size)

    return Picture(one_line(title), draw, figure.get_figwidth(), lambda _: figure)


def figure_data(figure: "Figure", format: str, title: str, note: str) -> bytes:
    """Saved with no date and no random names, and with `note` as metadata."""
    import matplotlib

    title = one_line(title)
    metadata: dict[str, dict[str, Any]] = {
        "pdf": {"Title": title, "Subject": note, "CreationDate": None},
        "svg": {"Title": title, "Description": note, "Date": None},
        "png": {"Title": title, "Description": note},
    }
    out = io.BytesIO()
    # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
    with matplotlib.rc_context({"svg.hashsalt": "waitlab", "pdf.fonttype": 42}):
        figure.savefig(out, format=format, dpi=PNG_DPI, metadata=metadata[format])
    return out.getvalue()
