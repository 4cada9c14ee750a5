"""The β model's releases of public networks: existence, error and coverage. Prints a table.

Arguments are undirected edge lists. NAME.nodes.csv beside NAME.undirected.csv adds its isolates.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from scipy.stats import gmean

import polyergm as pe

EPSILONS = (0.25, 1)


def add_noise(degrees, epsilon, rng):
    first, second = rng.geometric(1 - np.exp(-epsilon / 2), (2, len(degrees)))
    return degrees + first - second


def project_karwa_slavkovic(noisy):
    """Their L1 projection: Havel and Hakimi's construction, which takes what it can."""
    residuals, degrees = np.clip(noisy, 0, None), np.zeros(len(noisy), int)
    order = np.argsort(-residuals, kind="stable")
    while len(order := order[residuals[order] > 0]):
        node, partners = order[0], order[1 : residuals[order[0]] + 1]
        degrees[node], residuals[node] = degrees[node] + len(partners), 0
        degrees[partners] += 1
        residuals[partners] -= 1
        order = order[np.argsort(-residuals[order], kind="stable")]
    return degrees


def measure_accuracy(network, epsilon, rng):
    """Coverage is of the parameters that drew the network, which are the real one's finite ones."""
    true, model = pe.statistic(network)["degree"], pe.fit(network, extended=True)
    finite, rows = np.isfinite(model.params["degree"]), []
    for _ in range(int(np.clip(20_000 // len(true), 3, 60))):
        noisy = add_noise(true, epsilon, rng)
        release, baseline = (
            pe.Release.from_noisy(noisy, pe.Beta(), epsilon),
            project_karwa_slavkovic(noisy),
        )
        estimates = baseline, release.denoised["degree"], release.fit().expected["degree"]
        exists = [pe.diagnose(estimate).exists for estimate in estimates[:2]]
        drawn = add_noise(pe.statistic(model.sample(rng=rng)[0])["degree"], epsilon, rng)
        lower, upper = pe.Release.from_noisy(drawn, pe.Beta(), epsilon).fit().conf_int()["degree"].T
        covered = ((lower <= model.params["degree"]) & (model.params["degree"] <= upper))[finite]
        rows.append(
            [*exists, covered.mean(), *(((estimate - true) ** 2).mean() for estimate in estimates)]
        )
    *rates, baseline, denoised, fitted = np.mean(rows, axis=0)
    return [*rates, baseline / denoised, baseline / fitted]


def main():
    warnings.simplefilter("ignore")
    print("| network | ε | their MLE exists | ours does | coverage | denoised | fit's degrees |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    line = "| {} | {} | {:.0%} | {:.0%} | {:.1%} | {:.2f}x | {:.2f}x |"
    for epsilon in EPSILONS:
        rng, rows = np.random.default_rng(101), []
        for path in map(Path, sys.argv[1:]):
            name = path.name.partition(".")[0]
            nodes = path.with_name(f"{name}.nodes.csv")
            rows.append(
                measure_accuracy(
                    pe.read(path, nodes=nodes if nodes.exists() else None), epsilon, rng
                )
            )
            print(line.format(name, epsilon, *rows[-1]), flush=True)
        rows = np.array(rows)
        print(line.format("mean", epsilon, *rows[:, :3].mean(axis=0), *gmean(rows[:, 3:])))


if __name__ == "__main__":
    main()
