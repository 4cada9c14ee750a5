"""Is liking returned? The three p1 models on one directed network.

Data: Sampson (1968); see data/README.md.
"""

from pathlib import Path

import polyergm as pe

monks = pe.read(Path(__file__).parent / "data" / "sampson.csv", directed=True)

for reciprocity in ("zero", "constant", "dyadic"):
    fit = pe.fit(monks, pe.P1(reciprocity), extended=True)
    print(f"{reciprocity:9} {fit.verdict.location:9} AIC {fit.aic:.1f}")

fit = pe.fit(monks, pe.P1())
low, high = fit.conf_int()["mutual"]
print(f"\nReciprocity is {fit.params['mutual']:.2f}, 95% interval {low:.2f} to {high:.2f}.\n")
print(pe.diagnose(monks, pe.P1("dyadic")).summary())
