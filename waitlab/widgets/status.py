"""What the panel is doing, or why it could not."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

import ipywidgets
from IPython import get_ipython
from IPython.display import display

from waitlab.widgets.parts import alert, reveal, row

_SECONDS_BETWEEN_UPDATES = 0.25


class Status:
    def __init__(self) -> None:
        self.error = ""
        self._bar, self._count = ipywidgets.IntProgress(), ipywidgets.HTML()
        self._progress = row(self._bar, self._count).add_class("wb-progress")
        self._message = ipywidgets.HTML()
        self.widget = ipywidgets.VBox([self._progress, self._message]).add_class("wb-status")
        self._updated = 0.0
        self._is_alone = False
        self._stand_in: Any = None
        self.rest()

    def fail(self, message: str) -> None:
        self.error = message
        self._message.value = alert(message) if message else ""
        reveal(self._message, bool(message))

    def start(self) -> None:
        self.fail("")
        self._updated = monotonic()

    def advance(self, done: int, total: int) -> None:
        """The `progress` of a sweep. Work that ends quickly never shows the bar."""
        if monotonic() - self._updated >= _SECONDS_BETWEEN_UPDATES:
            self._updated = monotonic()
            self._bar.max, self._bar.value = total, done
            self._count.value = f"Inserting, verifying and timing: {done:,} of {total:,}"
            reveal(self._progress, True)
            if self._is_alone and not self._stand_in:
                self._stand_in = display(self._progress, display_id=True)  # type: ignore[no-untyped-call]
        if done == total:
            self.rest()

    def rest(self) -> None:
        reveal(self._progress, False)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """While the panel is being made it is not on the screen, so the bar shows in the cell by itself."""
        self._is_alone = get_ipython() is not None
        try:
            yield
        finally:
            self._is_alone = False
            if self._stand_in:
                self._stand_in.update({"text/plain": ""}, raw=True)
