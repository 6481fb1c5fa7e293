"""Which waits may keep memory accesses in order. Final code shows no fence, so this is all that is known.

A forward pass follows the operations that are waited for on memory's account and not for a register: stores,
copies, cache operations and accesses with a scope. For each queue it keeps the ages at which one may be in
flight, as the bits of an int.
"""

import re
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from waitlab.isa import Counter
from waitlab.program import Function, Instruction
from waitlab.verifier.code import Code
from waitlab.verifier.model import Queue, Severity, Step
from waitlab.verifier.operations import is_cache_operation, is_copy

# Assembly shows that an access is volatile or atomic only by the scope at which it must be coherent.
_SCOPE = re.compile(r"\s(?:glc|sc0|sc1|scope\s*:\s*scope_(?:se|dev|sys))\b", re.IGNORECASE)
_MESSAGES = ("S_SENDMSG", "S_SENDMSGHALT")
_ALL_AGES = (1 << 64) - 1
_ACCESS_COUNTERS = (Counter.LOAD, Counter.DS)


class _Ages(NamedTuple):
    """What may be in flight in one queue."""

    stores: int = 0  # with cache operations and calls
    copies: bool = False
    scoped: bool = False
    scalar: bool = False

    def joined(self, other: "_Ages") -> "_Ages":
        return _Ages._make(ours | theirs for ours, theirs in zip(self, other, strict=True))


_State = dict[Queue, _Ages]


class Ordering(NamedTuple):
    waits: set[tuple[Instruction, Counter]]
    # Before each instruction that a fence may have stood at, the counters with nothing in flight. A compiler
    # deletes a fence's wait there, so it is missing if an earlier wait is ever loosened.
    idle: dict[Instruction, list[Counter]]
    is_complete: bool  # false if there is an instruction or a jump that the verifier cannot follow


def ordering_of(function: Function) -> Ordering:
    """The waits of `function` that may order memory, with no input to say which are fences."""
    return ordering_in(Code(function, None, ()), fences_known=False)


def ordering_in(code: Code, *, fences_known: bool) -> Ordering:
    entering = _fixed_point(code)
    next_issue = cache(partial(_NextIssue, code))
    found = Ordering(set(), {}, all(remark.severity != Severity.UNCHECKED for *_, remark in code.remarks))
    for block, state in entering.items():
        for entry, step in _run(code, block, state):
            instruction = step.instruction
            if instruction is None:
                continue
            if step.counts is not None:
                for counter, count in (step.counts or instruction.counts(code.target)).items():
                    pending = [(queue, ages) for queue, ages in state.items() if queue.counter == counter]
                    if (not fences_known and any(_completes(count, *each) for each in pending)) or any(
                        _is_kept_behind(following, count, pending, code.function.final, fences_known)
                        for following in next_issue(counter, count).after(block, entry)
                    ):
                        found.waits.add((instruction, counter))
            elif step.orders_memory or (step.issues and _is_release(instruction, code.function.final)):
                busy = {queue.counter for queue in state}
                found.idle[instruction] = [counter for counter in _ACCESS_COUNTERS if counter not in busy]
    return found


def _completes(count: int, queue: Queue, ages: _Ages) -> bool:
    """Whether a wait may be for something that only memory needs.

    A fence waits for 0. The count for a copy is its author's, and may be meant for a path that is not seen.
    """
    return bool(ages.stores >> (count if queue.ordered else 0)) or ages.copies or (ages.scoped and count == 0)


def _is_kept_behind(
    step: Step, count: int, pending: list[tuple[Queue, _Ages]], final: bool, fences_known: bool
) -> bool:
    assert step.instruction is not None
    op = step.instruction.opcode
    # LLVM waits without any fence before some messages, and between a scalar load and a store.
    if op.name in _MESSAGES or (op.may_store and any(ages.scalar for _, ages in pending)):
        return True
    return not fences_known and (step.orders_memory or (count == 0 and _is_release(step.instruction, final)))


def _has_scope(instruction: Instruction, final: bool) -> bool:
    if final:
        return _SCOPE.search(instruction.text) is not None
    return any(access.ordered for access in instruction.memory)


def _is_release(instruction: Instruction, final: bool) -> bool:
    return instruction.opcode.may_store and _has_scope(instruction, final)


def _is_arithmetic(step: Step) -> bool:
    """In expert scheduling mode a vector instruction raises a counter too."""
    return all(queue.counter == Counter.VA_VDST for queue in step.issues or ())


class _NextIssue:
    """The first barrier or memory instruction on each path from a wait, unless a stricter wait is first.

    One step stands for all of its kind, so that a wait costs the same however many blocks can be skipped.
    """

    def __init__(self, code: Code, counter: Counter, count: int) -> None:
        self._code, self._counter, self._count = code, counter, count
        self._from_top: dict[int, dict[object, Step]] = {block: {} for block in range(len(code.blocks))}
        passed = {block for block in code.order if self._within(block, 0) is None}
        for block in code.order:
            for step in self._within(block, 0) or ():
                assert step.instruction is not None
                op, final = step.instruction.opcode, code.function.final
                kind = (
                    op.name in _MESSAGES,
                    op.may_store,
                    step.orders_memory,
                    _is_release(step.instruction, final),
                )
                agenda = [block]
                while agenda:
                    if kind not in self._from_top[reached := agenda.pop()]:
                        self._from_top[reached][kind] = step
                        agenda += passed.intersection(code.predecessors[reached])

    def after(self, block: int, entry: int) -> list[Step]:
        if (found := self._within(block, entry + 1)) is not None:
            return found
        return [step for each in self._code.successors[block] for step in self._from_top[each].values()]

    def _within(self, block: int, start: int) -> list[Step] | None:
        """None if the search goes on beyond the block."""
        entries = self._code.blocks[block]
        for entry in range(start, len(entries)):
            step = entries[entry][4]
            if step.counts and step.counts.get(self._counter, self._count) < self._count:
                return []
            if step.instruction and (step.orders_memory or (step.issues and not _is_arithmetic(step))):
                return [step]
        return None


def _fixed_point(code: Code) -> dict[int, _State]:
    """What may be in flight at the start of each reachable block."""
    entering: dict[int, _State] = {code.start: {}}
    dirty = {code.start}
    while dirty:
        for block in code.order:
            if block not in dirty:
                continue
            dirty.remove(block)
            state = dict(entering[block])
            for _ in _run(code, block, state):
                pass
            for successor in code.successors[block]:
                joined = dict(entering.get(successor, {}))
                for queue, ages in state.items():
                    joined[queue] = ages.joined(joined.get(queue, ages))
                if joined != entering.get(successor):
                    entering[successor] = joined
                    dirty.add(successor)
    return entering


def _run(code: Code, block: int, state: _State) -> Iterator[tuple[int, Step]]:
    """Each step of a block, with `state` as it is just before that step."""
    for entry, (*_, step) in enumerate(code.blocks[block]):
        yield entry, step
        for queue, count in (step.leaves or {}).items():
            if queue in state and count == 0:
                del state[queue]
            elif queue in state:
                state[queue] = state[queue]._replace(stores=state[queue].stores & (1 << count) - 1)
        if step.issues:
            new = _issued(step.instruction, code.function.final)
            for queue in step.issues:
                old = state.get(queue, _Ages())
                # The oldest age stands for all beyond it.
                older = old.stores << 1 & _ALL_AGES | old.stores & 1 << 63 if queue.ordered else old.stores
                state[queue] = new.joined(old._replace(stores=older))


def _issued(instruction: Instruction | None, final: bool) -> _Ages:
    if instruction is None:  # the caller, whose own fences are its own affair
        return _Ages()
    op = instruction.opcode
    stores = op.may_store or op.call or is_cache_operation(op)
    return _Ages(int(stores), is_copy(op), _has_scope(instruction, final), op.smem)
