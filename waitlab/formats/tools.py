"""Finding and running LLVM's programs."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from waitlab.errors import WaitlabError

VERSION = 22
SETTING = "WAITLAB_LLVM"


def find_tool(name: str) -> str:
    """The path of an LLVM program such as "llc": in the folder that WAITLAB_LLVM names, or else on PATH."""
    folder = os.environ.get(SETTING) or None
    for candidate in (f"{name}-{VERSION}", name):
        if path := shutil.which(candidate, path=folder):
            return path
    if folder:
        raise WaitlabError(f"{name} is not in {folder}; {SETTING} must name the bin folder of LLVM {VERSION}")
    raise WaitlabError(
        f"{name} was not found; install LLVM {VERSION} (`apt install llvm-{VERSION}` or "
        f"`conda install -c conda-forge llvm-tools={VERSION}`), or set {SETTING} to its bin folder"
    )


def environment() -> dict[str, str]:
    """For a tool that may crash on its input: looking up symbols for the back trace takes many seconds."""
    return os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"}


def run_tool(
    name: str, arguments: Sequence[str], data: bytes = b"", folder: Path | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Run an LLVM program with `data` as its input. What a failure means is for the caller to say."""
    command = [find_tool(name), *arguments]
    return subprocess.run(command, input=data, capture_output=True, cwd=folder, env=environment())
