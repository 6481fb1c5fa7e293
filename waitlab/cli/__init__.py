"""The command line. Each command is a module, imported only when it is run."""

import argparse
import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence

from waitlab import __version__, gc_pause
from waitlab.errors import WaitlabError

COMMANDS = {
    "lab": "copy the notebooks to a folder and open the first in JupyterLab",
    "insert": "write a file with its waits, as MIR, assembly or an object",
    "verify": "find hazards in code that has its waits",
    "explain": "say what each wait is for, how loose it could be, and its modelled stall",
    "sweep": "tabulate wait changes over kernels and parameter values",
    "compare": "set two builds side by side: waits, verdicts and modelled cycles of each kernel",
    "report": "run the standard study: every table and figure, and an HTML page",
    "survey": "ask how often the heuristics matter in shipped libraries, and what hazards they hold",
    "trace": "set a thread trace's stall at each wait beside the model's",
    "calibrate": "fit a latency profile to thread traces",
    "policies": "list every policy and parameter",
    "parity": "compare waitlab's baseline with llc",
    "reduce": "shrink a function that differs from llc, or has a hazard, to a few lines",
}
BAD_INPUT, INTERRUPTED, CUT_SHORT = 2, 130, 141
# Exit status 0 from these says that all is well, so a run that is cut short must not give it.
_GIVE_VERDICTS = ("verify", "parity")


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a kernel's name may not fit an ASCII terminal
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="waitlab", description="A workbench for AMD GPU wait counts.")
    parser.add_argument("--version", action="version", version=f"waitlab {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    parsers = {
        name: commands.add_parser(name, help=text, description=text) for name, text in COMMANDS.items()
    }
    if not arguments or arguments[0] not in COMMANDS:
        parser.parse_args(arguments)
    name, rest = arguments[0], _with_features_attached(arguments[1:])
    with gc_pause.paused():  # importing makes many objects and no garbage
        command = importlib.import_module(f"{__name__}.{name}")
        if argv is None:  # the process is ours, so they need never be searched for cycles, even at exit
            gc.freeze()
    command.add_arguments(parsers[name])
    if getattr(command, "PASSES_THROUGH", False):
        options, extra = parsers[name].parse_known_args(rest)
        options.extra = extra
    else:
        options = parsers[name].parse_intermixed_args(rest)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            status: int = command.run(options)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader has gone, as with `| head`. Keep Python from complaining again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return CUT_SHORT if name in _GIVE_VERDICTS else 0
    except (WaitlabError, OSError) as error:
        note(f"error: {error}")
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED


def _with_features_attached(arguments: list[str]) -> list[str]:
    """Left apart, the value in `--mattr -xnack` would be taken for an option."""
    joined: list[str] = []
    for argument in arguments:
        attaches = joined[-1:] == ["--mattr"] and not argument.startswith("--")
        joined.append(f"{joined.pop()}={argument}" if attaches else argument)
    return joined


def note(message: str) -> None:
    print(f"waitlab: {message}", file=sys.stderr)
