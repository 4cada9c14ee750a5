"""A collection of witness graphs and their statistics, within limits on memory and work."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import factorial
from typing import Any

import numpy as np

from polyergm.errors import LimitError
from polyergm.models.adjacency import Adjacency
from polyergm.models.binding.dependent_bound_model import DependentBoundModel
from polyergm.models.binding.sample_space import DegreeBounds, SampleSpace
from polyergm.models.graph_batch import MAX_CLIQUE_STEPS, PairSelection
from polyergm.models.point_set import RationalPointSet
from polyergm.models.terms.dependent import DependentTerm, SharedPartnerTerm, TriadTerm
from polyergm.utils.arrays import Array

MAX_POOL_EDGES = 30_000_000
# A graph is expensive if counting its cliques takes more steps than these two allow together.
_CHEAP_STEP_COUNT = 1e6
_CHEAP_STEPS_PER_EDGE = 20
# Up to this many nodes, triangles are counted by one matrix product.
_MAX_MATRIX_PRODUCT_NODES = 1_500
# Larger cliques are costed as this size, to avoid overflow.
_MAX_COSTED_CLIQUE_SIZE = 20


@dataclass(frozen=True, eq=False)
class Witness:
    """The graph that differs from `root` in the distinct ties `toggles`."""

    root: Adjacency
    toggles: Array = field(default_factory=lambda: np.empty((2, 0), np.int64))

    def build_graph(self) -> Adjacency:
        """Return a new copy, so that a stored root holds no cached indices."""
        return self.root.toggle_ties(self.toggles)


class WitnessEdges(Sequence[Array]):
    """The edge arrays of some witnesses, each built when it is read."""

    def __init__(self, witnesses: Iterable[Witness] = ()) -> None:
        self._witnesses = tuple(witnesses)

    def __len__(self) -> int:
        return len(self._witnesses)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(WitnessEdges(self._witnesses[index]))
        return self._witnesses[index].build_graph().edges


class WitnessPool:
    """Graphs of the sample space, one for each distinct row of `statistics`."""

    def __init__(
        self, bound_model: DependentBoundModel, max_edge_count: float = MAX_POOL_EDGES
    ) -> None:
        self.bound_model = bound_model
        self._max_edge_count = max_edge_count
        self.is_full = False
        self.witnesses: list[Witness] = []
        no_rows = np.empty((0, bound_model.scalar_count), np.int64)
        self.statistics = RationalPointSet(no_rows, bound_model.denominators)
        self._known_rows: set[Hashable] = set()
        self._deferred_graphs: list[Array] = []
        self._edge_count = 0

    def __len__(self) -> int:
        return len(self.witnesses)

    def add_graphs(self, graphs: Iterable[Array], defer_expensive: bool = False) -> None:
        """Add the graphs that obey the constraints and have new statistics, until it is full."""
        for edges in graphs:
            exceeds_limit = self._edge_count + edges.shape[1] > self._max_edge_count
            self.is_full = exceeds_limit and bool(self.witnesses)
            if self.is_full:
                return
            max_step_count = _CHEAP_STEP_COUNT + _CHEAP_STEPS_PER_EDGE * edges.shape[1]
            if defer_expensive and self._estimate_step_count(edges) > max_step_count:
                self._deferred_graphs.append(edges)
            else:
                self._add_graph(edges)

    def add_witnesses(
        self, statistics: RationalPointSet, build_witness: Callable[[int], Witness]
    ) -> None:
        """Add `build_witness(k)` for each row k of `statistics` that is new."""
        new_indices = []
        for index, row in enumerate(statistics.numerators.tolist()):
            if (key := (*row, statistics.denominators)) not in self._known_rows:
                self._known_rows.add(key)
                new_indices.append(index)
        if new_indices:
            self.witnesses += map(build_witness, new_indices)
            self.statistics = self.statistics.concatenate(statistics.take_rows(new_indices))

    def pop_deferred_graphs(self) -> list[Array]:
        """Return the cheapest deferred graphs that fit in `MAX_CLIQUE_STEPS`, and drop the rest."""
        graphs = sorted(self._deferred_graphs, key=self._estimate_step_count)
        self._deferred_graphs = []
        cumulative_steps = np.cumsum(list(map(self._estimate_step_count, graphs)))
        return graphs[: np.searchsorted(cumulative_steps, MAX_CLIQUE_STEPS)]

    def _add_graph(self, edges: Array) -> None:
        bound_model = self.bound_model
        root = Adjacency.from_edges(bound_model.node_count, edges, bound_model.is_directed)
        if not contains_graph(bound_model.sample_space, Witness(root).build_graph()):
            return
        with suppress(LimitError):
            statistics = bound_model.compute_graph_statistics([edges])
            self.add_witnesses(statistics, lambda _: Witness(root))
            self._edge_count += edges.shape[1]

    def _estimate_step_count(self, edges: Array) -> float:
        """Estimate the work of listing a graph's two-paths or cliques, from its degrees."""
        terms = self.bound_model.terms.values()
        if any(map(_lists_two_paths, terms)):
            return float((np.bincount(edges.ravel()).astype(float) ** 2).sum())
        clique_size = max((term.clique_size for term in terms if term.clique_size), default=0)
        is_small = self.bound_model.node_count <= _MAX_MATRIX_PRODUCT_NODES
        is_small &= not self.bound_model.is_directed
        if clique_size == 0 or (clique_size == 3 and is_small):
            return 0
        clique_size = min(clique_size, _MAX_COSTED_CLIQUE_SIZE)
        min_degrees = np.bincount(edges.ravel())[edges].min(axis=0).astype(float)
        return float((min_degrees ** (clique_size - 2)).sum()) * 2 / factorial(clique_size - 1)


def _lists_two_paths(term: DependentTerm) -> bool:
    if isinstance(term, SharedPartnerTerm):
        return term.pair_selection is not PairSelection.EDGES
    return isinstance(term, TriadTerm)


def count_bound_violations(bounds: DegreeBounds, nodes: Any, degrees: Array) -> Array:
    """Return the distance of each of `degrees` from the interval that its node allows."""
    return np.maximum(bounds.minima[nodes] - degrees, degrees - bounds.maxima[nodes]).clip(0)


def count_degree_violations(space: SampleSpace, graph: Adjacency) -> int:
    """Return the total distance of the degrees of `graph` from their bounds."""
    return sum(
        int(count_bound_violations(bounds, ..., graph.get_index(bounds.relation).degrees).sum())
        for bounds in space.degree_bounds
    )


def contains_graph(space: SampleSpace, graph: Adjacency) -> bool:
    """Return whether a simple graph is in the sample space."""
    if not graph.has_arcs(*space.fixed_ties).all() or count_degree_violations(space, graph):
        return False
    return np.count_nonzero(~space.is_free(*graph.edges)) == space.fixed_ties.shape[1]
