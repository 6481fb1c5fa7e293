"""A sweep, and the study that it gives."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from waitlab import __version__, analysis, timing
from waitlab.analysis.shipped import idle_policies
from waitlab.engine import Pipeline, Policy
from waitlab.errors import InputError, WaitlabError
from waitlab.former_names import renamed_argument
from waitlab.policies import LLVM22, baseline_for
from waitlab.study.kernels.corpus import Corpus, Kernels
from waitlab.study.kernels.manifests import PROBE
from waitlab.study.running import tables
from waitlab.study.running.grid import (
    MODEL_AXES,
    SHIPPED,
    Grid,
    check_value,
    full_name,
    is_model_axis,
    make_grid,
    shown,
)
from waitlab.study.running.outcomes import NUMBERS, Detail, Outcome
from waitlab.study.running.provenance import provenance_of
from waitlab.study.running.scheduler import RunOptions, solve
from waitlab.study.running.tables import Array
from waitlab.study.saving import format1
from waitlab.timing import Profile
from waitlab.words import counted, suggest
from waitlab.workers import Progress

if TYPE_CHECKING:
    from waitlab.study.saving.saved import Check

_SUBJECTS = {
    "kernels": "Wait changes in each kernel",
    "loops": "Each loop, and why it was taken or refused",
    "waits": "Each wait that changed",
}


def sweep(
    corpus: Kernels,
    *policies: Policy | type[Policy] | Pipeline,
    baseline: Pipeline | str = LLVM22,
    vary: Mapping[str, Any] | None = None,
    profile: Any = timing.DEFAULT_PROFILE,
    trips: Any = None,
    waves: Any = None,
    jobs: int | None = None,
    scheduler: Any = None,
    cache: bool = True,
    progress: Progress = None,
    **axes: Any,
) -> "Study":
    """Compare a candidate with `baseline` on every kernel, at every point of a grid.

    The candidate is the baseline plus `policies`; a `Pipeline` among them is the candidate itself. Final code
    has its waits inserted again on both sides, unless `baseline` is "shipped", for each file's own. An axis
    is a parameter with its values: in `vary` as "policy.parameter", or bare as a keyword. A list for
    `profile`, `trips`, `waves` or a figure of the profile is an axis too, and `profile` may be a whole
    `timing.Model`. `jobs` counts local processes, and `scheduler` is a Dask client or address. `progress` is
    true, false, or a function of the work done and its total.
    """
    whole = next((each for each in policies if isinstance(each, Pipeline)), None)
    if not isinstance(baseline, Pipeline) and baseline != SHIPPED:
        raise WaitlabError(f"a baseline is a pipeline, such as LLVM24, or '{SHIPPED}', not {baseline!r}")
    base = baseline if isinstance(baseline, Pipeline) else baseline_for(whole or LLVM22)
    candidate = whole or base
    for each in policies:
        candidate += each
    # `waves` is the model's, unless a policy of the user's has a parameter of that name.
    if waves is not None and full_name("waves", candidate, base) != "waves":
        axes, waves = axes | {"waves": waves}, None
    named = [*(vary or {}).items(), *axes.items()]
    grid = make_grid(
        base, candidate, named, shipped=base is not baseline, profile=profile, trips=trips, waves=waves
    )
    return Study.run(Corpus.of(corpus), grid, RunOptions(jobs, scheduler, cache, progress))


class Study:
    """What a sweep found. Its tables are built when they are first asked for. All cycles are modelled."""

    @renamed_argument("means", "run_options")
    def __init__(
        self,
        corpus: Corpus,
        grid: Grid,
        numbers: NDArray[np.float64],
        index: tables.Index,
        run_options: RunOptions,
    ) -> None:
        self.corpus, self.baseline, self.candidate = corpus, grid.baseline, grid.candidate
        self.version = __version__  # of the waitlab that gave the numbers
        self._grid, self._numbers, self._index, self._options = grid, numbers, index, run_options
        self._outcomes: list[Outcome] = []  # one for each row of `_numbers`
        self._unrecorded: frozenset[str] = frozenset()  # the numbers that the file it was opened from lacks

    @classmethod
    @renamed_argument("means", "run_options")
    def run(
        cls, corpus: Corpus, grid: Grid, run_options: RunOptions, detail: Detail | None = None
    ) -> "Study":
        """With `detail`, the rows of that table are found in the same pass."""
        corpus, outcomes, index = solve(corpus, grid, run_options, detail)
        study = cls(
            corpus, grid, np.array([outcome.numbers for outcome in outcomes], float), index, run_options
        )
        study._outcomes = outcomes
        if (idle := idle_policies(grid.candidate, grid.axes)) and corpus.has_final_code:
            warnings.warn("; ".join(idle), stacklevel=4)
        return study

    @property
    def axes(self) -> dict[str, tuple[Any, ...]]:
        """The values of each axis, as its column holds them."""
        axes = self._grid.axes.items()
        return {name: tuple(map(str, values)) if name == "profile" else values for name, values in axes}

    @property
    def profile(self) -> Profile | tuple[Profile, ...]:
        return self._grid.axes.get("profile", self._grid.profile)

    @property
    def trips(self) -> int | tuple[int, ...]:
        return self._grid.axes.get("trips", self._grid.trips)

    @property
    def waves(self) -> int | str | tuple[int | str, ...]:
        """On a SIMD; "own" is each kernel's own occupancy."""
        return self._grid.axes.get("waves", self._grid.model.waves or timing.OWN_OCCUPANCY)

    @property
    def model(self) -> timing.Model:
        """The profile, trips and waves as one value, in a study that varies none of them."""
        if loose := [name for name in self._grid.model_axes if len(self._grid.axes[name]) > 1]:
            raise WaitlabError(f"this needs one model; fix {' and '.join(loose)} with .at(...) first")
        return self._grid.fixed({name: self._grid.axes[name][0] for name in self._grid.model_axes}).model

    @property
    def shipped(self) -> bool:
        """Whether the baseline's side has each file's own waits."""
        return self._grid.shipped

    @property
    def errors(self) -> list[InputError]:
        """Why each file or kernel that is not in the tables was left out."""
        return self.corpus.errors

    @cached_property
    def provenance(self) -> dict[str, str]:
        return {"version": f"waitlab {self.version}", **self.corpus.provenance, **provenance_of(self._grid)}

    @cached_property
    def grid(self) -> pd.DataFrame:
        """A row a point, a column an axis."""
        return self.labelled(pd.DataFrame(self._axis_columns, index=range(self._grid.size)), "The grid")

    def matrix(self, column: str) -> Array:
        """A kernel column as an array of points by kernels. There are also helped, hurt and left_out."""
        if column not in self._columns:
            if column in self.corpus.manifest:
                return np.broadcast_to(self.corpus.column(column).to_numpy(), self._index.T.shape)
            raise WaitlabError(f"kernel rows have no column '{column}'{suggest(column, self._columns)}")
        return self._columns[column][self._index.T]

    @cached_property
    def points(self) -> pd.DataFrame:
        totals = tables.point_columns(self._columns, self._index, self._families)
        return self._table(totals, "Wait changes at each point")

    def points_by(self, column: str) -> pd.DataFrame:
        """A row for each point and each value of a manifest column."""
        groups, values = pd.factorize(self.corpus.column(column))
        totals = [
            tables.point_columns(self._columns, self._index[groups == group], self._families[groups == group])
            for group in range(len(values))
        ]
        group = np.tile(np.arange(len(values)), self._grid.size)
        merged = {name: np.stack([each[name] for each in totals], axis=1).reshape(-1) for name in totals[0]}
        own = {column: values.array.take(group)} | merged
        return self._table(own, f"Wait changes by {column}", lines=len(values))

    @cached_property
    def kernels(self) -> pd.DataFrame:
        return next(self.pieces("kernels"))

    @cached_property
    def loops(self) -> pd.DataFrame:
        return next(self.pieces("loops"))

    @cached_property
    def waits(self) -> pd.DataFrame:
        return next(self.pieces("waits"))

    def pieces(self, table: Literal["kernels"] | Detail, points: int | None = None) -> Iterator[pd.DataFrame]:
        """The kernels, loops or waits table, `points` points at a time, since it may not fit in memory."""
        step = points or self._grid.size
        spans = [slice(start, start + step) for start in range(0, self._grid.size, step)]
        return map(self._kernel_table, spans) if table == "kernels" else self._detail_tables(table, spans)

    def at(self, values: Mapping[str, Any] | None = None, /, **bare: Any) -> "Study":
        """This study with some parameters or settings of the model fixed. Values off the grid are swept."""
        fixed = {}
        for given, value in {**(values or {}), **bare}.items():
            on_axes = [name for name in self._grid.axes if name.partition(".")[2] == given]
            name = on_axes[0] if len(on_axes) == 1 else full_name(given, self.candidate, self.baseline)
            named = [
                each for each in self._grid.values("profile") if name == "profile" and each.name == value
            ]
            fixed[name] = named[0] if named else check_value(name, value, self.candidate)
        grid = self._grid.fixed(fixed)
        if not all(value in self._grid.values(name) for name, value in fixed.items()):
            return Study.run(self.corpus, grid, self._options)
        places = [
            axis.index(fixed[name]) if name in fixed else slice(None)
            for name, axis in self._grid.axes.items()
        ]
        index = self._index.reshape(-1, *self._grid.shape)[:, *places].reshape(len(self._index), -1)
        return self._part(self.corpus, grid, index)

    def filter(self, /, **wanted: Any) -> "Study":
        """This study on the kernels that `Corpus.filter` keeps. Nothing is run again."""
        corpus = self.corpus.filter(**wanted)
        if not len(corpus):
            raise WaitlabError("no kernel of the study matches the filter")
        kept = {(id(each.file), each.position) for each in corpus.kernels}
        rows = [(id(each.file), each.position) in kept for each in self.corpus.kernels]
        return self._part(corpus, self._grid, self._index[rows])

    def _part(self, corpus: Corpus, grid: Grid, index: tables.Index) -> "Study":
        """Some of the kernels or some of the points, which share this study's outcomes."""
        study = Study(corpus, grid, self._numbers, index, self._options)
        study.version, study._columns, study._outcomes = self.version, self._columns, self._outcomes
        study._unrecorded = self._unrecorded
        return study

    def without_probes(self) -> "Study":
        """This study without the probe kernels, which would skew its totals, unless all are probes."""
        kinds = set(self.corpus.column("kind")) - {PROBE}
        return self.filter(kind=kinds) if kinds else self

    def instead(self, candidate: Pipeline, vary: Mapping[str, Any] | None = None, **model: Any) -> "Study":
        """Another candidate and other axes on the same kernels and baseline, with the same jobs and cache."""
        grid = self._grid
        axes = dict(vary or {})
        axes |= {name: grid.axes[name] for name in grid.model_axes if name not in (*model, *axes)}
        model = {name: grid.values(name)[0] for name in MODEL_AXES if name not in axes} | model
        other = make_grid(self.baseline, candidate, list(axes.items()), shipped=self.shipped, **model)
        return Study.run(self.corpus, other, self._options)

    def comparison(self, kernel: SupportsIndex | str, target: str | None = None) -> analysis.Comparison:
        """One kernel before and after, in a study of one point."""
        axes = {name: values for name, values in self._grid.axes.items() if not is_model_axis(name)}
        if loose := [name for name, values in axes.items() if len(values) > 1]:
            raise WaitlabError(f"a comparison is of one point; fix {', '.join(loose)} with .at(...) first")
        function = self.corpus[self.corpus.index(kernel, target)]
        candidate = self.candidate.set({name: values[0] for name, values in axes.items()})
        base = (analysis.as_shipped if self.shipped else analysis.insert)(function, self.baseline)
        return analysis.compare(base, analysis.insert(function, candidate))

    def save(self, path: str | Path) -> Path:
        """Write the study as JSON, compressed if the name ends in .gz or .xz. `open_study` reads it."""
        from waitlab.study.saving.saved import save

        return save(self, Path(path).expanduser())

    def check(self, corpus: Kernels | None = None, *, jobs: int | None = None) -> "Check":
        """Run it again without the cache, on `corpus` if its files have moved. True if the numbers agree."""
        from waitlab.study.saving.saved import check

        return check(self, None if corpus is None else Corpus.of(corpus), jobs)

    def labelled(self, table: pd.DataFrame, subject: str) -> pd.DataFrame:
        """`table` with this study's provenance, and a caption that starts with `subject`."""
        return self.corpus.census.label(table, subject, self.provenance, self._grid.axes)

    @cached_property
    def _columns(self) -> dict[str, Array]:
        return tables.outcome_columns(self._numbers)

    @cached_property
    def _families(self) -> Array:
        return pd.factorize(self.corpus.column("family"))[0]

    @cached_property
    def _axis_columns(self) -> dict[str, Any]:
        """The value of each axis at each point."""
        axes, places = self._grid.axes, self._grid.places
        return {name: _axis_array(name, values).take(places[name]) for name, values in axes.items()}

    def _kernel_table(self, points: slice) -> pd.DataFrame:
        """It can have millions of rows, so no index of that length outlives the columns that it gathers."""
        kernels, repeats = self._index[:, points].shape
        tables.check_rows(kernels * repeats)
        own = self._naming(np.tile(np.arange(kernels), repeats))
        own |= self._gathered((*tables.KERNEL_COLUMNS, *tables.SAFETY), self._index[:, points].T)
        return self._table(own, _SUBJECTS["kernels"], points, kernels, range(kernels))

    def _detail_tables(self, table: Detail, spans: Iterable[slice]) -> Iterator[pd.DataFrame]:
        outcomes, index = self._detail(table)
        sizes = np.array([len(getattr(outcome, table)) for outcome in outcomes])
        if table == "loops":
            rows = tables.loop_columns(outcomes, [each.name for each in self._grid.studied])
        else:
            rows = tables.wait_columns(outcomes)
        for points in spans:
            point, kernel, row = tables.spread(sizes, index[:, points])
            lines = np.bincount(point, minlength=index[:, points].shape[1])
            point += points.start
            own = self._naming(kernel) | {name: tables.gather(column, row) for name, column in rows.items()}
            if table == "loops":
                own["reason"] = tables.filled_reasons(rows["reason"], row, point, self._grid)
            own |= self._gathered(tables.SAFETY, self._index[kernel, point])
            yield self._table(own, _SUBJECTS[table], points, lines, np.flatnonzero(np.bincount(kernel)))

    def _naming(self, kernel: Array) -> dict[str, Any]:
        return {name: self.corpus.column(name).array.take(kernel) for name in tables.NAMING}

    def _gathered(self, names: Iterable[str], outcomes: Array) -> dict[str, Any]:
        rows = outcomes.astype(np.intp, order="C").reshape(-1)  # or numpy converts it again for each column
        return {name: tables.gather(self._columns[name], rows) for name in names}

    def _table(
        self,
        own: Mapping[str, Any],
        subject: str,
        points: slice = slice(None),
        lines: int | Array = 1,
        kernels: Iterable[int] | None = None,
    ) -> pd.DataFrame:
        """The axes, then `own`, then the model. Each of `points` has so many `lines`, all of `kernels`."""
        own = {name: own[name] for name in own if tables.COUNTED_FROM.get(name, name) not in self._unrecorded}
        columns = {name: values[points].repeat(lines) for name, values in self._axis_columns.items()} | own
        length = len(next(iter(own.values())))
        for name in MODEL_AXES:
            if name not in self._grid.axes:
                columns[name] = _axis_array(name, self._grid.values(name)).repeat(length)
        table = pd.DataFrame(columns, copy=False)
        return self.corpus.census.label(table, subject, self.provenance, self._grid.axes, kernels)

    def _detail(self, detail: Detail) -> tuple[list[Outcome], tables.Index]:
        """The outcomes in use, with the rows of this table, and an index into them."""
        if self._outcomes:
            index, used = pd.factorize(self._index.reshape(-1))
            outcomes = [self._outcomes[each] for each in used]
            if all(getattr(outcome, detail) is not None for outcome in outcomes):
                return outcomes, index.astype(np.int32).reshape(self._index.shape)
        return self._detail_from_another_run(detail)

    def _detail_from_another_run(self, detail: Detail) -> tuple[list[Outcome], tables.Index]:
        """A sweep leaves out the rows that nobody has asked for yet. The second run must agree with it."""
        again = Study.run(self.corpus, self._grid, self._options, detail)
        if len(again.corpus) < len(self.corpus):
            raise next(error for error in again.errors if error not in self.errors)
        pairs = pd.unique(self._index.reshape(-1) * np.int64(len(again._numbers)) + again._index.reshape(-1))
        mine, theirs = np.divmod(pairs, len(again._numbers))
        # These rows do not rest on the verifier, whose verdicts a later waitlab may have corrected.
        ignored = (*tables.FROM_VERIFIER, *self._unrecorded)
        basis = [at for at, name in enumerate(NUMBERS) if name not in ignored]
        ours, others = self._numbers[mine][:, basis], again._numbers[theirs][:, basis]
        if not np.allclose(ours, others, rtol=tables.AGREEMENT, atol=0):
            raise WaitlabError(
                f"the {detail} would not match this study's other tables, because a policy, something that "
                "it reads, or waitlab has changed since; sweep again"
            )
        if self._unrecorded:
            return list(map(format1.as_worded_then, again._outcomes)), again._index
        return again._outcomes, again._index

    def __repr__(self) -> str:
        about, size = self.provenance, self._grid.size
        return f"<study of {about['candidate']}: {counted(size, 'point')}, {about['corpus']}>"

    def _repr_html_(self) -> str:
        from waitlab.report.views import study_html

        return study_html(self)


def _axis_array(name: str, values: tuple[Any, ...]) -> Any:
    cells = [str(value) if name == "profile" else shown(value) for value in values]
    return tables.typed(np.array(cells, object if any(isinstance(cell, str) for cell in cells) else None))
