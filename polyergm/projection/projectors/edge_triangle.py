"""Projection for the edge-triangle model, on more nodes than can be enumerated."""

import heapq
from bisect import bisect_right
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from math import comb, isqrt
from typing import NamedTuple

import numpy as np

from polyergm.geometry.polygons import compute_polygon_facets, compute_turan_polygon
from polyergm.models.binding.dependent_bound_model import DependentBoundModel
from polyergm.models.graph_batch import get_dyad_indices
from polyergm.projection.constructions.annealing import MAX_ANNEALING_NODES, anneal_triangle_count
from polyergm.projection.constructions.networks import build_network, check_stub_count
from polyergm.projection.objective import (
    ProjectionSolution,
    ProjectionTarget,
    select_best_candidate,
)
from polyergm.utils.arrays import Array

# After this many best-first splits, branch and bound descends to one edge count without a bound.
_MAX_SPLITS = 20_000
_MAX_DESCENT_DEPTH = 200


class _EdgeInterval(NamedTuple):
    """A node of branch and bound: a range of edge counts, with the optimum of its bounding box."""

    cost: Fraction
    width: int
    min_edges: int
    max_edges: int
    point: tuple[int, int]


def _invert_binomial(count: int, subset_size: int) -> int:
    """Return the largest n with comb(n, subset_size) <= count, for a subset size of 2 or 3."""
    candidates = range(isqrt(6 * count) + 4)
    return bisect_right(candidates, count, key=lambda n: comb(n, subset_size)) - 1


def _compute_max_triangles(edge_count: int) -> int:
    """Return the Kruskal–Katona bound, which a clique and one further node attain."""
    clique_size = _invert_binomial(edge_count, 2)
    return comb(clique_size, 3) + comb(edge_count - comb(clique_size, 2), 2)


class EdgeTriangleProjector:
    """The constructive projection of the edge count and the triangle count.

    A `margin` of 1 keeps the relaxation's optimum off the sides of the polygon.
    """

    is_exact = False

    def __init__(self, bound_model: DependentBoundModel) -> None:
        self.bound_model = bound_model
        self.node_count = bound_model.node_count
        self.dyad_count = bound_model.unit_count
        # This slice converts between the formula's order and (edges, triangles).
        has_edges_first = next(iter(bound_model.blocks)) == "edges"
        self._coordinate_order = slice(None, None, 1 if has_edges_first else -1)
        # Anticlockwise from the empty graph, all sides but the last are lower ones.
        vertices = compute_turan_polygon(self.node_count)
        self._lower_facets = compute_polygon_facets(vertices)[:-1]
        self._facet_min_edges = [edge_count for edge_count, _ in vertices[:-1]]

    def _compute_min_triangles(self, edge_count: int, margin: int) -> int:
        """Return the lowest integer point of the polygon, which a margin keeps off its side."""
        facet_index = bisect_right(self._facet_min_edges, edge_count) - 1
        (edge_coefficient, triangle_coefficient), bound = self._lower_facets[facet_index]
        return (edge_coefficient * edge_count - bound + margin - 1) // -triangle_coefficient + 1

    def _solve_relaxation(
        self, target: ProjectionTarget, margin: int
    ) -> tuple[tuple[int, int], Fraction]:
        """Return the nearest point between the triangle bounds, and a lower bound on its cost.

        This is branch and bound on the edge count. Both triangle bounds increase with it, so the
        points of an interval lie in a rectangle.
        """
        exact_target = [Fraction(value, target.denominator) for value in target.numerators.tolist()]
        target_edges, target_triangles = target.nearest_integers.tolist()

        def bound_interval(min_edges: int, max_edges: int) -> _EdgeInterval:
            min_triangles = self._compute_min_triangles(min_edges, margin)
            max_triangles = _compute_max_triangles(max_edges)
            point = (
                min(max(target_edges, min_edges), max_edges),
                min(max(target_triangles, min_triangles), max_triangles),
            )
            cost = sum(
                abs(value - target_value) ** target.norm_order
                for value, target_value in zip(point, exact_target, strict=True)
            )
            return _EdgeInterval(Fraction(cost), max_edges - min_edges, min_edges, max_edges, point)

        # An interior point has a triangle, so 3 edges, and lacks at least 2 edges.
        heap = [bound_interval(3 * margin, self.dyad_count - 2 * margin)]
        cost_lower_bound = Fraction()
        for split_count in range(_MAX_SPLITS + _MAX_DESCENT_DEPTH):
            interval = heapq.heappop(heap)
            if split_count <= _MAX_SPLITS:
                cost_lower_bound = interval.cost
            else:
                heap.clear()
            if not interval.width:
                break
            middle = interval.min_edges + interval.width // 2
            heapq.heappush(heap, bound_interval(interval.min_edges, middle))
            heapq.heappush(heap, bound_interval(middle + 1, interval.max_edges))
        return interval.point, cost_lower_bound

    def _build_greedy_graph(self, edge_count: int, triangle_count: int) -> tuple[Array, int]:
        """Return the edges and the triangle count of a graph with at most the requested counts.

        The triangles come from a clique and from nodes that are adjacent to part of it. Further
        edges form a bipartite graph on the other nodes.
        """
        clique_size = 0
        if triangle_count:
            clique_size = min(_invert_binomial(triangle_count, 3), self.node_count)
        edge_arrays = [get_dyad_indices(clique_size)]
        remaining_triangles = triangle_count - comb(clique_size, 3)
        next_node = clique_size
        while remaining_triangles and next_node < self.node_count:
            degree = min(_invert_binomial(remaining_triangles, 2), clique_size)
            edge_arrays.append(np.array([np.arange(degree), np.full(degree, next_node)]))
            remaining_triangles -= comb(degree, 2)
            next_node += 1
        core_edges = np.hstack(edge_arrays)[:, :edge_count]
        # Each node's earlier neighbours form a clique.
        actual_triangles = sum(comb(degree, 2) for degree in np.bincount(core_edges[1]).tolist())

        other_nodes = np.arange(max(next_node - 1, 0), self.node_count)
        left_nodes, right_nodes = np.split(other_nodes, [len(other_nodes) // 2])
        extra_count = min(edge_count - core_edges.shape[1], len(left_nodes) * len(right_nodes))
        right_indices, left_indices = np.divmod(np.arange(extra_count), max(len(left_nodes), 1))
        extra_edges = [left_nodes[left_indices], right_nodes[right_indices]]
        return np.hstack([core_edges, extra_edges]), actual_triangles

    def _iter_candidates(
        self, edge_count: int, triangle_count: int
    ) -> Iterator[tuple[Array, Array]]:
        """Yield the statistic and the edges of the greedy graph, and then of annealed graphs."""
        greedy_edges, actual_triangles = self._build_greedy_graph(edge_count, triangle_count)
        yield np.array([greedy_edges.shape[1], actual_triangles]), greedy_edges
        if self.node_count <= MAX_ANNEALING_NODES and 0 < edge_count < self.dyad_count:
            graphs = anneal_triangle_count(
                self.node_count, greedy_edges, edge_count, triangle_count
            )
            for edges, actual_triangles in graphs:
                yield np.array([edge_count, actual_triangles]), edges

    def find_nearest(self, target: ProjectionTarget, margin: int = 0) -> ProjectionSolution:
        """Return the best constructed point, with the relaxation's lower bound."""
        target = target[self._coordinate_order]
        (edge_count, triangle_count), bound = self._solve_relaxation(target, margin)
        check_stub_count(2 * edge_count)
        candidates = self._iter_candidates(edge_count, triangle_count)
        relaxed_point = np.array([edge_count, triangle_count])
        point, edges = select_best_candidate(candidates, relaxed_point, target)
        return ProjectionSolution(
            point[self._coordinate_order],
            bound,
            partial(build_network, self.bound_model, [edges]),
            "the bounds on the triangle count at its edge count",
        )

    def compute_interior_point(self, point: Array) -> Array:
        """Return the mean statistic of independent edges at about the density of `point`."""
        edge_count = point[self._coordinate_order][0]
        edge_count = np.clip(edge_count, self.node_count, self.dyad_count - self.node_count)
        expected_triangles = comb(self.node_count, 3) * (edge_count / self.dyad_count) ** 3
        return np.array([edge_count, max(expected_triangles, 2)])[self._coordinate_order]
