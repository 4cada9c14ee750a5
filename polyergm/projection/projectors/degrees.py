"""Projection for degree models: solve a relaxation, then construct a network near its optimum."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property, partial

import numpy as np

from polyergm.data.network import Network
from polyergm.models.binding.bound_model import IndependentBoundModel, UnitSet
from polyergm.projection.constructions.configuration_model import ConfigurationModel, TiesByKind
from polyergm.projection.constructions.networks import (
    build_arcs_from_margins,
    build_edges_from_degrees,
    build_network,
)
from polyergm.projection.degree_sequences import find_nearest_degrees, find_nearest_margins
from polyergm.projection.objective import (
    ProjectionSolution,
    ProjectionTarget,
    select_best_candidate,
)
from polyergm.utils.arrays import Array

# The states of a unit, which have one bit for each arc. An edge or a hyperedge is the first.
FORWARD_STATE = 1
BACKWARD_STATE = 2
MUTUAL_STATE = 3
# An interior point expects at least this many ties, and absent ties, at each node.
MIN_EXPECTED_DEGREE = 3
# A sampled network may miss its degrees by this fraction of their sum.
_SAMPLING_TOLERANCE = 0.02


def get_forbidden_units(unit_set: UnitSet, state: int = FORWARD_STATE) -> Array:
    """Return the endpoints of the units that cannot be observed in `state`."""
    overrides = unit_set.overrides
    if overrides is None:
        return np.empty((len(unit_set.endpoint_modes), 0), np.int64)
    is_observable = (overrides.observable_states >> state) & 1
    return overrides.endpoints[:, is_observable == 0]


def get_forbidden_ties(bound_model: IndependentBoundModel) -> Array:
    """Return the endpoints of the edges, or of the arcs, that cannot be observed."""
    (unit_set,) = bound_model.unit_sets
    ties = [get_forbidden_units(unit_set)]
    if bound_model.kind == "directed":
        ties.append(get_forbidden_units(unit_set, BACKWARD_STATE)[::-1])
    return np.hstack(ties)


def compute_clipped_density(tie_count: float, possible_count: float, node_count: int) -> float:
    """Return the density, clipped so that each node expects some ties and some absent ties."""
    min_density = min(MIN_EXPECTED_DEGREE * node_count / max(possible_count, 1), 0.5)
    return float(np.clip(tie_count / max(possible_count, 1), min_density, 1 - min_density))


class DegreeProjector(ABC):
    """The constructive projection of a model whose statistic counts ties at nodes.

    A `margin` of 1 keeps each count strictly between its bounds, as an interior point must be.
    """

    def __init__(self, bound_model: IndependentBoundModel) -> None:
        self.bound_model = bound_model
        self.node_count = len(bound_model.nodes)

    @property
    def is_exact(self) -> bool:
        """Whether every optimum of the relaxation can be constructed."""
        return False

    @property
    @abstractmethod
    def upper_bounds(self) -> Array:
        """The largest value of each entry."""

    @abstractmethod
    def solve_relaxation(self, target: ProjectionTarget, margin: int) -> tuple[Array, Fraction]:
        """Return an integer point for the construction to approach, and a bound on the cost."""

    @abstractmethod
    def iter_candidates(
        self, relaxed_point: Array, rng: np.random.Generator
    ) -> Iterator[tuple[Array, TiesByKind]]:
        """Yield the statistic and the ties of networks near a point. The first is random."""

    @abstractmethod
    def compute_interior_point(self, point: Array) -> Array:
        """Return the mean statistic of independent ties at about the density of `point`."""

    def clip_mutual_counts(self, values: Array, margin: float) -> Array:
        """Return `values` with any mutual counts clipped below the arc counts."""
        return values

    def balance_totals(self, values: Array, lower: Array, upper: Array) -> tuple[Array, Array]:
        """Return the nearest real point within the bounds whose row and column totals are equal.

        That point is clip(values + shifts), and the shifts are the second result.
        """
        signs = self.balance_signs

        def compute_imbalance(shift: float) -> float:
            return float(np.clip(values + shift * signs, lower, upper) @ signs)

        max_shift = 2 * max(np.abs(values).max(initial=0), upper.max(initial=0)) + 1
        shift = 0
        if compute_imbalance(0) and (
            compute_imbalance(-max_shift) <= 0 <= compute_imbalance(max_shift)
        ):
            from scipy.optimize import brentq

            shift = brentq(
                compute_imbalance, -max_shift, max_shift, xtol=1e-15, maxiter=2000, disp=False
            )
        return np.clip(values + shift * signs, lower, upper), shift * signs

    @cached_property
    def balance_signs(self) -> Array:
        """1 at out-degrees or row sums, -1 at in-degrees or column sums, and 0 elsewhere."""
        signs = np.zeros(len(self.upper_bounds), np.int64)
        kind = self.bound_model.kind
        if kind in ("directed", "bipartite"):
            margin_count = 2 * self.node_count if kind == "directed" else self.node_count
            row_count = self.bound_model.mode_sizes[0]
            signs[:row_count] = 1
            signs[row_count:margin_count] = -1
        return signs

    def get_bounds(self, margin: int) -> tuple[Array, Array]:
        """Return the lower and upper bounds, tightened by `margin` at entries that can vary."""
        margins = margin * (self.upper_bounds > 0)
        return margins, self.upper_bounds - margins

    def find_nearest(self, target: ProjectionTarget, margin: int = 0) -> ProjectionSolution:
        """Return the best constructed point, with the relaxation's lower bound."""
        relaxed_point, bound = self.solve_relaxation(target, margin)
        candidates = self.iter_candidates(relaxed_point, np.random.default_rng(0))
        point, ties = select_best_candidate(candidates, relaxed_point, target)
        return ProjectionSolution(point, bound, partial(build_network, self.bound_model, ties))

    def sample_network(self, target: ProjectionTarget, rng: np.random.Generator) -> Network:
        """Draw a network near `target`, preferring a random near match to a deterministic one."""
        relaxed_point, _ = self.solve_relaxation(target, 0)
        tolerance = int(relaxed_point.sum() * _SAMPLING_TOLERANCE)
        candidates = self.iter_candidates(relaxed_point, rng)
        _, ties = select_best_candidate(candidates, relaxed_point, target, tolerance)
        return build_network(self.bound_model, ties)


class IndependentTieProjector(DegreeProjector):
    """The projection of the β model, the bipartite model and p1 without reciprocity."""

    @property
    def is_exact(self) -> bool:
        return self.bound_model.is_homogeneous

    @cached_property
    def configuration_model(self) -> ConfigurationModel:
        forbidden_ties = [get_forbidden_ties(self.bound_model)]
        if self.bound_model.kind == "directed":
            pool_offsets = np.arange(3) * self.node_count
            return ConfigurationModel(
                self.node_count, pool_offsets, [(0, 1)], forbidden_ties, is_ordered=True
            )
        (unit_set,) = self.bound_model.unit_sets
        return ConfigurationModel(
            self.node_count,
            self.bound_model.mode_offsets,
            [unit_set.endpoint_modes],
            forbidden_ties,
        )

    @cached_property
    def upper_bounds(self) -> Array:
        if self.bound_model.kind == "bipartite":
            mode_sizes = self.bound_model.mode_sizes
            opposite_mode_sizes = np.repeat(mode_sizes[::-1], mode_sizes)
            return self.configuration_model.compute_max_degrees(opposite_mode_sizes)
        return self.configuration_model.compute_max_degrees(self.node_count - 1)

    @property
    def _margin_layout(self) -> tuple[int, bool]:
        """The row count of the adjacency matrix, and whether its diagonal is excluded."""
        return self.bound_model.mode_sizes[0], self.bound_model.kind == "directed"

    def solve_relaxation(self, target: ProjectionTarget, margin: int) -> tuple[Array, Fraction]:
        lower, upper = self.get_bounds(margin)
        if self.bound_model.kind == "undirected":
            point = find_nearest_degrees(target, lower, upper)
        else:
            point = find_nearest_margins(target, lower, upper, *self._margin_layout)
        return point, target.compute_cost(point)

    def _build_ties(self, degrees: Array) -> Array:
        """Return ties with exactly these degrees, which can include forbidden ones."""
        if self.bound_model.kind == "undirected":
            return build_edges_from_degrees(degrees)
        return build_arcs_from_margins(degrees, *self._margin_layout)

    def _build_network(self, degrees: Array) -> Network:
        return build_network(self.bound_model, [self._build_ties(degrees)])

    def find_nearest(self, target: ProjectionTarget, margin: int = 0) -> ProjectionSolution:
        if not self.is_exact:
            return super().find_nearest(target, margin)
        point, bound = self.solve_relaxation(target, margin)
        return ProjectionSolution(point, bound, partial(self._build_network, point))

    def iter_candidates(
        self, relaxed_point: Array, rng: np.random.Generator
    ) -> Iterator[tuple[Array, TiesByKind]]:
        configuration = self.configuration_model
        matched_ties = configuration.match_stubs(relaxed_point, [relaxed_point.sum() // 2], rng)
        ties = configuration.repair_ties(relaxed_point, matched_ties, rng)
        yield configuration.compute_degrees(ties), ties
        greedy_ties = [self._build_ties(relaxed_point)]
        for ties in configuration.iter_repairs(relaxed_point, greedy_ties, rng):
            yield configuration.compute_degrees(ties), ties

    def compute_interior_point(self, point: Array) -> Array:
        density = compute_clipped_density(point.sum(), self.upper_bounds.sum(), len(point))
        return self.upper_bounds * density
