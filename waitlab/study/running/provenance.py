"""What a grid compares, and under which model, in the words that its tables carry."""

from waitlab import timing
from waitlab.errors import WaitlabError
from waitlab.policies import describe
from waitlab.study.running import identity
from waitlab.study.running.grid import MODEL_AXES, Grid, is_model_axis


def provenance_of(grid: Grid) -> dict[str, str]:
    model = {name: ", ".join(map(str, grid.values(name))) for name in MODEL_AXES}
    for name in grid.model_axes:
        if name not in MODEL_AXES:
            model["profile"] += f", varying {name.removeprefix(timing.FIGURE_PREFIX)}"
    return {
        "baseline": "the waits as shipped" if grid.shipped else describe(grid.baseline),
        "candidate": _candidate(grid),
        **identity.policy_files(grid.baseline, grid.candidate),
        **model,
    }


def _candidate(grid: Grid) -> str:
    varied = [name for name in grid.axes if not is_model_axis(name)]
    defaults = {}
    for name in varied:
        policy, _, parameter = name.partition(".")
        defaults[name] = grid.candidate[policy].parameter(parameter).default
    try:
        candidate = grid.candidate.set(defaults)  # a value that an axis overrides is not worth naming
    except WaitlabError:
        candidate = grid.candidate
    if grid.shipped or candidate.llvm != grid.baseline.llvm:
        words = describe(candidate)
    else:
        words = candidate.described(grid.baseline, "baseline")
    return words + (f", varying {', '.join(varied)}" if varied else "")
