"""The RUN lines with which LLVM's tests say how a file is compiled."""

import re
from dataclasses import dataclass

from waitlab.errors import WaitlabError

_CONTINUATION = re.compile(r"\\[ \t]*\n[ \t]*(?:#+|;+|//) *RUN:")
_RUN = re.compile(r"RUN:(.*)")
_SUBARCHITECTURE = re.compile(r"amdgpu(\d+)(?:\.(\w+))?(?:-|$)")


@dataclass(frozen=True)
class Command:
    """What one RUN line tells llc."""

    mcpu: str | None = None
    mattr: str = ""
    triple: str | None = None
    unoptimised: bool = False
    expert: bool = False


def processor_of(triple: str | None) -> str | None:
    """The processor that a triple of LLVM 24 names: amdgpu12.01 is gfx1201, and amdgpu9.4 gfx9-4-generic."""
    found = _SUBARCHITECTURE.match(triple or "")
    if found is None:
        return None
    major, rest = found.groups("")
    return f"gfx{major}{rest}" if len(rest) > 1 else "-".join(filter(None, (f"gfx{major}", rest, "generic")))


def commands(text: str) -> list[Command]:
    # They are comments, and most of a large file lies beyond its last comment. One character is found fast.
    end = text.find("\n", max(0, *map(text.rfind, "#;/")))
    if text.find("RUN:", 0, end if end >= 0 else None) < 0:
        return []
    found = []
    for run in _RUN.findall(_CONTINUATION.sub(" ", text)):
        mcpu = re.search(r"-mcpu[= ]+([\w-]+)", run)
        triple = re.search(r"-m?triple[= ]+[\"']?(amd(?:gcn|gpu)[\w.-]*)", run)
        found.append(
            Command(
                mcpu[1] if mcpu else processor_of(triple[1] if triple else None),
                ",".join(re.findall(r"-mattr[= ]+[\"']?([-+\w,.]+)", run)),
                triple[1] if triple else None,
                bool(re.search(r"\s-O=?0\b", run)),
                bool(re.search(r"-amdgpu-expert-scheduling-mode(?:=1|=true)?(?:\s|$)", run)),
            )
        )
    return [command for command in dict.fromkeys(found) if command.mcpu] or found[:1]


def choose(found: list[Command], mcpu: str | None, mattr: str | None) -> Command:
    """The RUN line that applies. Several are ambiguous unless the user's options pick one."""
    fitting = [command for command in found if mcpu is None or command.mcpu in (mcpu, None)]
    if len({command.mcpu for command in fitting}) > 1:
        names = ", ".join(dict.fromkeys(str(command.mcpu) for command in fitting))
        raise WaitlabError(f"the RUN lines name several targets ({names}); choose one with --mcpu")
    if len(fitting) > 1:
        # Say no more than the user did: take the line that adds nothing to their options.
        return next((each for each in fitting if each.mattr == (mattr or "")), fitting[0])
    return fitting[0] if fitting else Command()
