"""Where the files that ship with waitlab are: inside the wheel, or beside the package in a clone."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent

CORPUS = _ROOT / "data" / "corpus"
EXAMPLES = _ROOT / "data" / "examples"
SURVEY = _ROOT / "data" / "survey"
NOTEBOOKS = _ROOT / "notebooks"
