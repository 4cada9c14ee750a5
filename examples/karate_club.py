"""A network whose MLE exists: fit the β model, then ask what the degrees do not explain.

Data: Zachary (1977), from networkx.
"""

import networkx as nx
import numpy as np

import polyergm as pe

club = nx.Graph(nx.karate_club_graph().edges())  # the ties, without their weights
fit = pe.fit(club, pe.Beta())
print(fit.verdict.summary())
print(fit.summary())

simulated = [nx.average_clustering(draw.to_networkx()) for draw in fit.sample(200, rng=0)]
low, high = np.quantile(simulated, [0.025, 0.975])
print(
    f"\nClustering is {nx.average_clustering(club):.2f}; the model gives {low:.2f} to {high:.2f}."
)
