"""Programs for the cycle model's tests. It reads opcodes and counts only, so operands are left out."""

from pathlib import Path

from waitlab import isa, timing
from waitlab.isa import Counter, waits
from waitlab.program import Block, Function, Instruction, immediate

ROUND = timing.load_profile(Path(__file__).with_name("round.toml"))

ALU = "V_MOV_B32_e32"
LOAD = "GLOBAL_LOAD_DWORD"
STORE = "GLOBAL_STORE_DWORD"
READ = "DS_READ_B32_gfx9"
READ_128 = "DS_READ_B128_gfx9"
WRITE = "DS_WRITE_B32_gfx9"
SCALAR = "S_LOAD_DWORD_IMM"
MFMA = "V_MFMA_F32_16X16X16F16_e64"
WMMA = "V_WMMA_F32_16X16X16_F16_w32_twoaddr"
BRANCH = "S_CBRANCH_SCC1"


def vm(count):
    return Counter.LOAD, count


def ds(count):
    return Counter.DS, count


def instruction(item, target):
    if isinstance(item, Instruction):
        return item
    if isinstance(item, str):
        return Instruction.make(item)
    counter, count = item
    if target.split_counters:
        return Instruction.make(waits.SINGLE[counter], immediate(count))
    return Instruction.make("S_WAITCNT", immediate(waits.encode("S_WAITCNT", {counter: count}, target)))


def program(*blocks, mcpu="gfx1200", mattr=""):
    """A block is a list of opcodes and (counter, count) waits, or that list and its successors: a list, or a
    dict that gives probabilities."""
    target, made = isa.target(mcpu, mattr), []
    for position, block in enumerate(blocks):
        items, successors = block if isinstance(block, tuple) else (block, [])
        chances = tuple(successors.values()) if isinstance(successors, dict) else ()
        body = tuple(instruction(item, target) for item in items)
        made.append(Block(f"bb.{position}", body, tuple(successors), chances))
    return Function("f", target, tuple(made))


def cycles(function, trips=1):
    return timing.model(function, ROUND, trips, waves=1).cycles


def stalls(function, trips=1):
    return list(timing.model(function, ROUND, trips, waves=1).stalls.values())


def random_block(rng):
    items = []
    for _ in range(rng.randrange(8)):
        kinds = [LOAD, STORE, READ, READ_128, WRITE, SCALAR, "S_LOAD_DWORDX4_IMM", "FLAT_LOAD_DWORD", MFMA]
        wait = rng.choice([vm, ds])(rng.randrange(4))
        items += rng.choice(
            [[rng.choice(kinds)] * rng.choice([1, 1, 2, 9]), [ALU] * rng.randrange(40), [wait]]
        )
    return items


def random_program(rng, mcpu):
    """Any control flow at all: nested, irreducible, unreachable or without an exit."""
    size, blocks = rng.randint(1, 6), []
    for position in range(size):
        targets = {rng.randrange(size) for _ in range(rng.randrange(3))} | {position + 1}
        if rng.random() < 0.1:
            targets = {rng.randrange(size)}
        weights = {target: rng.choice([0, 1, 1, 3, 31]) + (target == max(targets)) for target in targets}
        chances = {target: weight / sum(weights.values()) for target, weight in weights.items()}
        blocks.append((random_block(rng), rng.choice([chances, list(chances)])))
    return program(*blocks, [*random_block(rng), "S_ENDPGM"], mcpu=mcpu)
