"""waitlab calibrate"""

import argparse
from pathlib import Path

from waitlab import timing
from waitlab.analysis.calibration import calibrate
from waitlab.cli.trace import add_reading


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders", nargs="+", type=Path, metavar="DIR", help="ui_output_* folders, or parents"
    )
    add_reading(parser)
    parser.add_argument(
        "--profile", choices=timing.PROFILES, default=timing.DEFAULT_PROFILE, help="the profile to start from"
    )
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="FILE", help="the profile to write")


def run(args: argparse.Namespace) -> int:
    calibration = calibrate(args.folders, args.mcpu, args.profile, mattr=args.mattr, engines=args.engines)
    print(calibration)
    calibration.save(args.out)
    print(f"Wrote {args.out}; give it as --profile.")
    return 0
