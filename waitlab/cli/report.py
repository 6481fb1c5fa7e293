"""waitlab report"""

import argparse
from pathlib import Path

from waitlab import formats
from waitlab.cli import layout, note, options
from waitlab.errors import WaitlabError
from waitlab.policies import DsRelax
from waitlab.report import folder, standard
from waitlab.report.tables import FORMATS
from waitlab.report.tables.latex import check_width
from waitlab.study.kernels.corpus import from_paths
from waitlab.study.running.grid import make_grid
from waitlab.study.running.results import Study
from waitlab.study.running.scheduler import RunOptions
from waitlab.words import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Without --policy or --set, the candidate is the baseline plus ds_relax."
    options.add_corpus(parser)
    parser.add_argument(
        "-o", dest="out", type=Path, required=True, metavar="DIR", help="the folder to write to"
    )
    parser.add_argument(
        "--measured", type=Path, metavar="CSV", help="kernel timings to set beside the model's"
    )
    parser.add_argument(
        "--measured-base",
        type=Path,
        metavar="CSV",
        help="rocprofv3's timings of the baseline, in a run of its own",
    )
    parser.add_argument(
        "--format",
        action="append",
        choices=list(FORMATS),
        help=f"of the tables; may be repeated (default: {', '.join(folder.usual_formats())})",
    )
    layout.add_paper_options(parser)
    options.add_sweeping(parser)


def run(args: argparse.Namespace) -> int:
    out: Path = args.out
    check_width(args.tex_width)
    if args.measured_base and not args.measured:
        raise WaitlabError("--measured-base needs --measured, the timings of the candidate")
    for path in (*out.parents, out, *(out / name for name in folder.FOLDERS)):
        if path.exists() and not path.is_dir():
            raise WaitlabError(f"cannot write a report to {out}: {path} is not a folder")
    baseline, candidate = options.pipelines(args)
    if not (args.policy or args.set or DsRelax in candidate):
        candidate += DsRelax
    grid = make_grid(baseline, candidate, [], shipped=args.baseline == "shipped", profile=options.model(args))
    corpus = from_paths(args.paths, options.read_options(args))
    run_options = RunOptions(args.jobs, args.scheduler, not args.no_cache)
    study = Study.run(corpus, grid, run_options)

    sections = []
    for section in standard.sections(study, measured=args.measured, measured_base=args.measured_base):
        note(f"done: {section.title.lower()}")
        sections.append(section)
    # Nothing is written until all is known, so a failure leaves an earlier report as it was.
    files = folder.files(study, sections, args.tex_width, args.anonymous, args.format)
    replaced = [name for name, content in files.items() if _holds_other_than(out / name, content)]
    for name, content in files.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        formats.write_atomically(out / name, content)
    print(out / folder.PAGE)

    if replaced:
        note(f"replaced {counted(len(replaced), 'file')} with other content, such as {replaced[0]}")
    present = {f"{name}/{path.name}" for name in folder.FOLDERS for path in (out / name).iterdir()}
    if others := sorted(present - set(files)):
        note(f"warning: {len(others)} files in {out}, such as {others[0]}, are not part of this report")
    if study.points["unsafe"].any():
        note("warning: a kernel has a hazard that its baseline lacks")
    return options.exit_status(study.errors, "report")


def _holds_other_than(path: Path, content: str | bytes) -> bool:
    data = content if isinstance(content, bytes) else content.encode(errors="backslashreplace")
    return path.is_file() and path.read_bytes() != data
