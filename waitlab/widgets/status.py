"""What the panel is doing, why it could not, and what it was warned of."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

import ipywidgets
from IPython import get_ipython
from IPython.display import display

from waitlab.errors import WaitlabError
from waitlab.study.kernels.corpus import LeftOutWarning
from waitlab.widgets.parts import alert, caution, for_the_panel, reveal, row
from waitlab.words import counted

INTERRUPTED = "Interrupted. Move a control or open a tab to go on."
_SECONDS_BETWEEN_UPDATES = 0.25
_WARNINGS_UNFOLDED = 3


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Gives a list that afterwards holds the warnings raised meanwhile, in place of JupyterLab's log."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        warnings.simplefilter("ignore", LeftOutWarning)  # a corpus keeps these itself, as its errors
        try:
            yield messages
        finally:
            messages += dict.fromkeys(for_the_panel(each.message) for each in caught)


class Status:
    def __init__(self) -> None:
        self.error = ""
        self._standing: list[str] = []  # warnings that hold as long as the results do
        self._passing: list[str] = []  # those of the last action
        self._bar, self._count = ipywidgets.IntProgress(), ipywidgets.HTML()
        self._progress = row(self._bar, self._count).add_class("wb-progress")
        self._message = ipywidgets.HTML()
        self.widget = ipywidgets.VBox([self._progress, self._message]).add_class("wb-status")
        self._updated = 0.0
        self._is_alone = self._is_attempting = False
        self._stand_in: Any = None
        self._rest()

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys([*self._passing, *self._standing]))

    def warn(self, standing: Iterable[str]) -> None:
        """In place of those given before."""
        self._standing = list(standing)
        self._draw()

    def attempt(self, action: Callable[[], object]) -> None:
        """Run what a control asks for. There is no cell to show an error or a warning, so the panel does."""
        was_attempting, self._is_attempting = self._is_attempting, True
        if not was_attempting:
            self.error, self._passing, self._updated = "", [], monotonic()
        try:
            with collected_warnings() as warned:
                action()
        except (WaitlabError, OSError) as error:
            self.error = for_the_panel(error)
        except KeyboardInterrupt:
            self.error = INTERRUPTED
        except Exception as error:
            self.error = f"{type(error).__name__}: {error}"
            raise  # for its traceback, which goes to JupyterLab's log
        finally:
            self._is_attempting = was_attempting
            self._passing += warned
            self._rest()
            self._draw()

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
            self._rest()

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

    def _rest(self) -> None:
        reveal(self._progress, False)

    def _draw(self) -> None:
        shown = list(map(caution, self.warnings))
        if more := shown[_WARNINGS_UNFOLDED:]:
            summary = f"<summary>{counted(len(more), 'more warning')}</summary>"
            shown[_WARNINGS_UNFOLDED:] = [f"<details>{summary}{''.join(more)}</details>"]
        self._message.value = (alert(self.error) if self.error else "") + "".join(shown)
        reveal(self._message, bool(self._message.value))
