"""Which heuristic gains most, whether a policy's thresholds are right, and how firm the answers are."""

from html import escape

import pandas as pd

from waitlab.report.answers.prose import Answer, bold, code, sentences, some_of
from waitlab.study import Study, captions
from waitlab.study.conclusions import alternatives
from waitlab.study.conclusions.alternatives import ratios
from waitlab.study.conclusions.heuristics import BEST, FLOOR
from waitlab.study.conclusions.statistics import MIN_FAMILIES, UNCLEAR
from waitlab.study.conclusions.tuning import HELD_OUT, Tuning, makes_a_difference
from waitlab.words import counted

_EQUAL = 1e-6  # speed-ups this close are as good as each other, as they are for `tune`


def leading_heuristic(table: pd.DataFrame) -> Answer:
    """Of `wl.compare_heuristics`. If its kinds of kernel are apart, this speaks of the typical ones."""
    metric = "speedup" if "speedup" in table else "speedup_typical"
    rows = table.set_index("heuristic")
    gains = rows[metric] - 1
    kernels = captions.current(table).provenance["corpus"]
    which = escape(kernels) if metric == "speedup" else f"the typical ones of {escape(kernels)}"
    bound = f"On {which}, {code(BEST)} gains {gains[BEST]:.2%} in modelled cycles."
    rivals = gains.drop([BEST, FLOOR])
    racing = [name for name in rivals.index if rows["unsafe"][name]]
    safe = rivals.drop(racing).dropna()
    if safe.empty or safe.max() <= 0:
        leader = f"{bold('No safe heuristic gains anything')}."
    else:
        name = str(safe.idxmax())
        leader = (
            f"Of the safe heuristics {bold(name)} gains most, {safe[name]:.2%}; it helps "
            f"{counted(int(rows['helped'][name]), 'kernel')} and hurts {int(rows['hurt'][name]):,}."
        )
    unsafe = f"Ruled out for adding a hazard: {some_of(map(code, racing))}." if racing else ""
    return Answer(sentences(bound, leader, unsafe, "Other targets may have another winner."))


def are_the_defaults_right(grid: Study, tuning: Tuning) -> Answer:
    """Of a sweep over thresholds, and what `wl.tune` made of it."""
    defaults = {name: alternatives.declared(grid, name).default for name in alternatives.parameter_axes(grid)}
    point = grid.at(defaults).points.iloc[0]
    spelt = captions.listed(alternatives.spell_range([value]) for value in defaults.values())
    standing = (
        f"At {spelt} the policy changes {point['kernels_changed']:,} of "
        f"{counted(point['kernels'], 'kernel')}, helps {point['helped']:,} and hurts {point['hurt']:,}, "
        f"for a modelled speed-up of {ratios(point['speedup'])[0]}. One threshold at a time, on all of them:"
    )
    each = (_one_threshold(grid, name, defaults) for name in defaults)
    gains = (grid.points["speedup"][~grid.points["unsafe"]] > 1 + _EQUAL).any()
    futile = (
        f"{bold('No safe point of this grid is faster than the baseline')} over all these kernels. One "
        "setting can beat another here only by doing less harm."
    )
    return Answer(futile * (not gains), _verdict(tuning, defaults), standing, *each)


def _verdict(tuning: Tuning, defaults: dict[str, object]) -> str:
    if not tuning.best:
        return f"{bold('No setting qualifies:')} each is unsafe or slows some kernel by more than the limit."
    if dict(tuning.best) == defaults:
        return f"{bold('The defaults are as good as any point of this grid')} on the families tuned on."
    aside = tuning.held_out[tuning.held_out["kernel_set"] == HELD_OUT].set_index("setting")["speedup"]
    moved = (
        f"{name.partition('.')[2]}={value}" for name, value in tuning.best.items() if value != defaults[name]
    )
    prefers = f"Tuning prefers {some_of(map(code, moved))}"
    if aside.empty or aside.isna().any():
        return f"{bold('This cannot say.')} {prefers}, but no held-out kernel tests that."
    tuned, untuned = ratios(aside["tuned"], aside["defaults"])
    figures = f"on the families held out that gives {tuned}, and the defaults {untuned}"
    if aside["tuned"] > aside["defaults"] + _EQUAL:
        outcome = "do better" if aside["tuned"] > 1 + _EQUAL else "lose less, but gain nothing"
        return f"{bold(f'On these kernels other numbers {outcome}.')} {prefers}, and {figures}."
    return f"{bold('These kernels give no reason to change the defaults.')} {prefers}, but {figures}."


def _one_threshold(grid: Study, name: str, defaults: dict[str, object]) -> str:
    default = defaults[name]
    title = f"{code(name.partition('.')[2])} ({alternatives.spell_range([default])})"
    if not makes_a_difference(grid, name) and default in grid.axes[name]:
        return f"{title} makes no difference anywhere on this grid, so these kernels cannot tell."
    values = alternatives.in_order([*grid.axes[name], default])
    points = pd.concat([grid.at(defaults | {name: value}).points for value in values], ignore_index=True)
    speedups = points["speedup"].where(~points["unsafe"])
    own = points["speedup"][values.index(default)]
    if not speedups.max() > own + _EQUAL:
        equal = [value for value, each in zip(values, speedups, strict=True) if abs(each - own) <= _EQUAL]
        others = [alternatives.spell_range([value]) for value in equal if value != default]
        return f"{title}: no safe value does better" + (f"; as good: {some_of(others)}." if others else ".")
    best = int(speedups.argmax())
    row = points.iloc[best]
    return (
        f"{title}: {alternatives.spell_range([values[best]])} does better, with "
        f"{' against '.join(ratios(row['speedup'], own))}; it helps {row['helped']:,} "
        f"and hurts {row['hurt']:,}."
    )


def how_firm(profiles: pd.DataFrame, signs: pd.DataFrame) -> Answer:
    """Of `wl.across_profiles` and `wl.kernels_across_profiles`, for a study of one point."""
    conclusions = profiles.groupby("conclusion", sort=False)["profile"].agg(captions.listed)
    found = "; ".join(f"{bold(word)} under {escape(names)}" for word, names in conclusions.items())
    holds = (
        "So one conclusion holds under every profile."
        if profiles["holds"].all()
        else "So no conclusion holds."
    )
    unclear = f"({UNCLEAR.capitalize()} means that the 95% interval includes 1.)" * (UNCLEAR in conclusions)
    families = int(profiles["families"].max())
    few = (
        f"The cycles change in {families} of the families of kernels. An interval needs {MIN_FAMILIES}, "
        "so this says nothing of other kernels."
    ) * (families < MIN_FAMILIES)
    judged = signs.dropna(subset="keeps_sign")
    flips = [f"{code(row.kernel)} on {row.target}" for row in judged[judged["sign"] == "flips"].itertuples()]
    kernels = (
        f"Of {counted(len(judged), 'safe kernel')} that the policy changes, the gain or loss of "
        f"{int(judged['keeps_sign'].sum()):,} keeps its sign under every profile."
    )
    return Answer(
        sentences(f"The candidate is {found}.", unclear, holds, few),
        sentences(kernels, f"A gain turns into a loss for {some_of(flips)}." if flips else ""),
    )
