"""The order in which witnesses and inequalities are added, until a target's location is proven."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from polyergm.errors import LimitError
from polyergm.mle.dependent.count_relaxation import RelaxedFace
from polyergm.mle.dependent.relaxations import (
    MAX_CHEAP_CLASS_COUNT,
    OuterRelaxations,
    ValidInequality,
)
from polyergm.mle.dependent.stratified_sampler import StratifiedSampler, is_sampler_supported
from polyergm.mle.dependent.target_enclosure import TargetEnclosure
from polyergm.mle.dependent.witness_pool import MAX_POOL_EDGES, WitnessPool
from polyergm.mle.dependent.witness_proof import (
    LocationResult,
    SearchGoal,
    TargetPoint,
    classify_point,
)
from polyergm.mle.dependent.witness_search import SearchState, WitnessSearch
from polyergm.mle.dependent.witnesses import (
    MAX_DENSE_WITNESS_NODES,
    adapt_to_sample_space,
    generate_base_graphs,
    generate_extremal_graphs,
    generate_minimal_graphs,
)
from polyergm.utils.arrays import Array

MAX_WITNESS_NODES = 10_000_000
# Extremal graphs are generated at these multiples of the target's number of edges, in order.
_EDGE_COUNT_FACTORS = (1, 2, 0.5, 4)
_MAX_EXTREMAL_EDGES = MAX_POOL_EDGES // 40
_MAX_ANNEALING_ROUNDS = 12
_MAX_NEIGHBOR_CANDIDATES = 1_000_000
# The lengths of the search paths that are tried for one goal, in order.
_SHORT_PATH_LENGTHS = (4, 8)
_LONG_PATH_LENGTHS = (4, 8, 16) * 6 + (40,) * 4
# The long paths of one goal visit graphs with at most this many nodes and ties in all.
_MAX_PATH_WORK = 100_000_000
_MAX_GOALS_PER_ROUND = 4
_MIN_SLOW_CLASS_COUNT = 60


class ApproximationRefiner:
    """The witnesses and inequalities of one model, which grow on demand."""

    def __init__(self, relaxations: OuterRelaxations) -> None:
        self.bound_model = relaxations.bound_model
        self.relaxations = relaxations
        self.pool = WitnessPool(self.bound_model)
        self._rng = np.random.default_rng(0)
        self._search = WitnessSearch(self.pool, self._rng)
        self._pending_factors = list(_EDGE_COUNT_FACTORS)
        self._start: SearchState | None = None

    def locate_point(
        self, target: TargetPoint, graphs: Sequence[Array], is_quick: bool = False
    ) -> LocationResult:
        """Locate `target`, which is the mean statistic of `graphs` if there are any."""
        self._target = target
        self._inequalities: list[ValidInequality] = []
        self._goals: list[SearchGoal] = []
        best_result = None
        for _ in self._iter_refinements(graphs, is_quick):
            equations = self.relaxations.find_equations(self.pool.statistics)
            result, self._goals = classify_point(target, equations, self._inequalities, self.pool)
            if result.is_complete:
                return result
            if (
                best_result is None
                or result.location != "undecided"
                or best_result.location == "undecided"
            ):
                best_result = result
        assert best_result is not None
        return best_result

    def add_extremal_graphs(self, target: TargetPoint) -> None:
        """Add the pending extremal graphs, or if they are slow those of the target's size."""
        is_cheap = self.bound_model.node_count <= MAX_DENSE_WITNESS_NODES
        is_cheap &= self.bound_model.kind == "undirected"
        while self._pending_factors and (is_cheap or self._pending_factors[0] == 1):
            self._add_next_extremal_graphs(target)

    def _iter_refinements(self, graphs: Sequence[Array], is_quick: bool) -> Iterator[None]:
        """Add witnesses and inequalities in stages of increasing cost, yielding after each."""
        has_witnesses = self.bound_model.node_count <= MAX_WITNESS_NODES
        stages = self.relaxations.iter_active_inequalities(self._target, graphs)
        self._start = None
        if graphs and has_witnesses:
            self.pool.add_graphs(graphs)
            self._add_neighbors(self._get_start())
            self._add_minimal_graphs()
        elif has_witnesses:
            yield from self._try_interior_proof()
        for self._inequalities in stages:
            yield
            if not has_witnesses:
                return
            if graphs:
                yield from self._pursue_goals(self._list_wide_steps(is_exhaustive=False))
        if not graphs:
            yield from self._add_target_graph()
        if is_quick:
            return
        yield from self._pursue_goals(self._list_wide_steps(is_exhaustive=True))
        yield from self._pursue_goals(self._list_paths(_SHORT_PATH_LENGTHS))
        yield from self._pursue_goals(self._list_paths(_LONG_PATH_LENGTHS))
        while self._pending_factors:
            self._add_next_extremal_graphs(self._target)
            yield
        for edges in self.pool.pop_deferred_graphs():
            self.pool.add_graphs([edges])
            yield
        yield from self._pursue_goals(self._list_paths(_LONG_PATH_LENGTHS), starts_at_best=True)
        if is_sampler_supported(self.bound_model):
            yield from self._anneal_towards_goals()

    def _pursue_goals(
        self, efforts: Sequence[tuple[int, int]], starts_at_best: bool = False
    ) -> Iterator[None]:
        """Meet goals until one fails at every effort, which is (steps, candidates)."""
        self._search.reset_budget()
        for _ in range(20 + 10 * self.bound_model.scalar_count):
            if not any(self._meet_goal(effort, starts_at_best) for effort in efforts):
                return
            yield

    def _meet_goal(self, effort: tuple[int, int], starts_at_best: bool) -> bool:
        for goal in self._goals[:_MAX_GOALS_PER_ROUND] if len(self.pool) else ():
            start = self._find_best_start(goal) if starts_at_best else self._get_start()
            if self._search.search_direction(
                start, self._target, goal.direction, goal.face_normal, *effort
            ):
                return True
        return False

    def _list_wide_steps(self, is_exhaustive: bool) -> list[tuple[int, int]]:
        """List single steps with more and more candidates, up to every edge if `is_exhaustive`."""
        counts = [2 * self._search.default_candidate_count]
        if is_exhaustive and len(self.pool):
            edge_count = self._get_start().graph.edges.shape[1]
            while counts[-1] < min(max(3 * edge_count, 4 * counts[0]), _MAX_NEIGHBOR_CANDIDATES):
                counts.append(4 * counts[-1])
        return [(1, count) for count in counts]

    def _list_paths(self, lengths: Sequence[int]) -> list[tuple[int, int]]:
        if not len(self.pool):
            return []
        graph = self._get_start().graph
        works = np.cumsum(lengths) * (graph.node_count + len(graph.arc_keys))
        count = self._search.default_candidate_count
        path_count = int(np.searchsorted(works, _MAX_PATH_WORK)) + 1
        return [(length, count) for length in lengths[:path_count]]

    def _get_start(self) -> SearchState:
        if self._start is None:
            self._start = self._search.start_at(0)
        return self._start

    def _find_best_start(self, goal: SearchGoal) -> SearchState:
        """Return a random one of the witnesses that are nearest to meeting `goal`."""
        indices = np.arange(len(self.pool))
        for normal in (goal.face_normal, goal.direction):
            indices = indices[self.pool.statistics.take_rows(indices).find_exposed_face(normal)[0]]
        return self._search.start_at(int(self._rng.choice(indices)))

    def _add_minimal_graphs(self) -> None:
        """Add graphs that vary the terms which no toggle changes."""
        if not self.relaxations.is_spanned_by(self.pool.statistics):
            for edges in generate_minimal_graphs(self.bound_model):
                space = self.bound_model.sample_space
                self.pool.add_graphs(adapt_to_sample_space(space, edges, self._rng))

    def _add_neighbors(self, state: SearchState) -> None:
        with suppress(LimitError):
            self._search.add_neighbors(state)

    def _add_target_graph(self) -> Iterator[None]:
        """Construct a graph near the target, to start all searches, and graphs that enclose it."""
        normals = [[0] * len(self._target), *(item.normal for item in self._inequalities)]
        face_normal = np.array(normals, object).sum(axis=0).tolist()
        face = self.relaxations.find_relaxed_face(self._target, ())
        yield from self._enclose_target(self._create_enclosure(face_normal, face))

    def _try_interior_proof(self) -> Iterator[None]:
        """Enclose the target with no relaxation, since those are slow with many node classes."""
        class_count = self.bound_model.attribute_classes.max(initial=0) + 1
        if class_count < _MIN_SLOW_CLASS_COUNT:
            return
        enclosure = self._create_enclosure([0] * len(self._target), None)
        if all(self._target) and enclosure.is_target_plausible():
            for _ in self._enclose_target(enclosure):
                if not self.relaxations.is_spanned_by(self.pool.statistics):
                    return
                yield
        elif class_count > MAX_CHEAP_CLASS_COUNT:
            # Witnesses that span the space rule out equations, whose search visits every dyad.
            self._add_neighbors(enclosure.build_initial_state())
            self._add_neighbors(
                self._search.start_from_edges(self.bound_model.sample_space.fixed_ties)
            )
            self.relaxations.is_spanned_by(self.pool.statistics)

    def _create_enclosure(
        self, face_normal: list[int], face: RelaxedFace | None
    ) -> TargetEnclosure:
        return TargetEnclosure(self.pool, self._search, self._rng, self._target, face_normal, face)

    def _enclose_target(self, enclosure: TargetEnclosure) -> Iterator[None]:
        self._search.reset_budget()
        self._start = enclosure.build_start()
        self._search.reset_budget()
        self._add_neighbors(self._start)
        yield
        while self._goals and enclosure.extend_hull(self._start, self._goals):
            yield

    def _add_next_extremal_graphs(self, target: TargetPoint) -> None:
        """Add the extremal graphs of the next pending multiple of the target's number of edges."""
        bound_model = self.bound_model
        node_count = bound_model.node_count
        factor = self._pending_factors.pop(0)
        known_edge_count = self._get_start().graph.edges.shape[1] if len(self.pool) else 0
        target_edge_count = int(
            bound_model.get_edge_count(target) or known_edge_count or 2 * node_count
        )
        edge_count = int(factor * min(max(target_edge_count, 1), _MAX_EXTREMAL_EDGES)) + 1
        node_classes = (
            bound_model.attribute_classes if bound_model.attribute_classes.any() else None
        )
        generators = [generate_extremal_graphs(node_count, edge_count, node_classes, self._rng)]
        if factor == 1:
            generators.insert(0, generate_base_graphs(node_count))
        for generator in generators:
            for edges in generator:
                variants = adapt_to_sample_space(bound_model.sample_space, edges, self._rng)
                self.pool.add_graphs(variants, defer_expensive=True)

    def _anneal_towards_goals(self) -> Iterator[None]:
        for _ in range(_MAX_ANNEALING_ROUNDS):
            if self.pool.is_full or not self._goals:
                return
            goal = self._goals[0]
            direction = np.array(
                goal.direction if any(goal.direction) else goal.face_normal, object
            )
            sampler = StratifiedSampler(self.bound_model)
            is_flat = len(self._goals) > 1
            self.pool.add_graphs(
                sampler.anneal_towards(direction, include_opposite=is_flat, rng=self._rng)
            )
            yield
