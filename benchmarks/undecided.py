"""The rate of undecided verdicts, for random formulas on the public networks in a directory."""

import argparse
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import polyergm as pe

MAX_LEVEL_COUNT = 12
MAX_TIE_COUNT = 25_000
# Each formula takes at most one term from each group, so its terms are not near-duplicates.
TERM_GROUPS = {
    "undirected": [
        ["gwdegree({decay}, fixed=TRUE)", "degree(0:2)", "degree(1)", "kstar(2)", "kstar(2:3)"],
        ["isolates", "concurrent", "altkstar(2, fixed=TRUE)", "degrange(from=4)"],
        ["gwesp({decay}, fixed=TRUE)", "triangle", "esp(0:1)", "transitiveties"],
        ["gwdsp({decay}, fixed=TRUE)", "gwnsp({decay}, fixed=TRUE)", "dsp(1)", "cycle(4)"],
    ],
    "directed": [
        ["mutual", "asymmetric"],
        ["gwidegree({decay}, fixed=TRUE)", "idegree(0:1)", "istar(2)"],
        ["gwodegree({decay}, fixed=TRUE)", "odegree(0:1)", "ostar(2)", "isolates"],
        [
            "gwesp({decay}, fixed=TRUE, type='{path}')",
            "ttriple + ctriple",
            "transitiveties + cyclicalties",
            "triangle",
            "triadcensus(c(8, 9, 15))",
        ],
        ["gwdsp({decay}, fixed=TRUE, type='{path}')", "twopath"],
    ],
    "bipartite": [
        ["gwb1degree({decay}, fixed=TRUE)", "b1star(2)", "b1degree(0:1)", "b1concurrent"],
        ["gwb2degree({decay}, fixed=TRUE)", "b2star(2:3)", "b2degree(1)", "b2concurrent"],
        ["gwb1dsp({decay}, fixed=TRUE)", "gwb2dsp({decay}, fixed=TRUE)", "cycle(4)"],
    ],
}
FACTOR_TERMS = ["nodematch({0!r})", "nodematch({0!r}, diff=TRUE)", "nodefactor({0!r})"]
COVARIATE_TERMS = ["nodecov({0!r})", "absdiff({0!r})"]


def read_networks(directory):
    networks = {}
    for kind in TERM_GROUPS:
        for path in sorted(directory.glob(f"*.{kind}.csv*")):
            name = path.name.partition(".")[0]
            node_path = directory / f"{name}.nodes.csv"
            network = pe.read(
                path,
                nodes=node_path if node_path.exists() else None,
                directed=kind == "directed",
                bipartite=kind == "bipartite" or None,
            )
            if network.tie_count <= MAX_TIE_COUNT:
                networks[name] = network
    return networks


def draw_formula(network, rng):
    groups = TERM_GROUPS[network.kind]
    chosen_groups = rng.choice(len(groups), rng.integers(1, 4), replace=False)
    terms = [str(rng.choice(groups[index])) for index in sorted(chosen_groups)]
    decay, path = rng.choice([0.1, 0.25, 0.5, 1]), rng.choice(["OTP", "ITP", "RTP", "OSP", "ISP"])
    terms = [term.format(decay=decay, path=path) for term in terms]
    for name, values in network.attributes.items():
        if name not in ("id", "label", "side") and rng.random() < 0.4:
            is_factor = len(set(values)) <= MAX_LEVEL_COUNT
            terms.append(rng.choice(FACTOR_TERMS if is_factor else COVARIATE_TERMS).format(name))
    return " + ".join(["edges", *terms])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="has NAME.KIND.csv and NAME.nodes.csv")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=1000)
    options = parser.parse_args()
    warnings.simplefilter("ignore", pe.DataNotice)
    networks = read_networks(options.directory)
    outcomes, times = Counter(), []
    for seed in range(options.first_seed, options.first_seed + options.count):
        rng = np.random.default_rng(seed)
        name = rng.choice(list(networks))
        formula = draw_formula(networks[name], rng)
        start = time.process_time()
        verdict = pe.diagnose(networks[name], formula)
        times.append(time.process_time() - start)
        lacks_face = verdict.location == "boundary" and verdict.face is None
        outcome = "boundary, with no face" if lacks_face else verdict.location
        outcomes[outcome] += 1
        if lacks_face or verdict.exists is None or times[-1] > 1:
            print(f"{seed}: {outcome} in {times[-1]:.1f} s: {name}: {formula}", flush=True)
    print(f"{len(networks)} networks: {dict(outcomes)}")
    print(f"CPU time: median {np.median(times):.3f} s, maximum {max(times):.1f} s")
