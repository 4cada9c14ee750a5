"""Write tests/releases/legacy/: release files of polyergm 0.2.0, and what it reported for each.

Run it with polyergm 0.2.0 installed. Existing files are never replaced.
"""

import json
import sys
from pathlib import Path

import numpy as np

import polyergm as pe

# The probability of any noise is below 1e-1000, so each file holds the true statistic.
EPSILON = 1e9
NODES = ["g", "c", "a", "f", "b", "h", "e", "d"]
GROUPS = ["x", "y", "z", "x", "y", "z", "x", "y"]
ATTRIBUTES = {
    "group": GROUPS,
    "grade": [7, 2, 9, 9, 7, 2, 2, 7],
    "flag": [0, 1, 1, 0, 1, 0, 0, 1],
    "answer": ["yes", "N/A", "?", "yes", "no", "?", "N/A", "no"],
    "y": GROUPS[::-1],
}
FORMULAS = {
    "undirected": {
        "base-with-levels": "edges + nodefactor('group', base=2, levels=c(1, 2))",
        "positional-base-with-levels": "edges + nodefactor('group', 3, 'z')",
        "zero-base-with-levels": "nodefactor('group', base=0, levels=2)",
        "base-with-levels2": "edges + nodemix('group', base=c(2, 3), levels2=1)",
        "base-with-nodes": "edges + sociality(base=2:6, nodes=c(1, 2))",
        "nodemix-zero-base": "nodemix('group', base=0)",
        "nodemix-positional-zero-base": "nodemix('group', c(0, 0), levels=c(3, 1))",
        "text-in-levels2": "edges + nodemix('group', levels2=c('y.z', 'x.x'))",
        "mixed-levels2": "edges + nodemix('group', levels=c('z', 1), levels2=c(3, 'z.x'))",
        "unordered-node-indices": "edges + sociality(nodes=c(5, 2, 3))",
        "unordered-node-labels": "edges + sociality(nodes=c('a', 'd', 'g'))",
        "mixed-nodes": "edges + sociality(nodes=c('b', 2))",
        "mixed-levels": "edges + nodematch('group', diff=TRUE, levels=c('z', 1))",
        "nested-identity": "y ~ edges + nodefactor(~grade, levels=c(I(7), I(2)))",
        "identity-with-index": "edges + nodefactor('grade', levels=c(I(9), 1))",
        "level-named-as-attribute": "edges + nodefactor('group', levels='y')",
        "missing-marker-levels": "edges + nodefactor('answer')",
        "rounded-power": "edges + absdiff('flag', pow=0.3333333)",
        "unchanged": "edges+nodefactor( group, base=2 ) + nodemix('flag', levels2=3 )",
    },
    "directed": {
        "sender-base-with-nodes": "edges + sender(2:7, 3) + receiver(nodes=c(4, 1))",
        "mutual-mixed-levels": "edges + mutual(by='group', levels=c(3, 'x'))",
        "directed-text-in-levels2": "edges + nodemix('group', levels2='z.x')",
    },
    "bipartite": {
        "two-mode-levels": "nodemix('grade', levels=c(3, 1), levels2=TRUE)",
        "two-mode-levels-and-cells": "edges + nodemix('group', levels=-2, levels2='x.z')",
    },
    "dependent": {"gwesp-without-fixed": "edges + gwesp(0)"},
}


def create_release(kind, formula):
    node_count = 6 if kind == "dependent" else len(NODES)
    nodes = NODES[:node_count]
    matrix = np.random.default_rng(1).random((node_count, node_count)) < 0.55
    np.fill_diagonal(matrix, False)
    if kind == "bipartite":
        nodes = {"rows": NODES[:3], "columns": NODES[3:]}
        matrix = matrix[:3, 3:]
    elif kind != "directed":
        matrix = np.triu(matrix) | np.triu(matrix).T
    return pe.release(
        matrix.astype(int),
        pe.ERGM(formula),
        EPSILON,
        nodes=nodes,
        attributes={name: values[:node_count] for name, values in ATTRIBUTES.items()},
        directed=None if kind == "bipartite" else kind == "directed",
    )


def main(output_directory):
    assert pe.__version__ == "0.2.0"
    for kind, formulas in FORMULAS.items():
        for name, formula in formulas.items():
            path = output_directory / f"{name}.json"
            if path.exists():
                continue
            release = create_release(kind, formula)
            release.save(path)
            report = {
                "noisy": release.noisy.to_dict(),
                "denoised": release.denoised.to_dict(),
                "params": {
                    block: np.ravel(values).tolist()
                    for block, values in release.fit(extended=True).params.items()
                },
            }
            path.with_suffix(".expected").write_text(json.dumps(report) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
