"""Graphs of one kernel. They need no Graphviz on the system."""

from waitlab.report.graphs.control import MOST_BLOCKS, cfg
from waitlab.report.graphs.loads import loop_dependences

__all__ = ["MOST_BLOCKS", "cfg", "loop_dependences"]
