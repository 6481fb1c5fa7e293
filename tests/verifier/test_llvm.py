"""The verifier on llc's own output."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.support import EXAMPLES
from tests.verifier.cases import summary
from waitlab import bundled, formats
from waitlab.verifier import check, explain_waits

pytestmark = pytest.mark.needs("llc-22")

FAULTS = sorted(Path(__file__).with_name("llvm_faults").glob("*.mir"))
KERNELS = sorted(bundled.CORPUS.rglob("*.mir.xz"))


def through_llc(path):
    """Each function that llc makes of the file, with its input."""
    source = formats.read(path)
    command = [
        "llc-22",
        "-x",
        "mir",
        "-mtriple=amdgcn-amd-amdhsa",
        f"-mcpu={source.functions[0].target.name}",
    ]
    command += ["-run-pass=scoped-noalias-aa,aa,si-insert-waitcnts", "-o", "-"]
    text = subprocess.run(command, input=source.text, text=True, capture_output=True, check=True).stdout
    return list(zip(formats.parse(text).functions, source.functions, strict=True))


@pytest.mark.parametrize("path", FAULTS, ids=lambda path: path.stem)
def test_each_known_fault_of_llvm_is_reported(path):
    ((result, function),) = through_llc(path)
    assert summary(check(result, function).hazards) == re.findall("EXPECT: (.*)", path.read_text())


@pytest.mark.parametrize(
    ("example", "expected"),
    [("soft_wait_fixed_point", [["fence dscnt(0)"], []]), ("xcnt_mixed_join", [["xcnt xcnt(0)"]])],
)
def test_the_unsafe_examples_are_reported(example, expected):
    assert [summary(check(*pair).hazards) for pair in through_llc(EXAMPLES / f"{example}.mir")] == expected


def without(function, gone):
    return function.with_blocks(
        block.with_instructions(each for each in block.instructions if each is not gone)
        for block in function.blocks
    )


def test_deleting_a_needed_wait_of_a_compiled_kernel_is_caught():
    caught = 0
    for path in KERNELS[::37]:
        for result, function in through_llc(path):
            report = check(result, function)
            assert not report.unchecked, path
            needed = {use.wait: None for use in explain_waits(result, function) if use.loosest is not None}
            for wait in list(needed)[:: 1 + len(needed) // 8] if report.verdict == "safe" else ():
                assert check(without(result, wait), function).verdict == "hazard", (path, wait)
                caught += 1
    assert caught > 30
