"""The panel's settings, kept in a file so that it comes back as it was left.

The file has an entry for each panel. An entry holds each setting that was moved, with the value that the cell
gave it. A setting is restored only while the cell still gives that value, so an edit of the cell counts.
"""

import json
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from IPython import get_ipython

from waitlab.errors import WaitlabError
from waitlab.formats import write_atomically

SUFFIX = ".panel.json"
_LEFT, _GIVEN = "left at", "in place of"

Settings = dict[str, Any]


def running_cell() -> str | None:
    """The id of the cell that a person is running. A program that executes a notebook sends none."""
    cell: str | None = getattr(get_ipython(), "parent_header", {}).get("metadata", {}).get("cellId")
    return cell


class SettingsFile:
    def __init__(self, path: Path, key: str) -> None:
        self.path, self._key = path.expanduser().absolute(), key
        self._written: dict[str, Settings] = {}

    @classmethod
    def of_this_cell(cls) -> "SettingsFile | None":
        """In a file named after the notebook. None outside one."""
        if not (cell := running_cell()):
            return None
        notebook = Path(os.environ.get("JPY_SESSION_NAME") or "waitlab")
        file = cls(notebook.with_name(notebook.stem + SUFFIX), cell)
        if not file.path.exists():
            file._follow_renaming()
        return file

    def recall(self, given: Settings) -> Settings:
        """What was moved, of the settings that the cell gives as it did then."""
        try:
            self._written = self._read().get(self._key, {})
        except WaitlabError as error:
            warnings.warn(str(error), stacklevel=2)
        left, before, now = self._written.get(_LEFT, {}), self._written.get(_GIVEN, {}), _plain(given)
        return {
            name: value
            for name, value in left.items()
            if name in now and before.get(name, now[name]) == now[name]
        }

    def keep(self, given: Settings, current: Settings) -> None:
        given, current = _plain(given), _plain(current)
        moved = [name for name in given if current[name] != given[name]]
        entry = {
            _LEFT: {name: current[name] for name in moved},
            _GIVEN: {name: given[name] for name in moved},
        }
        if (entry := entry if moved else {}) == self._written:
            return
        try:
            entries = {key: each for key, each in (self._read() | {self._key: entry}).items() if each}
            if entries:
                write_atomically(self.path, json.dumps(entries, indent=2, ensure_ascii=False) + "\n")
            else:
                self.path.unlink(missing_ok=True)
            self._written = entry
        except (WaitlabError, OSError) as error:
            warnings.warn(f"The panel's settings are not being kept: {error}", stacklevel=2)

    def _read(self) -> dict[str, dict[str, Settings]]:
        try:
            entries = json.loads(self.path.read_bytes())
            return {key: {part: dict(each[part]) for part in each} for key, each in entries.items()}
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, TypeError, AttributeError) as error:
            cause = error if isinstance(error, OSError | json.JSONDecodeError) else "it holds something else"
            raise WaitlabError(
                f"cannot read the settings in {self.path.name} ({cause}); mend or delete it"
            ) from None

    def _follow_renaming(self) -> None:
        """Take over the file of a notebook that is gone, if it knows this cell."""
        for path in self.path.parent.glob(f"*{SUFFIX}"):
            notebook = path.with_name(path.name.removesuffix(SUFFIX) + ".ipynb")
            if not notebook.exists() and json.dumps(self._key).encode() in path.read_bytes():
                path.rename(self.path)
                return


def _plain(settings: Mapping[str, Any]) -> Settings:
    """As they would be read back: a tuple is a list."""
    plain: Settings = json.loads(json.dumps(settings))
    return plain
