"""Puts into words an operation that is in flight where it must not be."""

from dataclasses import replace

from waitlab.isa import Counter, registers
from waitlab.program import Instruction
from waitlab.verifier.addresses import Overlap
from waitlab.verifier.code import Code, Hit
from waitlab.verifier.findings import Finding
from waitlab.verifier.model import REGISTERS, SCRATCH_STORE, Severity
from waitlab.verifier.operations import is_cache_operation, is_copy
from waitlab.verifier.sharing import Race
from waitlab.verifier.walk import InFlight


def needed(code: Code, hit: Hit, found: InFlight) -> int:
    """The loosest count that completes `found` at `hit`."""
    if hit.demand and hit.demand.fence:
        return hit.demand.spared
    return min(found.age, code.target.limits[hit.queue.counter] - 1)


def finding_at(code: Code, hit: Hit, found: InFlight, severity: Severity) -> Finding:
    kind, rule, problem = _fault(hit, found)
    replays = code.function.attributes.get("xcnt-replay") != "false"
    if hit.queue.counter == Counter.X and severity is Severity.WARNING and (replays or hit.demand):
        rule, problem = "xcnt-outlives-branches", f"{problem}, unless a branch that falls through drains xcnt"
    return _finding(code, hit, found, kind, rule, problem)


def finding_of(code: Code, race: Race) -> Finding:
    hit, found, overlap, other = race
    assert hit.demand is not None
    kind, rule, operation = hit.demand.kind, hit.demand.rule, _noun(found.step.instruction)
    meets = "meets" if overlap is Overlap.PROVED else "may meet"
    if other is not None:
        problem = (
            f"{operation} may be in flight at this barrier, and {meets} {_noun(other)} of another wave in LDS"
        )
    elif kind == "barrier":
        rule, problem = "lds-store-at-barrier", f"{operation} may not have reached LDS by this barrier"
    else:
        problem = f"this LDS access {meets} {operation}, which may be in flight"
    return replace(_finding(code, hit, found, kind, rule, problem), other_access=other)


def _finding(code: Code, hit: Hit, found: InFlight, kind: str, rule: str, problem: str) -> Finding:
    consumer, producer = hit.step.instruction, found.step.instruction
    register = registers.describe(found.tokens & REGISTERS)
    counter, count = code.target.counter_name(hit.queue.counter), needed(code, hit, found)
    message = f"{problem}; it needs {counter}({count})"
    halves = [queue.counter for queue in found.step.issues or () if not queue.source_rule]
    if producer and producer.opcode.flat and len(halves) > 1 and hit.queue.counter in halves:
        message += f", and FLAT counts on both {' and '.join(map(code.target.counter_name, halves))}"
    block = code.block_of(hit.block)
    line = consumer.line if consumer else block.instructions[-1].line if block.instructions else block.line
    # A node beyond those of whole blocks continues the block before it.
    nodes = [each for at, each in enumerate(found.blocks) if each < code.first_split or not at]
    path = tuple(code.block_of(each).name for each in nodes if each != code.start)
    return Finding(kind, rule, message, line, consumer, producer, register, counter, count, path)


def _noun(producer: Instruction | None) -> str:
    if producer is None:
        return "an operation of the caller"
    op = producer.opcode
    nouns = {
        "a store of the call": op.call,
        "the export": op.export,
        "the copy": is_copy(op),
        "the cache operation": is_cache_operation(op),
        "the atomic": op.may_load and (op.atomic_return or op.atomic_no_return),
        "the load": op.may_load,
        "the store": op.may_store,
        "the VALU instruction": op.valu,
        "the operation": True,
    }
    return f"{next(noun for noun, fits in nouns.items() if fits)} at line {producer.line}"


def _fault(hit: Hit, found: InFlight) -> tuple[str, str, str]:
    """The kind of a finding, its rule, and what is wrong."""
    producer, demand = found.step.instruction, hit.demand
    operation, register = _noun(producer), registers.describe(found.tokens & REGISTERS)
    if demand is None and hit.queue.source_rule:
        kind, need = ("xcnt", "be replayed") if hit.queue.counter == Counter.X else ("source", "read it")
        return kind, hit.queue.source_rule, f"{register} is overwritten while {operation} may still {need}"
    if demand is None:
        rule = "late-scc" if found.tokens & registers.SCC else "pending-result"
        rule = "expert-scheduling" if hit.queue.counter == Counter.VA_VDST else rule
        kind, verb = ("read", "read") if found.tokens & hit.step.reads else ("overwrite", "overwritten")
        problem = f"{register} is {verb} while {operation} may still write it"
        return kind, rule if producer else "callee-drains", problem
    if demand.fence:
        problem = (
            f"the input's wait at line {demand.fence.line} is not honoured: {operation} may be in flight"
        )
    elif demand.kind == "lds":
        problem = f"this LDS access may meet {operation}, which may be in flight"
    elif demand.kind == "indexed-register":
        problem = f"cannot tell which register this touches, and {operation} may be in flight"
    elif demand.kind == "release":
        reach = "may be in flight" if demand.tokens == SCRATCH_STORE else "may be on its way to scratch"
        problem = f"VGPRs and scratch are released while {operation} {reach}"
    elif demand.marks:
        problem = f"{operation} comes before the mark that is waited for here, and may be in flight"
    else:
        problem = f"{operation} may be in flight at this {demand.kind}"
    return demand.kind, demand.rule, problem
