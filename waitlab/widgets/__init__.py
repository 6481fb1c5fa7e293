"""The workbench panel: controls, tables and pictures over the same calls that a cell can make."""

from waitlab.widgets.workbench import Workbench

__all__ = ["Workbench"]
