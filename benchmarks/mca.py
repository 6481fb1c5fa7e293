"""Compares the cycle model with llvm-mca on the one-block loops of the gfx942 kernels in the corpus.

llc finishes each kernel. Each loop's waits are then changed in a few ways, and both tools time the same text.
"""

import argparse
import re
import statistics
import subprocess
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from waitlab import bundled, formats, timing
from waitlab.formats.tools import find_tool

TARGET = ("-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx942")
PROFILE = timing.load_profile(Path(__file__).with_name("mca.toml"))
NOISE = 0.01  # a smaller change of a trip's cycles counts as none
ITERATIONS = (20, 80)  # the difference between two runs leaves out llvm-mca's start and end

Body = tuple[str, ...]
_COUNT = re.compile(r"(vmcnt|lgkmcnt)\((\d+)\)")


class Pair(NamedTuple):
    change: str
    before: Body
    after: Body


def every_wait(body: Body, edit: Callable[[str], str]) -> Body:
    return tuple(edit(line) if line.startswith("s_waitcnt") else line for line in body)


def changes(body: Body) -> Iterator[Pair]:
    edits: dict[str, Callable[[str], str]] = {
        "counts halved": lambda line: _COUNT.sub(lambda found: f"{found[1]}({int(found[2]) // 2})", line),
        "counts set to 0": lambda line: _COUNT.sub(r"\1(0)", line),
        "both counters drained": lambda line: "s_waitcnt vmcnt(0) lgkmcnt(0)",
        "waits made idle": lambda line: "s_waitcnt vmcnt(63) expcnt(7) lgkmcnt(15)",
    }
    for name, edit in edits.items():
        if (after := every_wait(body, edit)) != body:
            yield Pair(name, body, after)


def tool(name: str, arguments: Sequence[str], text: str) -> str:
    done = subprocess.run([find_tool(name), *TARGET, *arguments], input=text, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{name} failed: {done.stderr}")
    return done.stdout


def loop_bodies(path: Path) -> Iterator[Body]:
    source = formats.read(path)
    if source.format != "mir" or any(function.target.name != "gfx942" for function in source.functions):
        return
    options = ["-x", "mir", "-start-before=si-insert-waitcnts", "-o", "-"]
    for function in formats.parse(
        tool("llc", options, formats.repair_for_llc(source.text)), "llc.s"
    ).functions:
        for position, block in enumerate(function.blocks):
            if position in block.successors:
                yield tuple(each.text.strip() for each in block.instructions if not each.opcode.branch)


def by_model(body: Body) -> float:
    text = "\n".join(["f:", ".Lloop:", *body, "s_cbranch_scc1 .Lloop", "s_endpgm"])
    (function,) = formats.parse(text, "loop.s", formats.ReadOptions(mcpu="gfx942")).functions
    (loop,) = timing.model(function, PROFILE, waves=1).loops.values()
    return loop.cycles_per_trip


def by_mca(bodies: Sequence[Body]) -> list[float]:
    text = "".join(
        "\n".join(["# LLVM-MCA-BEGIN", *body, "s_cbranch_scc1 0", "# LLVM-MCA-END\n"]) for body in bodies
    )
    few, many = (
        re.findall(r"Total Cycles: +(\d+)", tool("llvm-mca", [f"-iterations={count}"], text))
        for count in ITERATIONS
    )
    return [(int(b) - int(a)) / (ITERATIONS[1] - ITERATIONS[0]) for a, b in zip(few, many, strict=True)]


def direction(change: float) -> int:
    return (change > NOISE) - (change < -NOISE)


def row(name: str, pairs: Sequence[Pair], model: dict[Body, float], mca: dict[Body, float]) -> str:
    ours, theirs = ([times[pair.after] / times[pair.before] - 1 for pair in pairs] for times in (model, mca))
    signs = [(direction(a), direction(b)) for a, b in zip(ours, theirs, strict=True)]
    cells = [
        name,
        len(pairs),
        sum(a == b for a, b in signs),
        sum(a != 0 and b == 0 for a, b in signs),
        sum(a == 0 and b != 0 for a, b in signs),
        sum(a * b < 0 for a, b in signs),
        f"{statistics.fmean(ours):+.1%}",
        f"{statistics.fmean(theirs):+.1%}",
        f"{100 * statistics.median(abs(a - b) for a, b in zip(ours, theirs, strict=True)):.1f}",
        f"{pd.Series(ours).rank().corr(pd.Series(theirs).rank()):.2f}",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="MIR files or folders; default: the corpus")
    paths = formats.find(parser.parse_args().paths or sorted(bundled.CORPUS.rglob("*.gfx942.*")))
    pairs = list(
        dict.fromkeys(pair for path in paths for body in loop_bodies(path) for pair in changes(body))
    )
    if not pairs:
        raise SystemExit("no one-block gfx942 loop with a wait was found")
    bodies = list(dict.fromkeys(body for pair in pairs for body in (pair.before, pair.after)))
    model = {body: by_model(body) for body in bodies}
    mca = dict(zip(bodies, by_mca(bodies), strict=True))

    ratios = [model[body] / mca[body] for body in {pair.before for pair in pairs}]
    print(
        f"{len(ratios)} loops as LLVM 22 leaves them; modelled cycles a trip over llvm-mca's: "
        f"median {statistics.median(ratios):.2f}, from {min(ratios):.2f} to {max(ratios):.2f}\n"
    )
    print(
        "| Change | Loops | Same direction | Only the model moves | Only llvm-mca moves | Opposite "
        "| Mean, model | Mean, llvm-mca | Median gap, points | Rank correlation |"
    )
    print("|---" * 10 + "|")
    groups = {name: [pair for pair in pairs if pair.change == name] for name, _, _ in pairs}
    tighter = [pair for pair in pairs if pair.change != "waits made idle"]
    # llvm-mca charges global_ instructions to lgkmcnt as well, which the hardware does not.
    with_global = [pair for pair in tighter if any(line.startswith("global_") for line in pair.before)]
    groups["tighter, with `global_`"] = with_global
    groups["tighter, without `global_`"] = [pair for pair in tighter if pair not in with_global]
    for name, group in groups.items():
        if group:
            print(row(name, group, model, mca))


if __name__ == "__main__":
    main()
