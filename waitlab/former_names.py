"""What earlier releases named otherwise: modules, classes, functions and arguments. The old names work."""

import importlib
import sys
from collections.abc import Callable, Sequence
from functools import wraps
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])

MOVED = {
    "waitlab.analysis.parity": "waitlab.parity",
    "waitlab.analysis.workers": "waitlab.workers",
    "waitlab.collector": "waitlab.gc_pause",
    "waitlab.study.cache": "waitlab.study.running.cache",
    "waitlab.study.corpus": "waitlab.study.kernels.corpus",
    "waitlab.study.files": "waitlab.study.kernels.files",
    "waitlab.study.grid": "waitlab.study.running.grid",
    "waitlab.study.heuristics": "waitlab.study.conclusions.heuristics",
    "waitlab.study.identity": "waitlab.study.running.identity",
    "waitlab.study.inspection": "waitlab.study.conclusions.inspection",
    "waitlab.study.manifests": "waitlab.study.kernels.manifests",
    "waitlab.study.measured": "waitlab.study.conclusions.measured",
    "waitlab.study.outcomes": "waitlab.study.running.outcomes",
    "waitlab.study.results": "waitlab.study.running.results",
    "waitlab.study.saved": "waitlab.study.saving.saved",
    "waitlab.study.sensitivity": "waitlab.study.conclusions.sensitivity",
    "waitlab.study.sheets": "waitlab.study.kernels.csv_rows",
    "waitlab.study.solving": "waitlab.study.running.scheduler",
    "waitlab.study.statistics": "waitlab.study.conclusions.statistics",
    "waitlab.study.tables": "waitlab.study.running.tables",
    "waitlab.study.timings": "waitlab.study.conclusions.timings",
    "waitlab.study.tuning": "waitlab.study.conclusions.tuning",
    "waitlab.study.work": "waitlab.study.running.work",
    "waitlab.study.yardsticks": "waitlab.study.conclusions.alternatives",
    "waitlab.tables": "waitlab.memo",
    "waitlab.verifier.screen": "waitlab.verifier.forward",
}

# By module, as it is called now: each former name, with the current one.
RENAMED = {
    "waitlab.engine.folding": {"stands_firm": "already_covers"},
    "waitlab.engine.spelling": {"Speller": "WaitBuilder"},
    "waitlab.formats.assembly.decoder": {"Decoded": "DecodedInstruction", "Decoder": "InstructionParser"},
    "waitlab.memo": {"Table": "Memo"},
    "waitlab.parity.comparison": {"Comparison": "LlcComparison"},
    "waitlab.parity.forms": {"Form": "Template"},
    "waitlab.program.values": {"Operand": "IrOperand"},
    "waitlab.report.alignment": {"Row": "ListingRow"},
    "waitlab.study.conclusions.alternatives": {"yardsticks": "simple_alternatives"},
    "waitlab.study.running.scheduler": {"Means": "RunOptions"},
    "waitlab.timing.cycles": {"Run": "Evaluation"},
    "waitlab.timing.flow": {"LoopPlan": "LoopPaths", "Plan": "Paths"},
    "waitlab.timing.tracing": {"Event": "Execution"},
    "waitlab.timing.wave": {"Code": "TimedCode", "Raise": "Operation", "Wait": "Stall"},
    "waitlab.verifier.decode": {"Decoder": "StepDecoder"},
    "waitlab.verifier.forward": {"Screen": "ForwardPass"},
    "waitlab.verifier.model": {"Queue": "CompletionQueue", "Step": "WaveStep"},
    "waitlab.verifier.waiting": {"Waits": "WaitDecoder"},
    "waitlab.widgets.kernel": {"Kernel": "ListingTab"},
}


def renamed_argument(former: str, current: str) -> Callable[[_Function], _Function]:
    """Have a function take one of its arguments by the former keyword too."""

    def decorate(function: _Function) -> _Function:
        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            renamed = {current: kwargs.pop(former)} if former in kwargs else {}
            return function(*args, **kwargs, **renamed)

        return cast(_Function, call)

    return decorate


def current_name(name: str) -> str | None:
    """Where a module, or one inside a package, has moved to."""
    package, dot, last = name.rpartition(".")
    return MOVED.get(name) or (MOVED[package] + dot + last if package in MOVED else None)


class _WithFormerNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        for former, current in RENAMED[self.name].items():
            setattr(module, former, getattr(module, current))


class _Importer:
    """Gives the very module for its former name, so that its classes and state are not doubled."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in RENAMED and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _WithFormerNames(name, spec.origin)
            return spec
        return ModuleSpec(name, self) if current_name(name) else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(str(current_name(module.__name__)))


def install() -> None:
    sys.meta_path.insert(0, _Importer())
