"""What the descriptors and the metadata in a file of assembly say of each kernel."""

import re
from collections.abc import Mapping
from dataclasses import replace

from waitlab.formats.assembly.syntax import integer
from waitlab.program import Function
from waitlab.program.function import Resources

Fields = Mapping[str, str]  # of one descriptor, by their names without `.amdhsa_`

PRELOAD_LENGTH = "user_sgpr_kernarg_preload_length"
DECISIVE = (PRELOAD_LENGTH, "memory_ordered", "enable_mem_ordered")  # a verdict depends on their values

_METADATA = re.compile(
    r"\.(symbol|max_flat_workgroup_size|vgpr_count|sgpr_count):[ \t]*['\"]?([^\s,}'\"]+)", re.IGNORECASE
)


def metadata(text: str) -> dict[str, dict[str, int | None]]:
    """The counts in the metadata, by kernel. One is taken only if every kernel has it, and so in order."""
    columns: dict[str, list[str]] = {}
    for key, value in _METADATA.findall(text, max(text.find("amdhsa.kernels"), 0)):
        columns.setdefault(key.lower(), []).append(value)
    symbols = columns.pop("symbol", [])
    whole = {key: values for key, values in columns.items() if len(values) == len(symbols)}
    return {
        symbol.removesuffix(".kd"): {key: integer(values[at]) for key, values in whole.items()}
        for at, symbol in enumerate(symbols)
    }


def described(function: Function, fields: Fields, counts: Mapping[str, int | None]) -> Function:
    """`function` with the resources and the mode that its descriptor gives. `counts` are its metadata."""

    def number(*names: str) -> int | None:
        return next((integer(fields[name]) for name in names if name in fields), None)

    resources = Resources(
        vgprs=number("next_free_vgpr", "workitem_vgpr_count") or counts.get("vgpr_count"),
        sgprs=counts.get("sgpr_count") or number("next_free_sgpr", "wavefront_sgpr_count"),
        lds_bytes=number("group_segment_fixed_size", "workgroup_group_segment_byte_size"),
        workgroup_size=counts.get("max_flat_workgroup_size"),
    )
    is_unordered = function.target.generation >= 10 and number("memory_ordered", "enable_mem_ordered") == 0
    attributes = {**function.attributes, **({"memory-ordered": "false"} if is_unordered else {})}
    return replace(function, resources=resources, attributes=attributes)
