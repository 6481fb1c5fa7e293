from waitlab import analysis


def waits(function, pipeline):
    """The result's waits as text: "pre 0" at the end of a block, else the next instruction and the count.

    Wk is the k-th matrix instruction of its block and Lk the k-th DS load after its last barrier.
    """
    result = analysis.insert(function, pipeline)
    names = {}
    for block in result.function.blocks:
        matrix = loads = 0
        for instruction in block.instructions:
            op = instruction.opcode
            matrix += op.matrix
            loads = 0 if op.name.startswith("S_BARRIER") else loads + (op.ds and op.may_load)
            short = op.name if op.name.startswith("S_") else "_".join(op.name.split("_")[:2])
            names[instruction] = (
                f"W{matrix}" if op.matrix else f"L{loads}" if op.ds and op.may_load else short
            )
            if op.name == "S_BRANCH":
                names[instruction] = "pre"
    return ", ".join(f"{names.get(wait.before, 'pre')} {wait.value}" for wait in result.waits)


def counters(function, pipeline):
    return [(wait.counter, wait.value) for wait in analysis.insert(function, pipeline).waits]
