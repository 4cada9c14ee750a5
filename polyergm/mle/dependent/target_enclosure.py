"""Column generation for a target with no network: witnesses whose hull grows to contain it."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from polyergm.errors import LimitError
from polyergm.mle.dependent.count_relaxation import RelaxedFace
from polyergm.mle.dependent.nearest_mixture import find_separating_direction
from polyergm.mle.dependent.witness_pool import WitnessPool
from polyergm.mle.dependent.witness_program import WitnessProgram
from polyergm.mle.dependent.witness_proof import SearchGoal, TargetPoint
from polyergm.mle.dependent.witness_search import SearchState, WitnessSearch
from polyergm.utils.arrays import Array, divide_to_float, get_max_abs

# The limits on the number of hubs in an extreme graph, in the order in which they are tried.
_HUB_COUNTS = (0, 1, np.inf, 0)
# A witness is progress if it closes this fraction of the gap between the hull and the target.
_MIN_GAP_FRACTION = 0.05


class TargetEnclosure:
    """Adds witnesses around `target`, on the face that `face_normal` exposes."""

    def __init__(
        self,
        pool: WitnessPool,
        search: WitnessSearch,
        rng: np.random.Generator,
        target: TargetPoint,
        face_normal: Sequence[int],
        face: RelaxedFace | None,
    ) -> None:
        self._pool = pool
        self._search = search
        self._target = target
        self._face_normal = face_normal
        self._remaining_rounds = 20 + 6 * len(target)
        self._program = None
        with suppress(LimitError):
            self._program = WitnessProgram(pool.bound_model, face, rng)

    def is_target_plausible(self) -> bool:
        """Return whether degrees and mixing counts can match the target, in floating point."""
        return self._program is not None and self._program.can_approximate(self._target)

    def build_start(self) -> SearchState:
        """Add and return one graph whose statistic is near the target."""
        return self._search.approach_target(
            self.build_initial_state(), self._target, self._face_normal
        )

    def build_initial_state(self) -> SearchState:
        """Return the program's graph, or else the graph of the fixed ties."""
        edges = None if self._program is None else self._program.build_graph(self._target)
        if edges is None:
            edges = self._pool.bound_model.sample_space.fixed_ties
        return self._search.start_from_edges(edges)

    def extend_hull(self, start: SearchState, goals: Sequence[SearchGoal]) -> bool:
        """Add witnesses until floating point puts the target in their hull, or else meet a goal."""
        initial_count = len(self._pool)
        while len(rays := self._list_face_rays()[1]):
            direction = find_separating_direction(rays)
            if direction is None:
                break
            if not self._extend_in_direction(start, direction):
                self._remaining_rounds = 0
                return len(self._pool) > initial_count
        return len(self._pool) > initial_count or any(
            self._extend_in_direction(start, _to_unit_floats(goal.direction)) for goal in goals[:2]
        )

    def _list_face_rays(self) -> tuple[Array, Array]:
        """Return the indices of the witnesses on the face, and their offsets from the target."""
        rays = self._pool.statistics.subtract_point(self._target)
        indices = np.flatnonzero(rays.compute_scores(self._face_normal)[0] == 0)
        return indices, rays.float_values[indices]

    def _extend_in_direction(self, start: SearchState, direction: Array) -> bool:
        if self._remaining_rounds <= 0 or self._pool.is_full:
            return False
        self._remaining_rounds -= 1
        indices, rays = self._list_face_rays()
        scores = rays @ direction
        threshold = min(scores.max(initial=-np.inf) * (1 - _MIN_GAP_FRACTION), 0)

        def has_progress() -> bool:
            return bool((self._list_face_rays()[1][len(rays) :] @ direction > threshold).any())

        def ascend_from(state: SearchState) -> bool:
            self._search.ascend_in_batches(state, self._target, direction, self._face_normal)
            return has_progress()

        # Toggles are cheap, but they only reach targets near the start.
        if len(rays) and self._remaining_rounds % 3 and ascend_from(start):
            return True
        if self._program is not None:
            for hub_count in _HUB_COUNTS:
                edges = self._program.build_graph(self._target, direction, hub_count)
                self._pool.add_graphs([] if edges is None else [edges], defer_expensive=True)
                if has_progress():
                    return True
        return bool(len(rays)) and (
            ascend_from(self._search.start_at(indices[scores.argmax()])) or ascend_from(start)
        )


def _to_unit_floats(direction: Sequence[int]) -> Array:
    values = np.array(direction, object)
    return divide_to_float(values, max(get_max_abs(values), 1))
