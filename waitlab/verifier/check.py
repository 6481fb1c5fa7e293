"""From the places that the screen suspects to findings, one for each cause."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable

from waitlab.isa import Counter, registers
from waitlab.program import Function
from waitlab.verifier import model
from waitlab.verifier.code import Code, Hit
from waitlab.verifier.findings import Finding, Report
from waitlab.verifier.model import ANY, QUEUES, REGISTERS, Queue, Severity, Step
from waitlab.verifier.screen import Screen
from waitlab.verifier.walk import InFlight, Searched, Walk

Place = tuple[int, int]  # the rank of a block, and an entry


def check(function: Function, against: Function | None = None, *, without: Iterable[str] = ()) -> Report:
    """Judge `function` over all paths. `against` is its input, whose waits must still be honoured.

    `without` names rules to switch off.
    """
    code = Code(function, against, without)
    found: dict[Severity, list[Finding]] = {severity: [] for severity in Severity}
    for instruction, (kind, rule, severity, message, counter) in code.remarks:
        name = "" if counter is None else code.target.counter_name(counter)
        found[severity].append(Finding(kind, rule, message, instruction.line, instruction, counter=name))

    suspects: dict[Hit, int] = defaultdict(int)
    for hit, tokens in Screen(code).hits(code.start, 0, {}):
        suspects[hit] |= tokens
    groups: dict[tuple[Severity, Counter, int, int, int, Step], dict[Hit, int]] = defaultdict(dict)
    for hit, tokens in suspects.items():
        place = code.rank[hit.block], hit.entry, hit.position
        groups[severity_of(code, hit), hit.queue.counter, *place, hit.step][hit] = tokens
    causes = {severity: _Causes(code) for severity in Severity}
    for key in sorted(groups, key=lambda key: (key[2:5], key[1])):
        if finding := causes[key[0]].judge(groups[key]):
            found[key[0]].append(finding)
    hazards, warnings, unchecked = (tuple(sorted(each, key=lambda f: f.line)) for each in found.values())
    return Report(function, hazards, warnings, unchecked)


def severity_of(code: Code, hit: Hit) -> Severity:
    if hit.demand:
        return hit.demand.severity
    no_replay = hit.queue.counter == Counter.X and code.function.attributes.get("xcnt-replay") == "false"
    return Severity.WARNING if no_replay else Severity.HAZARD


class _Causes:
    """Judges places in program order, and keeps quiet about those that follow from an earlier finding.

    A finding blames the operations that the wait it asks for would complete; none is reported again. The
    younger ones in flight there are excused up to the counter's next wait, since one missing wait may well
    have been meant for them all.
    """

    def __init__(self, code: Code) -> None:
        self._code = code
        self._blamed: set[tuple[Step, Counter]] = set()
        self._excused: set[tuple[Step, Counter]] = set()
        self._latest: dict[Counter, Place] = {}
        self._waits: dict[Counter, list[Place]] = {}
        self._searched: dict[tuple[Queue, str], Searched] = defaultdict(Searched)  # by purpose

    def judge(self, hits: dict[Hit, int]) -> Finding | None:
        """`hits` are those of one step on one counter."""
        fresh: list[tuple[Hit, InFlight]] = []
        for hit, tokens in hits.items():
            searched = self._searched[hit.queue, hit.demand.kind if hit.demand else "registers"]
            found = Walk(self._code, hit, tokens, searched=searched).run()
            fresh += [(hit, each) for each in found if self._is_new(hit, each)]
        if not fresh:
            return None
        hit, producer = min(fresh, key=lambda pair: needed(self._code, *pair))
        for _, each in fresh:
            self._blame(each.step, hit.queue.counter, self._blamed)
        self._sweep_up(hit, needed(self._code, hit, producer))
        return _finding(self._code, hit, producer)

    def _is_new(self, hit: Hit, found: InFlight) -> bool:
        key = found.step, hit.queue.counter
        return key not in self._blamed and (key not in self._excused or self._waited_since(hit))

    def _waited_since(self, hit: Hit) -> bool:
        """Whether a wait on the counter lies between its latest finding and `hit`."""
        code, counter = self._code, hit.queue.counter
        if counter not in self._waits:
            self._waits[counter] = [
                (rank, entry)
                for rank, block in enumerate(code.order)
                for entry, (*_, step) in enumerate(code.blocks[block])
                if step.counts and counter in step.counts
            ]
        waits = self._waits[counter]
        return bisect_left(waits, self._latest[counter]) < bisect_left(
            waits, (code.rank[hit.block], hit.entry)
        )

    def _sweep_up(self, hit: Hit, count: int) -> None:
        counter = hit.queue.counter
        self._latest[counter] = self._code.rank[hit.block], hit.entry
        for queue in QUEUES[counter]:
            here = Hit(hit.block, hit.entry, hit.position, Step(None), queue, None)
            walk = Walk(self._code, here, ANY, every=True, searched=self._searched[queue, "blame"])
            least = count if queue.ordered else 0
            for each in walk.run():
                self._blame(each.step, counter, self._excused if each.age < least else self._blamed)
            walk.close(self._searched[queue, "registers"], least)

    def _blame(self, step: Step, counter: Counter, among: set[tuple[Step, Counter]]) -> None:
        among.add((step, counter))
        # Both halves of a FLAT access are one cause, and what completes an operation also translates it.
        if among is self._blamed and counter not in (Counter.X, Counter.EXP):
            among.update((step, queue.counter) for queue in step.issues or () if queue.counter != Counter.EXP)


def needed(code: Code, hit: Hit, found: InFlight) -> int:
    if hit.demand and hit.demand.fence:
        return hit.demand.spared
    return min(found.age, code.target.limits[hit.queue.counter] - 1)


def _finding(code: Code, hit: Hit, found: InFlight) -> Finding:
    consumer, producer = hit.step.instruction, found.step.instruction
    units = found.tokens & REGISTERS
    kind, rule, problem = _describe(hit, found, units)
    counter, count = code.target.counter_name(hit.queue.counter), needed(code, hit, found)
    block = code.function.blocks[hit.block]
    line = consumer.line if consumer else block.instructions[-1].line if block.instructions else block.line
    path = tuple(code.function.blocks[each].name for each in found.blocks if each != code.start)
    message = f"{problem}; it needs {counter}({count})"
    halves = [queue.counter for queue in found.step.issues or () if not queue.source_rule]
    if producer and len(halves) > 1 and hit.queue.counter in halves and producer.opcode.flat:
        message += f", and FLAT counts on both {' and '.join(map(code.target.counter_name, halves))}"
    return Finding(
        kind, rule, message, line, consumer, producer, registers.describe(units), counter, count, path
    )


def _describe(hit: Hit, found: InFlight, units: int) -> tuple[str, str, str]:
    """The kind of a finding, its rule, and what is wrong."""
    producer, demand = found.step.instruction, hit.demand
    operation = f"the operation at line {producer.line}" if producer else "an operation of the caller"
    if demand is None:
        if hit.queue.source_rule:
            kind, need = ("xcnt", "be replayed") if hit.queue.counter == Counter.X else ("source", "read it")
            return (
                kind,
                hit.queue.source_rule,
                f"{registers.describe(units)} is overwritten while {operation} may still {need}",
            )
        rule = "callee-drains" if not producer else "late-scc" if units & registers.SCC else "pending-result"
        kind, verb = ("read", "read") if units & hit.step.reads else ("overwrite", "overwritten")
        return kind, rule, f"{registers.describe(units)} is {verb} while {operation} may still write it"
    if demand.fence:
        problem = (
            f"the wait at line {demand.fence.line} of the input is not honoured: {operation} may be in flight"
        )
    elif demand.kind == "lds":
        problem = f"this LDS access may meet {operation}, a copy in flight"
    elif demand.kind == "indexed-register":
        problem = f"cannot tell which register this touches, and {operation} may be in flight"
    elif demand.tokens == model.LDS_STORE:
        problem = f"{operation}, an LDS store, may be in flight at this barrier"
    else:
        problem = f"{operation} may be in flight at this {demand.kind}"
    return demand.kind, demand.rule, problem
