"""What each wait is for, how loose it could safely be, and what it costs in the model."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from waitlab import verifier
from waitlab.analysis.result import ProfileChoice, loop_headers, modelled
from waitlab.analysis.result import awaits_insertion as awaits_insertion
from waitlab.program import Function


@dataclass(frozen=True)
class Explanation:
    COLUMNS: ClassVar = (
        *("file", "kernel", "target", "line", "block", "loop"),
        *("wait", "counter", "count", "loosest", "removable"),
        *("may_order_memory", "advice", "register", "producer_lines", "consumer_line", "consumer"),
        *("modelled_stall", "profile", "trips", "waves"),
    )

    function: Function
    use: verifier.WaitUse
    loop: str  # the header of the innermost loop around it, if any
    stall: float  # modelled cycles over the whole run, of the whole instruction; 0 for its other counters
    profile: str
    trips: int
    waves: int = 1

    @property
    def counter(self) -> str:
        return self.function.target.counter_name(self.use.counter)

    @property
    def advice(self) -> str:
        use = self.use
        if use.loosest is not None and use.loosest < use.count:
            return f"too loose: it must be {use.loosest} or less"
        if use.removable:
            return "can go altogether"
        if use.loosest == use.count:
            return "as loose as it can be"
        registers = "no register needs it" if use.loosest is None else f"could be {use.loosest}"
        if use.may_order_memory:
            return f"{registers}, but it may be ordering memory"
        return registers if use.loosest is not None else "could not be judged"

    def to_dict(self) -> dict[str, Any]:
        function, use = self.function, self.use
        return {
            "file": function.file,
            "kernel": function.name,
            "target": function.target.name,
            "line": use.wait.line,
            "block": function.blocks[use.block].name,
            "loop": self.loop,
            "wait": use.wait.text,
            "counter": self.counter,
            "count": use.count,
            "loosest": use.loosest,
            "removable": use.removable,
            "may_order_memory": use.may_order_memory,
            "advice": self.advice,
            "register": use.register,
            "producer_lines": sorted({producer.line for producer in use.producers}),
            "consumer_line": use.consumer.line if use.consumer else None,
            "consumer": use.consumer.text if use.consumer else None,
            "modelled_stall": round(self.stall, 2),
            "profile": self.profile,
            "trips": self.trips,
            "waves": self.waves,
        }

    def __str__(self) -> str:
        use = self.use
        where = f" in the loop at {self.loop}" if self.loop else ""
        lines = [
            f"{self.function.file}:{use.wait.line}: {self.counter} {use.count}{where}: {self.advice}; "
            f"modelled stall {self.stall:,.0f} cycles"
        ]
        producers = sorted(use.producers, key=lambda producer: producer.line)
        lines += [f"    waits for  {each.line:>6} | {each.text}" for each in producers[:_PRODUCERS_SHOWN]]
        if len(producers) > _PRODUCERS_SHOWN:
            lines.append(f"    and {len(producers) - _PRODUCERS_SHOWN} more")
        if use.consumer:
            lines.append(f"    needed by  {use.consumer.line:>6} | {use.consumer.text}")
        return "\n".join(lines)


_PRODUCERS_SHOWN = 4


def explain(
    function: Function,
    against: Function | None = None,
    profile: ProfileChoice = None,
    trips: int | None = None,
    without: Iterable[str] = (),
) -> list[Explanation]:
    """An entry for each counter of each wait in `function`, the largest modelled stall first."""
    cycles = modelled(function, profile, trips)
    loops = loop_headers(function)
    uses = verifier.explain_waits(function, against, without=without)
    # The model gives a wait one stall. It is listed once, with the counter that has most to wait for.
    bearer = {use.wait: use for use in sorted(uses, key=lambda use: len(use.producers))}
    explanations = [
        Explanation(
            function,
            use,
            loops.get(function.blocks[use.block].name, ""),
            cycles.stalls.get(use.wait, 0.0) if bearer[use.wait] is use else 0.0,
            cycles.profile,
            cycles.trips,
            cycles.waves,
        )
        for use in uses
    ]
    return sorted(explanations, key=lambda each: -cycles.stalls.get(each.use.wait, 0.0))
