"""Projection for p1 with reciprocity, whose networks consist of asymmetric and mutual dyads."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from polyergm.errors import NoInteriorPoint
from polyergm.models.binding.bound_model import IndependentBoundModel
from polyergm.models.p1 import estimate_mutual_degrees
from polyergm.projection.constructions.configuration_model import ConfigurationModel, TiesByKind
from polyergm.projection.constructions.networks import build_network
from polyergm.projection.degree_sequences import (
    find_nearest_degrees,
    find_nearest_margins,
    round_to_total,
)
from polyergm.projection.objective import ProjectionTarget
from polyergm.projection.projectors.degrees import (
    MIN_EXPECTED_DEGREE,
    MUTUAL_STATE,
    DegreeProjector,
    IndependentTieProjector,
    compute_clipped_density,
    get_forbidden_units,
)
from polyergm.utils.arrays import Array, group_rows


class ReciprocityProjector(DegreeProjector):
    """The projection of out-degrees, in-degrees, and the mutual dyads in total or at each node."""

    def __init__(self, bound_model: IndependentBoundModel) -> None:
        super().__init__(bound_model)
        self._arc_projector = IndependentTieProjector(bound_model)
        self._has_mutual_degrees = bound_model.node_column_count == 3
        self._arc_entries = slice(2 * self.node_count)
        self._mutual_entries = slice(2 * self.node_count, None)

    @property
    def _forbidden_arcs(self) -> Array:
        return self._arc_projector.configuration_model.forbidden_ties[0]

    @cached_property
    def configuration_model(self) -> ConfigurationModel:
        """The model whose pools are asymmetric out-degrees, in-degrees, and mutual degrees."""
        forbidden_mutual_dyads = get_forbidden_units(self.bound_model.unit_sets[0], MUTUAL_STATE)
        return ConfigurationModel(
            self.node_count,
            pool_offsets=np.arange(4) * self.node_count,
            endpoint_pools=[(0, 1), (2, 2)],
            forbidden_ties=[self._forbidden_arcs, forbidden_mutual_dyads],
        )

    @cached_property
    def _max_mutual_degrees(self) -> Array:
        max_degrees = self.configuration_model.compute_max_degrees(self.node_count - 1)
        return max_degrees[self._mutual_entries]

    @cached_property
    def upper_bounds(self) -> Array:
        mutual_bounds = self._max_mutual_degrees
        if not self._has_mutual_degrees:
            mutual_bounds = mutual_bounds.sum(keepdims=True) // 2
        return np.concatenate([self._arc_projector.upper_bounds, mutual_bounds])

    def solve_relaxation(self, target: ProjectionTarget, margin: int) -> tuple[Array, Fraction]:
        lower, upper = self.get_bounds(margin)
        mutual_target = target[self._mutual_entries]
        mutual_bounds = lower[self._mutual_entries], upper[self._mutual_entries]
        # The first bound projects the arc counts and the mutual counts separately.
        arc_degrees, bound = self._arc_projector.solve_relaxation(target[self._arc_entries], margin)
        if not self._has_mutual_degrees:
            mutual_count = mutual_target.round_to_bounds(*mutual_bounds)
            bound += mutual_target.compute_cost(mutual_count)
            return np.concatenate([arc_degrees, mutual_count]), bound
        bound += mutual_target.compute_cost(find_nearest_degrees(mutual_target, *mutual_bounds))
        # The second projects each node separately.
        nodewise_point = self._project_each_node(target, margin)
        bound = max(bound, target.compute_cost(nodewise_point))
        mutual_degrees = nodewise_point[self._mutual_entries]
        with suppress(NoInteriorPoint):
            return self._project_sequentially(target, mutual_degrees, margin), bound
        return self._project_sequentially(target, mutual_degrees, 0), bound

    def _project_sequentially(
        self, target: ProjectionTarget, target_mutual_degrees: Array, margin: int
    ) -> Array:
        """Project the mutual degrees onto graphs, and then the remaining degrees onto digraphs."""
        lower, upper = self.get_bounds(margin)
        min_asymmetric = margin * (self._max_mutual_degrees > 0)
        mutual_degrees = find_nearest_degrees(
            ProjectionTarget.from_integers(target_mutual_degrees),
            lower[self._mutual_entries],
            upper[self._mutual_entries] - min_asymmetric,
        )
        mutual_arcs = np.tile(mutual_degrees, 2)
        residuals = target[self._arc_entries].compute_residuals(mutual_arcs)
        asymmetric_arcs = find_nearest_margins(
            replace(target, numerators=-residuals),
            lower=np.tile(min_asymmetric, 2),
            upper=upper[self._arc_entries] - mutual_arcs,
            row_count=self.node_count,
            directed=True,
        )
        return np.concatenate([mutual_arcs + asymmetric_arcs, mutual_degrees])

    def _project_each_node(self, target: ProjectionTarget, margin: int) -> Array:
        """Return the nearest point at which no mutual degree exceeds its out-degree or in-degree.

        Each node's cost is convex in its mutual degree, so all nodes are bisected at once.
        """
        lower, upper = self.get_bounds(margin)
        rounded = target.round_to_bounds(lower, upper)
        min_asymmetric = margin * (self._max_mutual_degrees > 0)

        def build_point(mutual_degrees: Array) -> Array:
            min_arcs = np.tile(mutual_degrees + min_asymmetric, 2)
            arc_degrees = np.maximum(rounded[self._arc_entries], min_arcs)
            return np.concatenate([arc_degrees, mutual_degrees])

        low, high = lower[self._mutual_entries], rounded[self._mutual_entries]
        while (low < high).any():
            middle = (low + high) // 2
            point = build_point(middle)
            entry_costs = target.compute_marginal_costs(point) * (build_point(middle + 1) > point)
            node_costs = entry_costs.reshape(3, -1).sum(axis=0)
            should_increase = (node_costs < 0) & (low < high)
            low = np.where(should_increase, middle + 1, low)
            high = np.where(should_increase, high, middle)
        return build_point(low)

    def _allocate_mutual_degrees(self, point: Array) -> Array:
        """Return graphical mutual degrees. A total is divided as the model expects."""
        if self._has_mutual_degrees:
            return point[self._mutual_entries]
        degrees = point[self._arc_entries].reshape(2, -1)
        upper = np.minimum(degrees.min(axis=0), self._max_mutual_degrees)
        lower = np.clip(degrees.sum(axis=0) - (self.node_count - 1), 0, upper)
        total = int(np.clip(2 * point[-1], lower.sum(), upper.sum()))
        distinct_degrees, class_indices = group_rows(list(degrees))
        class_means = estimate_mutual_degrees(total, distinct_degrees, np.bincount(class_indices))
        means = ProjectionTarget.from_floats(class_means[class_indices])
        rounded = round_to_total(
            means.nearest_integers, means.fractional_parts, lower, upper, total
        )
        return find_nearest_degrees(
            ProjectionTarget.from_integers(rounded), np.zeros_like(upper), upper
        )

    def iter_candidates(
        self, relaxed_point: Array, rng: np.random.Generator
    ) -> Iterator[tuple[Array, TiesByKind]]:
        mutual_degrees = self._allocate_mutual_degrees(relaxed_point)
        asymmetric_degrees = relaxed_point[self._arc_entries] - np.tile(mutual_degrees, 2)
        degrees = np.concatenate([asymmetric_degrees, mutual_degrees])
        quotas = [asymmetric_degrees[: self.node_count].sum(), mutual_degrees.sum() // 2]
        matched_ties = self.configuration_model.match_stubs(degrees, quotas, rng)
        repaired_arcs = (
            np.hstack([asymmetric, mutual, mutual[::-1]])
            for asymmetric, mutual in self.configuration_model.iter_repairs(
                degrees, matched_ties, rng
            )
        )
        yield self._build_candidate(next(repaired_arcs))
        yield self._build_candidate(self._build_rewired_arcs(relaxed_point, rng))
        yield self._build_candidate(next(repaired_arcs))

    def _build_rewired_arcs(self, point: Array, rng: np.random.Generator) -> Array:
        """Construct arcs with the point's degrees, and rewire them toward its mutual counts."""
        from polyergm.projection.constructions.rewiring import rewire_to_mutual_counts

        arc_target = ProjectionTarget.from_integers(point[self._arc_entries])
        network_factory = self._arc_projector.find_nearest(arc_target).network_factory
        assert network_factory is not None
        network = network_factory()
        if self._has_mutual_degrees:
            residuals = network.mutual_degrees - point[self._mutual_entries]
        else:
            residuals = network.mutual_degrees.sum() - 2 * point[self._mutual_entries]
        arcs = np.array([network.tails, network.heads], np.int64)
        return rewire_to_mutual_counts(self.node_count, arcs, self._forbidden_arcs, residuals, rng)

    def _build_candidate(self, arcs: Array) -> tuple[Array, TiesByKind]:
        network = build_network(self.bound_model, [arcs])
        blocks = self.bound_model.model.count_statistic(self.bound_model, network)
        return np.concatenate(list(blocks.values())), [arcs]

    def clip_mutual_counts(self, values: Array, margin: float) -> Array:
        arc_degrees = values[self._arc_entries]
        smaller_degrees = arc_degrees.reshape(2, -1).min(axis=0)
        upper = np.maximum(smaller_degrees - margin, smaller_degrees / 2)
        upper = upper * (self._max_mutual_degrees > 0)
        if not self._has_mutual_degrees:
            upper = upper.sum() / 2
        return np.append(arc_degrees, np.minimum(values[self._mutual_entries], upper))

    def compute_interior_point(self, point: Array) -> Array:
        """Return the mean statistic of independent dyads with about the dyad census of `point`."""
        mutual_arc_count = point[self._mutual_entries].sum()
        if not self._has_mutual_degrees:
            mutual_arc_count *= 2
        asymmetric_count = point[: self.node_count].sum() - mutual_arc_count
        possible_count = self._max_mutual_degrees.sum()
        mutual_density = compute_clipped_density(mutual_arc_count, possible_count, self.node_count)
        arc_density = compute_clipped_density(asymmetric_count, possible_count, self.node_count)
        # Both are scaled down until the null state has a positive probability too.
        min_null_density = min(MIN_EXPECTED_DEGREE / max(self.node_count - 1, 1), 0.25)
        scale = min(1, (1 - min_null_density) / (mutual_density + 2 * arc_density))
        mutual_means = mutual_density * self._max_mutual_degrees * scale
        arc_means = arc_density * scale * self._arc_projector.upper_bounds + np.tile(
            mutual_means, 2
        )
        return np.append(
            arc_means, mutual_means if self._has_mutual_degrees else mutual_means.sum() / 2
        )
