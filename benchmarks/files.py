"""From a large edge table to the beta verdict, each contender as a whole process.

The tables are made in a temporary directory, which needs about 3 GB. Arguments pick cases by name.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np

MEMORY_LIMIT = 2 * 10**9
NETWORKX = """import sys, networkx
with open(sys.argv[1], "rb") as file:
    next(file)
    networkx.read_edgelist(file, delimiter=",", data=False)
"""
PANDAS = "import sys, pandas; pandas.read_csv(sys.argv[1]).drop_duplicates()"


def write_ties(path, rows, nodes, seed, columns="source, target"):
    """Heavy-tailed ties between shuffled nodes, with the loops and repeats that chance gives."""
    rng, names = np.random.default_rng(seed), np.random.default_rng(0).permutation(nodes)
    ends = names[(nodes * rng.random((2, rows)) ** 3).astype(int)]
    table = {"source": ends.min(axis=0), "target": ends.max(axis=0)}
    duckdb.register("ties", table)
    duckdb.sql(f"COPY (SELECT {columns} FROM ties) TO '{path}'")


def run_python(*arguments, cap=None):
    """Seconds, and the peak of resident memory in MB."""

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))

    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        preexec_fn=limit_memory if cap else None,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed.")
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def time_check(path, **options):
    return run_python("-m", "polyergm", "check", path, "--model", "beta", **options)


def write_in_subprocess(*arguments):
    """In a process of its own, since a child's peak memory starts from its parent's."""
    run_python("-c", f"import runpy; runpy.run_path({__file__!r})['write_ties'](*{arguments!r})")
    return arguments[0]


def compare_csv_readers(directory, work, columns, peers):
    path = write_in_subprocess(str(directory / "edges.csv"), 10**7, 10**6, 101, columns)
    polyergm_seconds = statistics.median(time_check(path)[0] for _ in range(5))
    for peer, script, repeats in peers:
        peer_seconds = statistics.median(run_python("-c", script, path)[0] for _ in range(repeats))
        times = f"{peer_seconds:.3g} s | {polyergm_seconds:.3g} s"
        print(f"| {work} | {peer} | {times} | {peer_seconds / polyergm_seconds:.1f}x |", flush=True)


def time_numbered(directory):
    peers = [("networkx", NETWORKX, 1), ("pandas", PANDAS, 5)]
    compare_csv_readers(directory, "1e7 edges, numbered nodes", "source, target", peers)


def time_weighted(directory):
    columns = "source, target, round(random(), 2) + 1 AS weight"
    compare_csv_readers(directory, "1e7 edges with weights", columns, [("pandas", PANDAS, 3)])


def time_named(directory):
    columns = "'user' || source AS source, 'user' || target AS target"
    compare_csv_readers(directory, "1e7 edges, named nodes", columns, [("pandas", PANDAS, 3)])


def time_parquet(directory):
    (directory / "parts").mkdir()
    for k in range(10):
        write_in_subprocess(str(directory / "parts" / f"part-{k}.parquet"), 10**7, 10**7, k)
    seconds, peak = time_check(directory / "parts", cap=MEMORY_LIMIT)
    print(f"\n1e8 edges in Parquet, under a cap of 2 GB: {seconds:.1f} s, {peak:,.0f} MB resident.")


if __name__ == "__main__":
    print("| work | peer | peer's time | polyergm | ratio |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as name:
        for case in (time_numbered, time_weighted, time_named, time_parquet):
            if not sys.argv[1:] or case.__name__.removeprefix("time_") in sys.argv[1:]:
                case(Path(name))
