"""Fits a few figures of a latency profile to thread traces."""

import json
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import least_squares

from waitlab import formats, timing
from waitlab.analysis.hardware import Agreement, Measurement
from waitlab.errors import WaitlabError
from waitlab.formats.traces import TracedWave, read_traces
from waitlab.timing.residency import SIMDS
from waitlab.words import counted

# `valu` takes up the stalls between ALU instructions, which would otherwise be blamed on memory.
FITTED = (
    *("vmem_load_latency", "vmem_first_touch", "vmem_busy"),
    *("argument_first_touch", "smem_first_touch", "lds_read_latency", "valu"),
)
_FACTORS = (1 / 8, 8)  # how far a figure may move
_START_FOR_ZERO = 100.0  # clocks, since no factor moves a figure of 0
_CYCLES_WEIGHT = 3.0  # of a trace's error in cycles, against that of all its stalls
_PRIOR_WEIGHT = 0.04  # of moving a figure, so that one which the traces hardly show stays near its start
_PROBE = 0.05  # the model is piecewise linear, so slopes are taken over a wide step
_MOST_STEPS = 12
_MOST_INSTRUCTIONS = 500_000  # of a trace, to fit on: it is replayed some 50 times
_LEAST_WAVES = 32  # of a CU, so that those which ran together stay together

Clocks = float | list[float]


class Fit(NamedTuple):
    trace: str
    before: Agreement
    after: Agreement


@dataclass(frozen=True, repr=False)
class Calibration:
    base: timing.Profile
    target: str
    figures: Mapping[str, Clocks]  # those that the traces bear on
    source: str
    fits: tuple[Fit, ...]

    def toml(self) -> str:
        source = json.dumps("".join(filter(str.isprintable, self.source)), ensure_ascii=False)
        entries = (f"{key} = {{ value = {value}, source = {source} }}" for key, value in self.figures.items())
        return "\n".join([f'extends = "{self.base.name}"', "", f"[{self.target}]", *entries, ""])

    def save(self, path: str | Path) -> timing.Profile:
        """Writes the profile, and gives it back as loaded from there."""
        path = Path(path).expanduser()
        formats.write_atomically(path, self.toml())
        return timing.load_profile(path)

    def __repr__(self) -> str:
        lines = []
        for fit in self.fits:
            lines += [fit.trace, f"    before: {fit.before}", f"    after:  {fit.after}"]
        start = self.base.figures(self.target)
        lines.append(f"Figures for {self.target}, from profile {self.base.name}:")
        lines += [
            f"    {key}: {_scaled(start[key].value, 1)} -> {value}" for key, value in self.figures.items()
        ]
        return "\n".join([*lines, "These errors are on the traces that were fitted; check others too."])


def calibrate(
    folders: str | Path | Iterable[str | Path],
    mcpu: str | None = None,
    profile: str = timing.DEFAULT_PROFILE,
    *,
    mattr: str | None = None,
    engines: Collection[int] | None = None,
) -> Calibration:
    """Fits `FITTED`, starting from the bundled `profile`, to the cycles and the stalls of thread traces."""
    base = timing.load_profile(profile)
    if base.name not in timing.PROFILES:
        raise WaitlabError(
            f"calibration starts from one of {', '.join(timing.PROFILES)}, not from {base.name}"
        )
    options = formats.ReadOptions(mcpu, mattr)
    given = [folders] if isinstance(folders, str | Path) else folders
    measurements = [Measurement(each) for folder in given for each in read_traces(folder, options, engines)]
    if not any(each.cycles or any(each.stalls.values()) for each in measurements):
        raise WaitlabError("there is nothing to fit: no trace has a stall or a wave's length")
    target = measurements[0].trace.functions[0].target.name
    figures = _fitted(base, target, [_shortened(each) for each in measurements])
    fits = tuple(
        Fit(_name(each), *(each.agreement(each.replay.run(one)) for one in (base, _with(base, figures))))
        for each in measurements
    )
    return Calibration(
        base, target, figures, f"measured: fitted to {'; '.join(fit.trace for fit in fits)}", fits
    )


def _shortened(measured: Measurement) -> Measurement:
    """Of a long trace, the earliest waves of each CU."""
    share = _MOST_INSTRUCTIONS / sum(len(wave.path) for wave in measured.trace.waves)
    if share >= 1:
        return measured
    by_cu: defaultdict[object, list[TracedWave]] = defaultdict(list)
    for wave in sorted(measured.trace.waves, key=lambda wave: wave.begin):
        by_cu[wave.dispatch, wave.engine, wave.cu].append(wave)
    kept = (waves[: max(_LEAST_WAVES, int(share * len(waves)) // SIMDS * SIMDS)] for waves in by_cu.values())
    return Measurement(replace(measured.trace, waves=tuple(wave for waves in kept for wave in waves)))


def _fitted(base: timing.Profile, target: str, measurements: Sequence[Measurement]) -> dict[str, Clocks]:
    start = {key: base.figures(target)[key].value or _START_FOR_ZERO for key in FITTED}

    def figures(factors: Iterable[float]) -> dict[str, Clocks]:
        return {key: _scaled(start[key], factor) for key, factor in zip(FITTED, factors, strict=True)}

    def residuals(factors: Any) -> list[float]:
        profile = _with(base, figures(factors))
        misfits = (misfit for each in measurements for misfit in _misfits(each, profile))
        return [*(_PRIOR_WEIGHT * np.log(factors)), *misfits]

    found = least_squares(
        residuals,
        np.ones(len(FITTED)),
        bounds=_FACTORS,
        diff_step=[_PROBE] * len(FITTED),
        ftol=1e-2,
        max_nfev=_MOST_STEPS,
    )
    bears = [any(slopes) for slopes in np.asarray(found.jac)[len(FITTED) :].T]
    return {key: value for (key, value), keep in zip(figures(found.x).items(), bears, strict=True) if keep}


def _misfits(measured: Measurement, profile: timing.Profile) -> list[float]:
    replayed = measured.replay.run(profile)
    error = measured.agreement(replayed).error
    misfits = [] if error is None else [_CYCLES_WEIGHT * math.log1p(error)]
    if total := sum(measured.stalls.values()):
        # Square roots keep the one dearest wait from deciding every figure.
        misfits += [
            math.sqrt(replayed.stalls.get(wait, 0.0) / total) - math.sqrt(stall / total)
            for wait, stall in measured.stalls.items()
        ]
    return misfits


def _scaled(value: float | tuple[float, ...], factor: float) -> Clocks:
    scaled = [float(f"{each * factor:.3g}") for each in (value if isinstance(value, tuple) else [value])]
    return scaled if len(set(scaled)) > 1 else scaled[0]


def _with(profile: timing.Profile, figures: Mapping[str, Clocks]) -> timing.Profile:
    for key, value in figures.items():
        profile = profile.with_figure(key, value)
    return profile


def _name(measured: Measurement) -> str:
    trace = measured.trace
    waves = counted(len(trace.waves), "wave")
    return f"{trace.functions[0].name}, {waves} in {Path(trace.folder).resolve().name}"
