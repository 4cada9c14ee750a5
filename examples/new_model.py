"""A new model in one file: a β model in which each node has two degrees.

One counts its ties within its own group and the other its ties beyond it, so that a node can be
popular at home and unknown elsewhere. With two groups, this is the null model that keeps every
node's number of ties to each group.
"""

from dataclasses import dataclass

import numpy as np

import polyergm as pe
from polyergm.models.custom import PairModel


@dataclass(frozen=True)
class InsideOutside(PairModel):
    """A tie has log-odds inside[i] + inside[j] within a group, and else outside[i] + outside[j]."""

    group: str

    name = "inside-outside"
    kind = "undirected"

    def terms(self, make):
        return [
            make.degree("inside", self.group, np.equal),
            make.degree("outside", self.group, np.not_equal),
        ]


if __name__ == "__main__":
    # A made-up network of three teams.
    team = np.arange(36) // 12
    ties = np.triu(
        np.random.default_rng(1).random((36, 36)) < np.where(team[:, None] == team, 0.5, 0.1), 1
    )
    network = pe.read(ties | ties.T, attributes={"team": team})
    model = InsideOutside("team")

    print(pe.diagnose(network, model).summary())
    fit = pe.fit(network, model, extended=True)
    print(fit.to_frame().set_index(["node", "block"]).loc[[0, 1], ["estimate", "stderr"]])
    print(f"AIC {fit.aic:.1f}, beside {pe.fit(network, pe.Beta()).aic:.1f} for the β model.")
    print("A draw from the fit:", fit.sample(rng=0)[0])
