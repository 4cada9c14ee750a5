"""The functions that compute a design entry's column offset and value from a dyad's endpoints.

A term binds the leading arguments with `functools.partial`, which can be pickled, to get a
`CovariateAccessor`. `codes` is each node's level, and a column of -1 marks an omitted level.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from polyergm.models.binding.bound_model import CovariateAccessor
from polyergm.models.terms.covariate_values import Covariate
from polyergm.utils.arrays import Array


def swap_endpoints(
    accessor: CovariateAccessor, endpoints: Sequence[Array], exact: bool
) -> tuple[Any, Any]:
    """Return `accessor` at the reversed arc."""
    return accessor([endpoints[1], endpoints[0]], exact)


def sort_endpoints(
    accessor: CovariateAccessor, endpoints: Sequence[Array], exact: bool
) -> tuple[Any, Any]:
    """Return `accessor` at the arc from the earlier node to the later one."""
    first, second = endpoints
    return accessor([np.minimum(first, second), np.maximum(first, second)], exact)


def select_column(
    accessor: CovariateAccessor | None, column: int, endpoints: Sequence[Array], exact: bool
) -> tuple[int, Array]:
    """Return the value of a design entry's `accessor` in one `column`."""
    columns, values = (0, 1) if accessor is None else accessor(endpoints, exact)
    return 0, values * np.equal(columns, column)


def get_level_indicator(
    node_columns: Array, endpoint: int, endpoints: Sequence[Array], exact: bool
) -> tuple[Array, Array]:
    """Return 1 in the column of the node at one `endpoint`."""
    columns = node_columns[endpoints[endpoint]]
    return np.maximum(columns, 0), columns >= 0


def get_level_match(codes: Array, endpoints: Sequence[Array], exact: bool) -> tuple[Any, Any]:
    """Return 1 in the column of the endpoints' level, if they have the same level."""
    columns, is_selected = get_level_indicator(codes, 0, endpoints, exact)
    return columns, is_selected & (codes[endpoints[0]] == codes[endpoints[1]])


def get_mixing_indicator(
    column_matrix: Array,
    row_codes: Array,
    column_codes: Array,
    endpoints: Sequence[Array],
    exact: bool,
) -> tuple[Array, Array]:
    """Return 1 in the column of the endpoints' pair of levels."""
    columns = column_matrix[row_codes[endpoints[0]], column_codes[endpoints[1]]]
    return np.maximum(columns, 0), columns >= 0


def get_cell_indicator(
    cell_mask: Array, row_codes: Array, column_codes: Array, endpoints: Sequence[Array], exact: bool
) -> tuple[int, Array]:
    """Return 1 if the endpoints' pair of levels is in `cell_mask`."""
    return 0, cell_mask[row_codes[endpoints[0]], column_codes[endpoints[1]]]


def get_difference_indicator(
    values: Array, differences: Array, columns: Array, endpoints: Sequence[Array], exact: bool
) -> tuple[Array, Array]:
    """Return 1 in the column of the endpoints' absolute difference, one of `differences`."""
    indices = np.searchsorted(differences, np.abs(values[endpoints[0]] - values[endpoints[1]]))
    return np.maximum(columns[indices], 0), columns[indices] >= 0


def get_uniform_match(codes: Array, endpoints: Sequence[Array], exact: bool) -> tuple[int, Array]:
    """Return 1 if the endpoints have the same level, and it is not omitted."""
    return 0, (codes[endpoints[0]] == codes[endpoints[1]]) & (codes[endpoints[0]] >= 0)


def get_node_indicator(
    node_mask: Array, endpoint: int, endpoints: Sequence[Array], exact: bool
) -> tuple[int, Array]:
    """Return 1 if the node at one `endpoint` is in `node_mask`."""
    return 0, node_mask[endpoints[endpoint]]


def get_degree_indicator(
    is_counted: Array, codes: Array, endpoint: int, endpoints: Sequence[Array], exact: bool
) -> tuple[int, Array]:
    """Return `is_counted` at the level of the node at `endpoint` and the level of its partner."""
    return 0, is_counted[codes[endpoints[endpoint]], codes[endpoints[1 - endpoint]]]


def combine_node_covariate(
    covariate: Covariate, combine: Callable[..., Array], endpoints: Sequence[Array], exact: bool
) -> tuple[int, Array]:
    """Return `combine` of the covariate's values at the two endpoints."""
    return 0, covariate.combine_values(combine, endpoints, exact)


def get_node_covariate(
    covariate: Covariate, endpoint: int, endpoints: Sequence[Array], exact: bool
) -> tuple[int, Array]:
    """Return the covariate's value at one `endpoint`."""
    return 0, covariate.combine_values(np.asarray, [endpoints[endpoint]], exact)


def get_dyad_covariate(
    covariate: Covariate,
    value_indices: Array,
    codes: Array,
    endpoints: Sequence[Array],
    exact: bool,
) -> tuple[int, Array]:
    """Return the covariate's value at the arc from endpoint 0 to endpoint 1."""
    indices = value_indices[codes[endpoints[0]], codes[endpoints[1]]]
    return 0, covariate.combine_values(np.asarray, [indices], exact)


def transform_difference(sign_action: str, power: int, first: Array, second: Array) -> Array:
    """Return R's `sign_action` of first - second, to the `power`, or its sign for the power 0."""
    differences = first - second
    if sign_action == "abs":
        differences = np.abs(differences)
    elif sign_action != "identity":
        differences = (np.maximum if sign_action == "posonly" else np.minimum)(differences, 0)
    if power == 0:
        return np.sign(differences)
    return differences if power == 1 else differences**power
