"""Telling LDS pointers apart by their IR. Each answer is also put to LLVM's own alias analysis."""

import re
import subprocess

import pytest

from waitlab.formats.mir.ir import Module
from waitlab.formats.mir.values import PointerReader
from waitlab.program.pointers import Access

IR = """
target datalayout = "e-p3:32:32"
%pair = type { i8, [2 x [64 x float]], <3 x i32> }
@a = addrspace(3) global %pair poison
@b = addrspace(3) global [4096 x i32] poison
define void @f(ptr addrspace(3) %any, ptr addrspace(3) noalias %own, i32 %n, i32 range(i32 0, 64) %t, i1 %c) {
entry:
  %low = getelementptr %pair, ptr addrspace(3) @a, i32 0, i32 1, i32 0, i32 %t
  %high = getelementptr %pair, ptr addrspace(3) @a, i32 0, i32 1, i32 1, i32 %t
  %vector = getelementptr %pair, ptr addrspace(3) @a, i32 0, i32 2
  %byte528 = getelementptr i8, ptr addrspace(3) @a, i32 528
  %byte260 = getelementptr i8, ptr addrspace(3) @a, i32 260
  %somewhere = getelementptr i32, ptr addrspace(3) @b, i32 %n
  %b64 = getelementptr inbounds nuw i8, ptr addrspace(3) @b, i32 64
  %above = getelementptr inbounds nuw i32, ptr addrspace(3) %b64, i32 %n
  %twice = shl i32 %n, 1
  %plus = or disjoint i32 %twice, 1
  %odd = getelementptr i32, ptr addrspace(3) @b, i32 %plus
  %masked = and i32 %n, 15
  %below = getelementptr i32, ptr addrspace(3) @b, i32 %masked
  %other = xor i32 %t, 1
  %mine = getelementptr inbounds i32, ptr addrspace(3) @b, i32 %t
  %neighbour = getelementptr inbounds i32, ptr addrspace(3) @b, i32 %other
  %either = select i1 %c, ptr addrspace(3) %low, ptr addrspace(3) %b64
  br label %loop
loop:
  %front = phi ptr addrspace(3) [ @b, %entry ], [ %back, %loop ]
  %back = phi ptr addrspace(3) [ %b64, %entry ], [ %front, %loop ]
  %walk = phi ptr addrspace(3) [ @b, %entry ], [ %next, %loop ]
  %next = getelementptr i8, ptr addrspace(3) %walk, i32 4
  br i1 %c, label %loop, label %exit
exit:
  ret void
}
"""
APART = [
    *(
        "@a @b",
        "%any %own",
        "@a %own",
        "%low %high",
        "%low %byte260",
        "%high %vector",
        "@b %above",
        "@b %odd",
    ),
    *("%below %b64", "%mine %neighbour", "%either %vector", "%front %back", "%walk @a", "%walk %next"),
]
MAY_MEET = [
    *("@a %any", "%high %byte260", "%vector %byte528", "@b %somewhere", "%b64 %above", "@b %below"),
    *("%either %b64", "%front @b", "%walk %b64"),
]


@pytest.mark.parametrize("pair", APART + MAY_MEET)
def test_pointers_are_told_apart(pair):
    reader = PointerReader(Module(IR), "f")
    first, second = pair.replace("%", "%ir.").split()
    reader.read(first)
    assert reader.read(second).apart(Access(first, 4), Access(second, 4)) == (pair in APART)


@pytest.mark.needs("opt-22")
def test_llvm_gives_the_same_answers():
    names = sorted({name for pair in APART + MAY_MEET for name in pair.split()})
    stores = "".join(f"store i32 0, ptr addrspace(3) {name}\n" for name in names)
    command = ["opt-22", "-disable-output", "-aa-pipeline=basic-aa", "-passes=aa-eval", "-print-no-aliases"]
    text = IR.replace("ret void", f"{stores}ret void")
    report = subprocess.run(command, input=text, text=True, capture_output=True, check=True).stderr
    apart = {frozenset(pair) for pair in re.findall(r"NoAlias:.*?\* (\S+), .*\* (\S+)", report)}
    assert [pair for pair in APART + MAY_MEET if frozenset(pair.split()) in apart] == APART
