"""Compile Triton kernels to code objects, under the interpreter that has Triton. No GPU is needed.

The arguments are the folders of the modules and of the output. Requests arrive as JSON on standard input,
and those that Triton refuses are named on standard output.
"""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

OPTIONS = ("num_warps", "num_stages")


def code_object(request: dict[str, Any]) -> bytes:
    # Imported by name because the environment that checks this file has no Triton.
    triton = importlib.import_module("triton")
    backends = importlib.import_module("triton.backends.compiler")
    kernel = getattr(importlib.import_module(request["module"]), request["entry"])
    given = request["constants"]
    signature, attributes = {}, {}
    for position, name in enumerate(kernel.arg_names):
        kind = signature[name] = "constexpr" if name in given else request["types"].get(name, "i32")
        # As in a launch on aligned tensors of under 2 GiB, whose sizes are multiples of 16.
        if kind == "i32" or kind.startswith("*"):
            attributes[(position,)] = [["tt.divisibility", 16]] + [["tt.pointer_range", 32]] * (kind != "i32")
    constants = {name: given[name] for name in signature if name in given}
    compiled = triton.compile(
        triton.compiler.ASTSource(kernel, signature, constants, attributes),
        target=backends.GPUTarget("hip", request["target"], 32),
        options={name: given[name] for name in OPTIONS},
    )
    return bytes(compiled.asm["hsaco"])


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    for each in json.load(sys.stdin):
        path = Path(sys.argv[2], each["output"])
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            path.write_bytes(code_object(each))
        except Exception as error:  # Triton's errors share no base class
            print(each["output"])
            print(f"{each['output']}: {error}", file=sys.stderr)
