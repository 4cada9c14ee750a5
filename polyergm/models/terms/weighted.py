"""The bound terms that a formula's degree, shared-partner and triad terms expand to."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from polyergm.models.adjacency import PathType, Relation
from polyergm.models.graph_batch import PairSelection
from polyergm.models.terms.base import TermContext
from polyergm.models.terms.count_weights import BinomialWeights, CountWeights, RangeIndicator
from polyergm.models.terms.dependent import (
    ChangeKind,
    DegreeTerm,
    DependentTerm,
    SharedPartnerTerm,
    Subgraph,
    TriadTerm,
)
from polyergm.utils.arrays import Array

TRIANGLE_WEIGHTS = BinomialWeights(1, divisor=3)
# The block that R prints as "triangle" is called "triangles".
_BLOCK_NAMES = {"triangle": "triangles"}


@dataclass(frozen=True, eq=False)
class TitledTerm(DependentTerm):
    """A bound term whose `title` is the name that R gives its coefficient."""

    title: str

    @property
    def display_name(self) -> str:
        return self.title

    @property
    def block_name(self) -> str:
        return _BLOCK_NAMES.get(self.title, self.title)

    @property
    def coefficient_name(self) -> str:
        return self.title


@dataclass(frozen=True, eq=False)
class _WeightedTerm(TitledTerm):
    """A bound term that sums `weights` over the nodes, or the pairs of nodes, in `mask`."""

    weights: CountWeights
    _: KW_ONLY
    mask: Array | None = None

    @property
    def denominator(self) -> int:
        return self.weights.denominator

    @property
    def node_mask(self) -> Array | None:
        return self.mask

    @property
    def is_monotone(self) -> bool:
        return self.weights.is_monotone

    def is_weight_resolved(self, count: int) -> bool:
        return self.weights.is_resolved(count)


@dataclass(frozen=True, eq=False)
class WeightedDegrees(_WeightedTerm, DegreeTerm):
    """The sum over nodes of the weight of their degree in `degree_relation`."""

    degree_relation: Relation = Relation.ANY

    @property
    def relation(self) -> Relation:
        return self.degree_relation

    @property
    def subgraph(self) -> Subgraph | None:
        is_two_star = self.change_kind is not None and self.weights == BinomialWeights(2)
        return Subgraph.TWO_STAR if is_two_star else None

    @property
    def counts_by_degree(self) -> bool:
        return isinstance(self.weights, RangeIndicator) and self.weights.start > 0

    def compute_degree_weight(self, degree: int) -> int:
        return self.weights.compute_weight(degree)


@dataclass(frozen=True, eq=False)
class WeightedPartners(_WeightedTerm, SharedPartnerTerm):
    """The sum over the selected `pairs` of the weight of their number of shared partners."""

    pairs: PairSelection = PairSelection.EDGES
    paths: PathType = PathType.UTP

    @property
    def pair_selection(self) -> PairSelection:
        return self.pairs

    @property
    def path_type(self) -> PathType:
        return self.paths

    @property
    def is_monotone(self) -> bool:
        return self.weights.is_monotone and self.pairs is not PairSelection.NON_EDGES

    @property
    def subgraph(self) -> Subgraph | None:
        is_triangle = super().change_kind is not None and self.weights == TRIANGLE_WEIGHTS
        return Subgraph.TRIANGLE if is_triangle else None

    @property
    def change_kind(self) -> ChangeKind | None:
        return ChangeKind.TRIANGLES if self.subgraph is Subgraph.TRIANGLE else super().change_kind

    def compute_partner_weight(self, partner_count: int) -> int:
        return self.weights.compute_weight(partner_count)


@dataclass(frozen=True, eq=False)
class WeightedTriads(TitledTerm, TriadTerm):
    """The sum over triads of the weight of their class."""

    class_weights: tuple[int, ...]
    is_subgraph_count: bool = False

    @property
    def triad_weights(self) -> Sequence[int]:
        return self.class_weights

    @property
    def is_monotone(self) -> bool:
        return self.is_subgraph_count


def build_mode_mask(context: TermContext, mode: int | None) -> Array | None:
    """Return a mask of the nodes in `mode`, or None if `mode` is None."""
    if mode is None:
        return None
    mask = np.zeros(len(context.nodes), bool)
    mask[context.nodes.get_mode_slice(mode)] = True
    return mask
