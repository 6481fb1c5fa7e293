"""Policies that LLVM 22 lacks, checked against llc on inputs changed so that it must decide alike."""

import re
import subprocess
from dataclasses import replace

import pytest

from tests.support import EXAMPLES
from waitlab import bundled, engine, formats, parity
from waitlab.formats import llc
from waitlab.parity.extract import extract
from waitlab.policies import LLVM22, BranchPadding, DsFlush, ForceZero, VmemFlush
from waitlab.program import Block, Instruction, Operand, immediate, register

pytestmark = pytest.mark.needs("llc-22")


def by_llc(text):
    answers = llc.insert_waits(formats.parse(text)).values()
    assert not any(isinstance(answer, llc.Failure) for answer in answers), answers
    return list(answers)


def waits(function):
    return [[i.counts(function.target) for i in block.instructions if i.is_wait] for block in function.blocks]


def corpus(pattern, count):
    return sorted(bundled.CORPUS.glob(pattern), key=lambda path: (path.stat().st_size, path))[:count]


def test_padding_gives_the_waits_that_llc_gives_with_stores_for_pads():
    # llc counts a store as the hardware counts the pad, and this one waits for nothing.
    store = "GLOBAL_STORE_DWORD undef $vgpr254_vgpr255, undef $vgpr254, 0, 0, implicit $exec"
    sources = [formats.read(path) for path in [*EXAMPLES.glob("pad_*.mir"), *corpus("*/*.gfx942.*", 30)]]
    without = [
        "cache",
        "bundles",
        "precise_memory",
    ]  # input BUFFER_INV would pass for a pad; the rest crash llc
    sources += [formats.parse(text) for _, text in parity.random_files(150, without=without, mcpu="gfx950")]
    padded = relaxed = 0
    for source in sources:
        results = [engine.insert(function, LLVM22 + BranchPadding).function for function in source.functions]
        inputs = [with_pads_only(function) for function in source.functions]
        text = formats.write(source, inputs)
        if text == source.text:
            continue
        answers = by_llc(re.sub(r"BUFFER_INV 0\b.*", store, text))
        for function, result, answer in zip(source.functions, results, answers, strict=True):
            assert waits(result) == waits(answer), function
            padded += any(is_pad(each) for each in result.instructions())
            relaxed += flat(waits(result)) != flat(waits(engine.insert(function, LLVM22).function))
    assert padded >= 15 and relaxed >= 5


def flat(blocks):
    return [wait for block in blocks for wait in block]


def is_pad(instruction):
    return instruction.inserted and instruction.opcode.name == "BUFFER_INV"


def with_pads_only(function):
    """The function as the policy hands it to the solver."""
    run = engine.Run(function)
    return BranchPadding().prepare(run, function) or function


def without_preheaders(function):
    """Each preheader gets a second successor, a new block that ends the program, so llc flushes in none."""
    blocks = list(function.blocks)
    exit_name = f"bb.{max(int(block.name[3:]) for block in blocks) + 1}"
    branch = Instruction.make("S_CBRANCH_EXECZ", Operand(f"%{exit_name}"), register("exec", implicit=True))
    for loop in function.cfg.loops:
        if loop.preheader is not None:
            block = blocks[loop.preheader]
            at = block.first_terminator
            code = (*block.instructions[:at], branch, *block.instructions[at:])
            # Listed first, it is visited last, and the other blocks keep their order.
            blocks[loop.preheader] = replace(
                block, instructions=code, successors=(len(blocks), *block.successors)
            )
    return function.with_blocks(
        [*blocks, Block(exit_name, (Instruction.make("S_ENDPGM", immediate(0)),), ())]
    )


def test_no_flush_gives_the_waits_that_llc_gives_a_loop_with_no_preheader():
    paths = [*sorted(EXAMPLES.glob("ds_*.mir")), EXAMPLES / "vmem_flush.mir"]
    paths += corpus("gemm_prefetch/*.gfx12*", 6) + corpus("*/*pipelined*.gfx1250.*", 4)
    changed = set()
    for path in paths:
        source = formats.read(path)
        for function in source.functions:
            result = engine.insert(function, LLVM22.without(DsFlush, VmemFlush)).function
            (answer,) = by_llc(extract(without_preheaders(function), source))
            assert waits(result) == waits(answer)[:-1], (path, function)
            if waits(result) != waits(engine.insert(function, LLVM22).function):
                changed.add(function.target.generation)
    assert changed == {9, 12}


def test_force_zero_is_the_forcezero_option_of_llc():
    # On gfx1250 llc also asks for counters that the processor lacks, and drops the waits on XCNT.
    # On gfx9 it also waits before its own repair of vccz, if it visits the block twice.
    for mcpu in ("gfx1030", "gfx1100", "gfx1200"):
        ((_, text),) = parity.random_files(
            30, without=["bundles", "expert", "gds", "precise_memory"], mcpu=mcpu
        )
        source = formats.parse(text)
        command = ["llc-22", "-mtriple=amdgcn-amd-amdhsa", *llc.arguments(source.functions[0])]
        output = subprocess.check_output(
            [*command, "-amdgpu-waitcnt-forcezero", "-x", "mir"], input=text, text=True
        )
        for function, answer in zip(source.functions, formats.parse(output).functions, strict=True):
            assert not parity.differences(engine.insert(function, LLVM22 + ForceZero).function, answer)
