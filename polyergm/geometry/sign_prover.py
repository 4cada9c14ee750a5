"""Exact proofs of whether a linear form is nonnegative on the normal cone of a face.

The cone has one inequality for each excluded state. By Farkas' lemma, a form is nonnegative on the
cone if and only if it is a nonnegative combination of these inequalities. One linear program, warm
started from form to form, proposes the inequalities to combine, and their weights are then solved
for exactly. Few inequalities matter, so they enter by column generation. A counterexample of the
program is also verified exactly. If either check fails, the exact simplex method decides.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from polyergm.geometry.constraints import scale_to_integers
from polyergm.geometry.exact_linalg.null_space import LinearForm, NullSpace
from polyergm.geometry.exact_linalg.simplex import find_separating_ray
from polyergm.geometry.lineality import FaceRows
from polyergm.geometry.symmetry_partition import SymmetryPartition
from polyergm.models.binding.design_rows import DesignRows
from polyergm.models.binding.row_tiles import TileSequence, map_tiles
from polyergm.solvers import create_highs_model
from polyergm.utils.arrays import Array, divide_to_float, get_max_abs

# A round of column generation adds all of a state's candidate rows, or else a few for each part.
_MAX_UNFILTERED_ROWS = 300
_ROWS_PER_PART = 3
_PROOF_CACHE_SIZE = 30
_TOLERANCE = 1e-7
_MIN_WEIGHT = 1e-12
_MIN_ROW_NORM = 1e-300
_HASH_DECIMALS = 10
# A counterexample moves into the cone by these fractions of the longest step that keeps it one.
_INWARD_STEP_FRACTIONS = (1e-3, 0.5)
_RAY_SCALE = 1 << 30


class _ExcludedStates(NamedTuple):
    """The rows that have an excluded state, a mask of those states, and a face state of each."""

    rows: DesignRows
    is_excluded: Array
    face_states: Array

    @classmethod
    def from_face_rows(cls, face_rows: FaceRows) -> _ExcludedStates:
        rows, on_face = face_rows
        is_excluded = rows.is_allowed & ~on_face
        has_exclusion = is_excluded.any(axis=0)
        return cls(
            rows.take_rows(has_exclusion),
            is_excluded[:, has_exclusion],
            on_face[:, has_exclusion].argmax(axis=0),
        )

    def compute_slacks(self, direction: Array) -> Array:
        """Return how far each state scores below its row's face state, with one row a state."""
        scores = self.rows.compute_scores(direction)
        return np.take_along_axis(scores, self.face_states[None], 0) - scores

    def build_inequality(self, row: Any, state: Any) -> list[tuple[int, int]]:
        """Return the slack of one state of one row, as the terms of a linear form."""
        (terms,) = self.rows.take_rows([row]).compute_state_differences(
            self.face_states[[row]], np.array([state])
        )
        return terms


class SignProver:
    """A decision procedure for the signs of linear forms on one normal cone.

    Forms and rays are expressed in the free variables of the lineality space. The linear program
    starts with every inequality that involves one of `reference_groups`.
    """

    def __init__(self, symmetry: SymmetryPartition, reference_groups: list[int]) -> None:
        self._space = symmetry.lineality_space
        self._float_scales = symmetry.partition.float_scales
        self._free_variables = np.array(self._space.free_variables)
        self._basis = self._space.build_basis_matrix(self._float_scales)[:, self._free_variables]
        dimension = len(self._free_variables)

        self._exclusions = map_tiles(_ExcludedStates.from_face_rows, symmetry.face_rows)
        # Each is an exact form, or until first use its index in `_exclusions`, row and state.
        self._inequalities: list[LinearForm | tuple[int, int, int]] = []
        # The hash of a form is its value at a random point.
        self._hash_point = 1 + np.random.default_rng(0).random(dimension)
        self._index_by_hash: dict[float, int] = {}
        self._proven_forms: deque[tuple[float, LinearForm]] = deque(maxlen=_PROOF_CACHE_SIZE)
        # Rays that are proven to be in the cone.
        self._float_rays = np.empty((0, dimension))
        self._exact_rays: list[dict[int, int]] = []

        self._target = np.zeros(dimension)
        self._program = _build_residual_program(dimension)
        direction = symmetry.direction
        if self._float_scales is not None:
            direction = direction * self._float_scales
        interior_point = divide_to_float(direction, get_max_abs(direction))
        self._interior_point = interior_point[self._free_variables]
        self._add_tightest_inequalities(interior_point, np.inf, reference_groups)

    def is_nonnegative(self, form: LinearForm) -> bool:
        """Return whether `form` is nonnegative on the whole cone. Both answers are proven."""
        target = self._to_unit_floats(form)
        if self._has_counterexample(form, target):
            return False
        supports = self._propose_supports(target)
        if any(_is_nonnegative_combination(form, support) for support in supports):
            self._proven_forms.appendleft((float(target @ self._hash_point), form))
            return True
        # The linear program may have stored a new ray.
        if self._has_counterexample(form, target):
            return False
        ray = find_separating_ray(self._to_dense_fractions(form), self._find_violated_inequality)
        if ray is not None:
            self._store_ray(ray)
        return ray is None

    def _has_counterexample(self, form: LinearForm, target: Array) -> bool:
        """Return whether `form` is negative at the stored ray that minimizes `target`."""
        if not self._exact_rays:
            return False
        ray = self._exact_rays[int((self._float_rays @ target).argmin())]
        return sum(ray[free] * coefficient for free, coefficient in form.items()) < 0

    def _store_ray(self, ray: Array) -> None:
        integers = np.array(scale_to_integers(ray.tolist()), object)
        scaled = integers
        if self._float_scales is not None:
            scaled = integers * self._float_scales[self._free_variables]
        float_ray = divide_to_float(scaled, get_max_abs(scaled))
        self._float_rays = np.vstack([self._float_rays, float_ray])
        self._exact_rays.append(
            dict(zip(self._free_variables.tolist(), integers.tolist(), strict=True))
        )

    def _verify_ray(self, point: Array, target: Array) -> None:
        """Store the solver's counterexample if, moved inwards and rounded, it is in the cone."""
        max_step = -(target @ point) / max(target @ self._interior_point, _TOLERANCE)
        if self._float_scales is None:
            scales = [1] * len(point)
        else:
            scales = self._float_scales[self._free_variables].tolist()
        for fraction in _INWARD_STEP_FRACTIONS:
            moved = point + fraction * max_step * self._interior_point
            numerators = [round(value * _RAY_SCALE) for value in moved.tolist()]
            ray = np.array(list(map(Fraction, numerators, scales, strict=True)), object)
            if any(numerators) and self._find_violated_inequality(ray) is None:
                self._store_ray(ray)
                return

    def _find_violated_inequality(self, ray: Array) -> list[Fraction] | None:
        """Return the inequality that an exact ray violates most, in the first rows with any."""
        integers = scale_to_integers(ray.tolist())
        direction = self._space.compute_solution(
            dict(zip(self._space.free_variables, integers, strict=True))
        )
        for exclusion in self._exclusions:
            slacks = np.where(exclusion.is_excluded, exclusion.compute_slacks(direction), 0)
            if slacks.size and slacks.min() < 0:
                state, row = np.unravel_index(slacks.argmin(), slacks.shape)
                form = self._space.reduce_form(exclusion.build_inequality(row, state))
                return self._to_dense_fractions(form)
        return None

    def _propose_supports(self, target: Array) -> Iterator[list[LinearForm]]:
        """Yield sets of nonnegative forms of which `target` may be a nonnegative combination."""
        # Most targets are one inequality, or one inequality plus a recently proven form.
        target_hash = float(target @ self._hash_point)
        hashes = [target_hash, *(target_hash - form_hash for form_hash, _ in self._proven_forms)]
        addends = [[], *([form] for _, form in self._proven_forms)]
        for key, addend in zip(np.round(hashes, _HASH_DECIMALS).tolist(), addends, strict=True):
            if key in self._index_by_hash:
                yield [self._get_inequality(self._index_by_hash[key]), *addend]
        if (support := self._solve_program(target)) is not None:
            yield support

    def _solve_program(self, target: Array) -> list[LinearForm] | None:
        """Return the inequalities that the program combines into `target`, if it finds any."""
        for row in np.flatnonzero(target != self._target).tolist():
            self._program.changeRowBounds(row, target[row], target[row])
        self._target = target
        while True:
            self._program.run()
            solution = self._program.getSolution()
            if self._program.getObjectiveValue() < _TOLERANCE:
                weights = np.array(solution.col_value)[2 * len(self._free_variables) :]
                indices = np.flatnonzero(weights > _MIN_WEIGHT).tolist()
                return list(map(self._get_inequality, indices))
            counterexample = -np.array(solution.row_dual)
            if not self._add_tightest_inequalities(self._basis @ counterexample, -_TOLERANCE):
                self._verify_ray(counterexample, target)
                return None

    def _to_dense_fractions(self, form: LinearForm) -> list[Fraction]:
        return [Fraction(form.get(free, 0)) for free in self._space.free_variables]

    def _to_unit_floats(self, form: LinearForm) -> Array:
        """Return `form` as a dense float vector whose largest absolute value is 1."""
        if self._float_scales is not None:
            form = {
                free: Fraction(value) / self._float_scales[free] for free, value in form.items()
            }
        max_abs = max(max(value, -value) for value in form.values())
        vector = np.zeros(len(self._free_variables))
        indices = np.searchsorted(self._free_variables, list(form))
        vector[indices] = [value / max_abs for value in form.values()]
        return vector

    def _get_inequality(self, index: int) -> LinearForm:
        """Return one of the program's inequalities as an exact form, built on first use."""
        inequality = self._inequalities[index]
        if isinstance(inequality, tuple):
            exclusion_index, row, state = inequality
            terms = self._exclusions[exclusion_index].build_inequality(row, state)
            inequality = self._inequalities[index] = self._space.reduce_form(terms)
        return inequality

    def _add_tightest_inequalities(
        self, direction: Array, max_slack: float, required_parts: Sequence[int] = ()
    ) -> int:
        """Add the inequalities of least slack at `direction`, and return how many were new."""
        initial_count = len(self._inequalities)
        for index, exclusion in enumerate(self._exclusions):
            design_rows, is_excluded, face_states = exclusion
            slacks = exclusion.compute_slacks(direction)
            for state, is_candidate in enumerate(is_excluded & (slacks < max_slack)):
                rows = np.flatnonzero(is_candidate)
                row_slacks = slacks[state, rows]
                if len(rows) and isinstance(self._exclusions, TileSequence):
                    # The tiles are many and the program has few rows, so one from each is enough.
                    rows = rows[[row_slacks.argmin()]]
                else:
                    endpoints = design_rows.endpoints[:, rows]
                    rows = rows[_select_tightest_rows(endpoints, row_slacks, required_parts)]
                for face_state in np.unique(face_states[rows]).tolist():
                    batch = rows[face_states[rows] == face_state]
                    selected = design_rows.take_rows(batch)
                    differences = selected.build_matrix(face_state) - selected.build_matrix(state)
                    sources = [(index, row, state) for row in batch.tolist()]
                    self._add_columns(differences @ self._basis, sources)
        return len(self._inequalities) - initial_count

    def _add_columns(self, inequalities: Any, sources: list[tuple[int, int, int]]) -> None:
        """Add each new row of the sparse matrix `inequalities` to the program as a column."""
        from scipy.sparse import csr_array

        matrix = csr_array(inequalities)
        norms = np.maximum(abs(matrix).max(axis=1).toarray().ravel(), _MIN_ROW_NORM)
        matrix.data /= np.repeat(norms, np.diff(matrix.indptr))
        new_rows = []
        for row, key in enumerate((matrix @ self._hash_point).round(_HASH_DECIMALS).tolist()):
            if key not in self._index_by_hash:
                self._index_by_hash[key] = len(self._index_by_hash)
                new_rows.append(row)
        matrix = matrix[new_rows]
        costs = lower_bounds = np.zeros(len(new_rows))
        upper_bounds = np.full(len(new_rows), np.inf)
        entries = matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data
        self._program.addCols(len(new_rows), costs, lower_bounds, upper_bounds, *entries)
        self._inequalities += [sources[row] for row in new_rows]


def _build_residual_program(dimension: int) -> Any:
    """Return the linear program: minimize |r|₁ subject to A w + r = target and w ≥ 0.

    The target starts at 0, and A has no columns. The first `2 * dimension` variables are the
    positive and negative parts of r.
    """
    program = create_highs_model()
    indices = np.arange(dimension, dtype=np.int32)
    zeros, ones = np.zeros(dimension), np.ones(dimension)
    program.addRows(dimension, zeros, zeros, 0, np.zeros_like(indices), indices[:0], ones[:0])
    for sign in (1, -1):
        entries = dimension, indices, indices, sign * ones
        program.addCols(dimension, ones, zeros, np.full(dimension, np.inf), *entries)
    return program


def _is_nonnegative_combination(form: LinearForm, support: list[LinearForm]) -> bool:
    """Return whether exact elimination finds nonnegative weights on `support` that give `form`."""
    negated = {free: -coefficient for free, coefficient in form.items()}
    equations: defaultdict[int, list[tuple[int, Any]]] = defaultdict(list)
    for index, summand in enumerate([*support, negated]):
        for free, coefficient in summand.items():
            equations[free].append((index, coefficient))
    system = NullSpace(range(len(support) + 1))
    for terms in equations.values():
        system.add_equation(terms)
    weights = system.compute_solution({len(support): 1})
    return bool(weights[-1] > 0 and weights.min() >= 0)


def _select_tightest_rows(endpoints: Array, slacks: Array, required_parts: Sequence[int]) -> Array:
    """Return a mask of each part's rows of least slack, and of all rows of `required_parts`."""
    if len(slacks) <= _MAX_UNFILTERED_ROWS:
        return np.ones(len(slacks), bool)
    is_selected = np.asarray(np.isin(endpoints, required_parts).any(axis=0))
    slacks = slacks.copy()
    part_count = endpoints.max() + 1
    for _ in range(_ROWS_PER_PART):
        min_slacks = np.full(part_count, np.inf)
        best_rows = np.full(part_count, slacks.argmin())
        for parts in endpoints:
            np.minimum.at(min_slacks, parts, slacks)
        for parts in endpoints:
            rows = np.flatnonzero(slacks == min_slacks[parts])
            best_rows[parts[rows]] = rows
        is_selected[best_rows] = True
        slacks[best_rows] = np.inf
    return is_selected
