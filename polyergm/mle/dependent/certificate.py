"""The certificate of a verdict for a model with dependent ties, and its verification."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from math import inf
from typing import Any

import numpy as np

from polyergm.mle.certificate import Certificate
from polyergm.mle.dependent.point_location import PolytopeApproximation, compute_mean_statistic
from polyergm.mle.dependent.witness_pool import WitnessPool
from polyergm.mle.dependent.witness_proof import (
    LocationResult,
    ProofMethod,
    TargetPoint,
    classify_point,
)
from polyergm.mle.dependent.witnesses import simplify_edges
from polyergm.models.binding.dependent_bound_model import DependentBoundModel
from polyergm.models.sufficient_statistic import load_statistic
from polyergm.utils.arrays import Array

_PROOF_DESCRIPTIONS = {
    "enumeration": "all graphs were enumerated",
    "closed form": "exact, from the Turán graphs",
    "witnesses": "exact, from witness graphs and inequalities that every graph obeys",
}


@dataclass(frozen=True, eq=False, repr=False)
class DependentCertificate(Certificate):
    """The `Certificate` of a model with dependent ties.

    Attributes
    ----------
    proof : {"closed form", "enumeration", "witnesses"}
        The source of the polytope: the Turán graphs, all graphs, or witness graphs together with
        inequalities that every graph satisfies.
    witnesses : sequence of ndarray
        The witness graphs, each as node indices of shape (2, n_edges). The statistic is a convex
        combination of theirs, except for a first one that lies off the face if that is proper.

    Examples
    --------
    >>> import polyergm as pe
    >>> verdict = pe.diagnose({"n": 100, "edges": 400, "triangles": 0}, pe.EdgeTriangle())
    >>> verdict.certificate.proof, verdict.certificate.verify()
    ('closed form', True)
    """

    proof: ProofMethod = field(kw_only=True)
    witnesses: Sequence[Array] = field(kw_only=True)
    # The observed networks, from which the relaxations start.
    _observed_graphs: Sequence[Array] = field(default=(), kw_only=True)

    @property
    def exact(self) -> bool:
        if self.proof == "enumeration":
            return self.location == "outside"
        return self.location != "undecided"

    def summary(self) -> str:
        return "none" if self.location == "undecided" else _PROOF_DESCRIPTIONS[self.proof]

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "proof": self.proof, "witnesses": self._serialize_witnesses()}

    def _serialize_witnesses(self) -> list[dict[str, Any]]:
        """List each witness's edges, or the pairs in which it differs from the first if fewer."""
        node_count = max(len(self.statistic.node_set), 1)
        edge_keys = [edges[0] * node_count + edges[1] for edges in self.witnesses]
        graphs = []
        for index, keys in enumerate(edge_keys):
            toggled_keys = np.setxor1d(keys, edge_keys[0], assume_unique=True)
            is_shorter = index > 0 and len(toggled_keys) < len(keys)
            pairs = np.column_stack(np.divmod(toggled_keys if is_shorter else keys, node_count))
            graphs.append({"toggled" if is_shorter else "edges": pairs.tolist()})
        return graphs

    def _verify_claims(self) -> bool:
        if self.location == "undecided":
            return False
        bound_model, statistic = load_statistic(self.statistic, self.model)
        assert isinstance(bound_model, DependentBoundModel)
        approximation = PolytopeApproximation(bound_model)
        target = compute_mean_statistic(statistic)
        blocks = [np.array(self.direction[name], object) for name in bound_model.blocks]
        claimed_direction = np.hstack(blocks).tolist()
        return any(
            (result.location, result.proof) == (self.location, self.proof)
            and list(result.direction) == claimed_direction
            and result.bound * statistic.network_count == self.bound
            and self._matches_fixed_count(approximation, target, result)
            for result in self._iter_proven_locations(approximation, target)
        )

    def _matches_fixed_count(
        self, approximation: PolytopeApproximation, target: TargetPoint, result: LocationResult
    ) -> bool:
        # The count is read from the certificate's own witnesses, in their order.
        if result.witnesses:
            witnesses = self._simplify_witnesses(approximation.bound_model)
            result = replace(result, witnesses=list(islice(witnesses, 2)))
        return approximation.count_fixed_dyads(target, result, self._observed_graphs) == self.fixed

    def _simplify_witnesses(self, bound_model: DependentBoundModel) -> Iterator[Array]:
        for edges in self.witnesses:
            yield simplify_edges(bound_model.node_count, np.abs(edges), bound_model.is_directed)

    def _iter_proven_locations(
        self, approximation: PolytopeApproximation, target: TargetPoint
    ) -> Iterator[LocationResult]:
        """Locate `target` again from the witnesses, with each stage of the valid inequalities."""
        if approximation.exact_hull is not None:
            yield approximation.locate_point(target)
            return
        bound_model, relaxations = approximation.bound_model, approximation.relaxations
        pool = WitnessPool(bound_model, max_edge_count=inf)
        pool.add_graphs(self._simplify_witnesses(bound_model))
        equations = relaxations.find_equations(pool.statistics)
        for inequalities in relaxations.iter_active_inequalities(target, self._observed_graphs):
            yield classify_point(target, equations, inequalities, pool)[0]
