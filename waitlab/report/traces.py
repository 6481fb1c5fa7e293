"""A traced kernel in a notebook: its dearest waits, then its listing with each wait's cost."""

from html import escape

from waitlab.report import listing
from waitlab.report.markup import Html, fragment
from waitlab.report.views import table_html
from waitlab.study.conclusions.traces import TracedKernel

_DEAREST = 12
_CONTEXT = 2  # lines around each wait


def trace_html(traced: TracedKernel) -> Html:
    table = traced.table.drop(columns=["waits_for", "needed_by", "hits"])
    return fragment(
        f'<p class="wl-title"><b>{escape(traced.title)}</b></p>',
        f"<p>A wave: {escape(str(traced.agreement))}.</p>",
        table_html(table, max_rows=_DEAREST),
        trace_listing(traced),
    )


def trace_listing(traced: TracedKernel) -> Html:
    listings = []
    for function in traced.trace.functions:
        side = listing.Side(function.name, function)
        for wait in traced.waits:
            side.remarks[wait.instruction].append(f"{wait.cost}; {wait.advice}")
        listings.append(listing.annotated(side, {}, _CONTEXT))
    return fragment(*listings)
