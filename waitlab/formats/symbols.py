"""Kernel names as profilers print them."""

from collections.abc import Iterable

from waitlab.errors import WaitlabError
from waitlab.formats.options import ReadOptions
from waitlab.formats.tools import run_tool


def demangled(names: Iterable[str]) -> dict[str, str]:
    """The C++ spelling of each of `names` that is mangled."""
    mangled = sorted({name for name in names if name.startswith("_Z") and name.isprintable()})
    if not mangled:
        return {}
    output, complaints = run_tool("llvm-cxxfilt", [], "\n".join(mangled).encode(), ReadOptions().max_bytes)
    if output is None:
        raise WaitlabError(f"llvm-cxxfilt failed: {complaints}")
    return dict(zip(mangled, output.decode(errors="replace").splitlines(), strict=True))
