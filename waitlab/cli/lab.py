"""waitlab lab"""

import argparse
import os
from pathlib import Path
from urllib.parse import quote

from waitlab import bundled, formats
from waitlab.cli import note
from waitlab.errors import WaitlabError

PASSES_THROUGH = True
DEFAULT_FOLDER = "waitlab-notebooks"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [DIR] [JUPYTERLAB OPTION ...]"
    parser.epilog = "Any other option, such as --port 8890, goes to JupyterLab."
    parser.allow_abbrev = False
    parser.add_argument(
        "folder",
        nargs="?",
        metavar="DIR",
        help=f"where your copies of the notebooks and your exports live (default: {DEFAULT_FOLDER})",
    )
    parser.add_argument("--no-browser", action="store_true", help="print the address instead of opening it")
    parser.add_argument("rest", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def run(args: argparse.Namespace) -> int:
    folder, options = args.folder, [*args.extra, *args.rest]
    if folder and args.extra and "=" not in args.extra[-1]:
        # As in `--port 8890`, the word is that option's value.
        folder, options = None, [*args.extra, folder, *args.rest]
    first = copy_notebooks(Path(folder or DEFAULT_FOLDER).expanduser().resolve())
    if args.no_browser:
        options.append("--no-browser")

    from jupyterlab.labapp import LabApp

    # The notebooks need this environment's Python, even where the user has a kernel of the same name.
    os.environ.setdefault("JUPYTER_PREFER_ENV_PATH", "1")
    ours = [f"--ServerApp.root_dir={first.parent}", f"--LabApp.default_url=/lab/tree/{quote(first.name)}"]
    LabApp.launch_instance([*ours, "--allow-root", *options])
    return 0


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
