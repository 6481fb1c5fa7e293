"""A second opinion on waits: is every result complete before it is used, on every path?

It shares the parsed program and LLVM's raw opcode flags with the engine, and nothing else.

One rule decides. After a wait for N, an operation is complete if N is 0, or if its class is ordered and
at least N younger operations of that class were issued. `decode` says which class an instruction joins and
what it needs complete. `forward` runs to a fixed point and finds each place where something needed may be in
flight. `walk` goes backwards from such a place, path by path, and finds the operation or clears the place.
`check` turns what is left into findings, one for each cause. Two analyses run only when they have work:
`conditions` rules out paths that cannot run, and `sharing` compares LDS addresses.
"""

from waitlab.verifier.check import check
from waitlab.verifier.explain import WaitUse, explain_waits
from waitlab.verifier.findings import Finding, Report
from waitlab.verifier.rules import RULES, Rule

__all__ = ["RULES", "Finding", "Report", "Rule", "WaitUse", "check", "explain_waits"]
