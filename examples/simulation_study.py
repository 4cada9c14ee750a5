"""A simulation study: how often does the MLE of the β model exist?

Each graph has independent ties. A node with no ties is enough to put it on the boundary, so the
share rises where the mean degree passes log n. A Dask client can stand in for the pool.
"""

from concurrent.futures import ProcessPoolExecutor
from operator import attrgetter

import numpy as np

import polyergm as pe

SIZES, MEAN_DEGREES, DRAWS = (10, 20, 50, 100), (2, 3, 4, 6, 8), 200


def estimate_existence_rate(n, mean_degree, rng, executor):
    log_odds = np.log(mean_degree / (n - 1 - mean_degree))
    graphs = pe.simulate(pe.Beta(), {"degree": log_odds / 2}, DRAWS, nodes=n, rng=rng)
    exists = pe.diagnose_each(graphs, pe.Beta(), extract=attrgetter("exists"), executor=executor)
    return np.mean(exists)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    print(f"The share of {DRAWS} graphs that have an MLE, by mean degree:")
    print("nodes", *(f"{degree:5}" for degree in MEAN_DEGREES))
    with ProcessPoolExecutor() as pool:
        for n in SIZES:
            rates = [estimate_existence_rate(n, degree, rng, pool) for degree in MEAN_DEGREES]
            print(f"{n:5}", *(f"{share:5.0%}" for share in rates))
