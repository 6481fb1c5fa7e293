"""How many trips a loop must make to repay what a change costs outside it."""

from bisect import bisect_left

from waitlab.errors import WaitlabError
from waitlab.program import Function
from waitlab.timing.cycles import Evaluation, LoopTiming
from waitlab.timing.flow import LoopPaths, flow_of
from waitlab.timing.settings import DEFAULT_TRIPS, Model, ModelChoice

_MOST_TRIPS = 1 << 20
_UNSETTLED_TRIPS = 256  # the search ends sooner where trips cannot be extrapolated


def break_even(
    base: Function,
    candidate: Function,
    header_name: str,
    profile: ModelChoice = None,
    waves: int | None = None,
) -> int | None:
    """The least trip count of one loop from which on `candidate` is no slower than `base`, or None.

    Loops inside it make the default number of trips and all others one. The candidate's changes to unrelated
    loops and their preheaders are undone, so that each loop is charged only for its own flush.
    """
    model = Model(profile, 1, waves)
    functions = base, _only_this_loop(base, candidate, header_name)

    def run(function: Function, trips: int) -> Evaluation:
        loop = _loop(function, header_name)
        trips_of = dict.fromkeys(loop.blocks, DEFAULT_TRIPS) | {loop.header: trips}
        return Evaluation(function, model, trips_of=trips_of)

    def steady(function: Function) -> LoopTiming:
        once = run(function, 1)
        once.total()
        return {loop: once.steady(loop) for loop in once.flow.loops}[_loop(function, header_name)]

    def pays(trips: int) -> bool:
        before, after = (run(function, trips).total().ticks for function in functions)
        return after <= before

    before, after = map(steady, functions)
    if after.cycles_per_trip > before.cycles_per_trip:
        return None
    if before.settles_after is None or after.settles_after is None:
        settled = most = _UNSETTLED_TRIPS
    else:
        settled, most = max(before.settles_after, after.settles_after) + 2, _MOST_TRIPS
    if pays(settled):
        # Before both reach a steady state, which is faster can change more than once.
        return next((trips + 1 for trips in range(settled - 1, 0, -1) if not pays(trips)), 1)
    if not pays(most):
        return None
    enough = 2 * settled
    while not pays(enough):
        enough *= 2
    return bisect_left(range(enough), True, lo=enough // 2, key=pays)


def _loop(function: Function, header_name: str) -> LoopPaths:
    loops = {function.blocks[loop.header].name: loop for loop in flow_of(function).loops}
    if header_name not in loops:
        known = f"its loops start at {', '.join(loops)}" if loops else "it has no loop"
        raise WaitlabError(f"no loop of {function.name} starts at '{header_name}'; {known}")
    return loops[header_name]


def _only_this_loop(base: Function, candidate: Function, header_name: str) -> Function:
    own = _loop(candidate, header_name)
    predecessors = candidate.cfg.predecessors
    others = {
        block
        for loop in flow_of(candidate).loops
        if not loop.blocks & own.blocks
        for block in (*loop.blocks, *predecessors[loop.header])
    } - {*own.blocks, *predecessors[own.header]}
    original = {block.name: block.instructions for block in base.blocks}
    return candidate.with_blocks(
        block.with_instructions(original.get(block.name, ())) if position in others else block
        for position, block in enumerate(candidate.blocks)
    )
