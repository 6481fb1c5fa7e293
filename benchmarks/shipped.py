"""Waits inserted into llc's own assembly for the corpus: how like llc's they are, and what ds_relax does.

python benchmarks/shipped.py [--every N]
"""

import argparse
import re
import subprocess
from collections import Counter

from waitlab import analysis, bundled, formats
from waitlab.analysis import output
from waitlab.errors import WaitlabError
from waitlab.formats import Source, emit, llc
from waitlab.policies import DsRelax

_WAIT = re.compile(r"^[ \t]*s_wait(?!_alu|cnt_depctr|_event).*\n", re.MULTILINE)
_MAY_DIFFER = re.compile(r"^[ \t]*(?:s_wait|s_nop|s_delay_alu|s_clause).*\n", re.MULTILINE)


def llc_assembly(source: Source) -> str:
    options = [each for each in llc.arguments(source.functions[0]) if not each.startswith("-run-pass")]
    command = [llc.find_llc(), *options, "-start-before=si-insert-waitcnts", "-x", "mir", "-o", "-"]
    return subprocess.run(command, input=source.text, text=True, capture_output=True, check=True).stdout


def inserted(text: str, name: str) -> tuple[str, list[analysis.Result]]:
    source = formats.parse(text, name)
    results = [analysis.insert(function) for function in source.functions]
    written = str(output.emit_all(source, results, "asm").content)
    emit.assemble(written, source.functions[0].target, name)
    return written, results


def measure(mir: Source, tally: Counter[str]) -> None:
    text, name = llc_assembly(mir), f"{mir.file}.s"
    tally["files"] += 1
    written, results = inserted(text, name)
    tally["files that assemble"] += 1
    tally["files with llc's sequence of waits"] += _WAIT.findall(written) == _WAIT.findall(text)
    tally["files in which nothing else differs"] += _MAY_DIFFER.sub("", written) == _MAY_DIFFER.sub("", text)
    rewritten, _ = inserted(_WAIT.sub("", text), name)
    for function in formats.parse(rewritten, name).functions:
        tally["kernels"] += 1
        tally["kernels safe after every wait was stripped"] += analysis.as_shipped(function).verdict == "safe"
    for function, base in zip(mir.functions, results, strict=True):
        if analysis.compare(analysis.insert(function), analysis.insert(function, DsRelax)).changed:
            relaxed = analysis.insert(base.original, DsRelax)
            relaxed.emit("obj")
            tally["kernels that ds_relax changes from MIR"] += 1
            tally["  and from assembly"] += analysis.compare(base, relaxed).changed
            tally["  and breaks"] += base.verdict == "safe" != relaxed.verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="take only every Nth file")
    tally: Counter[str] = Counter()
    for path in sorted(bundled.CORPUS.rglob("*.mir*"))[:: parser.parse_args().every]:
        try:
            measure(formats.read(path), tally)
        except WaitlabError as error:
            print(f"refused: {error}")
    for what, number in tally.items():
        print(f"{number:5} {what}")


if __name__ == "__main__":
    main()
