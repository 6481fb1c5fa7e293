"""Small made-up thread traces, in the layout that rocprofv3 writes."""

import json

from waitlab.analysis.hardware import Measurement
from waitlab.formats import ReadOptions
from waitlab.formats.traces import read_traces

# Rows count from 1, after the kernel's name. Every instruction is given 8 bytes.
CODE = [
    "s_load_dwordx2 s[2:3], s[0:1], 0x0",
    "s_waitcnt lgkmcnt(0)",
    "global_load_dword v1, v0, s[2:3]",
    "global_load_dword v2, v0, s[2:3] offset:4",
    "s_waitcnt vmcnt(0)",
    "v_add_f32_e32 v3, v1, v3",
    "s_waitcnt vmcnt(0)",
    "v_add_f32_e32 v3, v2, v3",
    "s_cbranch_scc1 65523",
    "s_endpgm",
]
PATH = [1, 2, *[*range(3, 10)] * 4, 10]
STALLS = {2: 1000, 5: 600, 7: 4}


def write_trace(parent, code=CODE, waves=({},), name="ui_output_agent_1_dispatch_1", kernel="sum"):
    """A wave may give its engine, simd, slot, begin, cycles, path, and the stall of each row."""
    folder = parent / name
    folder.mkdir(parents=True, exist_ok=True)
    rows = [[f"; {kernel}", 0, 0, "", 1, 4096, 0, 0, 0, 0]]
    rows += [[text, 0, row, "", 1, 4088 + 8 * row, 0, 0, 0, 0] for row, text in enumerate(code, 1)]
    (folder / "code.json").write_text(json.dumps({"code": rows}))
    (folder / "filenames.json").write_text(json.dumps({"gfxip": 9}))
    for number, given in enumerate(waves):
        wave = {"engine": 0, "simd": 0, "slot": 0, "begin": 0, "cycles": 4000, "stalls": STALLS} | given
        path = given.get("path", PATH if code is CODE else range(1, len(code) + 1))
        entries = [[0, 0, wave["stalls"].get(row, 0), 0, row] for row in path]
        record = {key: wave[key] for key in ("simd", "slot", "begin")}
        record |= {"cu": 1, "end": wave["begin"] + wave["cycles"], "instructions": entries}
        file = f"se{wave['engine']}_sm{wave['simd']}_sl{wave['slot']}_wv{number}.json"
        (folder / file).write_text(json.dumps({"wave": record}))
    return folder


def replayed(folder, profile):
    (trace,) = read_traces(folder, ReadOptions("gfx950"))
    return Measurement(trace).replay.run(profile)
