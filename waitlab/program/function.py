"""Functions and their basic blocks."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Self, TypeVar

from waitlab.errors import WaitlabError
from waitlab.isa import Target
from waitlab.program import moving
from waitlab.program.cfg import Cfg, Loop
from waitlab.program.instruction import Instruction
from waitlab.program.per_function import PerFunction

T = TypeVar("T")
_CFGS: PerFunction[Cfg] = PerFunction()
_USERS: PerFunction[Any] = PerFunction()


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Block:
    name: str  # "bb.3" in MIR, a label in assembly
    instructions: tuple[Instruction, ...]
    successors: tuple[int, ...]  # positions in the function, in the order listed
    probabilities: tuple[float, ...] = ()  # one for each successor, summing to 1; empty if not given
    line: int = 0  # of its label; 0 for a block that waitlab made
    liveins: str = ""  # as written

    def with_instructions(self, instructions: Iterable[Instruction]) -> "Block":
        return Block(
            self.name, tuple(instructions), self.successors, self.probabilities, self.line, self.liveins
        )

    @property
    def last_line(self) -> int:
        return self.instructions[-1].line if self.instructions else self.line

    @property
    def first_terminator(self) -> int:
        """The position of the first terminator, or the block's length if it has none."""
        first = len(self.instructions)
        for position in reversed(range(first)):
            opcode = self.instructions[position].opcode
            if opcode.terminator:
                first = position
            elif not opcode.meta:
                break
        return first

    def __repr__(self) -> str:
        return f"<{self.name}: {len(self.instructions)} instructions>"


class Resources(NamedTuple):
    """The resources that a kernel's descriptor or attributes declare. None where they do not say."""

    vgprs: int | None = None  # per lane, with the AGPRs where both come from one register file
    sgprs: int | None = None
    lds_bytes: int | None = None  # per workgroup
    workgroup_size: int | None = None  # the most work-items that it may be launched with


class Compilation(NamedTuple):
    """How llc made a function's MIR. MIR does not record all that a code object needs, so the IR is kept."""

    ir: str
    arguments: tuple[str, ...]
    llc: str | None  # the user's own


@dataclass(frozen=True, eq=False, repr=False)
class Function:
    """A kernel or a callable function, with the options under which it is compiled."""

    name: str
    target: Target
    blocks: tuple[Block, ...]  # in layout order, the entry first
    file: str = "<text>"
    line: int = 0
    is_entry: bool = True  # a kernel or shader, not a callee
    attributes: Mapping[str, str] = field(default_factory=dict)  # of the IR function; "" for a bare one
    optimised: bool = True  # false under optnone or -O0
    has_calls: bool = False
    alias_scopes: bool = True  # false matches a bare `llc -run-pass`, which has no alias analysis
    final: bool = False  # read from assembly or a binary: fences and memory operands are gone
    source: str = ""  # the text that its lines refer to
    resources: Resources = field(default_factory=Resources)
    addresses: Mapping[int, int] = field(default_factory=dict)  # by line, if it was read from a code object
    compilation: Compilation | None = None  # if it was read from LLVM IR
    # What `PerFunction` keeps. It is not an argument, so `dataclasses.replace` starts an empty one: the
    # values may not hold for another target.
    _memo: dict[PerFunction[Any], dict[Hashable, Any]] = field(default_factory=dict, init=False)

    @cached_property
    def cfg(self) -> Cfg:
        edges = tuple(block.successors for block in self.blocks)
        return _CFGS.get(self, edges, lambda: Cfg(edges))

    def instructions(self) -> Iterator[Instruction]:
        return chain.from_iterable(block.instructions for block in self.blocks)

    @property
    def size(self) -> int:
        """How many instructions it has."""
        return sum(len(block.instructions) for block in self.blocks)

    @property
    def expert_scheduling(self) -> bool:
        return self.target.split_counters and self.attributes.get("amdgpu-expert-scheduling-mode") == "true"

    def with_blocks(self, blocks: Iterable[Block]) -> Self:
        changed = replace(self, blocks=tuple(blocks))
        object.__setattr__(changed, "_memo", self._memo)
        return changed

    def with_instructions(self, block: int, instructions: Iterable[Instruction]) -> Self:
        """With other instructions in the block at position `block`."""
        changed = self.blocks[block].with_instructions(instructions)
        return self.with_blocks((*self.blocks[:block], changed, *self.blocks[block + 1 :]))

    def moved(self, instruction: Instruction, before: Instruction | None) -> Self:
        """With `instruction` moved before another of its block or, for None, to just before the terminators.

        Raises DependenceError if the move would break a dependence through a register, memory or a fence.
        """
        for position, block in enumerate(self.blocks):
            if instruction in block.instructions:
                order = moving.moved(block.instructions, instruction, before, self.alias_scopes)
                return self.with_instructions(position, order)
        raise WaitlabError(f"{instruction!r} is not in '{self.name}'")

    def loop(self, header: str) -> Loop:
        """The loop whose header has this name."""
        return {self.blocks[loop.header].name: loop for loop in self.cfg.loops}[header]

    @cached_property
    def content(self) -> Hashable:
        """Equal for two results of one function only if they hold the same code."""
        return tuple((block.name, block.instructions, block.successors) for block in self.blocks)

    def memo(self, key: Hashable, compute: Callable[[], T]) -> T:
        """For a policy of your own: `compute()`, kept under `key` as a `PerFunction` keeps it."""
        value: T = _USERS.get(self, key, compute)
        return value

    @contextmanager
    def forgetful(self) -> Iterator[Self]:
        """A copy with its own memo, which is emptied on exit to break the reference cycles through it."""
        copy = replace(self)
        try:
            yield copy
        finally:
            copy._memo.clear()

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)} | {"_memo": {}}

    def __repr__(self) -> str:
        return f"<{self.name} on {self.target.name}: {len(self.blocks)} blocks, {self.size} instructions>"

    def _repr_html_(self) -> str:
        from waitlab.report.views import function_html

        return function_html(self)
