"""The goodness-of-fit statistics. Each is a histogram over the values 0, 1, 2 and so on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from polyergm.data.network import Hypergraph, Network
from polyergm.mle.gof import kernels
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_count

# The breadth-first search advances one source for each bit of a word.
_SOURCES_PER_SEARCH = 64
# The work allowed for each network, in neighbour visits, before it is subsampled.
_MAX_SEARCH_STEPS = 500_000
_MAX_SHARED_PARTNER_STEPS = 30_000_000

# The `indptr` and `indices` of a CSR matrix.
type CsrArrays = tuple[Array, Array]
# Values and their counts. A value may be repeated, and then its counts add up.
type SparseHistogram = tuple[Array, Array]


class AdjacencyLists:
    """The neighbours of each vertex of a network, in CSR form.

    A hypergraph is represented by its incidence graph: the nodes, then one vertex per hyperedge.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        self.node_count = len(network.node_set)
        self.vertex_count = self.node_count
        tails, heads = network.tails, network.heads
        if isinstance(network, Hypergraph):
            hyperedges = network.to_raw_hyperedges()
            self.vertex_count += len(hyperedges.sizes)
            tails = hyperedges.members
            heads = np.repeat(np.arange(self.node_count, self.vertex_count), hyperedges.sizes)
        self.endpoints = np.array([tails, heads], np.int32)

    @cached_property
    def successors(self) -> CsrArrays:
        return self._build_csr(self.endpoints)

    @cached_property
    def predecessors(self) -> CsrArrays:
        return self._build_csr(self.endpoints[::-1]) if self.network.directed else self.successors

    @cached_property
    def out_degrees(self) -> Array:
        return np.diff(self.successors[0])

    @cached_property
    def in_degrees(self) -> Array:
        return np.diff(self.predecessors[0])

    def _build_csr(self, endpoints: Array) -> CsrArrays:
        from scipy.sparse import csr_array

        arcs = endpoints if self.network.directed else np.hstack([endpoints, endpoints[::-1]])
        shape = self.vertex_count, self.vertex_count
        matrix = csr_array((np.ones(arcs.shape[1], bool), tuple(arcs)), shape)
        return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)


@dataclass(frozen=True, eq=False)
class SubsamplingPlan:
    """The pairs and ties to count, which are the same in every network that is compared.

    A pair is counted if it starts at one of `sources`. A tie is counted if the `node_residues` of
    its endpoints sum to a multiple of `stride`.
    """

    sources: Array
    node_residues: Array
    stride: int

    @classmethod
    def from_adjacency(
        cls, graph: AdjacencyLists, source_count: int | None, rng: np.random.Generator
    ) -> SubsamplingPlan:
        """Choose a random plan that keeps the work on networks like `graph` within the limits."""
        if source_count is None:
            steps_per_search = max(graph.vertex_count + len(graph.successors[1]), 1)
            source_count = _SOURCES_PER_SEARCH * max(_MAX_SEARCH_STEPS // steps_per_search, 1)
        stride = 1
        if graph.network.kind in ("undirected", "directed"):
            tails, heads = graph.endpoints
            steps_per_tie = np.minimum(graph.out_degrees[tails], graph.in_degrees[heads])
            stride += int(steps_per_tie.sum()) // _MAX_SHARED_PARTNER_STEPS
        sources = rng.choice(graph.node_count, min(source_count, graph.node_count), replace=False)
        return cls(np.sort(sources), rng.integers(stride, size=graph.node_count), stride)

    @property
    def notes(self) -> list[str]:
        """A sentence for each kind of subsampling that the plan uses."""
        notes = []
        node_count = len(self.node_residues)
        if len(self.sources) < node_count:
            source_count = format_count(len(self.sources), "random source")
            notes.append(
                f"Pairs of nodes are counted from {source_count} of the {node_count:,}, the same "
                "in every network, and scaled up."
            )
        if self.stride > 1:
            notes.append(
                f"Shared partners are counted on a random 1 in {self.stride:,} pairs, "
                "and scaled up."
            )
        return notes

    def scale_to_all_pairs(self, graph: AdjacencyLists, counts: Array) -> Array:
        """Scale counts of the pairs that start at a source to estimates for all pairs."""
        multiplicity = 1 if graph.network.directed else 2
        return counts * (graph.node_count / len(self.sources) / multiplicity)


def _count_out_degrees(graph: AdjacencyLists, plan: SubsamplingPlan, mode: int = 0) -> Array:
    return np.bincount(graph.out_degrees[graph.network.node_set.get_mode_slice(mode)])


def _count_in_degrees(graph: AdjacencyLists, plan: SubsamplingPlan) -> Array:
    return np.bincount(graph.in_degrees)


def _count_hyperedge_sizes(graph: AdjacencyLists, plan: SubsamplingPlan) -> Array:
    return np.bincount(graph.out_degrees[graph.node_count :])


def _count_edgewise_partners(graph: AdjacencyLists, plan: SubsamplingPlan) -> Array:
    """Count the ties with each number of shared partners."""

    def count_partners(ties: Array, first_lists: CsrArrays, second_lists: CsrArrays) -> Array:
        sorted_ties = np.ascontiguousarray(ties[:, np.argsort(ties[0])])
        return kernels.count_edgewise_partners(*first_lists, *second_lists, sorted_ties)

    is_sampled = plan.node_residues[graph.endpoints].sum(axis=0) % plan.stride == 0
    ties = graph.endpoints[:, is_sampled]
    # Ties are grouped by their endpoint of higher degree, so a hub's neighbours are scanned once.
    is_forward = graph.out_degrees[ties[0]] >= graph.in_degrees[ties[1]]
    forward = count_partners(ties[:, is_forward], graph.successors, graph.predecessors)
    backward = count_partners(ties[::-1, ~is_forward], graph.predecessors, graph.successors)
    return np.bincount(np.concatenate([forward, backward])) * plan.stride


def _count_dyadwise_partners(graph: AdjacencyLists, plan: SubsamplingPlan) -> Array:
    """Count the pairs within a mode that have each number of shared partners."""
    counts = kernels.count_dyadwise_partners(*graph.successors, plan.sources)
    row_count = len(graph.network.node_set.labels_by_mode[0])
    mode_sizes = np.where(plan.sources < row_count, row_count, graph.node_count - row_count)
    counts[0] = (mode_sizes - 1).sum() - counts.sum()
    return plan.scale_to_all_pairs(graph, counts)


def _count_distances(graph: AdjacencyLists, plan: SubsamplingPlan) -> Array:
    """Count the pairs at each geodesic distance, with the unreachable pairs at index 0."""
    counts = kernels.count_geodesic_distances(*graph.successors, plan.sources, graph.node_count)
    if isinstance(graph.network, Hypergraph):
        # One hyperedge is two steps in the incidence graph.
        counts = counts[::2]
    counts[0] = len(plan.sources) * (graph.node_count - 1) - counts.sum()
    return plan.scale_to_all_pairs(graph, counts)


@dataclass(frozen=True)
class GofStatistic:
    """A statistic whose histogram counts the `counted_noun` with each value of `title`."""

    title: str
    counted_noun: str
    compute_histogram: Callable[[AdjacencyLists, SubsamplingPlan], Array]


GOF_STATISTICS = {
    "degree": GofStatistic("degree", "nodes", _count_out_degrees),
    "out_degree": GofStatistic("out-degree", "nodes", _count_out_degrees),
    "in_degree": GofStatistic("in-degree", "nodes", _count_in_degrees),
    "row_degree": GofStatistic("degree of a row", "rows", _count_out_degrees),
    "column_degree": GofStatistic(
        "degree of a column", "columns", partial(_count_out_degrees, mode=1)
    ),
    "size": GofStatistic("hyperedge size", "hyperedges", _count_hyperedge_sizes),
    "esp": GofStatistic("edgewise shared partners", "ties", _count_edgewise_partners),
    "dsp": GofStatistic("shared partners", "pairs within a mode", _count_dyadwise_partners),
    "codegree": GofStatistic("shared hyperedges", "pairs", _count_dyadwise_partners),
    "distance": GofStatistic("geodesic distance", "pairs", _count_distances),
}
GOF_STATISTICS_BY_KIND: dict[Any, tuple[str, ...]] = {
    "undirected": ("degree", "esp", "distance"),
    "directed": ("out_degree", "in_degree", "esp", "distance"),
    "bipartite": ("row_degree", "column_degree", "dsp", "distance"),
    "hypergraph": ("degree", "size", "codegree", "distance"),
}


def compute_histograms(
    networks: Sequence[Network], plan: SubsamplingPlan
) -> dict[str, SparseHistogram]:
    """Compute the mean histogram over `networks` of each statistic that applies to their kind."""
    names = GOF_STATISTICS_BY_KIND[networks[0].kind]
    per_network: dict[str, list[Array]] = {name: [] for name in names}
    for graph in map(AdjacencyLists, networks):
        for name in names:
            counts = GOF_STATISTICS[name].compute_histogram(graph, plan)
            values = np.flatnonzero(counts)
            is_unreachable = (values == 0) & (name == "distance")
            per_network[name].append(
                np.array([np.where(is_unreachable, np.inf, values), counts[values]])
            )
    histograms = {}
    for name in names:
        values, counts = np.hstack(per_network[name])
        histograms[name] = values, counts / len(networks)
    return histograms
