"""Sentences, and the tables and pictures that go with them, as the output of a cell."""

import re
from collections.abc import Iterable
from html import escape, unescape

from waitlab.report.markup import Html, fragment, paragraph
from waitlab.study.captions import listed

_MOST_NAMED = 20


class Answer:
    """Paragraphs of markup, then anything else that can show itself."""

    def __init__(self, *paragraphs: str, shows: Iterable[object] = ()) -> None:
        self.paragraphs, self.shows = tuple(filter(None, paragraphs)), tuple(shows)

    def __repr__(self) -> str:
        return "\n".join(unescape(re.sub("<[^>]*>", "", each)) for each in self.paragraphs)

    def html(self) -> Html:
        return fragment('<div class="wl-answer">', *map(paragraph, self.paragraphs), "</div>")

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display({"text/html": str(self.html()), "text/plain": repr(self)}, raw=True)  # type: ignore[no-untyped-call]
        display(*self.shows)  # type: ignore[no-untyped-call]


def code(text: object) -> str:
    return f"<code>{escape(str(text))}</code>"


def bold(text: object) -> str:
    return f"<b>{escape(str(text))}</b>"


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def some_of(names: Iterable[str]) -> str:
    """A list in words, cut short if it is long."""
    given = list(names)
    more = [f"{len(given) - _MOST_NAMED:,} more"] if len(given) > _MOST_NAMED else []
    return listed([*given[:_MOST_NAMED], *more])
