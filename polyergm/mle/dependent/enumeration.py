"""Enumeration of all graphs on a few nodes, grouped by their statistic and number of edges."""

from abc import ABC, abstractmethod
from functools import cache, cached_property, partial
from math import comb

import numpy as np

from polyergm.errors import LimitError
from polyergm.mle.dependent.atlas import (
    MAX_ATLAS_NODES,
    build_subset_masks,
    list_graph_representatives,
    list_permutations,
    permute_dyads,
    ravel_tie_indices,
)
from polyergm.mle.dependent.labelled_graphs import LabelledGraphs
from polyergm.models.binding.dependent_bound_model import DependentBoundModel
from polyergm.models.graph_batch import GraphBatch, get_dyad_indices
from polyergm.models.point_set import RationalPointSet
from polyergm.utils.arrays import Array, factorize_integers, get_max_abs, group_rows, promote_dtype

MAX_GRAPHS = 90_000_000
MAX_POINTS = 300_000
# Keys are computed by a float64 matrix product, which must be exact.
_MAX_KEY = 2**52


class GraphEnumeration(ABC):
    """A table of all labelled graphs on a model's nodes.

    Row i stands for `graph_counts[i]` graphs with `statistics[i]` and `edge_counts[i]` edges.
    """

    bound_model: DependentBoundModel
    statistics: RationalPointSet
    edge_counts: Array
    graph_counts: Array

    @cached_property
    def points_and_counts(self) -> tuple[RationalPointSet, Array]:
        """The distinct realizable statistics, and the number of graphs with each."""
        points, row_to_point = self.statistics.find_unique_points()
        return points, np.bincount(row_to_point, self.graph_counts).round().astype(np.int64)

    @abstractmethod
    def draw_graphs(self, row: int, size: int, rng: np.random.Generator) -> list[Array]:
        """Draw the edge arrays of `size` graphs uniformly from those of `row`."""

    @abstractmethod
    def compute_tie_probabilities(self, row_weights: Array) -> Array:
        """Compute the probability of each tie, given the total weight of each row.

        The ties are in the order of `ravel_tie_indices`. The probability is exactly 0 or 1 at a tie
        on which all graphs of positive weight agree.
        """


def enumerate_graphs(bound_model: DependentBoundModel) -> GraphEnumeration:
    """Enumerate the graphs of `bound_model`, or raise LimitError if there are too many."""
    if bound_model.asymmetry_cause is not None:
        return LabelledEnumeration(bound_model)
    max_node_count = get_max_enumerable_nodes(bound_model)
    if bound_model.node_count > max_node_count:
        raise LimitError(
            f"There are 2^{bound_model.unit_count:,} graphs on {bound_model.node_count:,} nodes. "
            f"The {bound_model.model.title} is enumerated up to {max_node_count} nodes."
        )
    if is_edge_triangle(bound_model) and bound_model.node_count > MAX_ATLAS_NODES:
        return EdgeTriangleEnumeration(bound_model)
    return AtlasEnumeration(bound_model)


def get_max_enumerable_nodes(bound_model: DependentBoundModel) -> int:
    """Return the node limit of the atlas, which serves the models with no `asymmetry_cause`."""
    if is_edge_triangle(bound_model):
        return MAX_ATLAS_NODES + 2
    has_user_term = any(term.is_user_defined for term in bound_model.terms.values())
    return MAX_ATLAS_NODES if has_user_term else MAX_ATLAS_NODES + 1


def is_edge_triangle(bound_model: DependentBoundModel) -> bool:
    return set(bound_model.blocks) == {"edges", "triangles"} and bound_model.asymmetry_cause is None


def average_over_dyad_classes(bound_model: DependentBoundModel, values: Array) -> Array:
    """Replace each dyad's value by the mean over the dyads that are exchangeable with it."""
    dyad_classes = bound_model.dyad_classes
    return (np.bincount(dyad_classes, values) / np.bincount(dyad_classes))[dyad_classes]


def _check_point_count(point_count: int) -> None:
    if point_count > MAX_POINTS:
        raise LimitError(f"There are {point_count:,} statistics, and the limit is {MAX_POINTS:,}.")


class LabelledEnumeration(GraphEnumeration):
    """Every labelled graph of a sample space of any kind, with any constraints."""

    def __init__(self, bound_model: DependentBoundModel) -> None:
        self.bound_model = bound_model
        self._graphs = LabelledGraphs(bound_model)
        points, representatives, orbits = self._graphs.compute_orbit_statistics()
        numerators = np.column_stack([points.numerators, self._graphs.count_ties(representatives)])
        rows, orbit_to_row = RationalPointSet(
            numerators, (*points.denominators, 1)
        ).find_unique_points()
        _check_point_count(len(rows))
        self._rows = orbit_to_row[orbits]
        self.graph_counts = np.bincount(self._rows).astype(float)
        self.statistics = RationalPointSet(rows.numerators[:, :-1], points.denominators)
        self.edge_counts = rows.numerators[:, -1].astype(int)

    def list_codes(self, is_selected_row: Array) -> Array:
        """Return the codes of the graphs of the selected rows."""
        return self._graphs.codes[is_selected_row[self._rows]]

    def decode_graph(self, code: int) -> Array:
        return self._graphs.decode_graph(code)

    def draw_graphs(self, row: int, size: int, rng: np.random.Generator) -> list[Array]:
        return list(map(self.decode_graph, rng.choice(self._graphs.codes[self._rows == row], size)))

    def compute_tie_probabilities(self, row_weights: Array) -> Array:
        graphs, bound_model = self._graphs, self.bound_model
        ravel = partial(ravel_tie_indices, bound_model.node_count, bound_model.is_directed)
        probabilities = np.zeros(comb(bound_model.node_count, 2) * (1 + bound_model.is_directed))
        probabilities[ravel(graphs.fixed_ties)] = 1
        weights = (row_weights / self.graph_counts)[self._rows]
        for bit, index in enumerate(ravel(graphs.free_ties)):
            absent_weight, present_weight = np.bincount(graphs.codes >> bit & 1, weights, 2)
            probabilities[index] = present_weight / (present_weight + absent_weight)
        return probabilities


class AtlasEnumeration(GraphEnumeration):
    """Each representative graph, under each node permutation that the attributes distinguish.

    The structural terms depend only on the representative. The node-specific terms are sums over
    the dyads, so one matrix product gives a mixed-radix key for every graph and permutation.
    """

    def __init__(self, bound_model: DependentBoundModel) -> None:
        self.bound_model = bound_model
        dyad_statistics = bound_model.dyad_statistics.numerators
        self._dyad_masks, self._graph_weights = list_graph_representatives(bound_model.node_count)
        self._permutations, self._permutation_weights = _list_distinct_permutations(bound_model)
        graph_count = len(self._dyad_masks) * len(self._permutations)
        if graph_count > MAX_GRAPHS:
            raise LimitError(
                f"The attributes leave {graph_count:,} distinct graphs, and the limit is "
                f"{MAX_GRAPHS:,}."
            )

        # A key's lowest digit indexes `structural_points`, and the others are node-specific sums.
        structural_points, graph_to_point = self._compute_structural_points()
        min_sums = np.minimum(dyad_statistics, 0).sum(axis=0)
        digit_ranges = np.abs(dyad_statistics.astype(object)).sum(axis=0) + 1
        radices = np.cumprod(np.array([len(structural_points), *digit_ranges], object))
        if radices[-1] > _MAX_KEY:
            raise LimitError("The covariates take too many values for their sums to be enumerated.")
        dyad_keys = (dyad_statistics @ radices[:-1]).astype(float)
        keys = self._dyad_masks.astype(float) @ dyad_keys[permute_dyads(self._permutations)].T
        keys += (graph_to_point - int(min_sums @ radices[:-1]))[:, None]
        unique_keys, rows = factorize_integers(keys.astype(np.int64).ravel())
        _check_point_count(len(unique_keys))
        # Indexed by representative and permutation.
        self._rows = rows.astype(np.int32).reshape(keys.shape)
        weights = np.outer(self._graph_weights, self._permutation_weights)
        self.graph_counts = np.bincount(rows, weights.ravel())

        numerators = structural_points.numerators[unique_keys % len(structural_points)]
        numerators = promote_dtype(numerators, get_max_abs(numerators))
        node_specific_columns = bound_model.get_block_columns(*bound_model.node_specific_blocks)
        digits = unique_keys[:, None] % radices[1:] // radices[:-1]
        numerators[:, node_specific_columns] = digits + min_sums
        self.statistics = RationalPointSet(numerators[:, :-1], structural_points.denominators[:-1])
        self.edge_counts = numerators[:, -1].astype(int)

    def _compute_structural_points(self) -> tuple[RationalPointSet, Array]:
        """Return the distinct structural statistics, and each representative's index in them.

        The node-specific columns are 0, and an extra last column is the number of edges.
        """
        graphs = GraphBatch.from_dyad_masks(self.bound_model.node_count, self._dyad_masks)
        statistics = self.bound_model.compute_statistics(graphs, include_node_specific=False)
        numerators = np.column_stack([statistics.numerators, self._dyad_masks.sum(axis=1)])
        return RationalPointSet(numerators, (*statistics.denominators, 1)).find_unique_points()

    def draw_graphs(self, row: int, size: int, rng: np.random.Generator) -> list[Array]:
        graph_indices, permutation_indices = np.nonzero(self._rows == row)
        weights = (
            self._graph_weights[graph_indices] * self._permutation_weights[permutation_indices]
        )
        dyads = get_dyad_indices(self.bound_model.node_count)
        graphs = []
        for index in rng.choice(len(weights), size, p=weights / weights.sum()):
            permutation = self._permutations[permutation_indices[index]]
            edges = permutation[dyads[:, self._dyad_masks[graph_indices[index]]]]
            graphs.append(_shuffle_within_classes(edges, self.bound_model.node_classes, rng))
        return graphs

    def compute_tie_probabilities(self, row_weights: Array) -> Array:
        weights = (
            (row_weights / self.graph_counts)[self._rows]
            * self._graph_weights[:, None]
            * self._permutation_weights
        )
        permuted_dyads = permute_dyads(self._permutations).ravel()

        def sum_weights(dyad_masks: Array) -> Array:
            totals = np.bincount(permuted_dyads, (weights.T @ dyad_masks).ravel())
            return average_over_dyad_classes(self.bound_model, totals)

        present_weights = sum_weights(self._dyad_masks)
        return present_weights / (present_weights + sum_weights(~self._dyad_masks))


def _list_distinct_permutations(bound_model: DependentBoundModel) -> tuple[Array, Array]:
    """Return one permutation for each arrangement of the node classes, and its relative frequency.

    Only the first `MAX_ATLAS_NODES` nodes are permuted.
    """
    node_count = bound_model.node_count
    permuted_nodes = list_permutations(min(node_count, MAX_ATLAS_NODES))
    fixed_nodes = np.tile(np.arange(MAX_ATLAS_NODES, node_count), (len(permuted_nodes), 1))
    permutations = np.hstack([permuted_nodes, fixed_nodes])
    # The constant column keeps the list from being empty when there are no nodes.
    columns = [np.zeros(len(permutations), np.int64), *bound_model.node_classes[permutations].T]
    arrangements = group_rows(columns)[1]
    _, first_indices, counts = np.unique(arrangements, return_index=True, return_counts=True)
    return permutations[first_indices], counts / len(permutations)


def _shuffle_within_classes(edges: Array, node_classes: Array, rng: np.random.Generator) -> Array:
    """Relabel the nodes of `edges` by a uniform permutation that preserves `node_classes`."""
    permutation = np.empty(len(node_classes), np.int64)
    shuffled_nodes = np.lexsort((rng.random(len(node_classes)), node_classes))
    permutation[np.argsort(node_classes, kind="stable")] = shuffled_nodes
    return permutation[edges]


class EdgeTriangleEnumeration(GraphEnumeration):
    """Edge and triangle counts, from every attachment of two new nodes to a smaller base graph.

    A graph's key is `edges * (comb(node_count, 3) + 1) + triangles`.
    """

    def __init__(self, bound_model: DependentBoundModel) -> None:
        self.bound_model = bound_model
        self._extension_counts = _count_extensions(bound_model.node_count)
        counts_by_key = self._extension_counts.sum(axis=0)
        self._keys = np.flatnonzero(counts_by_key)
        self.graph_counts = counts_by_key[self._keys].astype(float)
        radix = comb(bound_model.node_count, 3) + 1
        self.edge_counts, triangle_counts = np.divmod(self._keys, radix)
        columns = {"edges": self.edge_counts, "triangles": triangle_counts}
        numerators = np.column_stack([columns[name] for name in bound_model.blocks])
        self.statistics = RationalPointSet(numerators, (1, 1))

    def draw_graphs(self, row: int, size: int, rng: np.random.Generator) -> list[Array]:
        node_count = self.bound_model.node_count
        key = self._keys[row]
        base_masks, _ = list_graph_representatives(node_count - 2)
        neighbor_masks = build_subset_masks(node_count - 2)
        weights = self._extension_counts[:, key]
        graphs = []
        for base_index in rng.choice(len(base_masks), size, p=weights / weights.sum()):
            extensions = np.argwhere(_compute_extension_keys(node_count, base_index) == key)
            is_joined, first, second = extensions[rng.choice(len(extensions))]
            segments = base_masks[base_index], neighbor_masks[first], neighbor_masks[second]
            dyad_mask = np.concatenate([*segments, [is_joined]]) > 0
            graphs.append(rng.permutation(node_count)[get_dyad_indices(node_count)[:, dyad_mask]])
        return graphs

    def compute_tie_probabilities(self, row_weights: Array) -> Array:
        dyad_count = self.bound_model.unit_count
        present_weight = row_weights @ self.edge_counts
        absent_weight = row_weights @ (dyad_count - self.edge_counts)
        return np.full(dyad_count, present_weight / (present_weight + absent_weight))


@cache
def _tabulate_key_increments(node_count: int) -> tuple[Array, Array, Array]:
    """Return the three tables whose entries sum to the key of an extended graph.

    They hold the key of each base graph; the increment from one new node, by base graph and set
    of neighbours; and the increment from the dyad of the two new nodes, by its state and their
    sets of neighbours.
    """
    base_node_count = node_count - 2
    radix = comb(node_count, 3) + 1
    base_masks, _ = list_graph_representatives(base_node_count)
    base_triangles = GraphBatch.from_dyad_masks(base_node_count, base_masks).count_cliques(3)
    base_keys = base_masks.sum(axis=1) * radix + base_triangles
    neighbor_masks = build_subset_masks(base_node_count).astype(np.int64)
    neighbor_pairs = neighbor_masks[:, get_dyad_indices(base_node_count)].prod(axis=1)
    node_increments = neighbor_masks.sum(axis=1) * radix + base_masks @ neighbor_pairs.T
    shared_counts = neighbor_masks @ neighbor_masks.T
    dyad_increments = np.array([np.zeros_like(shared_counts), radix + shared_counts])
    return base_keys, node_increments, dyad_increments


def _compute_extension_keys(node_count: int, base_index: int) -> Array:
    """Return the keys of one base graph's extensions, indexed as the dyad increments are."""
    base_keys, node_increments, dyad_increments = _tabulate_key_increments(node_count)
    increments = node_increments[base_index]
    return dyad_increments + np.add.outer(increments + base_keys[base_index], increments)


@cache
def _count_extensions(node_count: int) -> Array:
    """Count the labelled graphs on `node_count` nodes, by base graph and key."""
    _, base_counts = list_graph_representatives(node_count - 2)
    key_count = (comb(node_count, 2) + 1) * (comb(node_count, 3) + 1)
    histograms = [
        np.bincount(_compute_extension_keys(node_count, base_index).ravel(), minlength=key_count)
        for base_index in range(len(base_counts))
    ]
    return np.array(histograms) * base_counts[:, None]
