"""Finding and running LLVM's programs."""

import io
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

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


def find_program(path: str) -> str:
    """A program that the user named."""
    found = shutil.which(Path(path).expanduser())
    if found is None:
        raise WaitlabError(f"'{path}' is not a program that can be run")
    return str(found)


def environment() -> dict[str, str]:
    """For a tool that may crash on its input: looking up symbols for the back trace takes many seconds."""
    return os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"}


class Finished(NamedTuple):
    output: bytes | None  # None if the program failed
    complaints: str  # its standard error
    exit_code: int  # negative for the signal that ended it
    timed_out: bool = False


def run_program(
    path: str, arguments: Sequence[str], data: bytes, limit: int, time_limit: float | None = None
) -> Finished:
    """Run a program on the input `data`, for at most `time_limit` seconds.

    A few lines of macros can ask for any amount of work, so on Linux the output is held to `limit` bytes, and
    memory and time in proportion.
    """
    with TemporaryFile() as source, TemporaryFile() as output, TemporaryFile() as errors:
        source.write(data)
        source.seek(0)
        with _start(path, arguments, source, output, errors) as process:
            _restrict(process.pid, limit)
            timed_out = not _ends_within(process, time_limit)
        complaints, code = _complaints(errors), process.returncode
        if code == 0 and output.tell() < limit:
            output.seek(0)
            return Finished(output.read(), complaints, code)
        if output.tell() >= limit or "out of memory" in complaints:
            complaints = f"error: {too_large(limit)}"
        return Finished(None, complaints, code, timed_out)


def run_tool(name: str, arguments: Sequence[str], data: bytes, limit: int) -> tuple[bytes | None, str]:
    """What one of LLVM 22's programs prints for `data`, or None if it fails, and what it complains of."""
    output, complaints, code, _ = run_program(find_tool(name), arguments, data, limit)
    return output, complaints or f"error: it stopped with exit code {code}" * (output is None)


def _ends_within(process: subprocess.Popen[bytes], seconds: float | None) -> bool:
    try:
        process.wait(seconds)
        return True
    except subprocess.TimeoutExpired:
        # Asked to abort, an LLVM program says which function it is stuck in.
        process.send_signal(signal.SIGABRT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(2)
        return False
    finally:
        process.kill()


def tool_lines(name: str, arguments: Sequence[str]) -> Iterator[str]:
    """The lines that an LLVM program prints, as it prints them."""
    with (
        TemporaryFile() as errors,
        _start(find_tool(name), arguments, subprocess.DEVNULL, subprocess.PIPE, errors) as process,
    ):
        assert process.stdout is not None
        yield from io.TextIOWrapper(process.stdout, encoding="utf-8", errors="replace")
        if process.wait():
            cause = _complaints(errors).strip().partition("\n")[0].rpartition("': ")[2]
            raise WaitlabError(f"{name} failed: {cause or f'exit code {process.returncode}'}")


def _start(
    path: str, arguments: Sequence[str], source: int | IO[bytes], output: int | IO[bytes], errors: IO[bytes]
) -> subprocess.Popen[bytes]:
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
