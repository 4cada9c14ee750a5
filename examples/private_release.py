"""From a confidential edge list to a published file, and from that file alone to an analysis.

Zachary's karate club stands in for the confidential data.
"""

import tempfile
from pathlib import Path

import networkx as nx

import polyergm as pe

with tempfile.TemporaryDirectory() as directory:
    confidential, public = Path(directory, "ties.csv"), Path(directory, "release.json")
    nx.write_edgelist(nx.karate_club_graph(), confidential, delimiter=",", data=False)

    # The steward chooses epsilon on made-up degrees, and then spends it once.
    print(pe.preview_release([2, 3, 3, 4, 6, 12] * 6, pe.Beta(), [0.5, 1, 2]).summary())
    members = range(34)
    # The first row, 0,1, could be a header, and a release never guesses.
    pe.release(confidential, pe.Beta(), epsilon=1.0, nodes=members, header=False).save(public)
    confidential.unlink()

    # The analyst has only the published file.
    release = pe.Release.load(public)

fit = release.fit()
lower, upper = fit.conf_int()["degree"][33]
print(f"The officer's parameter is {fit.params['degree'][33]:.2f} ({lower:.2f} to {upper:.2f}).")
print("Ties in synthetic networks:", [len(network.edges) for network in release.synthetic(5)])
