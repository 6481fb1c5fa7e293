"""waitlab lab"""

import argparse
import os
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote

from waitlab import bundled, formats
from waitlab.cli import note
from waitlab.errors import WaitlabError

PASSES_THROUGH = True
DEFAULT_FOLDER = "waitlab-notebooks"
_UPLOAD_MIB = 512
_FLAGS = ("--no-browser", "--debug", "--collaborative", "--autoreload", "-y")  # they take no value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [DIR] [JUPYTERLAB OPTION ...]"
    parser.epilog = "Any other option, such as --no-browser or --port 8890, goes to JupyterLab."
    parser.allow_abbrev = False
    about = f"where your copies of the notebooks and your exports live (default: {DEFAULT_FOLDER})"
    # With no positional to claim a word, `args.extra` has them all in order, for `_split` to sort out.
    parser.add_argument_group("DIR", about)


def run(args: argparse.Namespace) -> int:
    folder, options = _split(args.extra)
    first = copy_notebooks(Path(folder).expanduser().resolve())

    from jupyterlab.labapp import LabApp

    # The notebooks need this environment's Python, even where the user has a kernel of the same name.
    os.environ.setdefault("JUPYTER_PREFER_ENV_PATH", "1")
    # An upload is one websocket message, and the server drops any over 10 MiB unless it is told otherwise.
    os.environ["WAITLAB_UPLOAD_MIB"] = str(_UPLOAD_MIB)
    LabApp.serverapp_config = {"tornado_settings": {"websocket_max_message_size": (_UPLOAD_MIB + 1) << 20}}
    ours = [f"--ServerApp.root_dir={first.parent}", f"--LabApp.default_url=/lab/tree/{quote(first.name)}"]
    LabApp.launch_instance([*ours, "--allow-root", *options])  # type: ignore[no-untyped-call]
    return 0


def _split(words: list[str]) -> tuple[str, list[str]]:
    """The folder, and the options for JupyterLab. In `--port 8890` the bare word is the option's value."""
    words = [word for word in words if word != "--allow-root"]
    for at, (before, word) in enumerate(pairwise(["", *words])):
        is_value = before.startswith("-") and "=" not in before and before not in _FLAGS
        if not (word.startswith("-") or is_value):
            return word, [*words[:at], *words[at + 1 :]]
    return DEFAULT_FOLDER, words


def copy_notebooks(folder: Path) -> Path:
    """Copy the notebooks that `folder` lacks, and give the path of the first. Nothing is overwritten."""
    notebooks = sorted(bundled.NOTEBOOKS.glob("*.ipynb"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise WaitlabError(f"cannot use {folder} as a folder: {error.strerror}") from None
    missing = [notebook for notebook in notebooks if not os.path.lexists(folder / notebook.name)]
    for notebook in missing:
        formats.write_atomically(folder / notebook.name, notebook.read_bytes())
    if missing:
        note(f"copied {len(missing)} of {len(notebooks)} notebooks to {folder}")
    if len(missing) < len(notebooks):
        note(f"kept the notebooks already in {folder}; delete one to get a fresh copy")
    return folder / notebooks[0].name
