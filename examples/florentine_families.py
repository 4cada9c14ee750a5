"""One isolate is enough to lose the MLE. The extended fit keeps everything else.

Data: Breiger and Pattison (1986), from networkx, which leaves out the unmarried Pucci.
"""

import networkx as nx

import polyergm as pe

marriages = nx.florentine_families_graph()
marriages.add_node("Pucci")

try:
    pe.fit(marriages)
except pe.MLEDoesNotExist as refusal:
    print(refusal)
    print("Certificate verified:", refusal.verdict.certificate.verify())

fit = pe.fit(marriages, extended=True)
print(fit.to_frame().sort_values("estimate").round(2).to_string(index=False))
print(f"P(Medici-Strozzi) = {fit.probability('Medici', 'Strozzi'):.2f}")
