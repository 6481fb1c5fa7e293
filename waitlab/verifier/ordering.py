"""Which waits may keep memory accesses in order. Final code shows no fence, so this is all that is known.

A forward pass follows the operations that are waited for on memory's account and not for a register: stores,
copies, cache operations and accesses with a scope.
"""

import re
from collections.abc import Iterator
from functools import cache, cached_property, partial
from typing import NamedTuple

from waitlab.isa import Counter
from waitlab.program import Function, Instruction
from waitlab.verifier.code import Code
from waitlab.verifier.model import LDS, CompletionQueue, Severity, WaveStep
from waitlab.verifier.operations import is_cache_operation, is_copy

# Assembly shows that an access is volatile or atomic only by the scope at which it must be coherent.
_SCOPE = re.compile(r"\s(?:glc|sc0|sc1|scope\s*:\s*scope_(?:se|dev|sys))\b", re.IGNORECASE)
_MESSAGES = ("S_SENDMSG", "S_SENDMSGHALT")
_ACCESS_COUNTERS = (Counter.LOAD, Counter.DS)

# What may be in flight in a queue, as bits. From _STORE up there is one for each age of a store, an access
# with a scope, a cache operation or a call, and the oldest stands for all beyond it.
_COPY, _SCALAR, _STORE = 1, 2, 4
_KINDS, _OLDEST = _STORE - 1, _STORE << 63
# No operation is in this queue. A state holds it from an LDS access until the next copy.
_ACCESSED = CompletionQueue(Counter.ASYNC)
_State = dict[CompletionQueue, int]
# An entry of a block that waits, issues or orders, and the bits that it issues.
_Change = tuple[int, WaveStep, int]


class Ordering(NamedTuple):
    waits: set[tuple[Instruction, Counter]]
    # Before each copy, and each instruction that a fence may have stood at, the counters with nothing in
    # flight. A compiler has no wait there, so one is missing if an earlier wait is ever loosened.
    idle: dict[Instruction, list[Counter]]
    is_complete: bool  # false if there is an instruction or a jump that the verifier cannot follow


def ordering_of(function: Function) -> Ordering:
    """The waits of `function` that may order memory, with no input to say which are fences."""
    return ordering_in(Code(function, None, ()), fences_known=False)


def ordering_in(code: Code, *, fences_known: bool) -> Ordering:
    final = code.function.final
    changes = [
        [
            (entry, step, _issued(step.instruction, final) if step.issues else 0)
            for entry, (_, _, _, _, step) in enumerate(entries)
            if step.issues or step.leaves is not None or step.orders_memory
        ]
        for entries in code.blocks
    ]
    next_issue = cache(partial(_NextIssue, code))
    found = Ordering(set(), {}, all(remark.severity != Severity.UNCHECKED for *_, remark in code.remarks))
    for block, state in _fixed_point(code, changes).items():
        for entry, step, issued in _run(changes[block], state):
            instruction = step.instruction
            if instruction is None:
                continue
            if step.counts is not None:
                for counter, count in (step.counts or instruction.counts(code.target)).items():
                    pending = [(queue, held) for queue, held in state.items() if queue.counter == counter]
                    if (not fences_known and any(_completes(count, *each) for each in pending)) or any(
                        _is_kept_behind(following, counter, count, pending, final, fences_known)
                        for following in next_issue(counter, count).after(block, entry)
                    ):
                        found.waits.add((instruction, counter))
            elif step.orders_memory or (
                issued and instruction.opcode.may_store and _is_scoped(instruction, final)
            ):
                busy = {queue.counter for queue in state}
                found.idle[instruction] = [counter for counter in _ACCESS_COUNTERS if counter not in busy]
            elif issued & _COPY and _ACCESSED in state and all(q.counter != Counter.DS for q in state):
                found.idle[instruction] = [Counter.DS]
    return found


def _completes(count: int, queue: CompletionQueue, held: int) -> bool:
    """Whether a wait may be for something that only memory needs.

    The count for a copy is its author's, and may be meant for a path that is not seen.
    """
    return bool(held & _COPY or held >= _STORE << (count if queue.ordered else 0))


def _is_kept_behind(
    step: WaveStep,
    counter: Counter,
    count: int,
    pending: list[tuple[CompletionQueue, int]],
    final: bool,
    fences_known: bool,
) -> bool:
    assert step.instruction is not None
    op = step.instruction.opcode
    # LLVM waits without any fence before some messages, and between a scalar load and a store.
    if op.name in _MESSAGES or (op.may_store and any(held & _SCALAR for _, held in pending)):
        return True
    if fences_known:
        return False
    if counter == Counter.DS and is_copy(op):  # a copy is in no order with the wave's own LDS accesses
        return True
    return step.orders_memory or (count == 0 and _is_release(step.instruction, final))


def _has_scope(instruction: Instruction, final: bool) -> bool:
    if final:
        return _SCOPE.search(instruction.text) is not None
    return any(access.ordered for access in instruction.memory)


def _is_release(instruction: Instruction, final: bool) -> bool:
    return instruction.opcode.may_store and _has_scope(instruction, final)


def _is_arithmetic(step: WaveStep) -> bool:
    """In expert scheduling mode a vector instruction raises a counter too."""
    return all(queue.counter == Counter.VA_VDST for queue in step.issues or ())


class _NextIssue:
    """The first barrier or memory instruction on each path from a wait, unless a stricter wait is first.

    One step stands for all of its kind, so that a wait costs the same however many blocks can be skipped.
    """

    def __init__(self, code: Code, counter: Counter, count: int) -> None:
        self._code, self._counter, self._count = code, counter, count

    @cached_property
    def _from_top(self) -> dict[int, dict[object, WaveStep]]:
        """By block, a step of each kind that can be the first from its top."""
        code, final = self._code, self._code.function.final
        from_top: dict[int, dict[object, WaveStep]] = {block: {} for block in range(len(code.blocks))}
        own = {block: self._within(block, 0) for block in code.order}
        passed = {block for block, steps in own.items() if steps is None}
        for block, steps in own.items():
            for step in steps or ():
                assert step.instruction is not None
                op = step.instruction.opcode
                kind = (
                    op.name in _MESSAGES,
                    op.may_store,
                    is_copy(op),
                    step.orders_memory,
                    _is_release(step.instruction, final),
                )
                agenda = [block]
                while agenda:
                    if kind not in from_top[reached := agenda.pop()]:
                        from_top[reached][kind] = step
                        agenda += passed.intersection(code.predecessors[reached])
        return from_top

    def after(self, block: int, entry: int) -> list[WaveStep]:
        if (found := self._within(block, entry + 1)) is not None:
            return found
        return [step for each in self._code.successors[block] for step in self._from_top[each].values()]

    def _within(self, block: int, start: int) -> list[WaveStep] | None:
        """None if the search goes on beyond the block."""
        entries = self._code.blocks[block]
        for entry in range(start, len(entries)):
            step = entries[entry][4]
            if step.counts and step.counts.get(self._counter, self._count) < self._count:
                return []
            if step.instruction and (step.orders_memory or (step.issues and not _is_arithmetic(step))):
                return [step]
        return None


def _fixed_point(code: Code, changes: list[list[_Change]]) -> dict[int, _State]:
    """What may be in flight at the start of each reachable block."""
    entering: dict[int, _State] = {code.start: {}}
    dirty = {code.start}
    while dirty:
        for block in code.order:
            if block not in dirty:
                continue
            dirty.remove(block)
            state = dict(entering[block])
            for _ in _run(changes[block], state):
                pass
            for successor in code.successors[block]:
                known = entering.get(successor)
                joined = (
                    state
                    if known is None
                    else known | {q: held | known.get(q, 0) for q, held in state.items()}
                )
                if joined != known:
                    entering[successor] = dict(joined)
                    dirty.add(successor)
    return entering


def _run(changes: list[_Change], state: _State) -> Iterator[_Change]:
    """Each of a block's changes, with `state` as it is just before that one."""
    for change in changes:
        yield change
        _, step, issued = change
        if step.leaves:
            for queue in state.keys() & step.leaves.keys():
                if count := step.leaves[queue]:
                    state[queue] &= (_STORE << count) - 1
                else:
                    del state[queue]
        for queue in step.issues or ():
            held = state.get(queue, 0)
            if held >= _STORE and queue.ordered:
                held = held & (_KINDS | _OLDEST) | (held & ~_KINDS & ~_OLDEST) << 1
            state[queue] = held | issued
        if issued & _COPY:
            state.pop(_ACCESSED, None)
        elif step.issues and LDS in step.issues and step.instruction:
            state[_ACCESSED] = 0


def _issued(instruction: Instruction | None, final: bool) -> int:
    if instruction is None:  # the caller, whose own fences are its own affair
        return 0
    op = instruction.opcode
    stores = op.may_store or op.call or is_cache_operation(op)
    ordered = stores or _is_scoped(instruction, final)
    return _STORE * ordered | _COPY * is_copy(op) | _SCALAR * op.smem


def _is_scoped(instruction: Instruction, final: bool) -> bool:
    op = instruction.opcode
    return not (final and (op.ds or op.valu)) and _has_scope(instruction, final)
