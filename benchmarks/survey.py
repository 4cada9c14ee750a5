"""Every operation for every model, on many shapes and kinds of input. Prints Markdown tables.

A tiny case has 30 ties. The others start at 1,000, and grow tenfold until a run is long enough to
judge. A cell has the last size, its CPU time and peak memory, and the time's growth from a tenth of
that size. Bold marks what grew much faster than its input, was stopped, or crashed.
"""

import argparse
import contextlib
import itertools
import json
import multiprocessing
import os
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

# Idle threads of linear algebra spin, and that would count as CPU time. Set before NumPy loads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from isolated import measure_in_child
from subjects import INPUTS, MODELS, SHAPES, PublicSubject, Subject
from tqdm import tqdm
from workloads import OPERATIONS, is_applicable, prepare_workload

TINY_TIE_COUNT = 30
MAX_GROWTH_FACTOR = 20
COSTLY = ("private-fit", "exact_test", "report")
DEPENDENT = ("edge-triangle", "gwesp")
PUBLIC_MODELS = {
    "undirected": "beta",
    "directed": "p1",
    "bipartite": "bipartite",
    "hyper": "general",
}


class Case(NamedTuple):
    """`shape` is a shape's name, or a public network's path."""

    operation: str
    model: str
    shape: str | Path
    input_type: str


def build_parser():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    choices = {
        "operation": OPERATIONS,
        "model": MODELS,
        "shape": [*SHAPES, "public"],
        "input": INPUTS,
    }
    for name, names in choices.items():
        add(f"--{name}", nargs="+", choices=names, metavar="NAME", help=", ".join(names))
    add(
        "--public",
        type=Path,
        default=os.environ.get("PUBLIC_NETWORKS"),
        help="a directory of files such as NAME.directed.csv ($PUBLIC_NETWORKS)",
    )
    add("--enough", type=float, default=0.05, help="seconds that end a case's growth (0.05)")
    add("--max-ties", type=float, default=1e6, help="the largest number of ties (1e6)")
    add("--limit", type=int, default=5, help="CPU seconds before a run is stopped (5)")
    add("--jobs", type=int, default=2, help="cases at a time (2)")
    add("--log", type=Path, help="add every run to this file, as a line of JSON")
    return parser


def is_default_case(case, options):
    """Unless the filters name them, the costly corners of the whole product are thinned out."""
    usual = case.model in PUBLIC_MODELS.values()
    if not options.input and case.input_type != "network" and case.shape != "real-valued":
        is_selected = {"command": case.model == "beta" or case.operation == "diagnose"}.get(
            case.input_type, usual and case.operation in ("read", "fit")
        )
        return is_selected and case.shape == "sparse"
    if options.shape or case.shape == "sparse":
        return True
    if case.model in DEPENDENT:
        return case.operation in ("diagnose", "polytope", "project")
    return case.operation not in COSTLY or (usual and case.shape in ("dense", "nested", "hub"))


def iter_cases(options):
    operations, models = options.operation or OPERATIONS, options.model or MODELS
    shapes = options.shape or [*SHAPES, "public"]
    for model, shape, input_type, operation in itertools.product(
        models, shapes, options.input or INPUTS, operations
    ):
        case = Case(operation, model, shape, input_type)
        if shape != "public" and is_applicable(*case) and is_default_case(case, options):
            yield case
    if options.public and "public" in shapes and not options.input:
        for path, operation in itertools.product(
            sorted(options.public.resolve().iterdir()), operations
        ):
            if (model := PUBLIC_MODELS.get([*path.name.split("."), ""][1])) in models and (
                options.operation or operation not in COSTLY or path.stat().st_size < 10_000
            ):
                yield Case(operation, model, path, "network")


def warm_up(cases):
    """Import and compile in this process, so that no child has to. Faults show up in the runs."""
    for operation, model in dict.fromkeys(
        case[:2] for case in cases if case.input_type != "command"
    ):
        if operation in COSTLY and model not in (cases[0].model, "p1", "general", "loglinear"):
            continue
        trials = [("sparse", 300)] if model not in DEPENDENT else [("dense", 25)]
        if operation == "project":
            trials += [
                ("sparse", TINY_TIE_COUNT),
                ("nested", TINY_TIE_COUNT),
                ("dense", 2500),
                ("dense", 5000),
            ]
        for shape, size in trials * is_applicable(operation, model, "sparse", "network"):
            with contextlib.suppress(Exception):
                prepare_workload(operation, Subject(model, shape, size), "network")()


def run_growing_sizes(group, options):
    """For each case of one model and shape, its runs by size."""
    model, shape = group[0].model, group[0].shape
    public = isinstance(shape, Path)
    sizes = [TINY_TIE_COUNT] * (shape == "sparse") + [
        10**k for k in range(3, 10) if 10**k <= options.max_ties
    ]
    runs, growing = {case: {} for case in group}, group
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        for size in [0] if public else sizes:
            subject = PublicSubject(model, shape) if public else Subject(model, shape, size)
            for case in growing:
                if case.input_type == "network":
                    subject.network  # noqa: B018 (read once, for all the children)
                work = partial(prepare_workload, case.operation, subject, case.input_type)
                runs[case][size] = measurement = measure_in_child(work, options.limit)
                if options.log:
                    line = {**case._asdict(), "size": size, **asdict(measurement)}
                    with options.log.open("a") as log:
                        print(json.dumps(line, default=str), file=log)
            if not (growing := [case for case in growing if should_continue(runs[case], options)]):
                break
    return runs


def should_continue(runs, options):
    """Return whether to try a larger size: until two are done, then while runs stay cheap."""
    completed = [run for size, run in runs.items() if size > TINY_TIE_COUNT]
    if not completed or completed[-1].outcome != "ok":
        return not completed
    if len(completed) == 1:
        return completed[0].spent < options.limit / 5
    return completed[-1].spent - completed[0].spent < options.enough


def describe_fault(runs):
    """Return a description of what is wrong with a case, or None."""
    for size, run in runs.items():
        if run.outcome in ("stopped", "crashed"):
            return f"{run.outcome}{f' at {size:,} ties' if size else ''}: {run.remark}"
    completed = [run for size, run in runs.items() if size > TINY_TIE_COUNT and run.outcome == "ok"]
    for small, large in itertools.pairwise(completed):
        if large.seconds > max(MAX_GROWTH_FACTOR * small.seconds, 0.2):
            return f"time grew from {_format_time(small)} to {_format_time(large)}"
        if large.megabytes > max(MAX_GROWTH_FACTOR * small.megabytes, 100):
            return f"memory grew from {small.megabytes:.0f} to {large.megabytes:.0f} MB"
    return None


def _format_time(run):
    return f"{run.seconds:.1f} s" if run.seconds >= 1 else f"{run.seconds * 1e3:.3g} ms"


def format_cell(runs):
    *earlier, (size, last) = runs.items()
    text = last.outcome
    if last.outcome == "ok":
        text = f"{_format_time(last)}, {last.megabytes:.0f} MB"
        if earlier and earlier[-1][0] > TINY_TIE_COUNT:
            text += f", ×{last.seconds / earlier[-1][1].seconds:.0f}"
        text += f", {last.remark}" * bool(last.remark)
    if size > TINY_TIE_COUNT:
        text = f"1e{len(str(size)) - 1}: {text}"
    return f"**{text}**" if describe_fault(runs) else text


def print_table(corner, cells):
    """`cells` are keyed by row and column."""
    if not cells:
        return
    rows, columns = (list(dict.fromkeys(key[k] for key in cells)) for k in (0, 1))
    lines = [[corner, *columns], ["---"] * (len(columns) + 1)]
    lines += [[row, *(cells.get((row, column), "") for column in columns)] for row in rows]
    print(*("| " + " | ".join(line) + " |" for line in lines), "", sep="\n")


def print_tables(results):
    by_operation, by_input_type, public = {operation: {} for operation in OPERATIONS}, {}, {}
    for case, runs in results.items():
        if isinstance(case.shape, Path):
            public[f"{case.shape.name.partition('.')[0]}, {case.model}", case.operation] = (
                format_cell(runs)
            )
        elif case.input_type == "network" or case.shape == "real-valued":
            if TINY_TIE_COUNT in runs:
                by_operation[case.operation][case.model, "tiny"] = format_cell(
                    {TINY_TIE_COUNT: runs[TINY_TIE_COUNT]}
                )
            by_operation[case.operation][case.model, case.shape] = format_cell(runs)
        else:
            table = by_input_type.setdefault(case.operation, {})
            table[
                case.input_type if case.shape == "sparse" else f"{case.input_type}, {case.shape}",
                case.model,
            ] = format_cell(runs)
    for operation, cells in by_operation.items():
        print_table(operation, cells)
        print_table(f"{operation}, by input", by_input_type.get(operation))
    print_table("public network", public)
    for case, runs in results.items():
        if fault := describe_fault(runs):
            print(
                f"- {', '.join(Path(field).name for field in case)}: {fault.splitlines()[0][:200]}"
            )
    spent = sum(run.spent for runs in results.values() for run in runs.values())
    print(f"\n{len(results):,} cases, in {spent:,.0f} CPU seconds.")


def main():
    options = build_parser().parse_args()
    options.log = options.log and options.log.resolve()
    warnings.simplefilter("ignore")
    cases = list(iter_cases(options))
    if not cases:
        sys.exit("No case fits these filters.")
    warm_up(cases)
    groups = [list(group) for _, group in itertools.groupby(cases, lambda case: case[1:3])]
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as pool:
        completed = tqdm(
            pool.map(partial(run_growing_sizes, options=options), groups),
            total=len(groups),
            disable=None,
        )
        print_tables({case: runs for group in completed for case, runs in group.items()})


if __name__ == "__main__":
    main()
