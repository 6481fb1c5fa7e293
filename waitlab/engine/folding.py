"""Merging the counts that an instruction needs (the request) with the waits already before it.

A hard wait is never weakened. A soft one, which comes from a fence, may be pruned, and becomes hard if it
survives. Each count that a surviving wait can encode moves into that wait and is retired. The caller emits
new waits for the rest.
"""

from collections.abc import Mapping, Sequence

from waitlab.engine import events
from waitlab.engine.scoreboard import DS, LOAD, STORE, VA_VDST, VM_VSRC, Counts, Scoreboard, tighten
from waitlab.engine.spelling import COMBINED, PACKED, WaitBuilder
from waitlab.isa import Counter, waits
from waitlab.program import Instruction

_DEPCTR = "S_WAITCNT_DEPCTR"


def already_covers(
    standing: Sequence[Instruction], request: Counts, board: Scoreboard, builder: WaitBuilder
) -> bool:
    """Whether `standing` is one wait from an earlier visit that covers `request`. If so, it is applied.

    This is a fast path for most sites in a loop. `fold` gives the same result.
    """
    if len(standing) != 1 or board.rules.xcnt == "before":
        return False
    fields = builder.fields.get(standing[0])
    if fields is None:
        return False
    for counter, count in request.items():
        if fields.get(counter, count + 1) > count:
            return False
    for counter, count in fields.items():
        board.retire(counter, count)
    return True


def fold(
    standing: Sequence[Instruction],
    request: Counts,
    board: Scoreboard,
    builder: WaitBuilder,
    prune_soft: bool,
    marked: Mapping[Instruction, Counts],
) -> list[Instruction]:
    """The instructions of `standing` that survive, with their new counts. Changes `request` and `board`.

    `marked` has the counts that each WAIT_ASYNCMARK among them needs.
    """
    folder = _Folder(standing, request, board, builder, prune_soft, marked)
    if not folder.waits:
        return list(standing)
    if board.target.split_counters:
        folder.fold_split()
    else:
        folder.fold_packed()
    return [instruction for instruction in folder.kept if instruction is not None]


class _Folder:
    def __init__(
        self,
        standing: Sequence[Instruction],
        request: Counts,
        board: Scoreboard,
        builder: WaitBuilder,
        prune: bool,
        marked: Mapping[Instruction, Counts],
    ) -> None:
        self.marked = marked
        self.kept: list[Instruction | None] = list(standing)
        self.request, self.board, self.builder = request, board, builder
        self.first: dict[str, tuple[int, Instruction]] = {}  # the one wait of each form that may survive
        self.waits = [
            (position, wait, waits.SOFT.get(wait.opcode.name, wait.opcode.name), wait.is_soft and prune)
            for position, wait in enumerate(standing)
            if wait.is_wait or wait in marked
        ]

    def fields(self, wait: Instruction) -> Counts:
        return waits.decode(wait.opcode.name, wait.value("simm16") or 0, self.board.target)

    def fold_packed(self) -> None:
        request, board = self.request, self.board
        forms = {"S_WAITCNT": PACKED, "S_WAITCNT_VSCNT": (STORE,)}
        for position, wait, name, soft in self.waits:
            if name == waits.MARK_WAIT:
                tighten(request, self.marked[wait])
            elif name == waits.LDS_DIRECT:
                self.kept[position] = None
                if copies := board.demand(LOAD, events.ANY_LDS):
                    tighten(request, {LOAD: copies.wanted})
            elif name in forms:
                self.kept[position] = None
                tighten(request, board.prune_soft(self.fields(wait)) if soft else self.fields(wait))
                if not soft or any(counter in request for counter in forms[name]):
                    self.first.setdefault(name, (position, wait))
        for name, counters in forms.items():
            self.carry(name, counters)

    def fold_split(self) -> None:
        request, board = self.request, self.board
        required: Counts = {}
        for position, wait, name, soft in self.waits:
            if name in ("S_WAITCNT", "S_WAITCNT_VSCNT", waits.MARK_WAIT):
                tighten(request, self.marked.get(wait, {}))
                continue
            self.kept[position] = None
            if name == waits.LDS_DIRECT:
                continue
            # In final code an S_WAITCNT_DEPCTR may be the hazard recogniser's, which runs after this pass.
            prunable = soft or (name == _DEPCTR and not self.builder.final)
            tighten(request if prunable else required, self.fields(wait))
            if soft and board.rules.keep_partial_soft_waits:
                tighten(required, board.partial(self.fields(wait)))
            if self.first.setdefault(name, (position, wait))[0] != position and name == _DEPCTR:
                # In a second DEPCTR, LLVM 24 writes the va_vdst requested so far. LLVM 22 clears both fields.
                left = {VA_VDST: request[VA_VDST]} if board.rules.valu_holds_sources else {}
                self.put(position, wait, name, left)
        together = dict(request)
        if board.rules.xcnt != "draft":
            tighten(together, required)
        if board.rules.xcnt == "before":
            board.retire_translations(together)
        pruned = board.prune(request, together)
        request.clear()
        tighten(request, pruned)
        tighten(request, required)

        for name, partner in COMBINED.items():
            if DS in request and partner in request:
                self.carry(name, (partner, DS))
        # Two single waits give way to the combined form, which the caller emits.
        pair = next(
            ((DS, partner) for partner in COMBINED.values() if DS in request and partner in request), ()
        )
        for counter in sorted(request):
            if counter in waits.SINGLE and counter not in pair:
                self.carry(waits.SINGLE[counter], (counter,))
        self.carry(_DEPCTR, (VA_VDST, VM_VSRC))

    def carry(self, name: str, counters: Sequence[Counter]) -> None:
        """Let the first wait of the form `name`, if there is one, take these counters of the request."""
        if name in self.first:
            counts = {counter: self.request.pop(counter) for counter in counters if counter in self.request}
            self.put(*self.first[name], name, counts)
            self.board.retire_all(counts)

    def put(self, position: int, wait: Instruction, name: str, counts: Counts) -> None:
        others = (wait.value("simm16") or 0) if name == _DEPCTR else 0
        value = waits.encode(name, counts, self.board.target, others)
        if name != _DEPCTR or value != waits.DEPCTR_IDLE:
            self.kept[position] = self.builder.rewrite(wait, value)
