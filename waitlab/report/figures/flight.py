"""Loads in flight and stalls along the likeliest path through a kernel."""

from itertools import cycle, pairwise

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from waitlab import timing
from waitlab.isa import Counter
from waitlab.report.figures.frame import GREY, RED, SERIES, footnote, legend, picture
from waitlab.report.picture import Picture
from waitlab.report.spelling import shortened
from waitlab.report.subjects import Drawable, Subject, subject_of

_LOADS = (Counter.DS, Counter.LOAD, Counter.KM, Counter.SAMPLE, Counter.BVH, Counter.ASYNC, Counter.TENSOR)


def timeline(thing: Drawable, *, profile: timing.ModelChoice = None, trips: int = 3) -> Picture:
    """Of a wave that runs alone. For a comparison, before above after, on one scale of time."""
    subject = subject_of(thing)
    sides = {"": subject}
    if subject.comparison:
        sides = {"Before: ": subject_of(subject.comparison.base), "After: ": subject}
    traces = [timing.trace(side.function, profile, trips) for side in sides.values()]
    counters = [counter for counter in _LOADS if any(counter in trace.counters for trace in traces)]

    def fill(figure: Figure) -> None:
        panels = figure.subplots(len(sides), sharex=True, sharey=True, squeeze=False)[:, 0]
        for axes, (title, side), trace in zip(panels, sides.items(), traces, strict=True):
            _panel(axes, title, side, trace, counters)
        panels[-1].set(xlabel="Modelled cycles", xlim=(0, 1.01 * max(1, *(trace.cycles for trace in traces))))
        panels[-1].set_ylim(0, max(1, panels[-1].get_ylim()[1]))
        legend(figure)

    provenance = subject.provenance | {
        "profile": traces[0].profile,
        "trips": str(trips),
        "waves": "1",
    }
    path = (
        "The start of the likeliest path"
        if any(trace.truncated for trace in traces)
        else "The likeliest path"
    )
    waits = f"Waits: {subject.pipeline}" if subject.pipeline else ""
    if subject.comparison:
        waits = f"Before: {provenance['baseline']}. After: {subject.pipeline}"
    where = f"{path} through {shortened(subject.name, 100)}, for a wave that runs alone"
    note = footnote(provenance | {"baseline": ""}, True, where, waits)
    return picture(
        f"Loads in flight and stalls in {subject.name}", provenance, 0.8 + 1.05 * len(sides), note, fill
    )


def _panel(axes: Axes, title: str, side: Subject, trace: timing.Trace, counters: list[Counter]) -> None:
    for counter, (colour, dashes, _) in zip(counters, cycle(SERIES)):
        times, values = zip(*trace.in_flight(counter), strict=True)
        name = side.function.target.counter_name(counter)
        axes.step(times, values, where="post", color=colour, ls=dashes, lw=0.9, label=name)
    stalls = [
        (each.issue - each.stall, each.stall)
        for each in trace.events
        if each.stall and each.instruction.is_wait
    ]
    full_height = axes.get_xaxis_transform()
    axes.broken_barh(stalls, (0, 1), transform=full_height, color="#dddddd", lw=0, label="stalled at a wait")
    starts = [
        now.issue - now.stall for was, now in pairwise(trace.events) if now.trip and now.trip != was.trip
    ]
    if starts:
        tops = [1] * len(starts)
        axes.plot(starts, tops, "v", color=GREY, transform=full_height, clip_on=False, label="a trip starts")
    summary = f"{trace.cycles:,.0f} cycles, {sum(length for _, length in stalls):,.0f} stalled"
    axes.set_title(f"{title}{summary}")
    if side.hazards:
        axes.set_title("hazard", loc="right", color=RED, fontweight="bold")
    axes.set_ylabel("In flight")
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
