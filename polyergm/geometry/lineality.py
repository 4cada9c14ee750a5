"""The lineality space of a normal cone: the directions under which face states score equally.

Each design row gives equations, and there can be millions of rows, most of them redundant. So the
exact elimination starts from a sample, and adds only rows that the current solutions violate.
"""

import sys
from collections.abc import Iterator, Sequence
from math import lcm

import numpy as np

from polyergm.geometry.exact_linalg.null_space import NullSpace, divide_exact
from polyergm.geometry.exact_linalg.rational_solver import is_product_zero, solve_rational_system
from polyergm.models.binding.design_rows import DesignRows
from polyergm.models.binding.row_tiles import TileSequence, map_tiles
from polyergm.utils.arrays import Array, get_max_abs, promote_dtype, sort_unique

# Design rows, and the mask of their face states.
type FaceRows = tuple[DesignRows, Array]

_ROW_SAMPLE_SIZE = 60
_MAX_SAMPLED_ROW_SETS = 32
_MAX_RANDOM_VALUE = 1 << 20
# It exceeds every state multiplier, and fits in an int8.
_MULTIPLIER_SENTINEL = 99

# The designs to which the Gram matrix method applies.
_MIN_GRAM_ENTRIES_PER_ROW = 4
_MIN_GRAM_COLUMNS = 13
_MAX_GRAM_COLUMNS = 6_000
# The design is built as a dense matrix if more than one in this many entries is nonzero.
_DENSE_RATIO = 10
_MIN_SQUARED_NORM = 1e-200
_RANK_TOLERANCE = 1e-10
_MIN_DEPENDENCY_WEIGHT = 1e-9
_MAX_FLOAT_SCALE = 2**40


def compute_lineality_space(face_rows: Sequence[FaceRows], priority: Sequence[float]) -> NullSpace:
    """Return the space of directions under which the face states of each row have equal scores.

    `priority` is that of `NullSpace`.
    """
    space = NullSpace(priority)
    if isinstance(face_rows, TileSequence):
        _eliminate_by_row_generation(space, map_tiles(drop_fixed_rows, face_rows))
        return space
    deferred: list[FaceRows] = []
    for rows, states in face_rows:
        if len(rows) <= _ROW_SAMPLE_SIZE:
            _add_row_equations(space, rows, states)
        else:
            deferred.append(drop_fixed_rows((rows, states)))
    if not deferred:
        return space
    if len(face_rows) == 1:
        rows, states = deferred[0]
        if (result := _solve_by_gram_matrix(rows, states, priority)) is not None:
            return result
    _eliminate_by_row_generation(space, deferred)
    return space


def drop_fixed_rows(face_rows: FaceRows) -> FaceRows:
    """Return the rows that have more than one face state, and the mask of those states."""
    rows, states = face_rows
    if states.all():
        return face_rows
    is_free = states.sum(axis=0, dtype=np.int8) > 1
    return face_rows if is_free.all() else (rows.take_rows(is_free), states[:, is_free])


def _eliminate_by_row_generation(space: NullSpace, face_rows: Sequence[FaceRows]) -> None:
    """Add equations of `face_rows` to `space` until every solution satisfies all of them."""
    index_step = len(face_rows) // _MAX_SAMPLED_ROW_SETS + 1
    for index in range(0, len(face_rows), index_step):
        rows, states = face_rows[index]
        sample_size = min(len(rows), _ROW_SAMPLE_SIZE)
        sample = np.linspace(0, len(rows), sample_size, endpoint=False, dtype=int)
        _add_row_equations(space, rows.take_rows(sample), states[:, sample])
    if not space.free_variables:
        return
    is_used = np.zeros(len(space.priority), bool)
    for rows, states in face_rows:
        for columns, _ in _iter_varying_entries(rows, states):
            is_used[columns] = True
    rng = np.random.default_rng(0)
    while True:
        active = [
            free for free in space.free_variables if is_used[free] or space.has_dependents(free)
        ]
        if not active:
            return
        # A random solution is a cheap filter, and the generic solution is the proof.
        values = rng.integers(1, _MAX_RANDOM_VALUE, len(active)).tolist()
        random_solution = space.compute_solution(dict(zip(active, values, strict=True)))
        if _add_violated_rows(space, face_rows, random_solution):
            continue
        if len(active) == 1:
            return
        generic_solution = _build_generic_solution(space, active, face_rows[0][0])
        if not _add_violated_rows(space, face_rows, generic_solution):
            return


def _add_row_equations(space: NullSpace, rows: DesignRows, face_states: Array) -> None:
    """Require each face state of each row to have the score of the row's first face state."""
    first_states = face_states.argmax(axis=0)
    is_other_state = np.arange(len(face_states))[:, None] != first_states
    states, indices = np.nonzero(face_states & is_other_state)
    differences = rows.take_rows(indices).compute_state_differences(states, first_states[indices])
    for terms in dict.fromkeys(map(tuple, differences)):
        space.add_equation(terms)


def _iter_varying_entries(rows: DesignRows, face_states: Array) -> Iterator[tuple[Array, Array]]:
    """Yield the column and row indices at which each design entry differs between face states."""
    for entry in rows.unit_set.design_entries:
        multipliers = np.array(entry.state_multipliers, np.int8)[:, None]
        maxima = (face_states * multipliers).max(axis=0)
        minima = np.where(face_states, multipliers, np.int8(_MULTIPLIER_SENTINEL)).min(axis=0)
        columns, values = rows.evaluate_entry(entry, exact=False)
        indices = np.flatnonzero((maxima != minima) & (values != 0))
        yield np.broadcast_to(columns, len(rows))[indices], indices


def _build_generic_solution(space: NullSpace, free_variables: list[int], rows: DesignRows) -> Array:
    """Return a solution that satisfies an equation of the model only if every basis vector does.

    Its digits, in a base too large for any carry, are the basis vectors of `free_variables`.
    """
    bound_model = rows.partition.bound_model
    coefficients = {value for form in space.forms for value in form.values()}
    denominator = lcm(*(value.denominator for value in coefficients))
    max_abs = int(max(max(coefficients), -min(coefficients)) * denominator)
    base = 4 * max_abs * bound_model.max_row_norm * max(bound_model.float_scales, default=1) + 1
    return space.compute_solution({free: base**power for power, free in enumerate(free_variables)})


def _compute_violation_mask(rows: DesignRows, face_states: Array, solution: Array) -> Array:
    """Return a mask of the rows whose face states have unequal scores under `solution`."""
    scores = rows.compute_scores(promote_dtype(solution, get_max_abs(solution)))
    first_scores = np.take_along_axis(scores, face_states.argmax(axis=0)[None], 0)
    return np.asarray((face_states & (scores != first_scores)).any(axis=0))


def _add_violated_rows(space: NullSpace, face_rows: Sequence[FaceRows], solution: Array) -> bool:
    """Add a sample of the rows that `solution` violates, and return whether there are any.

    The sample has evenly spaced rows, and one row for each column.
    """
    has_violation = False
    for rows, states in face_rows:
        violated = np.flatnonzero(_compute_violation_mask(rows, states, solution))
        if not len(violated):
            continue
        has_violation = True
        rows, states = rows.take_rows(violated), states[:, violated]
        last_row_by_column = np.zeros(len(solution), np.int64)
        for columns, indices in _iter_varying_entries(rows, states):
            last_row_by_column[columns] = indices
        spaced = np.arange(0, len(violated), max(len(violated) // _ROW_SAMPLE_SIZE, 1))
        sample = sort_unique(np.concatenate([spaced, last_row_by_column]))
        _add_row_equations(space, rows.take_rows(sample), states[:, sample])
        if isinstance(face_rows, TileSequence):
            # Most of the later tiles would repeat these equations.
            break
    return has_violation


def _solve_by_gram_matrix(
    rows: DesignRows, face_states: Array, priority: Sequence[float]
) -> NullSpace | None:
    """Return the null space of a design on which sparse elimination would suffer from fill-in.

    Floating point proposes a basis of the columns, and the other columns' coefficients in it. Both
    are then verified. Return None if the method does not apply, or if a verification fails.
    """
    partition = rows.partition
    if (
        partition.node_column_count
        or len(face_states) > 2
        or len(rows.unit_set.design_entries) < _MIN_GRAM_ENTRIES_PER_ROW
        or not _MIN_GRAM_COLUMNS <= partition.coordinate_count <= _MAX_GRAM_COLUMNS
    ):
        return None
    gram = _compute_gram_matrix(rows)
    variables = np.flatnonzero(gram.diagonal() > _MIN_SQUARED_NORM)
    gram = gram[np.ix_(variables, variables)]
    norms = np.sqrt(gram.diagonal())
    normalized = gram / np.outer(norms, norms)
    if (split := _find_column_basis(normalized, len(rows))) is None:
        return None
    basic, free = split
    space = NullSpace(priority)
    for variable in variables[basic].tolist():
        space.assign_variable(variable, {})

    # Only the columns that take part in a dependency must be integers of moderate size.
    estimate = np.linalg.solve(normalized[np.ix_(basic, basic)], normalized[np.ix_(basic, free)])
    basic = basic[np.abs(estimate).max(axis=1, initial=0) > _MIN_DEPENDENCY_WEIGHT]
    columns = np.concatenate([basic, free])
    float_scales = partition.bound_model.float_scales or (1,) * partition.coordinate_count
    scales = np.array(
        [min(float_scales[variable], _MAX_FLOAT_SCALE) for variable in variables[columns].tolist()],
        float,
    )
    integer_gram = gram[np.ix_(columns, columns)] * np.outer(scales, scales)
    is_proven = max(float_scales) < _MAX_FLOAT_SCALE
    if len(free):
        solution = solve_rational_system(*np.hsplit(integer_gram[: len(basic)], [len(basic)]))
        if solution is None:
            return None
        numerators, denominator = solution
        free_variables = variables[free].tolist()
        for variable, row in zip(variables[basic].tolist(), numerators.tolist(), strict=True):
            terms = zip(free_variables, row, strict=True)
            form = {other: divide_exact(-value, denominator) for other, value in terms if value}
            space.assign_variable(variable, form)
        null_vectors = np.vstack([numerators, -denominator * np.eye(len(free), dtype=object)])
        is_proven &= is_product_zero(integer_gram, null_vectors)
    if is_proven or not space.free_variables:
        return space
    generic_solution = _build_generic_solution(space, space.free_variables, rows)
    return None if _compute_violation_mask(rows, face_states, generic_solution).any() else space


def _compute_gram_matrix(rows: DesignRows) -> Array:
    """Return XᵀX in floating point, where X has the vector of each row's second state."""
    column_count = rows.partition.coordinate_count
    is_dense = _DENSE_RATIO * len(rows.unit_set.design_entries) > column_count
    gram = np.zeros((column_count, column_count))
    for chunk in rows.split_chunks():
        matrix = chunk.build_matrix(1, dense=is_dense)
        gram = gram + matrix.T @ matrix
    return gram


def _find_column_basis(gram: Array, row_count: int) -> tuple[Array, Array] | None:
    """Split the columns into a provably independent set and the others, or return None.

    `gram` is the Gram matrix of `row_count` rows, scaled to have a unit diagonal.
    """
    from scipy.linalg import lapack

    _, pivots, rank, _ = lapack.dpstrf(gram, tol=_RANK_TOLERANCE)
    if not rank:
        return None
    basic, free = np.split(pivots - 1, [rank])
    # The submatrix is positive definite if its Cholesky factorization succeeds after subtracting a
    # bound on the rounding errors of that factorization and of the sums in `gram`.
    error_bound = 4 * sys.float_info.epsilon * (row_count + rank) * rank
    _, status = lapack.dpotrf(gram[np.ix_(basic, basic)] - error_bound * np.eye(rank))
    return None if status else (basic, free)
