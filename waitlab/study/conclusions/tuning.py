"""The best safe thresholds of a study, chosen on some kernel families and reported on the others."""

import random
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from waitlab.engine import Pipeline
from waitlab.errors import WaitlabError
from waitlab.study import captions
from waitlab.study.conclusions import alternatives
from waitlab.study.running.results import Study
from waitlab.words import counted, suggest

CHOSEN_ON, HELD_OUT = "chosen on", "held out"

Mask = NDArray[np.bool_]


@dataclass(frozen=True, repr=False)
class Tuning:
    best: Mapping[str, Any]  # the point of the plateau nearest the defaults; empty if none qualifies
    pipeline: Pipeline  # the candidate at that point, or the baseline
    plateau: pd.DataFrame  # every equally good point
    thresholds: pd.DataFrame  # a row for each axis
    held_out: pd.DataFrame  # the choice, the defaults and the simple alternatives on both sets of families
    held_out_families: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def table(self) -> pd.DataFrame:
        return self.thresholds

    def __repr__(self) -> str:
        tables = (self.thresholds.to_string(index=False), self.held_out.to_string(index=False))
        return "\n\n".join(("\n".join(self.notes), *tables))

    def _repr_html_(self) -> str:
        from waitlab.report.views import tuning_html

        return tuning_html(self)


def tune(
    study: Study,
    max_regression: float = 0.01,
    *,
    held_out: Iterable[str] | None = None,
    tolerance: float = 1e-6,
    seed: int = 0,
) -> Tuning:
    """The points of `study` with the largest geometric-mean speed-up on the families that are not held out.

    A point qualifies if it slows none of those kernels by more than `max_regression`, and makes no kernel
    unsafe, held out or not. Points within `tolerance` of the best form the plateau. Unless `held_out` names
    families, half of those that respond and half of the rest are drawn with `seed`.
    """
    study = alternatives.require_one_model(study, "tuning")
    axes = alternatives.parameter_axes(study)
    if not axes:
        raise WaitlabError(
            "tuning needs a study with an axis, such as sweep(corpus, DsRelax, min_gain=range(9))"
        )
    if not max_regression >= 0:
        raise WaitlabError(f"max_regression is a share from 0, such as 0.01, not {max_regression}")
    aside = _families_to_hold_out(study, held_out, seed)
    chosen_on = ~study.corpus.column("family").isin(aside).to_numpy()
    scores = _scores(study, chosen_on)
    within_limit = (scores["worst_regression"] <= max_regression) & scores["speedup"].notna()
    allowed = within_limit.to_numpy() & ~_breaks_any(study)
    on_plateau = allowed & (scores["speedup"] >= scores["speedup"][allowed].max() - tolerance).to_numpy()

    shape = [len(values) for values in axes.values()]
    places = dict(zip(axes, np.indices(shape).reshape(len(axes), -1), strict=True))
    defaults = {name: alternatives.declared(study, name).default for name in axes}
    distance = sum(_steps_from(defaults[name], values)[places[name]] for name, values in axes.items())
    at = int(np.argmin(np.where(on_plateau, distance, np.inf)))
    best = {name: values[places[name][at]] for name, values in axes.items()} if on_plateau.any() else {}

    at_defaults = study.at(defaults)
    rows, notes = [], []
    for name, values in axes.items() if best else ():
        others_at_best = np.all(
            [places[other] == places[other][at] for other in axes if other != name], axis=0
        )
        line = np.flatnonzero(np.broadcast_to(others_at_best, on_plateau.shape))
        good = [value for value, point in zip(values, line, strict=True) if on_plateau[point]]
        rows.append(
            _threshold_row(at_defaults, name, values, good, best[name], scores["speedup"][line], chosen_on)
        )
        notes += _edge_note(study, name, values, good)
    settings = {
        **({"tuned": study.at(best)} if best else {}),
        "defaults": at_defaults,
        **alternatives.simple_alternatives(at_defaults),
    }
    standing = _best_against_defaults(
        best, scores["speedup"][at], at_defaults, chosen_on, int(on_plateau.sum())
    )
    plateau = study.grid.join(scores)[on_plateau].reset_index(drop=True)
    both = _on_both_sets(settings, chosen_on)
    manifest = study.corpus.manifest.assign(kernel_set=np.where(chosen_on, CHOSEN_ON, HELD_OUT))

    def labelled(table: pd.DataFrame, subject: str, kernels: pd.DataFrame) -> pd.DataFrame:
        return captions.Census(kernels).label(table, subject, study.provenance, study.axes)

    subject = f"Each threshold at the best point that slows no kernel by over {max_regression:.1%}"
    thresholds = labelled(
        pd.DataFrame(rows), f"{subject}, on the families it was chosen on", manifest[chosen_on]
    )
    # These are the kernels that the point was chosen on, so the table must also say how it does on others.
    thresholds.attrs["remarks"] = [_held_out_note(both)]
    labelled(both, "The choice on the families it was made on, and on those held out", manifest)
    both.attrs["remarks"] = [f"Tuned: {_spelt(best)}."] * bool(best)
    return Tuning(
        best,
        study.candidate.set(best) if best else study.baseline,
        labelled(
            plateau, "The equally good points, on the families they were chosen on", manifest[chosen_on]
        ),
        thresholds,
        both,
        aside,
        (*standing, _split_note(study, aside), *notes),
    )


def _families_to_hold_out(study: Study, given: Iterable[str] | None, seed: int) -> tuple[str, ...]:
    families = study.corpus.column("family")
    if given is not None:
        names = sorted({given} if isinstance(given, str) else set(given))
        for name in set(names) - set(families):
            raise WaitlabError(f"the corpus has no family '{name}'{suggest(name, families.unique())}")
        if set(names) == set(families):
            raise WaitlabError("every family is held out, so none is left to choose on")
        return tuple(names)
    responding = sorted(_responding(study))
    draw = random.Random(seed)
    halves = (
        draw.sample(group, len(group) // 2) for group in (responding, sorted(set(families) - set(responding)))
    )
    return tuple(sorted(name for half in halves for name in half))


def _responding(study: Study) -> set[str]:
    """The families in which some kernel changes at some point."""
    return set(study.corpus.column("family").to_numpy()[study.matrix("changed").any(axis=0)])


def _scores(study: Study, kernels: Mask) -> pd.DataFrame:
    """For each point, the figures on `kernels`."""
    chosen = pd.DataFrame(study.matrix("speedup")[:, kernels])
    return pd.DataFrame(
        {
            "helped": (chosen > 1).sum(axis=1),
            "hurt": (chosen < 1).sum(axis=1),
            "speedup": np.exp(chosen.apply(np.log).mean(axis=1)),
            "worst_regression": (1 / chosen.min(axis=1) - 1).clip(lower=0),
            "unsafe": study.matrix("unsafe")[:, kernels].any(axis=1),
        }
    )


def _breaks_any(study: Study) -> Mask:
    """For each point, whether some kernel gains a hazard or can no longer be proved safe."""
    unproved = np.isnan(study.matrix("speedup")) & (study.matrix("verdict_base") == "safe")
    return np.asarray((study.matrix("unsafe") | unproved).any(axis=1))


def makes_a_difference(study: Study, name: str) -> bool:
    """Whether an axis moves the cycles of some kernel, at some setting of the other axes."""
    cycles = study.matrix("cycles").reshape(*map(len, study.axes.values()), -1)
    return bool(np.ptp(cycles, axis=list(study.axes).index(name)).any())


def _steps_from(default: Any, values: tuple[Any, ...]) -> NDArray[np.int_]:
    order = alternatives.in_order((*values, default))
    return np.array([abs(order.index(value) - order.index(default)) for value in values])


def _threshold_row(
    at_defaults: Study,
    name: str,
    values: tuple[Any, ...],
    good: list[Any],
    best: Any,
    speedups: "pd.Series[float]",
    kernels: Mask,
) -> dict[str, Any]:
    """The other axes are at their best, except for `gain_blocked`, where they are at default."""
    parameter = alternatives.declared(at_defaults, name)
    runs = (list(run) for inside, run in groupby(alternatives.in_order(values), good.__contains__) if inside)
    blocked = np.nan
    if parameter.is_threshold:
        lifted = at_defaults.at({name: parameter.no_limit})
        blocked = (
            _scores(lifted, kernels)["speedup"].iloc[0] / _scores(at_defaults, kernels)["speedup"].iloc[0] - 1
        )
    return {
        "threshold": alternatives.title_of(parameter),
        "default_value": alternatives.spell_range([parameter.default]),
        "chosen": alternatives.spell_range([best]),
        "plateau": ", ".join(map(alternatives.spell_range, runs)),
        "default_on_plateau": parameter.default in good if parameter.default in values else None,
        "least_speedup": speedups.min(),
        "greatest_speedup": speedups.max(),
        "gain_blocked": blocked,
    }


def _edge_note(study: Study, name: str, values: tuple[Any, ...], good: list[Any]) -> list[str]:
    parameter, order = alternatives.declared(study, name), alternatives.in_order(values)
    if len(order) == 1 or parameter.kind in (str, bool):
        return []
    if len(good) == len(order):
        if not makes_a_difference(study, name):
            return [f"{name} makes no difference over this grid."]
        return [
            f"With the other axes at their best, all values of {name} do equally well on the families chosen "
            "on. It does matter elsewhere on the grid, or to other kernels."
        ]
    edges = [value for value in (order[0], order[-1]) if value in good]
    if parameter.is_threshold and parameter.no_limit in edges:
        return [f"The optimum of {name} reaches the grid's edge: no threshold does as well as any."]
    spelt = (alternatives.spell_range([edge]) for edge in edges)
    return [f"The optimum of {name} lies on the grid's edge, at {edge}; try beyond it." for edge in spelt]


def _best_against_defaults(
    best: Mapping[str, Any], speedup: float, at_defaults: Study, kernels: Mask, size: int
) -> list[str]:
    """Two sentences: on the best point, and on how the defaults do on the same kernels."""
    defaults = _scores(at_defaults, kernels).iloc[0]
    tuned, untuned = alternatives.ratios(speedup, defaults["speedup"])
    fault = ", and leave a kernel not proved safe" if _breaks_any(at_defaults)[0] else ""
    regression = f"a worst regression of {defaults['worst_regression']:.2%}"
    stand = f"On those kernels the defaults give {untuned}, with {regression}{fault}."
    where = f"the {counted(int(kernels.sum()), 'kernel')} chosen on"
    if not best:
        return [f"No point of the grid is both safe and within the limit on regressions for {where}.", stand]
    equals = f"{size:,} points are equally good" if size > 1 else "no other point is as good"
    return [f"Best: {_spelt(best)}, a modelled speed-up of {tuned} on {where}; {equals}.", stand]


def _spelt(point: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in point.items())


def _held_out_note(both: pd.DataFrame) -> str:
    aside = both[both["kernel_set"] == HELD_OUT].set_index("setting")
    if "tuned" not in aside.index or aside["speedup"].isna().all():
        return "The choice was not tested on other kernels."
    tuned, defaults = alternatives.ratios(aside["speedup"]["tuned"], aside["speedup"]["defaults"])
    return (
        f"On the {counted(int(aside['kernels'].iloc[0]), 'kernel')} held out, the chosen point gives a "
        f"modelled speed-up of {tuned}, and the defaults {defaults}."
    )


def _split_note(study: Study, aside: tuple[str, ...]) -> str:
    responding = _responding(study)
    tested = sorted(responding.intersection(aside))
    if not tested:
        return "No family that responds is held out, so nothing here shows that the choice carries over."
    return f"Of {len(responding)} families that respond, these were held out: {', '.join(tested)}."


def _on_both_sets(settings: Mapping[str, Study], chosen_on: Mask) -> pd.DataFrame:
    rows = [
        {
            "kernel_set": label,
            "setting": name,
            "kernels": int(kernels.sum()),
            "kernels_left_out": int(study.matrix("left_out")[0, kernels].sum()),
            **_scores(study, kernels).to_dict("records")[0],
        }
        for label, kernels in ((CHOSEN_ON, chosen_on), (HELD_OUT, ~chosen_on))
        if kernels.any()
        for name, study in settings.items()
    ]
    return pd.DataFrame(rows)
