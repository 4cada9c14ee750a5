"""Timing, and the table of times beside a peer's."""

import contextlib
import io
import logging
import statistics
import sys
import time
import warnings

SEEDS = (101, 102, 103)


def time_fastest_run(work, budget=2.0):
    times = []
    while sum(times) < budget and len(times) < 30:
        start = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()):
            work()
        times.append(time.perf_counter() - start)
    return min(times)


def print_comparison(cases):
    """Print a row for each case, whose function maps a seed to the peer's time and ours.

    Command-line arguments select cases by name, such as `beta` for `time_beta`.
    """
    warnings.simplefilter("ignore")
    logging.disable()
    print("| work | peer | peer's time | polyergm | ratio (range) | target |")
    print("| --- | --- | --- | --- | --- | --- |")
    for measure, work, peer, target in cases:
        if sys.argv[1:] and measure.__name__.removeprefix("time_") not in sys.argv[1:]:
            continue
        runs = [measure(seed) for seed in SEEDS]
        ratios = [peer_seconds / polyergm_seconds for peer_seconds, polyergm_seconds in runs]
        peer_seconds, polyergm_seconds = (
            statistics.median(times) for times in zip(*runs, strict=True)
        )
        ratio = f"{statistics.median(ratios):.1f}x ({min(ratios):.1f}–{max(ratios):.1f})"
        times = f"{peer_seconds:.3g} s | {polyergm_seconds:.3g} s"
        print(f"| {work} | {peer} | {times} | {ratio} | {target}x |", flush=True)
