"""Shrinking a function while it keeps a symptom, by deleting ever smaller pieces of it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from waitlab import formats, isa
from waitlab.errors import WaitlabError
from waitlab.formats import ReadOptions, Source
from waitlab.formats.mir.body import BLOCK_REFERENCE
from waitlab.parity.extract import extract
from waitlab.program import Block, Function, Instruction, immediate

# Given a file of one function, describes the fault that is being looked for; empty if the file does not show
# it.
Symptom = Callable[[Source], str]

_FILE = "<reduced>"


def reduce(source: Source, function: Function, symptom: Symptom) -> str:
    """A MIR file with a RUN line, from which no instruction or block can go without `symptom` going too."""
    options = ReadOptions(alias="scopes" if function.alias_scopes else "none")

    @cache
    def shown_by(text: str) -> str:
        return symptom(formats.parse(text, _FILE, options))

    def holds(ir: Source | None, candidate: Function) -> bool:
        return bool(shown_by(extract(candidate, ir)))

    # Debug values name metadata that is left behind, and no wait depends on them.
    function = _without(function, [each for each in function.instructions() if "DBG_" in each.opcode.name])
    for ir in (None, source):
        if holds(ir, function):
            function = _shrink(function, partial(holds, ir))
            text = extract(function, None if holds(None, function) else ir)
            # The note goes last, so that the lines that it names stay where they are.
            note = shown_by(text).replace(f"{_FILE}:", "Line ")
            return text + "".join(f"# {line}\n" for line in note.splitlines())
    raise WaitlabError(f"'{function.name}' no longer shows this once it is taken out of {source.file}")


def _shrink(function: Function, holds: Callable[[Function], bool]) -> Function:
    while True:
        before = function
        function = _delete_instructions(function, holds)
        while simpler := next(filter(holds, _simplifications(function)), None):
            function = simpler
        if function is before:
            return function


def _delete_instructions(function: Function, holds: Callable[[Function], bool]) -> Function:
    size = function.size
    while size > 1:
        size = (size + 1) // 2
        instructions = list(function.instructions())
        for start in reversed(range(0, len(instructions), size)):
            candidate = _without(function, instructions[start : start + size])
            if candidate.size < function.size and holds(candidate):
                function = candidate
    return function


def _without(function: Function, unwanted: Sequence[Instruction]) -> Function:
    gone, blocks = set(unwanted), []
    for block in function.blocks:
        kept: list[Instruction] = []
        header = None
        for instruction in block.instructions:
            if not instruction.bundled:
                header = instruction
            if instruction not in gone:
                loose = instruction.bundled and header in gone
                kept.append(replace(instruction, bundled=False) if loose else instruction)
        # A header with no members left is no bundle.
        has_members = [each.bundled for each in kept[1:]] + [False]
        kept = [
            each for each, has in zip(kept, has_members, strict=False) if has or each.opcode.name != "BUNDLE"
        ]
        blocks.append(block.with_instructions(kept))
    return _relink(function, blocks)


def _relink(function: Function, blocks: list[Block]) -> Function:
    """`function` with `blocks`, whose successors follow their branches and keep their order."""
    positions = {block.name: position for position, block in enumerate(blocks)}
    listed = {block.name: [function.blocks[to].name for to in block.successors] for block in function.blocks}
    linked = []
    for position, block in enumerate(blocks):
        code = [each for each in block.instructions if not each.opcode.meta]
        names = {f"bb.{number}" for each in code for number in BLOCK_REFERENCE.findall(each.text)}
        if not (code and code[-1].opcode.no_fallthrough):
            if position + 1 < len(blocks):
                names.add(blocks[position + 1].name)
            elif names:
                end = Instruction.make("S_ENDPGM", immediate(0))
                block = block.with_instructions((*block.instructions, end))
        ordered = dict.fromkeys(name for name in (*listed[block.name], *sorted(names)) if name in names)
        linked.append(replace(block, successors=tuple(positions[name] for name in ordered), probabilities=()))
    return function.with_blocks(linked)


def _simplifications(function: Function) -> Iterator[Function]:
    """Each way to make `function` simpler other than by deleting instructions."""
    blocks = function.blocks
    named = {f"bb.{n}" for each in function.instructions() for n in BLOCK_REFERENCE.findall(each.text)}
    for position, block in enumerate(blocks):
        before, after = list(blocks[:position]), list(blocks[position + 1 :])
        if block.name in named:
            if after and not block.instructions:
                yield _relink(
                    function, [_retarget(each, block.name, after[0].name) for each in before + after]
                )
        elif before and before[-1].first_terminator == len(before[-1].instructions):
            joined = before.pop().with_instructions(blocks[position - 1].instructions + block.instructions)
            yield _relink(function, [*before, joined, *after])
        elif (before or after) and (not block.instructions or position not in function.cfg.rank):
            yield _relink(function, before + after)
    for key in function.attributes.keys() - {"target-features"}:
        yield replace(function, attributes={k: v for k, v in function.attributes.items() if k != key})
    if function.target.mattr:
        attributes = {key: value for key, value in function.attributes.items() if key != "target-features"}
        yield replace(function, target=isa.target(function.target.name), attributes=attributes)
        if attributes != function.attributes:  # the features then move to the RUN line
            yield replace(function, attributes=attributes)
    if not function.optimised and "optnone" not in function.attributes:
        yield replace(function, optimised=True)
    if function.has_calls:
        yield replace(function, has_calls=False)
    if not function.is_entry:
        yield replace(function, is_entry=True)
    for instruction in function.instructions():
        if instruction.memory:
            bare = replace(instruction, memory=(), text=instruction.text.rpartition(" :: ")[0])
            if not instruction.opcode.image:  # llc requires an image instruction's memory operand
                yield function.with_blocks(
                    block.with_instructions(
                        bare if each is instruction else each for each in block.instructions
                    )
                    for block in blocks
                )


def _retarget(block: Block, old: str, new: str) -> Block:
    def moved(instruction: Instruction) -> Instruction:
        text = BLOCK_REFERENCE.sub(lambda to: f"%{new}" if f"bb.{to[1]}" == old else to[0], instruction.text)
        return replace(instruction, text=text)

    return block.with_instructions(map(moved, block.instructions))
