"""Witnesses for a target with no network: an integer program over degrees, and its realization.

The program chooses a degree histogram for each node class, and a number of ties for each pair of
classes. A configuration model then builds a graph with those counts, or with nearly those.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from polyergm.mle.dependent.assortative_rewiring import AssortativeRewiring
from polyergm.mle.dependent.count_options import CountOptions
from polyergm.mle.dependent.count_relaxation import RelaxedFace
from polyergm.mle.dependent.count_system import CountSystem
from polyergm.mle.dependent.witnesses import restrict_to_sample_space
from polyergm.models.adjacency import Relation
from polyergm.models.binding.dependent_bound_model import DependentBoundModel
from polyergm.models.point_set import RationalPointSet
from polyergm.solvers import solve_integer_program, solve_linear_program
from polyergm.utils.arrays import Array, compute_offsets, expand_runs

_MAX_CLASS_COUNT = 100
_MAX_TIE_COUNT = 10_000_000
# All degrees below this are options, since a histogram on breakpoints alone is rarely graphical.
_CONSECUTIVE_DEGREE_COUNT = 16
# The weight of a convex cost of the degrees, relative to that of missing the target by one tie.
_DEGREE_COST = 1e-3
_REWIRING_ROUNDS = 20
# A graph that maximizes a direction has at most this many ties, plus two for each node.
_EXTRA_EXTREME_TIE_COUNT = 20_000
_MAX_GREEDY_HUB_COUNT = 200
_DYAD_SAMPLE_SIZE = 500
# The integer program moves each count at most this far from the linear optimum.
_ROUNDING_RADIUS = 3


class WitnessProgram:
    """Builds graphs whose degree and mixing statistics are near a target."""

    def __init__(
        self, bound_model: DependentBoundModel, face: RelaxedFace | None, rng: np.random.Generator
    ) -> None:
        self._system = CountSystem(bound_model, _MAX_CLASS_COUNT, is_degree_only=True)
        grid = np.geomspace(1, max(bound_model.node_count - 1, 1), 40).round().astype(np.int64)
        degrees = [np.append(np.arange(_CONSECUTIVE_DEGREE_COUNT), grid)] * len(self._system.ranges)
        self._options = CountOptions.from_system(self._system).include_counts(degrees)
        self._is_on_face = face is not None and any(face.direction)
        self._mask = self._find_face_options(self._options, face if self._is_on_face else None)
        self._rng = rng
        self._hub_threshold = int(np.sqrt(bound_model.node_count) / 2) + 4

    def build_graph(
        self,
        target: Sequence[Fraction],
        direction: Array | None = None,
        max_hub_count: float = np.inf,
    ) -> Array | None:
        """Return a graph near `target`, or far in `direction`, with only the options of the face.

        A *hub* is a node whose degree exceeds `_hub_threshold`, so that its ties would repeat.
        """
        system = self._system
        bound_model = system.bound_model
        options = self._options
        counts = self._solve_program(target, direction, max_hub_count)
        if counts is None:
            return None
        is_allowed = system.dyad_classes.is_allowed
        state_counts = np.zeros(is_allowed.shape, np.int64)
        state_counts[is_allowed] = counts[: is_allowed.sum()]
        if state_counts[1:].sum() > _MAX_TIE_COUNT:
            return None
        node_degrees = {
            relation: np.zeros(bound_model.node_count, np.int64) for relation in Relation
        }
        for item, values, indices in zip(
            system.ranges, options.counts, options.range_indices, strict=True
        ):
            assert item.relation is not None and item.nodes is not None
            node_degrees[item.relation][item.nodes] = np.resize(
                np.repeat(values, counts[indices])[::-1], len(item.nodes)
            )
        ties = self._realize_counts(state_counts, node_degrees)
        ties = restrict_to_sample_space(bound_model.sample_space, ties)
        if not ties.size:
            return ties
        rewiring = AssortativeRewiring(system, self._simplify_ties, self._rng)
        if direction is None:
            return rewiring.move_towards(ties, target)
        return rewiring.maximize_direction(ties, direction)

    def can_approximate(self, target: Sequence[Fraction]) -> bool:
        """Return whether the program's counts come within rounding error of `target`."""
        counts = self._solve_program(target, None, np.inf)
        if counts is None:
            return False
        columns = self._system.statistic_columns
        vectors = self._float_vectors[:, : len(columns)]
        deviations = counts @ vectors - np.array(target, float)[columns]
        tolerances = _ROUNDING_RADIUS * np.abs(vectors[counts > 0]).max(axis=0, initial=1)
        return bool((np.abs(deviations) <= tolerances).all())

    def _estimate_omitted_gain(self, direction: Array) -> float:
        """Estimate what a tie adds in `direction` through the blocks that the program omits."""
        bound_model = self._system.bound_model
        omitted_columns = np.setdiff1d(
            bound_model.get_block_columns(*bound_model.node_specific_blocks),
            self._system.statistic_columns,
        )
        if not len(omitted_columns):
            return 0
        dyads = np.sort(
            self._rng.integers(bound_model.node_count, size=(2, _DYAD_SAMPLE_SIZE)), axis=0
        )
        dyads = dyads[:, bound_model.sample_space.is_free(*dyads)]
        if not dyads.size:
            return 0
        numerators = bound_model.compute_state_statistics(dyads)[1]
        values = RationalPointSet(numerators, bound_model.denominators).float_values
        # Sorted matching makes the ties better than random ones, by an unknown amount.
        level = 1 - 2 ** self._rng.uniform(-6, -1)
        return float(np.quantile(values[:, omitted_columns] @ direction[omitted_columns], level))

    @cached_property
    def _float_vectors(self) -> Array:
        system = self._system
        denominators = [system.bound_model.denominators[i] for i in system.statistic_columns]
        denominators += [1] * (len(system.row_keys) - len(denominators))
        return RationalPointSet(self._options.vectors, tuple(denominators)).float_values

    def _simplify_ties(self, ties: Array) -> Array:
        bound_model = self._system.bound_model
        # Rewiring treats a mutual pair of arcs as a repeated dyad.
        ties = ties if bound_model.is_directed else self._rewire_ties(ties)
        return restrict_to_sample_space(bound_model.sample_space, ties)

    def _find_face_options(self, options: CountOptions, face: RelaxedFace | None) -> Array:
        """Return a mask of the program's options, without those that `face` excludes."""
        system = self._system
        mask = np.zeros(len(options.vectors), bool)
        mask[: len(system.dyad_options)] = True
        mask[np.concatenate(options.range_indices)] = True
        if face is None:
            return mask
        face_system = face.options.system
        dyad_classes = system.dyad_classes
        # The face's classes decide a class here only if they are not finer.
        node_pairs = np.array([dyad_classes.node_classes, face_system.dyad_classes.node_classes])
        if np.unique(node_pairs, axis=1).shape[1] == node_pairs[0].max() + 1:
            states = face.find_dyad_states(dyad_classes.representatives)
            mask[: len(system.dyad_options)] = states[dyad_classes.is_allowed]
        for item, values, indices in zip(
            system.ranges, options.counts, options.range_indices, strict=True
        ):
            assert item.nodes is not None
            for face_item in face_system.ranges:
                nodes = () if face_item.nodes is None else face_item.nodes
                if face_item.relation is item.relation and item.nodes[0] in nodes:
                    mask[indices] = face.contains_counts(face_item, values)
        return mask

    def _solve_program(
        self,
        target: Sequence[Fraction],
        direction: Array | None,
        max_hub_count: float,
    ) -> Array | None:
        """Count each option's items, to maximize `direction` or else to be nearest to `target`."""
        from scipy.sparse import bmat, csr_array, eye_array

        system = self._system
        options, mask = self._options, self._mask
        columns = system.statistic_columns
        vectors = self._float_vectors[mask]
        class_indices = options.class_indices[mask]
        sizes = np.array(system.class_sizes, float)
        # A null dyad adds nothing, so it is the slack of its class, which keeps the values small.
        is_slack = ~vectors.any(axis=1) & (class_indices < len(system.dyad_classes))
        has_slack = np.isin(np.arange(len(sizes)), class_indices[is_slack])
        has_row = ~has_slack | (np.bincount(class_indices, minlength=len(sizes)) > 2)
        has_row &= sizes <= _MAX_TIE_COUNT * 100
        memberships = csr_array(
            (np.ones(len(vectors)), (class_indices, np.arange(len(vectors)))),
            (len(sizes), len(vectors)),
        )[has_row]
        row_count = vectors.shape[1]
        deviations = eye_array(row_count, len(columns))
        right_sides = np.zeros(row_count)
        right_sides[: len(columns)] = [float(target[column]) for column in columns]

        degrees = np.zeros(len(options.vectors))
        for values, indices in zip(options.counts, options.range_indices, strict=True):
            degrees[indices] = values
        degrees = degrees[mask]
        limit_rows = csr_array(np.array([degrees > self._hub_threshold, degrees], float))
        matrix = bmat(
            [
                [csr_array(vectors.T), deviations, -deviations, None],
                [memberships, None, None, None],
                [limit_rows, None, None, eye_array(2)],
            ]
        )
        node_count = max(system.bound_model.node_count, 1)
        magnitudes = np.where(
            vectors[:, : len(columns)] != 0, np.abs(vectors[:, : len(columns)]), np.inf
        )
        deviation_costs = 1 / magnitudes.min(axis=0, initial=np.inf).clip(1e-3, 1e9)
        costs = [_DEGREE_COST * degrees * np.log1p(degrees), deviation_costs, deviation_costs]
        max_tie_count = _MAX_TIE_COUNT
        if direction is not None:
            gains = vectors[:, : len(columns)] @ direction[columns]
            # Each tie adds to the degrees of two nodes.
            gains += self._estimate_omitted_gain(direction) * degrees / 2
            if not gains.any():
                return None
            costs = [-gains / np.abs(direction).max(), np.zeros(2 * len(columns))]
            max_tie_count = 2 * node_count + _EXTRA_EXTREME_TIE_COUNT
        limits = [min(max_hub_count, 2 * node_count), 2 * max_tie_count]
        solution = _solve_by_rounding(
            np.concatenate([*costs, np.zeros(len(limits))]),
            matrix.tocsr(),
            np.concatenate([right_sides, sizes[has_row], limits]),
            sizes[class_indices],
            coarse_indices=np.argsort(-degrees)[: (degrees >= _CONSECUTIVE_DEGREE_COUNT).sum()],
            needs_equality=self._is_on_face,
        )
        if solution is None:
            return None
        counts = np.zeros(len(mask), np.int64)
        counts[mask] = np.where(is_slack, 0, solution[: len(vectors)].round())
        return counts

    def _realize_counts(self, state_counts: Array, degrees: dict[Relation, Array]) -> Array:
        """Return ties with the given number in each state and dyad class, and the given degrees."""
        dyad_classes = self._system.dyad_classes
        class_pairs = dyad_classes.node_classes[dyad_classes.representatives]

        def list_class_pairs(state: int) -> Array:
            return np.repeat(class_pairs, state_counts[state], axis=1)

        if not self._system.bound_model.is_directed:
            return self._realize_undirected(state_counts[1], degrees[Relation.ANY])
        out_degrees, in_degrees = degrees[Relation.OUT], degrees[Relation.IN]
        mutual = self._rewire_ties(
            self._assign_stubs(list_class_pairs(3), np.minimum(out_degrees, in_degrees))
        )
        mutual_degrees = np.bincount(mutual.ravel(), minlength=len(out_degrees))
        tail_classes, head_classes = np.hstack([list_class_pairs(1), list_class_pairs(2)[::-1]])
        tails = self._assign_stubs(tail_classes, (out_degrees - mutual_degrees).clip(0))
        heads = self._assign_stubs(head_classes, (in_degrees - mutual_degrees).clip(0))
        return np.hstack(
            [mutual, mutual[::-1], self._rewire_ties(np.array([tails, heads]), mutual)]
        )

    def _realize_undirected(self, tie_counts: Array, degrees: Array) -> Array:
        """Tie each hub to distinct nodes, and match the remaining stubs at random."""
        dyad_classes = self._system.dyad_classes
        node_classes = dyad_classes.node_classes
        class_count = node_classes.max() + 1
        demands = np.zeros((class_count, class_count), np.int64)
        np.add.at(demands, tuple(node_classes[dyad_classes.representatives]), tie_counts)
        demands += np.triu(demands, 1).T
        degrees = degrees.copy()
        hubs = np.flatnonzero(degrees > self._hub_threshold)
        parts = []
        for hub in hubs[np.argsort(-degrees[hubs], kind="stable")][:_MAX_GREEDY_HUB_COUNT]:
            degree, degrees[hub] = degrees[hub], 0
            nodes = np.flatnonzero(degrees)
            nodes = nodes[
                dyad_classes.sample_space.is_free(np.minimum(hub, nodes), np.maximum(hub, nodes))
            ]
            nodes = nodes[np.lexsort((-degrees[nodes], node_classes[nodes]))]
            classes, ranks = expand_runs(np.bincount(node_classes[nodes]))
            # Each class supplies partners in proportion to its remaining ties with the hub's.
            shares = (ranks + 1) / (demands[node_classes[hub], classes].clip(0) + 1e-9)
            partners = nodes[np.argsort(shares, kind="stable")[:degree]]
            degrees[partners] -= 1
            demands[node_classes[hub]] -= np.bincount(node_classes[partners], minlength=class_count)
            demands[:, node_classes[hub]] = demands[node_classes[hub]]
            parts.append(np.array([np.full(len(partners), hub), partners]))
        class_pairs = np.array(np.triu_indices(class_count))
        classes = np.repeat(class_pairs, demands[tuple(class_pairs)].clip(0), axis=1)
        ties = self._assign_stubs(classes, degrees, fills_shortfalls=False)
        return np.hstack([*parts, self._rewire_ties(ties[:, (ties >= 0).all(axis=0)])])

    def _assign_stubs(self, classes: Array, degrees: Array, fills_shortfalls: bool = True) -> Array:
        """Replace each of `classes` by a random stub of that class, or else a random node or -1."""
        node_classes = self._system.dyad_classes.node_classes
        stubs = self._rng.permutation(np.repeat(np.arange(len(degrees)), degrees))
        demands = np.bincount(classes.ravel(), minlength=node_classes.max() + 1)
        shortfalls = demands - np.bincount(node_classes[stubs], minlength=len(demands))
        if fills_shortfalls and (shortfalls > 0).any():
            members = np.argsort(node_classes, kind="stable")
            offsets = compute_offsets(np.bincount(node_classes))
            short_classes = expand_runs(shortfalls.clip(0))[0]
            extra = members[self._rng.integers(offsets[short_classes], offsets[short_classes + 1])]
            stubs = np.append(stubs, extra)
        stubs = stubs[np.argsort(node_classes[stubs], kind="stable")]
        stub_offsets = compute_offsets(np.bincount(node_classes[stubs], minlength=len(demands)))
        runs, ranks = expand_runs(demands)
        indices = stub_offsets[runs] + ranks
        has_stub = indices < stub_offsets[runs + 1]
        nodes = np.full(classes.size, -1)
        nodes[np.argsort(classes.ravel(), kind="stable")[has_stub]] = stubs[indices[has_stub]]
        return nodes.reshape(classes.shape)

    def _rewire_ties(self, ties: Array, existing_ties: Array | None = None) -> Array:
        """Remove loops and repeated dyads by exchanging endpoints within their node classes."""
        node_classes = self._system.dyad_classes.node_classes
        key_weights = np.array([len(node_classes), 1])
        existing_keys = (
            [] if existing_ties is None else key_weights @ np.sort(existing_ties, axis=0)
        )
        for round_index in range(_REWIRING_ROUNDS + 1):
            keys = key_weights @ np.sort(ties, axis=0)
            is_invalid = np.ones(len(keys), bool)
            is_invalid[np.unique(keys, return_index=True)[1]] = False
            is_invalid |= (ties[0] == ties[1]) | np.isin(keys, existing_keys)
            if not is_invalid.any() or round_index == _REWIRING_ROUNDS:
                break
            endpoints = ties[round_index % 2]
            classes = node_classes[endpoints]
            # Each invalid tie is shuffled with about one valid tie of its class.
            rates = np.bincount(classes, is_invalid) / np.bincount(classes).clip(1)
            indices = np.flatnonzero(is_invalid | (self._rng.random(len(keys)) < rates[classes]))
            indices = indices[np.argsort(classes[indices], kind="stable")]
            shuffled = np.lexsort((self._rng.random(len(indices)), classes[indices]))
            endpoints[indices] = endpoints[indices[shuffled]]
        return ties[:, ~is_invalid]


def _solve_by_rounding(
    costs: Array,
    matrix: Any,
    right_sides: Array,
    max_counts: Array,
    coarse_indices: Array,
    needs_equality: bool,
) -> Array | None:
    """Return counts near the linear optimum, which meet the equations if `needs_equality`.

    The counts are the first variables. Those at `coarse_indices` have large coefficients, so their
    cumulative sums are rounded first. The integer program is then over small offsets.
    """
    count_length = len(max_counts)
    bounds = np.tile([0, np.inf], (len(costs), 1))
    bounds[:count_length, 1] = max_counts
    values = None
    for _ in range(2):
        result = solve_linear_program(costs, A_eq=matrix, b_eq=right_sides, bounds=bounds)
        if result is None:
            break
        values = result.x.clip(0)
        bounds[coarse_indices] = np.diff(values[coarse_indices].cumsum().round(), prepend=0)[
            :, None
        ]
        if np.abs(values - bounds[:, 0])[coarse_indices].max(initial=0) < 1e-6:
            break
    if values is None or not needs_equality:
        return values
    is_count = np.arange(len(costs)) < count_length
    lower = np.where(is_count, np.maximum(bounds[:, 0], values.round() - _ROUNDING_RADIUS), 0)
    upper = np.where(is_count, np.minimum(bounds[:, 1], values.round() + _ROUNDING_RADIUS), np.inf)
    offsets = solve_integer_program(
        costs, matrix, right_sides - matrix @ lower, upper - lower, is_count
    )
    return np.asarray(values if offsets is None else lower + offsets)
