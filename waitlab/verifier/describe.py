"""Puts into words an operation that is in flight where it must not be."""

from waitlab.isa import Counter, registers
from waitlab.program import Instruction
from waitlab.verifier.code import Code, Hit
from waitlab.verifier.findings import Finding
from waitlab.verifier.model import LDS_STORE, REGISTERS
from waitlab.verifier.operations import is_cache_operation, is_copy
from waitlab.verifier.walk import InFlight


def needed(code: Code, hit: Hit, found: InFlight) -> int:
    """The loosest count that completes `found` at `hit`."""
    if hit.demand and hit.demand.fence:
        return hit.demand.spared
    return min(found.age, code.target.limits[hit.queue.counter] - 1)


def finding_at(code: Code, hit: Hit, found: InFlight) -> Finding:
    consumer, producer = hit.step.instruction, found.step.instruction
    register = registers.describe(found.tokens & REGISTERS)
    kind, rule, problem = _fault(hit, found, register)
    counter, count = code.target.counter_name(hit.queue.counter), needed(code, hit, found)
    message = f"{problem}; it needs {counter}({count})"
    halves = [queue.counter for queue in found.step.issues or () if not queue.source_rule]
    if producer and producer.opcode.flat and len(halves) > 1 and hit.queue.counter in halves:
        message += f", and FLAT counts on both {' and '.join(map(code.target.counter_name, halves))}"
    block = code.function.blocks[hit.block]
    line = consumer.line if consumer else block.instructions[-1].line if block.instructions else block.line
    path = tuple(code.function.blocks[each].name for each in found.blocks if each != code.start)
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
        "the operation": True,
    }
    return f"{next(noun for noun, fits in nouns.items() if fits)} at line {producer.line}"


def _fault(hit: Hit, found: InFlight, register: str) -> tuple[str, str, str]:
    """The kind of a finding, its rule, and what is wrong."""
    producer, demand = found.step.instruction, hit.demand
    operation = _noun(producer)
    if demand is None and hit.queue.source_rule:
        kind, need = ("xcnt", "be replayed") if hit.queue.counter == Counter.X else ("source", "read it")
        return kind, hit.queue.source_rule, f"{register} is overwritten while {operation} may still {need}"
    if demand is None:
        rule = "late-scc" if found.tokens & registers.SCC else "pending-result"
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
    elif demand.tokens == LDS_STORE:
        problem = f"{operation} may not have reached LDS by this barrier"
    else:
        problem = f"{operation} may be in flight at this {demand.kind}"
    return demand.kind, demand.rule, problem
