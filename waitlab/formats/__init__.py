"""Programs in and out of files, and the only place that runs LLVM's tools."""

from waitlab.formats.files import parse, read, stream
from waitlab.formats.folders import find
from waitlab.formats.mir.writer import repair_for_llc, write
from waitlab.formats.options import ReadOptions
from waitlab.formats.source import Source
from waitlab.formats.storage import write_atomically

__all__ = [
    "ReadOptions",
    "Source",
    "find",
    "parse",
    "read",
    "repair_for_llc",
    "stream",
    "write",
    "write_atomically",
]
