"""Projection for the β models of hypergraphs."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from math import comb, gcd, log

import numpy as np

from polyergm.projection.constructions.configuration_model import ConfigurationModel, TiesByKind
from polyergm.projection.constructions.networks import MAX_STUB_COUNT, check_stub_count
from polyergm.projection.degree_sequences import find_nearest_degrees, round_to_total
from polyergm.projection.objective import ProjectionTarget, build_no_interior_error
from polyergm.projection.projectors.degrees import (
    DegreeProjector,
    compute_clipped_density,
    get_forbidden_units,
)
from polyergm.utils.arrays import Array

# Degree bounds are capped far above any constructible network, so that their sum fits in int64.
_MAX_DEGREE_BOUND = 8 * MAX_STUB_COUNT
# Hyperedges are divided among the sizes as the model would, then small first, then large first.
_SIZE_BIASES = (0, -1, 1)
# Under a bias, the difference in log expected stubs between consecutive sizes.
_BIAS_LOG_RATIO = 50
_MAX_EXPONENT = 700


class HypergraphProjector(DegreeProjector):
    """The projection of hypergraph degrees. Its relaxation has only bounds and divisibility."""

    @cached_property
    def configuration_model(self) -> ConfigurationModel:
        unit_sets = self.bound_model.unit_sets
        return ConfigurationModel(
            self.node_count,
            pool_offsets=self.bound_model.mode_offsets,
            endpoint_pools=[unit_set.endpoint_modes for unit_set in unit_sets],
            forbidden_ties=[
                get_forbidden_units(unit_set) % max(self.node_count, 1) for unit_set in unit_sets
            ],
        )

    @cached_property
    def _layers(self) -> list[tuple[slice, list[int]]]:
        """For each block of degrees, its entries and the hyperedge sizes that it counts."""
        endpoint_pools = self.configuration_model.endpoint_pools
        layers = []
        for layer in range(len(self.bound_model.mode_sizes)):
            entries = slice(layer * self.node_count, (layer + 1) * self.node_count)
            layers.append((entries, [len(pools) for pools in endpoint_pools if pools[0] == layer]))
        return layers

    def _count_incident_hyperedges(self, size: int) -> int:
        """Return the number of possible hyperedges of this size at one node, capped."""
        return min(comb(max(self.node_count - 1, 0), size - 1), _MAX_DEGREE_BOUND)

    @cached_property
    def upper_bounds(self) -> Array:
        layer_bounds = [
            sum(map(self._count_incident_hyperedges, sizes)) for _, sizes in self._layers
        ]
        return self.configuration_model.compute_max_degrees(
            np.repeat(layer_bounds, self.node_count)
        )

    def solve_relaxation(self, target: ProjectionTarget, margin: int) -> tuple[Array, Fraction]:
        lower, upper = self.get_bounds(margin)
        point = np.concatenate(
            [
                _round_to_divisible_total(target[entries], lower[entries], upper[entries], sizes)
                for entries, sizes in self._layers
            ]
        )
        return point, target.compute_cost(point)

    def iter_candidates(
        self, relaxed_point: Array, rng: np.random.Generator
    ) -> Iterator[tuple[Array, TiesByKind]]:
        configuration = self.configuration_model
        all_quotas = (self._compute_quotas(relaxed_point, bias) for bias in _SIZE_BIASES)
        for quotas in dict.fromkeys(all_quotas):
            matched_ties = configuration.match_stubs(relaxed_point, quotas, rng)
            for ties in configuration.iter_repairs(relaxed_point, matched_ties, rng):
                yield configuration.compute_degrees(ties), ties

    def _compute_quotas(self, point: Array, bias: int) -> tuple[int, ...]:
        """Return the number of hyperedges of each size, over all layers."""
        quotas: list[int] = []
        for entries, sizes in self._layers:
            quotas += self._allocate_hyperedges(int(point[entries].sum()), sizes, bias)
        return tuple(quotas)

    def _allocate_hyperedges(self, stub_count: int, sizes: Sequence[int], bias: int) -> list[int]:
        """Return hyperedge counts by size whose stubs sum to `stub_count`, if that is possible.

        With no `bias`, they are the expected counts when all nodes have the same parameter.
        """
        from scipy.optimize import brentq

        size_array = np.array(sizes)
        log_max_stubs = np.array(
            [log(comb(self.node_count, size) * size or 1e-300) for size in sizes]
        )

        def compute_expected_stubs(parameter: float) -> Array:
            if bias:
                logits = parameter + _BIAS_LOG_RATIO * bias * np.arange(len(sizes)) - log_max_stubs
            else:
                logits = parameter * size_array
            return np.exp(np.minimum(log_max_stubs - np.logaddexp(0, -logits), _MAX_EXPONENT))

        def compute_excess(parameter: float) -> float:
            return compute_expected_stubs(parameter).sum() - stub_count

        # Every probability is 0 or 1, to rounding, at the ends of this bracket.
        max_parameter = 1e4 + 2 * _BIAS_LOG_RATIO * len(sizes)
        if not 0 < stub_count < compute_expected_stubs(max_parameter).sum() - 1e-6:
            return [comb(self.node_count, size) if stub_count > 0 else 0 for size in sizes]
        parameter = brentq(compute_excess, -max_parameter, max_parameter)
        counts = (compute_expected_stubs(parameter) // size_array).astype(np.int64)
        return _adjust_counts_to_total(counts, size_array, stub_count)

    def compute_interior_point(self, point: Array) -> Array:
        means = []
        for entries, _ in self._layers:
            upper = self.upper_bounds[entries]
            density = compute_clipped_density(point[entries].sum(), upper.sum(), self.node_count)
            means.append(upper * density)
        return np.concatenate(means)


def _round_to_divisible_total(
    target: ProjectionTarget, lower: Array, upper: Array, sizes: Sequence[int]
) -> Array:
    """Return the nearest point within the bounds whose sum is a multiple of the sizes' gcd."""
    if list(sizes) == [2]:
        return find_nearest_degrees(target, lower, upper)
    rounded_total = target.round_to_bounds(lower, upper).sum(dtype=float)
    check_stub_count(rounded_total)
    divisor = gcd(*sizes)
    quotient, remainder = divmod(int(rounded_total), divisor)
    totals = [quotient * divisor, (quotient + 1) * divisor] if remainder else [quotient * divisor]
    candidates = [
        round_to_total(target.nearest_integers, target.fractional_parts, lower, upper, total)
        for total in totals
        if lower.sum() <= total <= upper.sum()
    ]
    if not candidates:
        raise build_no_interior_error()
    return min(candidates, key=target.compute_cost)


def _adjust_counts_to_total(counts: Array, sizes: Array, stub_count: int) -> list[int]:
    """Add or remove the fewest hyperedges such that `counts @ sizes == stub_count`, if possible.

    This is a breadth-first search over the residual `stub_count - counts @ sizes`.
    """
    max_residual = 2 * int(sizes.sum())
    counts_by_residual = {int(stub_count - counts @ sizes): counts}
    queue = list(counts_by_residual)
    for residual in queue:
        if residual == 0:
            break
        for index, size in enumerate(sizes.tolist()):
            for change in (1, -1):
                next_residual = residual - change * size
                if next_residual in counts_by_residual or abs(next_residual) > max_residual:
                    continue
                next_counts = counts_by_residual[residual].copy()
                next_counts[index] += change
                if next_counts[index] >= 0:
                    counts_by_residual[next_residual] = next_counts
                    queue.append(next_residual)
    return list(counts_by_residual.get(0, counts).tolist())
