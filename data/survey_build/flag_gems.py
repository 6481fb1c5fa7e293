"""FlagGems' matrix kernels, compiled with the settings that it lists for AMD GPUs.

Importing FlagGems takes PyTorch and a GPU. So its Triton functions are copied, without their autotuning
decorators, into modules under the build folder, and `triton_worker.py` compiles those.
"""

import ast
import itertools
import json
import random
import subprocess
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

_SETTINGS_A_KERNEL = 8


class Kernel(NamedTuple):
    module: str
    entry: str
    settings: str  # their key in the package's file
    pointers: str
    launches: Sequence[dict[str, Any]]  # the constants of a launch, taken in turn; a stride of 1 is one


def _ones(names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), 1)


_ATTENTION = _ones("stride_q_headsize stride_k_headsize stride_v_headsize stride_o_headsize GROUP_HEAD") | {
    "attn_mask": None,
    "HAS_ATTN_MASK": False,
}
_CONVOLUTION = _ones(
    "input_width_stride weight_width_stride output_width_stride stride_height stride_width padding_height "
    "padding_width dilation_height dilation_width groups"
) | {"weight_height": 3, "weight_width": 3}
_LAYOUTS = (_ones("stride_ak stride_bk"), _ones("stride_ak stride_bn"))  # the second operand's two orders
KERNELS = (
    Kernel(
        "mm", "mm_kernel_general", "mm", "A B C", [each | {"stride_cn": 1, "GROUP_M": 8} for each in _LAYOUTS]
    ),
    Kernel(
        "bmm",
        "bmm_kernel",
        "bmm",
        "A B O",
        [each | _ones("stride_on DIVISIBLE_M DIVISIBLE_N DIVISIBLE_K") for each in _LAYOUTS],
    ),
    Kernel(
        "addmm",
        "addmm_kernel",
        "addmm",
        "a_ptr b_ptr i_ptr c_ptr",
        [each | _ones("stride_in stride_cn") for each in _LAYOUTS],
    ),
    Kernel(
        "attention",
        "_attn_fwd",
        "attention",
        "Q K V Out",
        [_ATTENTION | {"HEAD_DIM": 64, "STAGE": 1}, _ATTENTION | {"HEAD_DIM": 128, "STAGE": 3}],
    ),
    Kernel(
        "conv2d",
        "conv2d_forward_kernel",
        "conv2d_forward",
        "input_pointer weight_pointer output_pointer bias_pointer",
        [_CONVOLUTION | {"weight_c": 64}, _CONVOLUTION | {"weight_c": 256}],
    ),
)
_TYPES = {"attention": {"sm_scale": "fp32", "M": "*fp32"}, "addmm": {"alpha": "fp32", "beta": "fp32"}}


def _triton_functions(source: bytes) -> str:
    header = ["import triton", "import triton.language as tl", "import triton_lang_extension as tle"]
    kept = []
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef):
            node.decorator_list = [each for each in node.decorator_list if "triton.jit" in ast.unparse(each)]
            kept += [ast.unparse(node)] if node.decorator_list else []
    return "\n\n".join([*header, *kept]) + "\n"


def _settings(listed: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """An entry is one setting or, if it is marked `gen`, every combination of some lists."""
    for entry in listed:
        names = dict(entry.get("param_map", entry))
        names |= names.pop("META")
        if entry.get("gen"):
            for values in itertools.product(*(entry[key] for key in names.values())):
                yield dict(zip(names, values, strict=True))
        else:
            yield names


def compile_all(wheel: Path, targets: Sequence[str], output: Path, triton_python: str) -> list[str]:
    """Write code objects under `output`. The result names what the compiler refused."""
    modules = wheel.with_suffix("")
    modules.mkdir(exist_ok=True)
    with zipfile.ZipFile(wheel) as archive:
        listed = yaml.safe_load(archive.read("flag_gems/runtime/backend/_amd/tune_configs.yaml"))
        for path in ("utils/triton_lang_extension.py", *(f"ops/{each.module}.py" for each in KERNELS)):
            (modules / Path(path).name).write_text(_triton_functions(archive.read(f"flag_gems/{path}")))
    requests = []
    for kernel in KERNELS:
        settings = list(_settings(listed[kernel.settings]))
        drawn = random.Random(0).sample(settings, min(_SETTINGS_A_KERNEL, len(settings)))
        for (number, setting), target in itertools.product(enumerate(drawn), targets):
            request = {
                "module": kernel.module,
                "entry": kernel.entry,
                "types": dict.fromkeys(kernel.pointers.split(), "*fp16") | _TYPES.get(kernel.module, {}),
                "constants": kernel.launches[number % len(kernel.launches)] | setting,
                "target": target,
                "output": f"{kernel.module}/{number}_{target}.hsaco",
            }
            requests.append(request)
    worker = Path(__file__).with_name("triton_worker.py")
    command = [triton_python, str(worker), str(modules), str(output)]
    done = subprocess.run(command, input=json.dumps(requests), stdout=subprocess.PIPE, text=True, check=True)
    return done.stdout.splitlines()
