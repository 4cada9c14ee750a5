"""A two-mode network: women and the events that they attended.

Data: Davis, Gardner and Gardner (1941), from networkx.
"""

import networkx as nx

import polyergm as pe

fit = pe.fit(nx.davis_southern_women_graph(), pe.Bipartite())
print(fit.summary())
print(f"\nP(Evelyn Jefferson attends E8) = {fit.probability('Evelyn Jefferson', 'E8'):.2f}")
