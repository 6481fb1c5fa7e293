"""Small pieces that every part of the panel uses."""

from collections.abc import Callable, Iterator, Mapping
from html import escape
from typing import Any, NamedTuple

import ipywidgets

Widget = Any  # ipywidgets has no annotations


class Host(NamedTuple):
    """What a part of the panel may ask of the whole. Each call shows its own errors."""

    refresh: Callable[[], None]
    attempt: Callable[[Callable[[], object]], None]
    choose: Callable[[Mapping[str, object]], None]  # values for the policy's controls
    open_kernel: Callable[[int, int | None, str | None], None]  # its position, and a wait's line and counter


def on_change(call: Callable[[], object], *widgets: Widget) -> None:
    for widget in widgets:
        widget.observe(lambda _: call(), "value")


def button(text: str, call: Callable[[], object], tooltip: str, css: str = "wb-button") -> Widget:
    made = ipywidgets.Button(description=text, tooltip=tooltip).add_class(css)
    made.on_click(lambda _: call())
    return made


def row(*children: Widget) -> Widget:
    return ipywidgets.HBox(children).add_class("wb-row")


def reveal(widget: Widget, shown: bool) -> None:
    widget.layout.display = None if shown else "none"


def hint(text: str) -> str:
    return f'<p class="wb-hint">{escape(text)}</p>'


def alert(text: str) -> str:
    return f'<div class="wb-error" role="alert">{escape(text)}</div>'


def markup_in(widget: Widget) -> Iterator[str]:
    """The HTML that `widget` shows, without its controls."""
    if widget.layout.display != "none":
        if isinstance(widget, ipywidgets.HTML):
            yield widget.value
        for child in getattr(widget, "children", ()):
            yield from markup_in(child)
