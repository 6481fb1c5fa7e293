"""Programs in and out of files, and the only place that runs LLVM's tools."""

from waitlab.formats.files import parse, read
from waitlab.formats.mir.writer import repair_for_llc, write
from waitlab.formats.options import ReadOptions
from waitlab.formats.source import Source

__all__ = ["ReadOptions", "Source", "parse", "read", "repair_for_llc", "write"]
