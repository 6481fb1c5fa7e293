"""Small pieces that every part of the panel uses."""

from collections.abc import Callable, Iterable, Mapping
from html import escape
from typing import Any, NamedTuple

import ipywidgets

from waitlab import isa

Widget = Any  # ipywidgets has no annotations


class Focus(NamedTuple):
    """A kernel by its position in the study's corpus, and perhaps a changed wait or a loop in it."""

    position: int
    line: int | None = None
    counter: str | None = None
    loop: str = ""


class Host(NamedTuple):
    """What a part of the panel may ask of the whole. Each call shows its own errors."""

    refresh: Callable[[], None]
    rearranged: Callable[[], None]  # the open tab has the same data in another order, or fewer rows of it
    attempt: Callable[[Callable[[], object]], None]
    choose: Callable[[Mapping[str, object]], None]  # values for the policy's controls
    open_kernel: Callable[[Focus], None]


class OpenMenu(ipywidgets.Dropdown):  # type: ignore[misc]
    """A menu whose entries depend on the data, so that a choice may be made before it is on offer."""

    options: tuple[tuple[str, Any], ...]
    value: Any

    def choose(self, value: object) -> None:
        if value is not None and value not in (each for _, each in self.options):
            self.options = (*self.options, (str(value), value))
        self.value = value

    def offer(self, options: Iterable[tuple[str, object]]) -> None:
        """New entries. The choice stays if it is among them, and otherwise falls to the first."""
        kept, options = self.value, tuple(options)
        if options != self.options:
            self.options = options
        self.value = kept if kept in (each for _, each in options) else options[0][1]


def put(control: Widget, value: object) -> None:
    if isinstance(control, OpenMenu):
        control.choose(value)
    else:
        control.value = value


def on_change(call: Callable[[], object], *widgets: Widget) -> None:
    for widget in widgets:
        widget.observe(lambda _: call(), "value")


def button(text: str, call: Callable[[], object], tooltip: str, css: str = "wb-button") -> Widget:
    made = ipywidgets.Button(description=text, tooltip=tooltip).add_class(css)
    made.on_click(lambda _: call())
    return made


def path_box(description: str, placeholder: str) -> Widget:
    box = ipywidgets.Text(description=description, placeholder=placeholder, continuous_update=False)
    return box.add_class("wb-path")


def typed_path(box: Widget) -> str:
    """Without the spaces and quotes that come with a path copied from a file manager or a shell."""
    return str(box.value).strip().strip("\"'")


def target_menu(unset: str) -> Widget:
    """Its value is a processor, or "" for the entry `unset`."""
    options = [(unset, ""), *((name, name) for name in isa.all_processors())]
    return ipywidgets.Dropdown(options=options, description="Target").add_class("wb-target")


def row(*children: Widget) -> Widget:
    return ipywidgets.HBox(children).add_class("wb-row")


def reveal(widget: Widget, shown: bool) -> None:
    widget.layout.display = None if shown else "none"


def hint(text: str) -> str:
    return f'<div class="wb-hint wl-note">{escape(text)}</div>'


def alert(text: str) -> str:
    return f'<div class="wb-error" role="alert">{escape(text)}</div>'


def caution(text: str) -> str:
    return f'<div class="wb-warning" role="status">{escape(text)}</div>'


def for_the_panel(message: object) -> str:
    """A message with the panel's controls in place of the command line's flags."""
    text = str(message).replace("give --mcpu", "choose one in the Target menu")
    return text.replace("with --mcpu", "in the Target menu")
