"""Finding and running LLVM's programs."""

import io
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO

from waitlab.errors import WaitlabError
from waitlab.formats.options import too_large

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


def run_tool(name: str, arguments: Sequence[str], data: bytes, limit: int) -> tuple[bytes | None, str]:
    """What an LLVM program prints for the input `data`, or None if it fails, and what it complains of.

    A few lines of macros can ask for any amount of work, so on Linux the output is held to `limit` bytes, and
    memory and time in proportion.
    """
    with TemporaryFile() as output, TemporaryFile() as errors:
        with _start(name, arguments, subprocess.PIPE, output, errors) as process:
            _restrict(process.pid, limit)
            process.communicate(data)
        complaints = _complaints(errors)
        if process.returncode == 0 and output.tell() < limit:
            output.seek(0)
            return output.read(), complaints
        if output.tell() >= limit or "out of memory" in complaints:
            return None, f"error: {too_large(limit)}"
        return None, complaints or f"error: it stopped with exit code {process.returncode}"


def tool_lines(name: str, arguments: Sequence[str]) -> Iterator[str]:
    """The lines that an LLVM program prints, as it prints them."""
    with (
        TemporaryFile() as errors,
        _start(name, arguments, subprocess.DEVNULL, subprocess.PIPE, errors) as process,
    ):
        assert process.stdout is not None
        yield from io.TextIOWrapper(process.stdout, encoding="utf-8", errors="replace")
        if process.wait():
            cause = _complaints(errors).strip().partition("\n")[0].rpartition("': ")[2]
            raise WaitlabError(f"{name} failed: {cause or f'exit code {process.returncode}'}")


def _start(
    name: str, arguments: Sequence[str], source: int, output: int | IO[bytes], errors: IO[bytes]
) -> subprocess.Popen[bytes]:
    path = find_tool(name)
    try:
        return subprocess.Popen(
            [path, *arguments], stdin=source, stdout=output, stderr=errors, env=environment()
        )
    except OSError as error:
        raise WaitlabError(f"cannot run {path}: {error.strerror}") from None


def _complaints(errors: IO[bytes]) -> str:
    errors.seek(0)
    return errors.read(1 << 20).decode(errors="replace")


def _restrict(pid: int, limit: int) -> None:
    if sys.platform == "linux":
        import resource

        bounds = {
            resource.RLIMIT_FSIZE: limit,
            resource.RLIMIT_DATA: 4 * limit + (256 << 20),
            resource.RLIMIT_CPU: 30 + (limit >> 20),
            resource.RLIMIT_CORE: 0,
        }
        for kind, bound in bounds.items():
            with suppress(OSError, ValueError):  # the user's own limit is lower still
                resource.prlimit(pid, kind, (bound, bound))
