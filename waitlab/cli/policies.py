"""waitlab policies"""

import argparse
import textwrap

from waitlab.analysis import resolve_policy
from waitlab.cli import options
from waitlab.engine import Pipeline, Policy
from waitlab.engine.policy import summary_of
from waitlab.policies import BUILTIN, baseline_for
from waitlab.verifier import RULES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="only these; path.py:Name is one of your own"
    )
    options.add_baseline(parser)


def run(args: argparse.Namespace) -> int:
    baseline = baseline_for(args.llvm)
    if not args.names:
        print(
            *(textwrap.fill(line, 100, subsequent_indent="    ") for line in repr(baseline).split("\n")),
            "",
            sep="\n",
        )
    for name in args.names or BUILTIN:
        print(_describe(resolve_policy(name), baseline), end="\n\n")
    if not args.names:
        print("Assumptions of the verifier, for --without-rule")
        for rule in RULES.values():
            print(f"    {rule.name}\n{_wrapped(rule.help, 8)}")
            print(_wrapped(f"Source: {rule.source}", 8))
    return 0


def _describe(policy: type[Policy], baseline: Pipeline) -> str:
    summary = summary_of(policy)
    lines = [f"{policy.name} ({'on' if policy in baseline else 'off'} by default)", _wrapped(summary, 4)]
    for each in policy.parameters().values():
        value = baseline.values().get(f"{policy.name}.{each.name}", each.default)
        default = "unlimited" if value is None else str(value)
        default = default.lower() if each.kind is bool else default
        lines.append(f"    {policy.name}.{each.name} = {default}  ({each.accepts})")
        lines.append(_wrapped(each.help, 8))
    return "\n".join(filter(None, lines))


def _wrapped(text: str, indent: int) -> str:
    return textwrap.fill(text, 100, initial_indent=" " * indent, subsequent_indent=" " * indent)
