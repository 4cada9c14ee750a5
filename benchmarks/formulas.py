"""Verdicts for statnet formulas: beside ergmx's fit, and as the network grows. Prints Markdown.

With the argument `scale`, only the growth is measured. Otherwise the arguments are a JSON list of
objects with `network` and `formula`, and a directory with the networks that ergmx does not bundle.
"""

import json
import multiprocessing
import resource
import sys
import time
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
from networks import draw_heavy_tailed_ties
from timing import time_fastest_run

import polyergm as pe

PEER_TIMEOUT_SECONDS = 4
SCALE_FORMULA = "edges + nodematch('group') + gwdegree(0.5, fixed=TRUE) + gwesp(0.5, fixed=TRUE)"


def load_graph(name, directory):
    import ergmx.datasets

    if name in ergmx.datasets.names():
        return ergmx.datasets.load(name)
    paths = directory / f"{name}.directed.csv", directory / f"{name}.nodes.csv"
    return pe.read(paths[0], nodes=paths[1], directed=True).to_networkx()


def fit_with_peer(graph, formula, connection):
    import ergmx

    options = {"bipartite": "type"} if "b1" in formula else {}
    connection.send(None)
    start, outcome = time.perf_counter(), "fails"
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        outcome = "fits" if ergmx.ergm(graph, formula, seed=1, **options).converged else "fails"
    connection.send((time.perf_counter() - start, outcome))


def time_peer(graph, formula):
    """Return the time of ergmx's fit and its outcome, or the timeout."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.Process(target=fit_with_peer, args=(graph, formula, sender))
    process.start()
    receiver.recv()
    is_finished = receiver.poll(PEER_TIMEOUT_SECONDS)
    result = receiver.recv() if is_finished else (PEER_TIMEOUT_SECONDS, "stopped")
    process.kill()
    return result


def print_peer_comparison(cases, directory):
    print("| network | formula | verdict | ergmx | polyergm | ratio |\n" + "| --- " * 6 + "|")
    for case in cases:
        graph, formula = load_graph(case["network"], directory), case["formula"]
        location = pe.diagnose(graph, formula).location
        seconds = time_fastest_run(lambda g=graph, f=formula: pe.diagnose(g, f), budget=0.3)
        peer_seconds, outcome = time_peer(graph, formula)
        cells = [case["network"], f"`{formula}`", location]
        cells += [f"{peer_seconds:.3g} s, {outcome}", f"{seconds:.3g} s"]
        print("|", " | ".join(cells), f"| {peer_seconds / seconds:.1f}x |", flush=True)


def print_growth():
    print("| nodes | verdict | CPU time | peak memory |\n" + "| --- " * 4 + "|")
    for node_count in (10_000, 100_000):
        ties = draw_heavy_tailed_ties(node_count, "undirected", seed=101)
        groups = np.random.default_rng(101).integers(6, size=node_count)
        network = pe.read(ties, nodes=range(node_count), attributes={"group": groups})
        times = []
        for _ in range(3):
            start = time.process_time()
            verdict = pe.diagnose(network, SCALE_FORMULA)
            times.append(time.process_time() - start)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"| {node_count:,} | {verdict.location} | {min(times):.3g} s | {megabytes:.0f} MB |")


if __name__ == "__main__":
    warnings.simplefilter("ignore", pe.DataNotice)
    if sys.argv[1:] == ["scale"]:
        print_growth()
    else:
        print_peer_comparison(json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2]))
