"""Verifying files: each function is matched with its input, and one bad file does not stop the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from waitlab import engine, formats, verifier
from waitlab.errors import InputError
from waitlab.policies import LLVM22, baseline_for
from waitlab.program import Function


@dataclass
class Checker:
    options: formats.ReadOptions
    against: Path | None = None  # a file or folder with the same functions before insertion
    without: tuple[str, ...] = ()  # assumptions to drop
    llvm: int = LLVM22.llvm  # whose waits LLVM IR is given before it is judged
    _inputs: dict[str | None, dict[tuple[str, str], list[Function]]] = field(default_factory=dict)

    def check(self, path: Path) -> Iterator[verifier.Report | InputError]:
        """A report for each function of a file, and then the fault that ended reading, if any did."""
        by_llc = self.llvm == LLVM22.llvm
        try:
            for function in formats.stream(
                path, self.options if by_llc else replace(self.options, with_waits=False)
            ):
                against = self.input_of(function)
                if function.compilation and not by_llc:
                    against = against or function
                    function = engine.insert(function, baseline_for(self.llvm)).function
                yield verifier.check(function, against, without=self.without)
        except InputError as error:
            yield error

    def input_of(self, function: Function) -> Function | None:
        """The function of the same name and target in `against`."""
        if self.against is None:
            return None
        # A single file is the input of what is being checked, so it need not name the target again.
        mcpu = self.options.mcpu or (None if self.against.is_dir() else function.target.name)
        if mcpu not in self._inputs:
            options = replace(self.options, mcpu=mcpu, with_waits=False)
            read = [each for path in formats.find([self.against]) for each in formats.stream(path, options)]
            for each in read:
                self._inputs.setdefault(mcpu, {}).setdefault((each.name, each.target.name), []).append(each)
        named = self._inputs[mcpu].get((function.name, function.target.name), [])
        named = [each for each in named if each.target.full_name == function.target.full_name] or named
        matches = [each for each in named if _stem(each.file) == _stem(function.file)] or named
        if len(matches) != 1:
            how_many = "several functions" if matches else "no function"
            cause = f"it has {how_many} '{function.name}' for {function.target.full_name} to check against"
            raise InputError(str(self.against), 0, cause)
        return matches[0]


def _stem(file: str) -> str:
    return Path(file).name.partition(".")[0]
