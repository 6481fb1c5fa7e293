"""A brute-force third opinion: random programs, and every state that a wave can reach in them.

It knows nothing of waitlab's decoding. A program is blocks of `Op`, and each says what it does.
Counters are made tiny, so that there are few states and counters do fill.
"""

import itertools
from dataclasses import dataclass, replace

from tests.support import kernel

LIMIT = 4
IN_ORDER = {"vector", "store", "lds", "export", "translation"}
COUNTER_OF = {
    "gfx942": {"vector": "load", "flat": "load", "lds": "ds", "flat-lds": "ds", "scalar": "ds"},
    "gfx1100": {"vector": "load", "store": "store", "lds": "ds", "scalar": "ds", "export": "exp"},
    "gfx1200": {"vector": "load", "store": "store", "lds": "ds", "scalar": "km", "export": "exp"},
    "gfx1250": {"vector": "load", "store": "store", "lds": "ds", "scalar": "km"}
    | {"translation": "x", "scalar-translation": "x"},
}


@dataclass(frozen=True, eq=False)
class Op:
    text: str
    reads: frozenset = frozenset()
    writes: frozenset = frozenset()
    classes: frozenset = frozenset()
    wait: tuple = ()  # a counter and a count
    fence: tuple = ()  # the same, for a wait that only the input has


def wait_text(mcpu, counter, count):
    if mcpu in ("gfx1200", "gfx1250"):
        return f"S_WAIT_{counter.upper()}CNT {count}"
    if counter == "store":
        return f"S_WAITCNT_VSCNT undef $sgpr_null, {count}"
    if mcpu == "gfx942":
        return f"S_WAITCNT {0x0F70 | count if counter == 'load' else 0xC07F | count << 8}"
    load, ds, exp = (count if counter == c else idle for c, idle in (("load", 63), ("ds", 63), ("exp", 7)))
    return f"S_WAITCNT {load << 10 | ds << 4 | exp}"


def wait(mcpu, counter, count):
    return Op(wait_text(mcpu, counter, count), wait=(counter, count))


def random_op(rng, mcpu):
    a, b = (f"vgpr{rng.randrange(8)}" for _ in "ab")
    s, t = (f"sgpr{rng.randrange(4)}" for _ in "st")
    pair = rng.choice([("vgpr0", "vgpr1"), ("vgpr2", "vgpr3"), ("vgpr20", "vgpr21")])
    address = "_".join(pair)
    vector = {"translation"} if mcpu == "gfx1250" else set()
    scalar = {"scalar", "scalar-translation"} if mcpu == "gfx1250" else {"scalar"}
    store = {"vector" if mcpu == "gfx942" else "store"}
    flat = {"flat", "flat-lds"} if mcpu == "gfx942" else {"vector", "lds"}
    choices = [
        (f"${a} = V_MOV_B32_e32 ${b}", {b}, {a}, ()),
        (f"${a} = V_MOV_B32_e32 ${s}", {s}, {a}, ()),
        (f"${s} = S_MOV_B32 ${t}", {t}, {s}, ()),
        *[(f"${a} = GLOBAL_LOAD_DWORD ${address}, 0, 0", pair, {a}, {"vector"} | vector)] * 3,
        (f"GLOBAL_STORE_DWORD ${address}, ${b}, 0, 0", {*pair, b}, (), store | vector),
        (f"${a} = FLAT_LOAD_DWORD ${address}, 0, 0", pair, {a}, flat | vector),
        *[(f"${a} = DS_READ_B32_gfx9 $vgpr22, 0, 0", (), {a}, {"lds"})] * 2,
        (f"DS_WRITE_B32_gfx9 $vgpr22, ${b}, 0, 0", {b}, (), {"lds"}),
        (f"${s} = S_LOAD_DWORD_IMM $sgpr2_sgpr3, 0, 0", {"sgpr2", "sgpr3"}, {s}, scalar),
    ]
    if "export" in COUNTER_OF[mcpu]:
        choices.append((f"EXP 0, ${b}, ${b}, ${b}, ${b}, 0, 0, 15", {b}, (), {"export"}))
    if rng.random() < 0.25:
        what = rng.choice(sorted(set(COUNTER_OF[mcpu].values()))), rng.choice([0, 0, 1, 2])
        return wait(mcpu, *what) if rng.random() < 0.8 else Op(wait_text(mcpu, *what), fence=what)
    text, *sets = rng.choice(choices)
    return Op(text, *map(frozenset, sets))


class Program:
    def __init__(self, rng, mcpu, most_blocks=5, most_ops=4):
        count = rng.randint(1, most_blocks)
        self.mcpu = mcpu
        self.blocks = [[random_op(rng, mcpu) for _ in range(rng.randint(0, most_ops))] for _ in range(count)]
        # Any block may jump to any other, so loops nest, overlap and have several ways in.
        self.successors = [
            sorted({index + 1, rng.randrange(count + 1)} if rng.random() < 0.7 else {index + 1})
            for index in range(count)
        ]

    def function(self, fences=False):
        """The program as MIR, and the Op of each instruction. A no-op after each fence pins its place."""
        lines, ops = [], []
        for index, (block, successors) in enumerate(zip(self.blocks, self.successors, strict=True)):
            lines += [f"bb.{index}:", "  successors: " + ", ".join(f"%bb.{each}" for each in successors)]
            for op in block:
                texts = ([op.text] * fences + ["S_SLEEP 0"] if op.fence else [op.text]) * (
                    not (fences and op.wait)
                )
                lines += [f"  {text}" for text in texts]
                ops += [op] * len(texts)
            for target in set(successors) - {index + 1}:
                lines.append(f"  S_CBRANCH_VCCZ %bb.{target}, implicit undef $vcc")
                ops.append(None)
        function = kernel("\n".join([*lines, f"bb.{len(self.blocks)}:", "  S_ENDPGM 0"]), self.mcpu)
        target = replace(function.target, limits=dict.fromkeys(function.target.limits, LIMIT))
        return replace(function, target=target), dict(zip(function.instructions(), ops, strict=False))

    def replace(self, old, *new):
        for block in self.blocks:
            if old in block:
                block[block.index(old) : block.index(old) + 1] = new

    def races(self):
        """Every (producer, consumer) that races in some run. A flight is (op, classes left) pairs."""
        found, seen, agenda = set(), set(), [(0, 0, ())]
        while agenda:
            block, index, flight = state = agenda.pop()
            if state in seen or block == len(self.blocks):
                continue
            seen.add(state)
            if index == len(self.blocks[block]):
                drained = finish(finish(flight, "translation", 0), "scalar-translation", 0)  # if it is taken
                agenda += [(to, 0, flight if to == block + 1 else drained) for to in self.successors[block]]
            else:
                agenda += [
                    (block, index + 1, f) for f in self._execute(self.blocks[block][index], flight, found)
                ]
        return found

    def _execute(self, op, flight, found):
        if op.wait:
            return self._outcomes(flight, *op.wait)
        if op.fence:
            counter, count = op.fence
            for name in self._classes(counter):
                members = [each for each, left in flight if name in left]
                if count == 0 or name in IN_ORDER:
                    found.update((each, op) for each in members[: max(0, len(members) - count)])
            return [flight]
        if "scalar-translation" in op.classes:
            flight = finish(flight, "translation", 0)
        if "translation" in op.classes:
            flight = finish(flight, "scalar-translation", 0)
            waiting = [each for each, left in flight if "translation" in left]
            younger = itertools.takewhile(lambda each: not each.reads & op.writes, reversed(waiting))
            flight = finish(flight, "translation", len(list(younger)))
        for name in op.classes & IN_ORDER:
            flight = finish(flight, name, LIMIT - 1)  # a full counter stalls issue
        for earlier, left in flight:
            if any(self._clash(earlier, name, op) for name in left):
                found.add((earlier, op))
        # An earlier run of an unordered operation can do nothing that this one cannot.
        flight = [(each, left & IN_ORDER if each is op else left) for each, left in flight]
        return [tuple(each for each in (*flight, (op, op.classes)) if each[1])]

    def _clash(self, earlier, name, op):
        if name in ("export", "translation", "scalar-translation"):
            return earlier.reads & op.writes
        in_order = {"lds"} if self.mcpu.startswith("gfx12") else {"lds", "vector"}
        follows = (
            name in in_order and op.classes == {name} and not (name == "lds" and len(earlier.classes) > 1)
        )
        return earlier.writes & (op.reads if follows else op.reads | op.writes)

    def _classes(self, counter):
        return [name for name, its in COUNTER_OF[self.mcpu].items() if its == counter]

    def _outcomes(self, flight, counter, count):
        """Every way in which the classes of a counter can share the `count` places left."""
        names = self._classes(counter)
        for shares in itertools.product(range(count + 1), repeat=len(names)):
            if sum(shares) == count:
                outcomes = [flight]
                for name, share in zip(names, shares, strict=True):
                    outcomes = [after for before in outcomes for after in survivors(before, name, share)]
                yield from outcomes


def survivors(flight, name, count):
    members = [index for index, (_, left) in enumerate(flight) if name in left]
    if name in IN_ORDER or count == 0 or len(members) <= count:
        return [finish(flight, name, count)]
    return [
        complete(flight, name, set(members) - set(kept)) for kept in itertools.combinations(members, count)
    ]


def finish(flight, name, count):
    """All but the youngest `count` of a class complete."""
    members = [index for index, (_, left) in enumerate(flight) if name in left]
    return complete(flight, name, set(members[: max(0, len(members) - count)]))


def complete(flight, name, done):
    after = []
    for index, (op, left) in enumerate(flight):
        if index in done:
            left = left - {name}
        if name in ("vector", "store") and index <= max(done, default=-1):
            left = left - {"translation"}
        if name == "scalar" and not any(
            "scalar" in rest for at, (_, rest) in enumerate(flight) if at not in done
        ):
            left = left - {"scalar-translation"}
        if left:
            after.append((op, left))
    return tuple(after)
