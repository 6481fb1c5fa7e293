"""Tables, figures, graphs and listings, as files or HTML."""

from waitlab.report.files import export, format_of, save
from waitlab.report.picture import FIGURE_FORMATS, Picture
from waitlab.report.tables import TABLE_FORMATS, render

__all__ = ["FIGURE_FORMATS", "TABLE_FORMATS", "Picture", "export", "format_of", "render", "save"]
