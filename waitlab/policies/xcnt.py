"""When another wait may stand in for one on XCNT, gfx1250's count of untranslated addresses."""

from dataclasses import dataclass

from waitlab.engine import Policy, Run, parameter


@dataclass(frozen=True)
class Xcnt(Policy):
    """Drop XCNT waits that a wait for scalar or vector loads implies. Without it, none is dropped."""

    form: str = parameter(
        "merged",
        "merged: LLVM pull request 173390 as merged; draft: its first draft, which ignores hard waits; "
        "before: the older rule, which updates the state first",
        choices=("merged", "draft", "before"),
    )

    def rules(self, run: Run) -> dict[str, object]:
        return {"xcnt": self.form}
