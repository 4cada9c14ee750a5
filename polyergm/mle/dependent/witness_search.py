"""Local search for witnesses, by toggling ties."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from polyergm.mle.dependent.toggle_candidates import ToggleSampler
from polyergm.mle.dependent.witness_pool import (
    Witness,
    WitnessPool,
    count_bound_violations,
    count_degree_violations,
)
from polyergm.models.adjacency import Adjacency, Relation, iter_chunks
from polyergm.models.point_set import RationalPointSet
from polyergm.models.terms.dependent import DegreeTerm
from polyergm.models.toggles import ToggleBatch
from polyergm.utils.arrays import Array, divide_to_float

# Where a term has no change statistic, one step recounts graphs with this many edges in all.
_MAX_RECOUNTED_EDGES = 100_000
_MAX_RECOUNTED_GRAPHS = 100
# Work is counted in array elements, so that a verdict does not depend on the machine. A budget
# allows this many cheap steps for every four coefficients, and fewer on a very small network.
_STEP_WORK = 60_000
_BUDGET_STEPS = 400
_BUDGET_STEPS_PER_NODE = 8
_MAX_ADDED_WITNESSES = 60
_MAX_APPROACH_STEPS = 60
_MAX_APPROACH_CANDIDATES = 60_000
_MAX_BATCH_STEPS = 6
_FOCUS_TOGGLE_COUNT = 2


@dataclass(frozen=True, eq=False)
class SearchState:
    """A graph on a search path, with its witness form and its statistic."""

    witness: Witness
    graph: Adjacency
    statistic: RationalPointSet


@dataclass(frozen=True, eq=False)
class Neighborhood:
    """The statistics, and the violations of degree bounds, after each of some toggles."""

    state: SearchState
    toggles: Array
    statistics: RationalPointSet
    violations: Array

    def build_witness(self, indices: Sequence[int] | Array) -> Witness:
        witness = self.state.witness
        return Witness(witness.root, np.hstack([witness.toggles, self.toggles[:, indices]]))


class WitnessSearch:
    """Adds graphs near the pool's witnesses to the pool."""

    def __init__(self, pool: WitnessPool, rng: np.random.Generator) -> None:
        self._pool = pool
        self._bound_model = pool.bound_model
        self._rng = rng
        self.sampler = ToggleSampler(pool.bound_model, rng)
        self.default_candidate_count = 160 + 24 * pool.bound_model.scalar_count
        terms = pool.bound_model.terms.values()
        self._lists_neighbors = not all(isinstance(term, DegreeTerm) for term in terms)
        self._spent_work = 0.0

    def reset_budget(self) -> None:
        """Allow further search. Once the budget is spent, every neighbourhood is empty."""
        self._spent_work = 0.0

    def start_from_edges(self, edges: Array) -> SearchState:
        bound_model = self._bound_model
        witness = Witness(
            Adjacency.from_edges(bound_model.node_count, edges, bound_model.is_directed)
        )
        statistic = bound_model.compute_graph_statistics([edges])
        return SearchState(witness, witness.build_graph(), statistic)

    def start_at(self, index: int) -> SearchState:
        """Return the state of a witness of the pool."""
        witness = self._pool.witnesses[index]
        graph = witness.build_graph()
        return SearchState(witness, graph, self._pool.statistics.take_rows([index]))

    def add_neighbors(self, state: SearchState) -> None:
        """Add a sample of the graphs that differ from `state` in one tie."""
        neighborhood = self._sample_neighborhood(state, self.default_candidate_count)
        self._add_witnesses(neighborhood, np.flatnonzero(neighborhood.violations == 0))

    def search_direction(
        self,
        state: SearchState,
        target: Sequence[Fraction],
        direction: Sequence[int],
        face_normal: Sequence[int],
        step_count: int,
        candidate_count: int,
    ) -> bool:
        """Search for graphs beyond `target` in `direction`, and level with it in `face_normal`.

        With a zero `direction`, any such level graph is accepted. This is a tabu search: no tie is
        toggled twice, and leaving the face or the degree bounds has a random penalty.
        """
        penalty = 2 ** self._rng.uniform(-1, 3)
        noise_scale = 2 ** self._rng.uniform(-6, -1)
        focus_nodes = None
        for _ in range(step_count):
            neighborhood = self._sample_neighborhood(state, candidate_count, focus_nodes)
            if not len(neighborhood.statistics):
                return False
            rays = neighborhood.statistics.subtract_point(target)
            gains = rays.compute_scores(direction)[0]
            slacks = rays.compute_scores(face_normal)[0]
            is_goal = (slacks == 0) & (neighborhood.violations == 0)
            if any(direction):
                is_goal &= gains > 0
            if is_goal.any():
                self._add_witnesses(neighborhood, np.flatnonzero(is_goal)[:_MAX_ADDED_WITNESSES])
                return True
            infeasibility = _standardize_scores(np.abs(slacks)) + neighborhood.violations
            scores = _standardize_scores(gains) - penalty * infeasibility
            index = int((scores + noise_scale * self._rng.gumbel(size=len(scores))).argmax())
            state = self._apply_toggles(neighborhood, [index])
            focus_nodes = state.witness.toggles[
                :, -self._rng.integers(1, _FOCUS_TOGGLE_COUNT + 1) :
            ].ravel()
        return False

    def approach_target(
        self, state: SearchState, target: Sequence[Fraction], face_normal: Sequence[int]
    ) -> SearchState:
        """Move towards `target` by greedy sets of disjoint toggles, and add the final graph."""
        candidate_count = self.default_candidate_count
        whitening = None
        for _ in range(_MAX_APPROACH_STEPS):
            neighborhood = self._sample_neighborhood(state, candidate_count)
            if not len(neighborhood.statistics):
                break
            residual = state.statistic.subtract_point(target)
            changes = neighborhood.statistics.subtract_point(
                state.statistic.to_exact_array()[0].tolist()
            )
            if whitening is None:
                whitening = _compute_whitening(changes.float_values)
            is_eligible = (neighborhood.violations == 0) & (
                changes.compute_scores(face_normal)[0] >= 0
            )
            indices = _select_disjoint_toggles(
                neighborhood.toggles,
                changes.float_values @ whitening,
                residual.float_values[0] @ whitening,
                is_eligible,
            )
            if not indices:
                break
            moved = self._apply_toggles(neighborhood, indices)
            state = SearchState(Witness(moved.graph), moved.graph, moved.statistic)
            residual = state.statistic.subtract_point(target)
            distance = np.linalg.norm(residual.float_values @ whitening)
            candidate_count = int(
                min(self.default_candidate_count + 20 * distance, _MAX_APPROACH_CANDIDATES)
            )
        self._pool.add_graphs([state.graph.edges])
        return state

    def ascend_in_batches(
        self,
        state: SearchState,
        target: Sequence[Fraction],
        direction: Array,
        face_normal: Sequence[int],
    ) -> bool:
        """Add a graph beyond `target` in `direction`, by sets of disjoint toggles on the face."""
        candidate_count = 2 * self.default_candidate_count
        for _ in range(_MAX_BATCH_STEPS):
            neighborhood = self._sample_neighborhood(state, candidate_count)
            if not len(neighborhood.statistics):
                return False
            changes = neighborhood.statistics.subtract_point(
                state.statistic.to_exact_array()[0].tolist()
            )
            gains = changes.float_values @ direction
            is_eligible = (neighborhood.violations == 0) & (gains > 0)
            is_eligible &= changes.compute_scores(face_normal)[0] >= 0
            order = np.flatnonzero(is_eligible)[np.argsort(-gains[is_eligible], kind="stable")]
            # A toggle is kept if it has the highest gain at both of its nodes.
            nodes = neighborhood.toggles[:, order].T.ravel()
            is_first = np.zeros(len(nodes), bool)
            is_first[np.unique(nodes, return_index=True)[1]] = True
            indices = order[is_first.reshape(-1, 2).all(axis=1)]
            if not len(indices):
                return False
            state = self._apply_toggles(neighborhood, indices.tolist())
            if state.statistic.subtract_point(target).float_values[0] @ direction > 0:
                witness = state.witness
                self._pool.add_witnesses(state.statistic, lambda _: witness)  # noqa: B023
                return True
            candidate_count = min(2 * candidate_count, _MAX_APPROACH_CANDIDATES)
        return False

    def evaluate_toggles(self, state: SearchState, toggles: Array) -> Neighborhood:
        """Return the neighbourhood of `toggles`, or of the first of them if they are expensive."""
        graph = state.graph
        costs = graph.get_index(Relation.ANY).degrees[toggles].sum(axis=0)
        origin = [-value for value in state.statistic.to_exact_array()[0].tolist()]
        statistics = state.statistic.take_rows([])
        for chunk in iter_chunks(costs + 4 * self._bound_model.scalar_count):
            batch = ToggleBatch(graph, *toggles[:, chunk])
            changes = self._bound_model.compute_change_statistics(batch)
            if changes is None:
                graph_count = _MAX_RECOUNTED_EDGES // (graph.edges.shape[1] + graph.node_count) + 1
                toggles = toggles[:, : min(graph_count, _MAX_RECOUNTED_GRAPHS)]
                graphs = [graph.toggle_ties(tie[:, None]).edges for tie in toggles.T]
                statistics = self._bound_model.compute_graph_statistics(graphs)
                break
            statistics = statistics.concatenate(changes.subtract_point(origin))
        return Neighborhood(state, toggles, statistics, self._count_violations(graph, toggles))

    def _sample_neighborhood(
        self, state: SearchState, count: int, focus_nodes: Array | None = None
    ) -> Neighborhood:
        graph = state.graph
        graph_size = graph.node_count + len(graph.arc_keys)
        step_work = _STEP_WORK + graph_size
        step_count = min(_BUDGET_STEPS_PER_NODE * graph.node_count, _BUDGET_STEPS)
        budget = step_count * step_work * max(self._bound_model.scalar_count / 4, 1)
        if self._spent_work >= budget:
            return self.evaluate_toggles(state, np.empty((2, 0), np.int64))
        toggles = self.sampler.draw_toggles(graph, count, focus_nodes)
        costs = np.full(toggles.shape[1], 2.0 * self._bound_model.scalar_count)
        if self._lists_neighbors:
            # Each neighbour of an endpoint can need a count of shared partners.
            degrees = graph.get_index(Relation.ANY).degrees[toggles]
            mean_degree = len(graph.arc_keys) / max(graph.node_count, 1)
            costs += degrees.sum(axis=0) * (1 + np.maximum(degrees.min(axis=0), mean_degree) / 2)
        # No step may take more than a fraction of the budget.
        toggles = toggles[:, : np.searchsorted(costs.cumsum(), budget / 4) + 1]
        self._spent_work += step_work + costs[: toggles.shape[1]].sum()
        key_weights = np.array([state.graph.node_count, 1])
        is_tabu = np.isin(key_weights @ toggles, key_weights @ state.witness.toggles)
        return self.evaluate_toggles(state, toggles[:, ~is_tabu])

    def _count_violations(self, graph: Adjacency, toggles: Array) -> Array:
        space = self._bound_model.sample_space
        batch = ToggleBatch(graph, *toggles)
        violations = np.full(len(batch), count_degree_violations(space, graph))
        for bounds in space.degree_bounds:
            indices, nodes, _ = batch.list_relation_changes(bounds.relation)
            degrees = graph.get_index(bounds.relation).degrees[nodes]
            after = count_bound_violations(bounds, nodes, degrees + batch.signs[indices])
            np.add.at(violations, indices, after - count_bound_violations(bounds, nodes, degrees))
        return violations

    def _apply_toggles(self, neighborhood: Neighborhood, indices: Sequence[int]) -> SearchState:
        graph = neighborhood.state.graph.toggle_ties(neighborhood.toggles[:, indices])
        if len(indices) == 1:
            statistic = neighborhood.statistics.take_rows(indices)
        else:
            statistic = self._bound_model.compute_graph_statistics([graph.edges])
        return SearchState(neighborhood.build_witness(indices), graph, statistic)

    def _add_witnesses(self, neighborhood: Neighborhood, indices: Array) -> None:
        self._pool.add_witnesses(
            neighborhood.statistics.take_rows(indices),
            lambda index: neighborhood.build_witness(indices[[index]]),
        )


def _get_typical_magnitude(values: Array) -> float:
    """Return the median magnitude of the values that are not 0, or 1 if there are none."""
    return float(np.median(np.abs(values[values != 0]))) if values.any() else 1.0


def _compute_whitening(changes: Array) -> Array:
    """Return a linear map under which the rows of `changes` are nearly uncorrelated."""
    scales = np.array(list(map(_get_typical_magnitude, changes.T)))
    scaled = changes / scales
    variances, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
    return np.asarray(axes / np.sqrt(variances.clip(0) + 0.01) / scales[:, None])


def _standardize_scores(scores: Array) -> Array:
    """Shift exact scores to the median 0, and scale their typical difference from it to 1."""
    differences = scores - np.sort(scores)[len(scores) // 2]
    floats = divide_to_float(differences, max(int(np.abs(differences).max()), 1))
    return floats / _get_typical_magnitude(floats)


def _select_disjoint_toggles(
    toggles: Array, changes: Array, residual: Array, is_eligible: Array
) -> list[int]:
    """Greedily choose toggles with no common node, each of which shortens `residual`."""
    squared_norms = (changes**2).sum(axis=1)
    gains = -2 * changes @ residual - squared_norms
    order = np.argsort(-gains / np.sqrt(squared_norms.clip(1e-12)), kind="stable")
    used_nodes: set[int] = set()
    selected = []
    for index in order[(is_eligible & (gains > 0))[order]].tolist():
        nodes = toggles[:, index].tolist()
        if (
            used_nodes.isdisjoint(nodes)
            and 2 * changes[index] @ residual + squared_norms[index] < 0
        ):
            residual = residual + changes[index]
            used_nodes.update(nodes)
            selected.append(index)
    return selected
