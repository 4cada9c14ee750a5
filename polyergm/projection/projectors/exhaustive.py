"""Exact projection by enumeration of all realizable points."""

from abc import ABC, abstractmethod
from functools import cached_property, partial
from math import log10

import numpy as np

from polyergm.data.network import Network
from polyergm.errors import LimitError
from polyergm.mle.dependent.enumeration import enumerate_graphs
from polyergm.models.binding.bound_model import BoundModel, IndependentBoundModel
from polyergm.models.binding.dependent_bound_model import DependentBoundModel
from polyergm.models.binding.partition import NodePartition
from polyergm.models.point_set import RationalPointSet
from polyergm.polytopes.backends.base import PolytopeBackend
from polyergm.polytopes.backends.degree_sequences import DegreePartitionBackend
from polyergm.polytopes.backends.independent import IndependentBackend
from polyergm.polytopes.minkowski_sum import MinkowskiSum, iter_unit_classes
from polyergm.polytopes.polytope import select_backend_class
from polyergm.polytopes.size_estimate import SizeEstimate
from polyergm.polytopes.sumset import SumsetEnumerator
from polyergm.projection.constructions.networks import (
    build_edges_from_degrees,
    build_network,
    build_network_from_states,
)
from polyergm.projection.objective import (
    ProjectionSolution,
    ProjectionTarget,
    build_no_interior_error,
)
from polyergm.utils.arrays import Array
from polyergm.utils.progress import ProgressBar

_MAX_POINTS = 1_100_000
_MAX_UNITS = 500
_MAX_PARTIAL_SUMS = 40_000_000
_MAX_PARTITION_NODES = 10
_INITIAL_BATCH_SIZE = 32
_BATCH_GROWTH_FACTOR = 4
# A float cost within these tolerances of the minimum is compared again exactly.
_RELATIVE_TOLERANCE = 1e-9
_ABSOLUTE_TOLERANCE = 1e-28
# What is known of a point's location.
_BOUNDARY, _UNKNOWN, _INTERIOR = range(3)


class ExhaustiveProjector(ABC):
    """Projection onto a list of all realizable `points`.

    The constructor of a subclass raises LimitError if there are too many.
    """

    def __init__(self, bound_model: BoundModel, points: RationalPointSet) -> None:
        self.bound_model = bound_model
        self.points = points

    @abstractmethod
    def _build_network(self, point_index: int) -> Network:
        """Return a network whose statistic is the point."""

    @cached_property
    def _polytope_backend(self) -> PolytopeBackend:
        """The polytope in whose interior the MLE exists."""
        return select_backend_class(self.bound_model)(self.bound_model, ProgressBar(False))

    @cached_property
    def _locations(self) -> Array:
        """What is known of each point. Most have an entry at a bound, so are on the boundary."""
        values = self.points.numerators
        lower, upper = values.min(axis=0), values.max(axis=0)
        is_strict = ((lower < values) & (values < upper)) | (lower == upper)
        return np.where(is_strict.all(axis=1), _UNKNOWN, _BOUNDARY)

    def _estimate_costs(self, target: ProjectionTarget, indices: Array) -> tuple[Array, Array]:
        """Return the points' scaled costs in floats, and a mask of those that may be minimal."""
        residuals = np.abs(self.points.float_values[indices] - target.float_values)
        costs = ((residuals / max(residuals.max(initial=0), 1)) ** target.norm_order).sum(axis=1)
        return costs, costs <= costs.min() * (1 + _RELATIVE_TOLERANCE) + _ABSOLUTE_TOLERANCE

    def _find_interior_candidates(self, target: ProjectionTarget) -> Array:
        """Return the indices of the interior points whose cost may be minimal.

        Points are located in order of cost, in batches of increasing size.
        """
        locations = self._locations
        batch_size = _INITIAL_BATCH_SIZE
        while len(indices := np.flatnonzero(locations != _BOUNDARY)):
            costs, is_candidate = self._estimate_costs(target, indices)
            if (locations[indices[is_candidate]] == _INTERIOR).all():
                return indices[is_candidate]
            is_unknown = locations[indices] == _UNKNOWN
            batch = indices[is_unknown][costs[is_unknown].argsort(kind="stable")[:batch_size]]
            is_interior = self._polytope_backend.compute_interior_mask(self.points.take_rows(batch))
            locations[batch] = np.where(is_interior, _INTERIOR, _BOUNDARY)
            batch_size *= _BATCH_GROWTH_FACTOR
        raise build_no_interior_error()

    def find_nearest(self, target: ProjectionTarget, interior: bool) -> ProjectionSolution:
        """Return the nearest realizable point, or the nearest interior one."""
        if interior:
            candidates = self._find_interior_candidates(target)
        else:
            _, is_candidate = self._estimate_costs(target, np.arange(len(self.points)))
            candidates = np.flatnonzero(is_candidate)
        residuals = target.compute_residuals(self.points.take_rows(candidates).to_exact_array())
        exact_costs = (abs(residuals.astype(object)) ** target.norm_order).sum(axis=1)
        index = int(candidates[exact_costs.argmin()])
        point = self.points.take_rows([index]).to_exact_array()[0]
        return ProjectionSolution(
            point, target.compute_cost(point), partial(self._build_network, index), "enumeration"
        )


class GraphEnumerationProjector(ExhaustiveProjector):
    """For a formula with dependent ties: the statistics of all graphs."""

    def __init__(self, bound_model: DependentBoundModel) -> None:
        self._graphs = enumerate_graphs(bound_model)
        super().__init__(bound_model, self._graphs.statistics)

    def _build_network(self, point_index: int) -> Network:
        ties = self._graphs.draw_graphs(point_index, 1, np.random.default_rng(0))
        return build_network(self.bound_model, ties)


class PartitionEnumerationProjector(ExhaustiveProjector):
    """For the degree partition model: all graphical partitions."""

    def __init__(self, bound_model: IndependentBoundModel) -> None:
        SizeEstimate.from_count(len(bound_model.nodes)).check_limit("nodes", _MAX_PARTITION_NODES)
        backend = DegreePartitionBackend(bound_model, ProgressBar(False))
        super().__init__(bound_model, backend.realizable_points)

    @cached_property
    def _polytope_backend(self) -> PolytopeBackend:
        # The MLE is the β model's, so equal degrees do not put a partition on the boundary.
        return IndependentBackend(self.bound_model, ProgressBar(False))

    def _build_network(self, point_index: int) -> Network:
        edges = build_edges_from_degrees(self.points.numerators[point_index])
        return build_network(self.bound_model, [edges])


class SumsetProjector(ExhaustiveProjector):
    """For independent units: all sums of one state vector from each unit."""

    def __init__(self, bound_model: IndependentBoundModel) -> None:
        if bound_model.unit_count > _MAX_UNITS:
            network_count = SizeEstimate(bound_model.observation_count * log10(2), "")
            raise LimitError(f"There are {network_count} networks.")
        partition = NodePartition.from_singletons(bound_model)
        self._units = list(iter_unit_classes(partition))
        summands = MinkowskiSum.from_vectors(
            partition, [(unit.vectors, 1, 1) for unit in self._units]
        )
        max_points = min(_MAX_POINTS, _MAX_PARTIAL_SUMS // max(bound_model.unit_count, 1))
        coordinates = range(summands.state_vectors.coordinate_count)
        self._sumset = SumsetEnumerator(summands, coordinates, max_points)
        self._partial_sums = list(self._sumset.iter_partial_sums())
        super().__init__(bound_model, self._sumset.decode_points(self._partial_sums[-1][0]))

    def _build_network(self, point_index: int) -> Network:
        state_indices = self._sumset.backtrack_states(self._partial_sums, point_index)
        unit_states = (
            (unit.endpoints, unit.states[index])
            for unit, index in zip(self._units, state_indices, strict=False)
        )
        return build_network_from_states(self.bound_model, unit_states)
