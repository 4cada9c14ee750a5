"""The polytope command."""

import argparse
import json
import re
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from polyergm import Beta, Bipartite, InputError, Model, Polytope
from polyergm.cli.output import replace_arguments_with_flags
from polyergm.cli.shared_options import get_file_options
from polyergm.io.api import load_data
from polyergm.models.sufficient_statistic import build_read_options
from polyergm.polytopes.polytope import SUMMARY_PARTS

_NUMBER = re.compile(r"[-+]?\d{1,300}(?:\.\d{1,300}|/[1-9]\d{0,300})?")
_SIZE = re.compile(r"(\d{1,12})(?:\s*[x×,]\s*(\d{1,12}))?", re.IGNORECASE)
_PART_HELP = {
    "vertices": "list the vertices",
    "facets": "list the facets, one of each symmetry class",
    "f_vector": "count the faces of each dimension",
    "census": "count the realizable points, and the networks that have an MLE",
    "normal_fan": "for a polygon, list the limits of the model as its parameters diverge",
}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "size", nargs="?", metavar="N", help="the number of nodes, or ROWSxCOLUMNS for two modes"
    )
    parser.add_argument("-n", "--n", metavar="N", help="the same as the positional N")
    for part in SUMMARY_PARTS:
        flag = f"--{part.replace('_', '-')}"
        parser.add_argument(flag, action="store_true", help=_PART_HELP[part])
    parser.add_argument(
        "--locate",
        metavar="POINT|FILE",
        help="locate a point such as 1,2,2,1, or a file's statistic",
    )
    parser.add_argument("--ine", metavar="FILE", help="write the facets in cdd's format")
    parser.add_argument("--ext", metavar="FILE", help="write the vertices in cdd's format")
    parser.add_argument("--quiet", action="store_true", help="show no progress")


def run_command(options: argparse.Namespace, model: Model | None) -> int:
    nodes = _parse_nodes(options)
    polytope = Polytope(
        model or (Bipartite() if isinstance(nodes, tuple) else Beta()),
        nodes,
        attributes=options.attributes,
        directed=options.directed,
        progress=not options.quiet,
    )
    parts: list[str] | None = [part for part in SUMMARY_PARTS if getattr(options, part)]
    if not (parts or options.locate or options.ine or options.ext):
        parts = None
    placement = polytope.locate(_read_point(options, polytope.model)) if options.locate else None
    if options.json:
        location = {"locate": placement.to_dict()} if placement else {}
        text = json.dumps(polytope.to_dict(parts) | location, allow_nan=False)
    else:
        text = polytope.summary(parts) + (f"\n{placement.summary()}" if placement else "")
    _write_cdd_files(polytope, options.ine, options.ext)
    print(replace_arguments_with_flags(text))
    return 0


def _write_cdd_files(polytope: Polytope, ine_path: str | None, ext_path: str | None) -> None:
    """Write the requested files, or neither if one of them cannot be computed."""
    if ine_path and ext_path:
        polytope.to_ext()
    if ine_path:
        polytope.to_ine(ine_path)
    if ext_path:
        polytope.to_ext(ext_path)


def _parse_nodes(options: argparse.Namespace) -> Any:
    """Return a node count, a (rows, columns) pair, a node file's path, or None."""
    values = [value for value in (options.size, options.n, options.nodes) if value is not None]
    if len(values) > 1 or not (values or options.attributes or options.design):
        raise InputError("Give the nodes once: as their number, or with --nodes FILE.")
    if not values or (options.nodes and Path(options.nodes).exists()):
        return options.nodes
    match = _SIZE.fullmatch(values[0])
    if match:
        return int(match[1]) if match[2] is None else (int(match[1]), int(match[2]))
    if options.nodes:
        return options.nodes
    raise InputError(f"N must be a number of nodes, or ROWSxCOLUMNS, got {values[0]!r}.")


def _read_point(options: argparse.Namespace, model: Model) -> Any:
    """Return the coordinates of --locate, or its file, which is read if options describe it."""
    cells = re.split(r"\s*[,;]\s*|\s+", options.locate.strip(" ()[]"))
    if all(map(_NUMBER.fullmatch, cells)):
        return list(map(Fraction, cells))
    path, file_options = Path(options.locate), get_file_options(options)
    if all(value is None for value in file_options.values()):
        return path
    read_options = build_read_options(model, None, options.directed)
    return load_data(path, replace(read_options, **file_options))
