"""Options that several commands share."""

import argparse
import sys
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from waitlab import formats
from waitlab.baselines import DEFAULT_LLVM, VERSIONS
from waitlab.cli import BAD_INPUT, note
from waitlab.errors import InputError, WaitlabError
from waitlab.study.kernels.bundled_names import path_or_bundled

if TYPE_CHECKING:
    from waitlab.engine import Pipeline
    from waitlab.timing import Model


def count(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, not '{text}'")
    return int(text)


def input_path(text: str) -> Path:
    """A file, standard input, or a bundled kernel by its name."""
    try:
        return Path("/dev/stdin") if text == "-" else path_or_bundled(text)
    except WaitlabError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def add_corpus(parser: argparse.ArgumentParser) -> None:
    text = "MIR, LLVM IR, assembly, code objects, libraries or folders; the bundled corpus otherwise"
    parser.add_argument("paths", nargs="*", type=input_path, metavar="PATH", help=text)


def add_reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading")
    group.add_argument("--mcpu", help="the target, such as gfx942; otherwise it comes from the file")
    group.add_argument("--mattr", help="target features, such as +wavefrontsize64")
    group.add_argument(
        "--alias",
        choices=("scopes", "none"),
        default="scopes",
        help="scopes matches a real compile; none matches a bare llc -run-pass",
    )


def add_compiler(parser: argparse.ArgumentParser) -> None:
    text = f"your own llc, to compile LLVM IR with (default: LLVM {DEFAULT_LLVM}'s)"
    parser.add_argument("--llc", dest="compiler", metavar="PATH", help=text)


def read_options(args: argparse.Namespace, *, with_waits: bool = False) -> formats.ReadOptions:
    llc = getattr(args, "compiler", None)  # parity and reduce take --llc in another sense
    return formats.ReadOptions(args.mcpu, args.mattr, args.alias, with_waits=with_waits, llc=llc)


def add_baseline(parser: argparse.ArgumentParser) -> None:
    versions = " or ".join(map(str, sorted(VERSIONS)))
    text = f"the version of LLVM whose waits are the baseline: {versions} (default {DEFAULT_LLVM})"
    parser.add_argument("--llvm", default=str(DEFAULT_LLVM), metavar="VERSION", help=text)


def add_policies(parser: argparse.ArgumentParser) -> None:
    add_baseline(parser)
    group = parser.add_argument_group("policies", "Each may be repeated; `waitlab policies` lists the names.")
    for flag, metavar, text in (
        ("--without", "NAME", "take a policy out of the baseline"),
        ("--base", "NAME[.PARAM=VALUE]", "add a policy to the baseline, or set a parameter there"),
        ("--policy", "NAME", "add a policy to make the candidate; path.py:Name is one of your own"),
        ("--set", "NAME.PARAM=VALUE", "set a parameter of the candidate, which turns its policy on"),
    ):
        group.add_argument(flag, action="append", default=[], metavar=metavar, help=text)


def pipelines(args: argparse.Namespace) -> tuple["Pipeline", "Pipeline"]:
    """The baseline and the candidate."""
    from waitlab.analysis import choose_pipelines

    for setting in args.set:
        if "=" not in setting:
            raise WaitlabError(f"--set takes NAME.PARAM=VALUE, not '{setting}'")
    return choose_pipelines(args.without, args.base, [*args.policy, *args.set], llvm=args.llvm)


def add_profile(parser: argparse._ActionsContainer) -> None:
    from waitlab.timing import DEFAULT_PROFILE, PROFILES

    text = f"latencies: {', '.join(PROFILES)}, or a TOML file (default {DEFAULT_PROFILE})"
    parser.add_argument("--profile", help=text)


def add_model(parser: argparse.ArgumentParser) -> None:
    from waitlab.timing import DEFAULT_TRIPS

    group = parser.add_argument_group("the cycle model")
    add_profile(group)
    group.add_argument(
        "--trips", type=count, help=f"how many trips each loop makes (default {DEFAULT_TRIPS})"
    )
    group.add_argument("--waves", help="how many waves share a SIMD (default: each kernel's own occupancy)")


def model(args: argparse.Namespace) -> "Model":
    from waitlab.timing import Model

    return Model(args.profile, args.trips, args.waves)


def add_shipped(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--baseline",
        choices=("inserted", "shipped"),
        default="inserted",
        help="for final code: compare with LLVM's waits inserted again (the default), or with the file's own",
    )


def add_workers(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("running")
    group.add_argument("--jobs", type=count, metavar="N", help="local processes; large jobs use every core")
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    group.add_argument("--no-cache", action="store_true", help="neither read nor write the disk cache")


def add_sweeping(parser: argparse.ArgumentParser) -> None:
    """All that says how a study's kernels are read and run."""
    for add in (add_reading, add_compiler, add_policies, add_shipped, add_model, add_workers):
        add(parser)


def add_verifying(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--against", type=Path, metavar="IN", help="the MIR before insertion, whose waits must hold"
    )
    parser.add_argument(
        "--without-rule",
        action="append",
        default=[],
        metavar="RULE",
        help="drop one of the verifier's assumptions; `waitlab policies` lists them",
    )
    parser.add_argument("--format", choices=("text", "json"), default="text")


def check_writable(path: Path | None) -> None:
    if path and (path.is_dir() or not path.parent.is_dir()):
        raise WaitlabError(f"cannot write {path}: {'it is a folder' if path.is_dir() else 'no such folder'}")


def output_file(out: Path | None) -> Path | None:
    """None for standard output."""
    return None if str(out) == "-" else out


def emit(text: str | bytes, out: Path | None) -> None:
    """Write a result to `out`, whole or not at all, or to standard output."""
    if file := output_file(out):
        formats.write_atomically(file, text)
    elif isinstance(text, str):
        sys.stdout.write(text)
    else:
        sys.stdout.buffer.write(text)


def exit_status(errors: Collection[InputError], result: str) -> int:
    """For a command that went on without the files that it could not read."""
    if errors:
        note(f"error: the {result} lacks what is in {len({error.file for error in errors})} of the files")
    return BAD_INPUT if errors else 0
