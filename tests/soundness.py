"""Compare polyergm with independent oracles on random cases. A family and a seed fix a case.

The exit status is 1 if there is a disagreement. An error other than a refusal counts as one.
"""

import argparse
import sys
import time
import traceback
import warnings
from collections import Counter
from fnmatch import filter as filter_names
from zlib import crc32

import numpy as np
from oracles.assertions import Undecided
from oracles.soundness_cases import FAMILIES

import polyergm as pe

COLUMNS = ("cases", "undecided", "disagreements", "seconds")


def check_family(family, seed):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", pe.DataNotice)
        FAMILIES[family](np.random.default_rng([crc32(family.encode()), seed]))


def run_case(family, seed, counts, show_undecided, in_full):
    start = time.process_time()
    try:
        check_family(family, seed)
    except Exception as error:
        is_undecided = isinstance(error, Undecided | pe.ConvergenceError | pe.LimitError)
        counts["undecided" if is_undecided else "disagreements"] += 1
        if show_undecided or not is_undecided:
            last = traceback.extract_tb(error.__traceback__)[-1]
            print(f"python tests/soundness.py {family} --seeds {seed}")
            print(f"  # {last.name}: {last.line} {error!r:.200}", flush=True)
        if in_full:
            traced = traceback.TracebackException.from_exception(error, capture_locals=True)
            print(*traced.format())
    counts.update(cases=1, seconds=time.process_time() - start)


def iter_cases(counts_by_family, seeds, minutes):
    """Each seed in each family; or, for some minutes, the family that has had the least time."""
    if minutes is None:
        yield from ((family, seed) for seed in seeds for family in counts_by_family)
        return
    deadline = time.monotonic() + 60 * minutes
    while time.monotonic() < deadline:
        family = min(counts_by_family, key=lambda name: counts_by_family[name]["seconds"])
        yield family, seeds[0] + counts_by_family[family]["cases"]


def print_report(counts_by_family):
    for index, title in enumerate(["question", "model"]):
        rows = {}
        for family, counts in counts_by_family.items():
            rows.setdefault(family.split("/")[index], Counter()).update(counts)
        rows["all"] = sum(counts_by_family.values(), Counter())
        print(f"\n| {title} | {' | '.join(COLUMNS)} |\n|{' --- |' * (len(COLUMNS) + 1)}")
        for name, counts in rows.items():
            print(f"| {name} | {' | '.join(f'{counts[column]:,.0f}' for column in COLUMNS)} |")


def parse_seed_range(text):
    first, _, stop = text.partition(":")
    return range(int(first), int(stop or int(first) + 1))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="?", default="*", help="a pattern, such as '*/beta'")
    parser.add_argument("--seeds", type=parse_seed_range, default="0:20", help="FIRST:STOP, or one")
    parser.add_argument("--minutes", type=float, help="go on from the first seed for this long")
    parser.add_argument("--undecided", action="store_true", help="list those cases too")
    options = parser.parse_args(arguments)
    counts_by_family = {family: Counter() for family in filter_names(FAMILIES, options.families)}
    if not (counts_by_family and options.seeds):
        parser.error(f"That leaves no case. The families are {', '.join(FAMILIES)}.")
    one_case = len(counts_by_family) == len(options.seeds) == 1 and options.minutes is None
    try:
        for family, seed in iter_cases(counts_by_family, options.seeds, options.minutes):
            run_case(family, seed, counts_by_family[family], options.undecided, in_full=one_case)
    finally:
        print_report(counts_by_family)
    return int(any(counts["disagreements"] for counts in counts_by_family.values()))


if __name__ == "__main__":
    sys.exit(main())
