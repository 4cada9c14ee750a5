"""The project command."""

import argparse
import json

from polyergm import Model, project
from polyergm.cli.inputs import read_input
from polyergm.cli.output import print_result
from polyergm.cli.shared_options import add_input_argument
from polyergm.io.streams import open_atomic


def add_options(parser: argparse.ArgumentParser) -> None:
    add_input_argument(parser)
    parser.add_argument(
        "--norm", type=str.lower, choices=["l1", "l2"], default="l1", help="(default: l1)"
    )
    parser.add_argument("--interior", action="store_true", help="find a point whose MLE exists")
    parser.add_argument(
        "--continuous", action="store_true", help="find the nearest point of the polytope instead"
    )
    parser.add_argument(
        "--network", metavar="FILE", help="write a network that has the statistic, as JSON"
    )


def run_command(options: argparse.Namespace, model: Model | None) -> int:
    projection = project(
        read_input(options, model),
        model,
        norm=options.norm,
        interior=options.interior,
        continuous=options.continuous,
        directed=options.directed,
    )
    if options.network:
        text = json.dumps(projection.network().to_dict())
        with open_atomic(options.network) as file:
            file.write(text + "\n")
    print_result(projection, options.json)
    return 0
