"""Formulas with a continuous covariate, whose dyads are streamed. Prints a Markdown table.

The arguments are a number of nodes, 5,000 by default, and then the names of the cases to run.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import polyergm as pe

SEED = 101
MEAN_DEGREE = 10
# Each case has a formula, a kind of network, and the fraction of arcs that are reciprocated.
CASES = {
    "nodecov": ("edges + mutual + nodecov('x')", "directed", 0.2),
    "absdiff": ("edges + mutual + absdiff('x')", "directed", 0.2),
    "nodeicov": ("edges + mutual + nodeicov('x')", "directed", 0.2),
    "boundary": ("edges + mutual + absdiff('x')", "directed", 0),
    "undirected": ("edges + nodecov('x') + absdiff('x')", "undirected", 0),
    "two-mode": ("edges + absdiff('x')", "bipartite", 0),
}


def draw_input(node_count, kind, reciprocity):
    """Return ties that are likelier between similar values, and the options to read them with."""
    rng = np.random.default_rng(SEED)
    values = rng.normal(size=node_count)
    pairs = np.unique(np.sort(rng.integers(node_count, size=(MEAN_DEGREE * node_count, 2))), axis=0)
    distances = np.abs(values[pairs[:, 0]] - values[pairs[:, 1]])
    ties = pairs[(distances > 0) & (rng.random(len(pairs)) < np.exp(-distances))]
    options = {"nodes": range(node_count), "attributes": {"x": values}}
    if kind == "directed":
        ties = rng.permuted(ties, axis=1)
        ties = np.vstack([ties, ties[rng.random(len(ties)) < reciprocity, ::-1]])
        options["directed"] = True
    elif kind == "bipartite":
        half = node_count // 2
        ties = ties[(ties[:, 0] < half) & (ties[:, 1] >= half)]
        options["nodes"] = {"rows": range(half), "columns": range(half, node_count)}
    return ties, options


def measure_case(node_count, formula, kind, reciprocity):
    """Return the table's cells for one case. The times are CPU seconds."""
    ties, options = draw_input(node_count, kind, reciprocity)
    times = [time.process_time()]
    fit = pe.fit(ties, pe.ERGM(formula), extended=True, **options)
    dict(fit.params), dict(fit.stderr)
    times.append(time.process_time())
    assert fit.verdict.certificate.verify()
    times.append(time.process_time())
    fit.sample(10, rng=SEED)
    times.append(time.process_time())
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    durations = (f"{seconds:.1f} s" for seconds in np.diff(times))
    return [f"`{formula}`, {kind}", fit.verdict.location, *durations, f"{megabytes:.0f} MB"]


def print_table(node_count, case_names):
    print(f"| {node_count:,} nodes | verdict | fit | verification | 10 samples | peak memory |")
    print("| --- | --- | --- | --- | --- | --- |")
    # A process for each case makes the peak memory that case's own.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as executor:
        for name in case_names:
            cells = executor.submit(measure_case, node_count, *CASES[name]).result()
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    print_table(int(sys.argv[1]) if sys.argv[1:] else 5_000, sys.argv[2:] or CASES)
