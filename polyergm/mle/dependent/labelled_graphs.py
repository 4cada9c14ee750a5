"""All labelled graphs of a small sample space, as integer codes with a bit for each free tie."""

from collections.abc import Iterator
from functools import cached_property, reduce

import numpy as np

from polyergm.errors import InputError, LimitError
from polyergm.models.adjacency import Relation
from polyergm.models.binding.dependent_bound_model import DependentBoundModel
from polyergm.models.graph_batch import GraphBatch
from polyergm.models.point_set import RationalPointSet
from polyergm.utils.arrays import Array, factorize_integers, get_max_abs, promote_dtype

MAX_FREE_TIES = 21
MAX_LABELLED_NODES = 64
# The limits on the nodes and ties of the graphs on which the terms are evaluated, and on the
# entries of the table of statistics.
_MAX_GRAPH_ENTRIES = 8_000_000
_MAX_USER_TERM_ENTRIES = 100_000
_MAX_TABLE_ENTRIES = 12_000_000
_CHUNK_ENTRIES = 1 << 18
_ABSENT, _PRESENT, _FREE = range(3)


class LabelledGraphs:
    """The graphs of a model's sample space. Bit k of a code is column k of `free_ties`.

    The terms are evaluated on one graph from each orbit of the node permutations that they and the
    sample space cannot distinguish.
    """

    def __init__(self, bound_model: DependentBoundModel) -> None:
        space = bound_model.sample_space
        if space.node_count > MAX_LABELLED_NODES or space.free_tie_count > MAX_FREE_TIES:
            raise LimitError(
                f"There are {space.free_tie_count:,} free ties on {space.node_count:,} nodes. The "
                f"{bound_model.model.title} is enumerated up to {MAX_FREE_TIES} free ties and "
                f"{MAX_LABELLED_NODES} nodes."
            )
        self.bound_model = bound_model
        tails, heads = np.indices((space.node_count,) * 2)
        self._tie_states = np.select(
            [space.is_free(tails, heads), space.is_fixed_present(tails, heads)],
            [_FREE, _PRESENT],
            _ABSENT,
        )
        is_tie = (tails < heads) | space.is_directed
        self.free_ties = np.argwhere(is_tie & (self._tie_states == _FREE)).T
        self.fixed_ties = np.argwhere(is_tie & (self._tie_states == _PRESENT)).T

    @cached_property
    def codes(self) -> Array:
        """The increasing codes of the graphs that satisfy the degree bounds."""
        codes = np.arange(1 << self.free_ties.shape[1], dtype=np.int32)
        for bounds in self.bound_model.sample_space.degree_bounds:
            sides = {Relation.OUT: [0], Relation.IN: [1]}.get(bounds.relation, [0, 1])
            sides = sides if self.bound_model.is_directed else [0, 1]
            for node, limits in enumerate(zip(bounds.minima, bounds.maxima, strict=True)):
                bits = np.flatnonzero((self.free_ties[sides] == node).any(axis=0))
                fixed_degree = (self.fixed_ties[sides] == node).sum()
                degrees = np.bitwise_count(codes & int((1 << bits).sum())) + fixed_degree
                codes = codes[(limits[0] <= degrees) & (degrees <= limits[1])]
        if not len(codes):
            raise InputError("No network on these nodes satisfies the model's constraints.")
        return codes

    def decode_graph(self, code: int) -> Array:
        """Return the ties of one graph, as columns."""
        is_present = code >> np.arange(self.free_ties.shape[1]) & 1 > 0
        return np.hstack([self.free_ties[:, is_present], self.fixed_ties])

    def count_ties(self, codes: Array) -> Array:
        return np.bitwise_count(codes).astype(np.int64) + self.fixed_ties.shape[1]

    def compute_orbit_statistics(self) -> tuple[RationalPointSet, Array, Array]:
        """Return each orbit's statistic and lowest code, and the orbit of each of `codes`."""
        bound_model = self.bound_model
        lowest_codes = self._find_lowest_codes(bound_model.attribute_classes)
        representatives, orbits = factorize_integers(lowest_codes[self.codes].astype(np.int64))
        self._check_size(len(representatives), bound_model.scalar_count, _MAX_TABLE_ENTRIES)
        # The dependent terms alone have larger orbits.
        if bound_model.node_specific_blocks:
            lowest_codes = self._find_lowest_codes(bound_model.compute_node_classes([]))
        codes, indices = factorize_integers(lowest_codes[representatives].astype(np.int64))
        points = reduce(RationalPointSet.concatenate, self._iter_dependent_statistics(codes))
        numerators = points.numerators[indices] + self._sum_node_specific_blocks(representatives)
        numerators = promote_dtype(numerators, 4 * get_max_abs(numerators))
        denominators = np.array(points.denominators, object)
        for column in bound_model.get_block_columns(*bound_model.node_specific_blocks):
            denominators[column] = bound_model.denominators[column]
        return RationalPointSet(numerators, tuple(denominators.tolist())), representatives, orbits

    def _check_size(self, graph_count: int, entries_per_graph: int, max_entries: int) -> None:
        if graph_count * entries_per_graph > max_entries:
            raise LimitError(
                f"The {self.bound_model.model.title} distinguishes {graph_count:,} graphs, and its "
                f"limit for enumeration is {max_entries // entries_per_graph:,}."
            )

    def _find_lowest_codes(self, node_classes: Array) -> Array:
        """Return, for every code, the lowest in its orbit under permutations within classes."""
        lowest_codes = np.arange(1 << self.free_ties.shape[1], dtype=np.int32)
        nodes = np.unique(self.free_ties).tolist()
        # A permutation of the first k + 1 nodes is one of the first k, after a swap with the last.
        for index, node in enumerate(nodes):
            previous_codes = lowest_codes
            for other in nodes[:index]:
                permutation = np.arange(len(node_classes))
                permutation[[node, other]] = other, node
                permuted_states = self._tie_states[np.ix_(permutation, permutation)]
                if node_classes[node] == node_classes[other] and np.array_equal(
                    permuted_states, self._tie_states
                ):
                    swapped_codes = previous_codes[self._permute_codes(permutation)]
                    lowest_codes = np.minimum(lowest_codes, swapped_codes)
        return lowest_codes

    def _permute_codes(self, permutation: Array) -> Array:
        """Return the image of every code under a node permutation that preserves the free ties."""
        bit_values = np.zeros(self._tie_states.shape, np.int32)
        bit_values[tuple(self.free_ties)] = 1 << np.arange(self.free_ties.shape[1])
        if not self.bound_model.is_directed:
            bit_values = bit_values + bit_values.T
        images = np.zeros(1, np.int32)
        for bit_value in bit_values[tuple(permutation[self.free_ties])]:
            images = np.concatenate([images, images | bit_value])
        return images

    def _iter_dependent_statistics(self, codes: Array) -> Iterator[RationalPointSet]:
        """Yield the statistics of `codes` in chunks, with the node-specific blocks 0."""
        bound_model, node_count = self.bound_model, self.bound_model.node_count
        ties = np.hstack([self.free_ties, self.fixed_ties])
        graph_size = node_count + self.free_ties.shape[1] // 2 + self.fixed_ties.shape[1] + 1
        has_user_term = any(term.is_user_defined for term in bound_model.terms.values())
        max_entries = _MAX_USER_TERM_ENTRIES if has_user_term else _MAX_GRAPH_ENTRIES
        self._check_size(len(codes), graph_size, max_entries)
        for chunk in np.array_split(codes, len(codes) * graph_size // _CHUNK_ENTRIES + 1):
            masks = np.ones((len(chunk), ties.shape[1]), bool)
            bits = np.arange(self.free_ties.shape[1])
            masks[:, bits] = chunk[:, None] >> bits & 1
            graph_indices, tie_indices = np.nonzero(masks)
            endpoints = ties[:, tie_indices] + graph_indices * node_count
            graphs = GraphBatch(len(chunk), node_count, endpoints, bound_model.is_directed)
            yield bound_model.compute_statistics(graphs, include_node_specific=False)

    def _sum_node_specific_blocks(self, codes: Array) -> Array:
        """Return the numerators of the node-specific blocks of `codes`, and 0 for the others."""
        bound_model = self.bound_model
        is_possible = self._tie_states != _ABSENT
        dyads = np.argwhere(np.triu(is_possible | is_possible.T)).T
        state_statistics = bound_model.compute_state_statistics(dyads)
        bound = 4 * get_max_abs(state_statistics) * dyads.shape[1]
        state_statistics = promote_dtype(state_statistics, bound)
        bits = {tuple(tie): bit for bit, tie in enumerate(self.free_ties.T.tolist())}

        def read_tie(tail: int, head: int) -> Array | int:
            if (tail, head) in bits:
                return codes >> bits[tail, head] & 1
            return int(self._tie_states[tail, head] == _PRESENT)

        totals = np.zeros((len(codes), bound_model.scalar_count), state_statistics.dtype)
        for index, (low, high) in enumerate(dyads.T.tolist()):
            states = read_tie(low, high) + (
                2 * read_tie(high, low) if bound_model.is_directed else 0
            )
            totals += state_statistics[states, index]
        return totals
