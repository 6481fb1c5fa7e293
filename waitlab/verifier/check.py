"""From the places that the forward pass suspects to findings, one for each cause."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from waitlab import gc_pause
from waitlab.isa import Counter
from waitlab.program import Function
from waitlab.verifier import conditions
from waitlab.verifier.addresses import Overlap
from waitlab.verifier.code import NOTHING, Code, Hit
from waitlab.verifier.describe import finding_at, finding_of, needed
from waitlab.verifier.findings import Finding, Report
from waitlab.verifier.forward import ForwardPass
from waitlab.verifier.model import ALL_QUEUES, ANY, CompletionQueue, Severity, WaveStep
from waitlab.verifier.sharing import Sharing, is_by_address
from waitlab.verifier.walk import InFlight, Searched, Walk

# By counter, operations and whether that is said only of those that come by a back edge.
_Named = dict[Counter, dict[WaveStep, bool]]
_Rank = tuple[int, int]  # of a block, and an entry

_MOST_UNFOLDINGS = 6
_EARLY_STAGES = (Counter.X, Counter.EXP, Counter.VM_VSRC)


class Judgement(NamedTuple):
    code: Code  # on the graph that was judged last
    findings: Mapping[Severity, list[Finding]]
    hazard_paths: set[int]  # the blocks of the function that branch on the way to a hazard
    at_barriers: Mapping[int, frozenset[int]]


@gc_pause.paused()
def check(function: Function, against: Function | None = None, *, without: Iterable[str] = ()) -> Report:
    """Judge `function` over all paths. `against` is its input, whose waits must still be honoured.

    `without` names rules to switch off.
    """
    code = Code(function, against, without)
    judgement = judge(code)
    found = judgement.findings
    for block, instruction, (kind, rule, severity, message, counter) in code.remarks:
        name = "" if counter is None else code.target.counter_name(counter)
        found[severity].append(
            Finding(kind, rule, message, instruction.line, instruction, counter=name, path=(block.name,))
        )
    hazards, warnings, unchecked = (tuple(sorted(found[each], key=lambda f: f.line)) for each in Severity)
    return Report(function, hazards, warnings, unchecked, judgement.at_barriers)


def judge(code: Code) -> Judgement:
    """Judge every path through the graph and then, while that finds a hazard, only the paths that can run."""
    judgement = _judge_graph(code)
    watched: set[int] = set()
    for _ in range(_MOST_UNFOLDINGS if "correlated-branches" in code.rules else 0):
        if judgement.hazard_paths <= watched:
            break
        watched |= judgement.hazard_paths
        if paths := conditions.unfold(code.function, watched):
            # What is in flight at barriers stays as it was, so that two results are compared on equal terms.
            judgement = _judge_graph(code.along(paths))._replace(at_barriers=judgement.at_barriers)
    return judgement


def _judge_graph(code: Code) -> Judgement:
    suspects: dict[Hit, int] = defaultdict(int)
    for hit, tokens in ForwardPass(code).hits(code.start, 0, {}):
        suspects[hit] |= tokens
    found: dict[Severity, list[Finding]] = {severity: [] for severity in Severity}
    if not suspects:
        return Judgement(code, found, set(), {})

    groups: dict[tuple[Severity, Counter, int, int, int, WaveStep], dict[Hit, int]] = defaultdict(dict)
    for hit, tokens in suspects.items():
        if not is_by_address(hit.demand):
            place = code.rank[hit.block], hit.entry, hit.position
            groups[_severity(code, hit, tokens), hit.queue.counter, *place, hit.step][hit] = tokens
    causes = {severity: _Causes(code) for severity in Severity}
    for key in sorted(groups, key=lambda key: (key[2:5], key[1])):
        causes[key[0]].judge(groups[key])
    faults = [
        (severity, hit, producer, finding_at(code, hit, producer, severity))
        for severity, each in causes.items()
        for hit, producer in each.faults()
    ]

    sharing = Sharing(code)
    for race in sharing.races(each for each in suspects.items() if is_by_address(each[0].demand)):
        severity = Severity.HAZARD if race.overlap is Overlap.PROVED else Severity.WARNING
        # A wait that a hazard already asks for, as a broken fence does, is not asked for again.
        if not causes[Severity.HAZARD].is_due_to_demand(race.hit, race.found):
            faults.append((severity, race.hit, race.found, finding_of(code, race)))

    # The copies of a block give the same finding, and at one barrier a race says more than a missing drain.
    distinct = {(severity, each.line, each.consumer, each.counter): each for severity, _, _, each in faults}
    for (severity, *_), finding in distinct.items():
        found[severity].append(finding)
    paths = {
        code.origins[block]
        for severity, hit, producer, _ in faults
        if severity is Severity.HAZARD
        for block in (*producer.blocks, *code.predecessors[producer.trail[0]], *code.predecessors[hit.block])
        if block != code.start and len(code.block_of(block).successors) > 1
    }
    return Judgement(code, found, paths, sharing.at_barriers)


def _severity(code: Code, hit: Hit, tokens: int) -> Severity:
    if hit.queue.counter != Counter.X:
        return hit.demand.severity if hit.demand else Severity.HAZARD
    if not hit.demand and code.function.attributes.get("xcnt-replay") == "false":
        return Severity.WARNING
    # Later LLVM takes any branch to drain xcnt, and shipped kernels rely on it. It is known to be wrong for
    # branches on EXEC and VCC, which a later pass may delete; for one on SCC that is only disputed.
    if code.disputed_edges and not Walk(code, hit, tokens, closed=code.disputed_edges).run():
        return Severity.WARNING
    return Severity.HAZARD


class _Causes:
    """Judges places in program order, and keeps quiet about those that follow from an earlier finding.

    A finding blames the operations that the wait it asks for would complete; none is reported again. The
    younger ones in flight there are excused up to the counter's next wait, since one missing wait may well
    have been meant for them all.
    """

    def __init__(self, code: Code) -> None:
        self._code = code
        self._blamed: _Named = defaultdict(dict)
        self._excused: _Named = defaultdict(dict)
        self._found: dict[tuple[int, Counter], list[tuple[Hit, InFlight]]] = defaultdict(list)  # by block
        self._first_demand: dict[Counter, _Rank] = {}
        self._latest: dict[Counter, _Rank] = {}
        self._waits: dict[Counter, list[_Rank]] = {}
        self._searched: dict[tuple[CompletionQueue, str], Searched] = defaultdict(Searched)  # by purpose

    def judge(self, hits: dict[Hit, int]) -> None:
        """`hits` are those of one step on one counter."""
        fresh: list[tuple[Hit, InFlight]] = []
        for hit, tokens in hits.items():
            searched = self._searched[hit.queue, hit.demand.kind if hit.demand else "registers"]
            found = Walk(self._code, hit, tokens, searched=searched).run()
            fresh += [(hit, each) for each in found if self._is_new(hit, each)]
        if not fresh:
            return
        hit, producer = min(fresh, key=lambda pair: needed(self._code, *pair))
        for _, each in fresh:
            self._blame(each, hit.queue.counter)
        self._sweep_up(hit, needed(self._code, hit, producer))
        self._found[hit.block, hit.queue.counter].append((hit, producer))
        if hit.demand:
            self._first_demand.setdefault(hit.queue.counter, self._latest[hit.queue.counter])

    def is_due_to_demand(self, hit: Hit, found: InFlight) -> bool:
        """Whether a fence or a mark, up to `hit`, is already reported for not completing `found`."""
        rank = self._code.rank
        return _is_among(found, self._blamed[hit.queue.counter]) and (
            self._first_demand.get(hit.queue.counter, (len(rank), 0)) <= (rank[hit.block], hit.entry)
        )

    def faults(self) -> list[tuple[Hit, InFlight]]:
        return [
            (hit, producer)
            for pairs in self._found.values()
            for hit, producer in pairs
            if not self._mended_on_the_way(hit, producer)
        ]

    def _mended_on_the_way(self, hit: Hit, producer: InFlight) -> bool:
        """Whether the path, before a back edge, passes a finding whose wait would mend this one too."""
        code, blocks = self._code, producer.blocks
        place = code.rank[hit.block], hit.entry
        for index, block in enumerate(blocks[:-1]):
            if code.rank[block] < place[0]:
                continue
            for later, its in self._found.get((block, hit.queue.counter), ()):
                passed = (code.rank[block], later.entry) > place and (
                    index > 0 or later.entry > producer.entry
                )
                older = later.queue is hit.queue and its.trail[0] == blocks[0] and its.entry >= producer.entry
                if passed and (older or needed(code, later, its) == 0):
                    return True
        return False

    def _is_new(self, hit: Hit, found: InFlight) -> bool:
        counter = hit.queue.counter
        if _is_among(found, self._blamed[counter]):
            return False
        return not _is_among(found, self._excused[counter]) or self._waited_since(hit)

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
        for queue in ALL_QUEUES[counter]:
            if queue not in self._code.joined:
                continue
            here = Hit(hit.block, hit.entry, hit.position, NOTHING, queue, None)
            walk = Walk(self._code, here, ANY, every=True, searched=self._searched[queue, "blame"])
            least = count if queue.ordered else 0
            for each in walk.run():
                if each.age < least:
                    _name(each, self._excused[counter])
                else:
                    self._blame(each, counter)
            walk.close(self._searched[queue, "registers"], least)

    def _blame(self, found: InFlight, counter: Counter) -> None:
        _name(found, self._blamed[counter])
        # Both halves of a FLAT access are one cause, and what completes an operation also translates it.
        for queue in () if counter in _EARLY_STAGES else found.step.issues or ():
            if queue.counter != counter and queue.counter != Counter.EXP:
                _name(found, self._blamed[queue.counter])


def _name(found: InFlight, among: dict[WaveStep, bool]) -> None:
    among[found.step] = found.loops and among.get(found.step, True)


def _is_among(found: InFlight, among: dict[WaveStep, bool]) -> bool:
    """A wait for the last trip's operation does nothing for this trip's."""
    only_by_back_edge = among.get(found.step)
    return only_by_back_edge is not None and (found.loops or not only_by_back_edge)
