"""Putting pads on edges, splitting those that need a block of their own."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

from waitlab.program import Block, Function, Instruction, Operand, immediate, register
from waitlab.program.per_function import PerFunction

_MADE: PerFunction[Instruction] = PerFunction()


@dataclass(frozen=True)
class Join:
    block: str
    in_place: tuple[tuple[str, int], ...]  # sources with one successor, each with its shortfall
    split: tuple[tuple[str, int], ...]  # the other short edges, by falling shortfall

    @classmethod
    def of(cls, function: Function, block: int, shortfalls: Iterable[tuple[int, int]]) -> "Join":
        edges = [
            (function.blocks[source], short)
            for source, short in sorted(shortfalls, key=lambda edge: -edge[1])
        ]
        return cls(
            function.blocks[block].name,
            tuple((source.name, short) for source, short in edges if len(source.successors) == 1),
            tuple((source.name, short) for source, short in edges if len(source.successors) > 1),
        )

    @property
    def pads(self) -> int:
        """How many pads are inserted. The blocks on split edges are chained, so they share their pads."""
        return sum(short for _, short in self.in_place) + (self.split[0][1] if self.split else 0)


def can_split(function: Function, source: int, target: int) -> bool:
    """Whether pads can go on this edge: the source has no other, or its branches can be redirected."""
    block = function.blocks[source]
    if len(block.successors) == 1:
        return True
    branches = [each for each in block.instructions[block.first_terminator :] if each.opcode.branch]
    named = [_destination(each) for each in branches]
    successors = {function.blocks[to].name for to in block.successors}
    analysable = not any(each.opcode.indirect_branch for each in branches) and successors.issuperset(named)
    reached = function.blocks[target].name in named or (_falls_through(block) and target == source + 1)
    return analysable and reached and block.successors.count(target) == 1


def pad(function: Function, joins: Iterable[Join]) -> Function:
    layout = _Layout(function)
    for join in joins:
        layout.pad(join)
    return layout.function()


def _destination(branch: Instruction) -> str | None:
    """The name of a branch's target block: bb.3 for MIR's `%bb.3.name`, or the label in assembly."""
    text = branch.operands[0].text if branch.operands else ""
    if text.startswith("%bb."):
        return ".".join(text[1:].split(".")[:2])
    return text.removeprefix("%").strip('"') or None


def _falls_through(block: Block) -> bool:
    return not any(each.opcode.no_fallthrough for each in block.instructions[block.first_terminator :])


@dataclass
class _Node:
    block: Block
    successors: list[str]
    follower: "_Node | None" = None  # a new block that sits directly after this one


class _Layout:
    """The blocks by name while their positions are changing."""

    def __init__(self, function: Function) -> None:
        self._function = function
        names = [block.name for block in function.blocks]
        self._nodes = {
            block.name: _Node(block, [names[to] for to in block.successors]) for block in function.blocks
        }
        self._next_in_layout = dict(pairwise(names))
        self._order = list(self._nodes.values())
        # In assembly a new block needs a label that no other function of the file has.
        self._stem = f".Lpad{function.line}_" if function.final else "bb."
        numbers = (name.removeprefix(self._stem) for name in names if name.startswith(self._stem))
        self._number = 1 + max((int(each) for each in numbers if each.isdecimal()), default=-1)

    def pad(self, join: Join) -> None:
        for source, shortfall in join.in_place:
            node = self._nodes[source]
            old, at = node.block.instructions, node.block.first_terminator
            line = old[at].line if at < len(old) else node.block.last_line
            node.block = node.block.with_instructions(
                (*old[:at], *self._pads(join, source, shortfall, line), *old[at:])
            )
        target = self._nodes[join.block].block
        names = [f"{self._stem}{self._number + index}" for index in range(len(join.split))]
        self._number += len(names)
        # Each new block holds what its edge lacks beyond the next one's, and leads to that one.
        links = zip(
            names, [*names[1:], join.block], [*(short for _, short in join.split[1:]), 0], strict=False
        )
        for (source, shortfall), (name, leads_to, shared) in zip(join.split, links, strict=True):
            node = self._nodes[source]
            fell_through = _falls_through(node.block) and self._next_in_layout.get(source) == join.block
            instructions = self._pads(join, source, shortfall - shared, target.line)
            if not (fell_through and leads_to == join.block):
                instructions.append(
                    self._made(("branch", name, leads_to), "S_BRANCH", target.line, Operand(f"%{leads_to}"))
                )
            new = _Node(Block(name, tuple(instructions), (), liveins=target.liveins), [leads_to])
            self._redirect(node, join.block, name)
            if fell_through:
                node.follower = new
            else:
                self._order.append(new)

    def _redirect(self, node: _Node, old: str, new: str) -> None:
        def redirected(branch: Instruction) -> Instruction:
            return _MADE.get(
                self._function, (branch, new), lambda: branch.with_operand(0, Operand(f"%{new}"))
            )

        node.successors = [new if name == old else name for name in node.successors]
        node.block = node.block.with_instructions(
            redirected(each) if each.opcode.branch and _destination(each) == old else each
            for each in node.block.instructions
        )

    def _pads(self, join: Join, source: str, count: int, line: int) -> list[Instruction]:
        operands = immediate(0), register("exec", implicit=True)
        return [
            self._made((join.block, source, index), "BUFFER_INV", line, *operands) for index in range(count)
        ]

    def _made(self, place: tuple[object, ...], name: str, line: int, *operands: Operand) -> Instruction:
        """One object for each place, so that equal plans give results that compare equal."""
        return _MADE.get(self._function, place, lambda: Instruction.make(name, *operands, line=line))

    def function(self) -> Function:
        nodes = [each for node in self._order for each in (node, node.follower) if each is not None]
        positions = {node.block.name: position for position, node in enumerate(nodes)}
        return self._function.with_blocks(
            replace(node.block, successors=tuple(positions[name] for name in node.successors))
            for node in nodes
        )
