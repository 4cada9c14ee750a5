"""Candidate directions of recession, as integer vectors. The caller verifies each one exactly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import permutations
from typing import Any

import numpy as np

from polyergm.errors import LimitError
from polyergm.geometry.exact_linalg.null_space import NullSpace, to_sparse_matrix
from polyergm.geometry.face import Face
from polyergm.geometry.lineality import compute_lineality_space
from polyergm.mle.independent.interior_certificate import (
    MAX_DENSE_COORDINATES,
    MAX_FALLBACK_ENDPOINTS,
)
from polyergm.mle.independent.likelihood import LikelihoodEvaluation
from polyergm.models.binding.aggregated_statistic import AggregatedStatistic
from polyergm.models.binding.design_rows import DesignRows
from polyergm.models.binding.row_tiles import concatenate_rows, is_design_streamed, tile_all_rows
from polyergm.solvers import solve_linear_program
from polyergm.utils.arrays import Array, sort_unique

# A Newton step is rounded only if its max-norm is at least this, or 1 / `max_row_norm`,
_MIN_DIVERGENT_STEP_NORM = 0.2
# and at least this fraction of the previous step's.
_MIN_DIVERGENT_STEP_RATIO = 0.75
# Up to this max-norm, a small multiple of the step is a candidate if it is nearly integral.
_MAX_INTEGRAL_STEP_NORM = 1e6
_MAX_DISTANCE_TO_INTEGER = 0.25
# Above this max-norm, the step is also rescaled to small integers.
_MIN_RESCALED_STEP_NORM = 3
# Inside the polytope the log-likelihood is at most 0, and above -log 2 only near a vertex.
_MIN_VERTEX_LOGLIK = -0.5
# The precisions to which θ and the solution of the linear program are rounded.
_THETA_PRECISION_BITS = (1, 2, 3, 5, 8, 12, 20, 40)
_LP_PRECISION_BITS = (0, 2, 5, 10, 20, 40)

_LP_TOLERANCE = 1e-9
_MIN_LP_ROW_NORM = 1e-13
_ROWS_PER_GENERATION_ROUND = 3_000
_MAX_GENERATION_ROUNDS = 100
_MAX_STREAMED_LP_ROWS = 300_000
# With this many non-integer coefficients, further exact elimination is too slow.
_MAX_FRACTION_COUNT = 500


@dataclass(frozen=True)
class UndecidedStates:
    """Design rows of one unit set, in which `state` may be off the face and `modal_state` is on."""

    unit_set_index: int
    row_indices: Array
    modal_state: int
    state: int


def round_newton_step(
    evaluation: LikelihoodEvaluation, step: Array, previous_step: Array | None
) -> Iterator[Array]:
    """Yield integer roundings of `step`, unless the steps are shrinking.

    If the maximum is not attained, the Newton step tends to a direction of recession.
    """
    likelihood = evaluation.likelihood
    step_norm = np.abs(step).max()
    if (
        previous_step is None
        or step_norm < min(_MIN_DIVERGENT_STEP_NORM, 1 / likelihood.max_row_norm)
        or step_norm < _MIN_DIVERGENT_STEP_RATIO * np.abs(previous_step).max()
    ):
        return
    for direction in _iter_roundings(evaluation, step, step_norm):
        if direction.any() and not likelihood.is_decreasing_along(direction):
            yield _to_exact_direction(likelihood.face.aggregated_statistic, direction)


def _iter_roundings(
    evaluation: LikelihoodEvaluation, step: Array, step_norm: float
) -> Iterator[Array]:
    """Yield integer-valued float vectors that are nearly parallel to `step` or to θ."""
    unit_sets = evaluation.likelihood.face.bound_model.unit_sets
    arities = {len(unit_set.endpoint_modes) for unit_set in unit_sets}
    if step_norm < _MAX_INTEGRAL_STEP_NORM:
        for denominator in sorted({1, 2, 3, 4, 6, max(arities), min(arities)}):
            direction = np.rint(denominator * step)
            if np.abs(denominator * step - direction).max() < _MAX_DISTANCE_TO_INTEGER:
                yield direction
    if step_norm > _MIN_RESCALED_STEP_NORM:
        for max_entry in (1, 2, 3, 4):
            yield np.rint(step * (max_entry / step_norm))
    # Near a vertex, or outside the polytope, θ itself exposes or separates the statistic.
    theta = evaluation.theta
    if step_norm > 1 and evaluation.value > _MIN_VERTEX_LOGLIK and theta.any():
        for bit_count in _THETA_PRECISION_BITS:
            yield np.rint(theta * (2**bit_count / np.abs(theta).max()))


def _to_exact_direction(aggregated: AggregatedStatistic, direction: Array) -> Array:
    """Convert an integer-valued direction from the scaled float coordinates to the exact ones."""
    integers = direction.astype(np.int64)
    scales = aggregated.float_scales
    return integers if scales is None else integers.astype(object) * (scales.max() // scales)


def solve_recession_lp(
    evaluation: LikelihoodEvaluation, count_thresholds: Sequence[float]
) -> Iterator[Array]:
    """Yield candidates from one linear program for each of `count_thresholds`.

    Each design row's modal state, and every state whose expected count exceeds the threshold, is
    assumed to be on the face. The directions on which those states tie form a small subspace. In
    it, the program finds one that scores no other state higher, and as many as possible lower.
    """
    face = evaluation.likelihood.face
    aggregated = face.aggregated_statistic
    try:
        tiles = tile_all_rows(aggregated, MAX_FALLBACK_ENDPOINTS)
    except LimitError:
        return
    # The numerators of the observed statistic minus the statistic of the modal states.
    residual = aggregated.total_numerators.astype(object)
    is_streamed = is_design_streamed(aggregated)
    row_sets, expected_counts, modal_states = [], [], []
    for rows in tiles:
        face_states = rows.get_face_states(face.direction)
        probabilities = rows.compute_probabilities(evaluation.theta, face_states, use_offsets=False)
        if face.bound_model.family.is_unbounded:
            # Every face of a cone contains the zero count.
            states = np.zeros(len(rows), np.intp)
        else:
            states = probabilities.argmax(axis=0)
        counts = np.where(face_states, probabilities * rows.weights.astype(float), -1)
        residual -= rows.compute_totals(states).astype(object) * aggregated.common_denominator
        if is_streamed:
            indices = _select_uncertain_rows(counts, states, _MAX_STREAMED_LP_ROWS // len(tiles))
            rows, counts, states = rows.take_rows(indices), counts[:, indices], states[indices]
        row_sets.append(rows)
        expected_counts.append(counts)
        modal_states.append(states)
    if is_streamed:
        row_sets = [concatenate_rows(row_sets)]
        expected_counts, modal_states = [np.hstack(expected_counts)], [np.hstack(modal_states)]
    for threshold in count_thresholds:
        state_masks, undecided = _classify_states(expected_counts, modal_states, threshold)
        subspace = _compute_tie_subspace(face, row_sets, state_masks)
        if undecided and 0 < len(subspace.free_variables) <= MAX_DENSE_COORDINATES:
            residual_form = list(enumerate(residual.tolist()))
            yield from _iter_lp_directions(
                face, row_sets, state_masks, subspace, undecided, residual_form
            )


def _select_uncertain_rows(expected_counts: Array, modal_states: Array, size: int) -> Array:
    """Return the indices of about `size` rows of a tile, to represent it in the linear program.

    They are evenly spaced rows, and for each state those in which it is likeliest without being
    modal. Those are the closest to a separating hyperplane, so their constraints are the tightest.
    """
    state_count, row_count = expected_counts.shape
    group_size = max(size // (state_count + 1), 1)
    if row_count <= max(size, group_size):
        return np.arange(row_count)
    is_modal = np.arange(state_count)[:, None] == modal_states
    ranking = np.argpartition(np.where(is_modal, 1, -expected_counts), group_size, axis=1)
    spaced_indices = np.arange(0, row_count, row_count // group_size)
    return sort_unique(np.append(ranking[:, :group_size], spaced_indices))


def _classify_states(
    expected_counts: list[Array], modal_states: list[Array], threshold: float
) -> tuple[list[Array], list[UndecidedStates]]:
    """Return masks of the states assumed to be on the face, and the undecided states.

    A negative expected count marks a state that is already excluded.
    """
    state_masks, undecided = [], []
    for index, (counts, modes) in enumerate(zip(expected_counts, modal_states, strict=True)):
        state_count = len(counts)
        state_mask = (counts > threshold) | (np.arange(state_count)[:, None] == modes)
        state_masks.append(state_mask)
        for modal_state, state in permutations(range(state_count), 2):
            is_undecided = (modes == modal_state) & (counts[state] >= 0) & ~state_mask[state]
            if len(row_indices := np.flatnonzero(is_undecided)):
                undecided.append(UndecidedStates(index, row_indices, modal_state, state))
    return state_masks, undecided


def _compute_tie_subspace(
    face: Face, row_sets: list[DesignRows], state_masks: list[Array]
) -> NullSpace:
    """Return the directions on which the masked states of each row have equal scores.

    If it is cheap, the face's fixed coordinates are also set to 0, which removes its lineality.
    """
    multiplicities = face.aggregated_statistic.multiplicities.tolist()
    subspace = compute_lineality_space(
        list(zip(row_sets, state_masks, strict=True)), multiplicities
    )
    fraction_count = sum(
        coefficient.denominator > 1 for form in subspace.forms for coefficient in form.values()
    )
    if fraction_count < _MAX_FRACTION_COUNT:
        for coordinate in np.flatnonzero(~face.free_mask).tolist():
            subspace.add_equation([(coordinate, 1)])
    return subspace


def _iter_lp_directions(
    face: Face,
    row_sets: list[DesignRows],
    state_masks: list[Array],
    subspace: NullSpace,
    undecided: list[UndecidedStates],
    residual_form: list[tuple[int, int]],
) -> Iterator[Array]:
    """Solve the linear program, impose its tight constraints exactly, and round its solution.

    The states whose constraints are tight are added to `state_masks`.
    """
    from scipy.sparse import vstack

    aggregated = face.aggregated_statistic
    free_variables = subspace.free_variables
    reduced_form = subspace.reduce_form(residual_form)
    form_norm = Fraction(max((max(value, -value) for value in reduced_form.values()), default=1))
    residual_row = to_sparse_matrix(
        [{variable: coefficient / form_norm for variable, coefficient in reduced_form.items()}],
        aggregated.coordinate_count,
        aggregated.float_scales,
    )
    basis = subspace.build_basis_matrix(aggregated.float_scales)[:, free_variables]
    constraints = []
    for group in undecided:
        rows = row_sets[group.unit_set_index].take_rows(group.row_indices)
        differences = rows.build_matrix(group.modal_state) - rows.build_matrix(group.state)
        constraints.append(differences @ basis)
    constraints.append(residual_row[:, free_variables])
    result = _solve_with_row_generation(vstack(constraints, format="csr"))
    if result is None:
        return
    solution, is_tight = result
    float_direction = basis @ solution

    start = 0
    for group in undecided:
        stop = start + len(group.row_indices)
        state_masks[group.unit_set_index][group.state, group.row_indices] = is_tight[start:stop]
        start = stop
    subspace = _compute_tie_subspace(face, row_sets, state_masks)
    yield from _round_into_subspace(aggregated, float_direction, subspace)
    if is_tight[-1]:
        # The statistic seems to be on the hyperplane and not beyond it, so require that exactly.
        subspace.add_equation(residual_form)
        yield from _round_into_subspace(aggregated, float_direction, subspace)


def _round_into_subspace(
    aggregated: AggregatedStatistic, float_direction: Array, subspace: NullSpace
) -> Iterator[Array]:
    """Yield nonzero integer vectors of `subspace` that approximate ever finer multiples."""
    for bit_count in _LP_PRECISION_BITS:
        values = _to_exact_direction(aggregated, np.rint(float_direction * 2**bit_count)).tolist()
        direction = subspace.compute_solution(
            {variable: values[variable] for variable in subspace.free_variables}
        )
        if direction.any():
            yield direction


def _solve_with_row_generation(matrix: Any) -> tuple[Array, Array] | None:
    """Maximize the sum of A x subject to A x ≥ 0 and |x| ≤ 1, where A is `matrix` with unit rows.

    Return x and a mask of the tight rows, or None unless the optimum is positive. The program
    starts with the last row and a sample of the others, and violated rows are added in rounds.
    """
    row_norms = abs(matrix).max(axis=1).toarray().ravel()
    row_count = len(row_norms)
    # A row this small is rounding error, and is scaled to zero. The last row is exact.
    row_norms[:-1][row_norms[:-1] < _MIN_LP_ROW_NORM] = np.inf
    matrix = (matrix / np.maximum(row_norms, 1e-300)[:, None]).tocsr()
    row_hashes = matrix @ np.random.default_rng(0).random(matrix.shape[1])
    distinct_rows = np.append(np.unique(row_hashes[:-1], return_index=True)[1], row_count - 1)
    matrix = matrix[distinct_rows]
    is_included = np.zeros(len(distinct_rows), bool)
    is_included[:: max(len(distinct_rows) // _ROWS_PER_GENERATION_ROUND, 1)] = True
    is_included[-1] = True
    costs = -matrix.sum(axis=0)
    for _ in range(_MAX_GENERATION_ROUNDS):
        result = solve_linear_program(
            costs, -matrix[is_included], np.zeros(is_included.sum()), bounds=(-1, 1)
        )
        if result is None or result.fun >= -_LP_TOLERANCE:
            return None
        slack = matrix @ result.x
        violated_rows = np.flatnonzero((slack < -_LP_TOLERANCE) & ~is_included)
        if not len(violated_rows):
            is_tight = np.zeros(row_count, bool)
            is_tight[distinct_rows[slack < _LP_TOLERANCE]] = True
            return result.x, is_tight
        worst_first = violated_rows[np.argsort(slack[violated_rows])]
        is_included[worst_first[:_ROWS_PER_GENERATION_ROUND]] = True
    return None
