"""Fetch the pinned packages, survey them, and write data/survey. A package that is done is not run again."""

import argparse
import hashlib
import json
import operator
import shutil
import subprocess
import sys
import tomllib
from dataclasses import asdict, dataclass, replace
from functools import reduce
from pathlib import Path

from survey_build import flag_gems, iree

import waitlab as wl
from waitlab import bundled
from waitlab.study.running import identity
from waitlab.study.survey.results import Survey

PACKAGES = Path(__file__).with_name("survey_build") / "packages.toml"


@dataclass(frozen=True)
class Package:
    """An entry of packages.toml, which describes the fields."""

    name: str
    version: str
    file: str
    sha256: str
    targets: dict[str, float]
    detailed: float = 0.1
    library: str = ""
    compiler: str = ""
    family: str = ""


def read_packages() -> list[Package]:
    return [Package(name, **entry) for name, entry in tomllib.loads(PACKAGES.read_text("utf-8")).items()]


def fetch(package: Package, build: Path, python: str) -> Path:
    path = build / package.file
    if not path.exists():
        if path.suffix == ".deb":
            subprocess.run(
                ["apt-get", "download", f"{package.name}={package.version}"], cwd=build, check=True
            )
        else:
            platforms = (f"--platform={each}" for each in path.stem.rpartition("-")[2].split("."))
            pip = [
                python,
                "-m",
                "pip",
                "download",
                "--no-deps",
                "--only-binary=:all:",
                "--python-version=3.12",
            ]
            subprocess.run(
                [*pip, *platforms, f"--dest={build}", f"{package.name}=={package.version}"], check=True
            )
    with path.open("rb") as stream:
        if hashlib.file_digest(stream, "sha256").hexdigest() != package.sha256:
            raise wl.WaitlabError(f"{path} does not have its pinned hash; delete it to fetch it again")
    return path


def kernels_of(package: Package, build: Path, python: str) -> tuple[Path, list[str]]:
    """Where the package's code is, and what its compiler refused."""
    path, folder = fetch(package, build, python), build / package.name
    if package.library:
        subprocess.run(["dpkg-deb", "--extract", path, folder], check=True)
        return folder / package.library, []
    if not package.compiler:
        return path, []
    refused = build / f"{package.name}-{package.version}-refused.txt"  # written when all is compiled
    if not refused.exists():
        shutil.rmtree(folder, ignore_errors=True)
        if package.compiler == "iree":
            names = iree.compile_all(path, list(package.targets), folder)
        else:
            names = flag_gems.compile_all(path, list(package.targets), folder, python)
        refused.write_text("\n".join(names))
    return folder, refused.read_text().split()


def survey_of(package: Package, build: Path, python: str, jobs: int | None) -> Survey:
    source, refused = kernels_of(package, build, python)
    parts = []
    for target, share in package.targets.items():
        corpus = wl.load(source).filter(target=target) if package.compiler else wl.load(source, mcpu=target)
        parts.append(wl.survey(corpus, share=share, detailed=package.detailed, jobs=jobs))
    found = reduce(operator.add, parts)
    files = found.kernels["file"].str.removeprefix(f"{source if package.compiler else source.parent}/")
    kernels = found.kernels.assign(package=package.name, file=files)
    if package.family:
        kernels["family"] = f"{package.name}::" + files.str.extract(package.family)[0]
    about = asdict(package) | {"not_compiled": refused, "waitlab_code": identity.code_digest()[:12]}
    return replace(found, kernels=kernels, packages={package.name: about})


def resumed(package: Package, build: Path, python: str, jobs: int | None) -> Survey:
    key = hashlib.sha256(json.dumps([asdict(package), identity.code_digest()]).encode()).hexdigest()
    folder = build / "done" / f"{package.name}-{key[:12]}"
    if not (folder / "survey.json").exists():
        survey_of(package, build, python, jobs).save(folder)
    found = wl.open_survey(folder)
    print(f"{package.name}: {found.size}", file=sys.stderr)
    return found


def main() -> None:
    packages = {package.name: package for package in read_packages()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--package", action="append", choices=packages, help="only run this one, for a later call; repeats"
    )
    parser.add_argument("--build", type=Path, default=Path("build/survey"), help="default: build/survey")
    parser.add_argument("--python", default=sys.executable, help="an interpreter with pip and triton==3.9.0")
    parser.add_argument("--jobs", type=int, help="processes; default: one a core")
    parser.add_argument("-o", "--output", type=Path, default=bundled.SURVEY, help="default: data/survey")
    options = parser.parse_args()
    build = options.build.resolve()
    build.mkdir(parents=True, exist_ok=True)
    found = [
        resumed(packages[name], build, options.python, options.jobs) for name in options.package or packages
    ]
    if not options.package:
        print(f"Saved {reduce(operator.add, found).save(options.output)}")


if __name__ == "__main__":
    try:
        main()
    except (wl.WaitlabError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
