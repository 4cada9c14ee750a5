"""The report command."""

import argparse
from itertools import chain, count
from pathlib import Path

from polyergm import Model, Release
from polyergm.cli.inputs import read_input
from polyergm.cli.output import print_result
from polyergm.cli.shared_options import add_input_argument
from polyergm.io.streams import check_writable
from polyergm.reports.api import build_report

_MAX_STEM_LENGTH = 50


def add_options(parser: argparse.ArgumentParser) -> None:
    add_input_argument(parser)
    parser.add_argument(
        "-o", "--output", "--out", metavar="FILE", help="the page (default: NAME-report.html)"
    )
    parser.add_argument("--title", help="the page's heading (default: the file's name)")
    parser.add_argument(
        "--samples", type=int, metavar="N", help="the number of draws for each exact test"
    )
    parser.add_argument("--seed", type=int, help="makes the page reproducible")


def run_command(options: argparse.Namespace, model: Model | None) -> int:
    output_path = options.output or _choose_output_path(options.files[0])
    check_writable(output_path)
    data = read_input(options, model, allow_release=True)
    report = build_report(
        Release.load(data) if isinstance(data, Path) else data,
        model,
        ["standard input" if name == "-" else Path(name).name for name in options.files],
        title=options.title,
        samples=options.samples,
        rng=options.seed,
        directed=options.directed,
    )
    print_result(report.save(output_path), options.json)
    return 0


def _choose_output_path(source: str) -> Path:
    """Return a path in the working directory that is named after `source` and is not in use."""
    stem = Path(Path(source).name.removesuffix(".gz")).stem[:_MAX_STEM_LENGTH].strip("*-")
    prefix = f"{stem}-report" if stem else "report"
    suffixes = chain([""], (f"-{number}" for number in count(2)))
    paths = (Path(f"{prefix}{suffix}.html") for suffix in suffixes)
    return next(path for path in paths if not path.exists(follow_symlinks=False))
