"""The Design: a labeled design matrix, with a row for each margin and a column for each cell."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, product
from math import prod
from numbers import Integral
from typing import Any

import numpy as np

from polyergm.errors import InputError, LimitError
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_label

MAX_DESIGN_CELLS = 10_000_000
MAX_DESIGN_MARGINS = 100_000
_MAX_TABLE_AXES = 32


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """A sparse design matrix with labeled rows and columns.

    The product ``design @ counts`` is the sufficient statistic of a vector of cell counts.
    `polyergm.design_matrix` returns the design of a network model, and `polyergm.LogLinear`
    takes one. NumPy functions convert a Design to a dense array.

    Attributes
    ----------
    matrix : scipy.sparse.csr_array
        The entries, with a row for each margin and a column for each cell.
    rows : sequence
        The labels of the margins, which are the entries of the sufficient statistic.
    columns : sequence
        The labels of the cells. In a network model, the cells are the possible ties.
    table_shape : tuple of int or None
        The shape of the contingency table, if the cells form one in row-major order.

    Examples
    --------
    >>> import polyergm as pe
    >>> design = pe.design_matrix(pe.Beta(), 4)
    >>> design
    <Design: 4 margins by 6 cells>
    >>> (design @ [1, 1, 1, 0, 0, 0]).tolist()
    [3, 1, 1, 1]
    """

    matrix: Any
    rows: Sequence[Hashable]
    columns: Sequence[Hashable]
    table_shape: tuple[int, ...] | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of margins and of cells."""
        return len(self.rows), len(self.columns)

    def toarray(self) -> Array:
        """Convert the design to a dense array.

        Returns
        -------
        ndarray of shape (margins, cells)
            The entries, without labels.

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.design_matrix(pe.Beta(), 3).toarray().tolist()
        [[1, 1, 0], [1, 0, 1], [0, 1, 1]]
        """
        return np.asarray(self.matrix.toarray())

    def to_frame(self) -> Any:
        """Convert the design to a dense pandas table.

        Returns
        -------
        pandas.DataFrame
            The entries, with `rows` as the index and `columns` as the columns.

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.design_matrix(pe.Beta(), ["Al", "Bo", "Cy"]).to_frame().columns.tolist()
        [('Al', 'Bo'), ('Al', 'Cy'), ('Bo', 'Cy')]
        """
        import pandas as pd

        return pd.DataFrame(
            self.toarray(),
            index=pd.Index(list(self.rows), tupleize_cols=False),
            columns=pd.Index(list(self.columns), tupleize_cols=False),
        )

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self.toarray(), dtype)

    def __matmul__(self, other: Any) -> Any:
        return self.matrix @ other

    def __repr__(self) -> str:
        return f"<Design: {len(self.rows):,} margins by {len(self.columns):,} cells>"


def check_design_size(margin_count: int, cell_count: int) -> None:
    """Raise LimitError if a design is too large. `margin_count` may be a lower bound."""
    if cell_count > MAX_DESIGN_CELLS:
        size = f"{cell_count:,} cells"
    elif margin_count > MAX_DESIGN_MARGINS:
        size = f"at least {margin_count:,} margins"
    else:
        return
    raise LimitError(
        f"The design has {size}, and the limits are {MAX_DESIGN_MARGINS:,} margins and "
        f"{MAX_DESIGN_CELLS:,} cells."
    )


def build_hierarchical_design(shape: Sequence[int], margins: Sequence[Sequence[int]]) -> Design:
    """Build the design of the hierarchical log-linear model that `margins` generate.

    The first level of each axis is the reference level, so the rows are linearly independent.
    """
    from scipy.sparse import csr_array

    _check_hierarchical_model(shape, margins)
    shape = tuple(map(int, shape))
    cell_count = prod(shape)
    effects = _list_effects(shape, margins)
    cell_levels = np.indices(shape, np.int32).reshape(len(shape), -1)
    row_labels: list[Hashable] = []
    row_indices, cell_indices = [], []
    for axes in effects:
        # An effect's rows are the combinations of non-reference levels, in row-major order.
        cells = np.flatnonzero(cell_levels[list(axes)].all(axis=0))
        row_offsets = np.zeros(len(cells), np.int64)
        for axis in axes:
            row_offsets = row_offsets * (shape[axis] - 1) + cell_levels[axis, cells] - 1
        row_indices.append(len(row_labels) + row_offsets)
        cell_indices.append(cells)
        for levels in product(*(range(1, shape[axis]) for axis in axes)):
            label = ",".join(f"{axis}={level}" for axis, level in zip(axes, levels, strict=True))
            row_labels.append(label or "total")
    rows = np.concatenate(row_indices)
    columns = np.concatenate(cell_indices)
    ones = np.ones(len(rows), np.int64)
    matrix = csr_array((ones, (rows, columns)), shape=(len(row_labels), cell_count))
    return Design(matrix, row_labels, list(np.ndindex(shape)), shape)


def _list_effects(
    shape: tuple[int, ...], margins: Sequence[Sequence[int]]
) -> list[tuple[int, ...]]:
    """Return the subsets of each margin's axes, by size, after checking the design's size."""
    generators = [
        sorted({int(axis) for axis in margin if shape[axis] > 1}) for margin in [*margins, ()]
    ]
    # The largest margin gives a lower bound, which is checked before its subsets are enumerated.
    check_design_size(max(prod(shape[axis] for axis in axes) for axes in generators), prod(shape))
    subsets = (combinations(axes, size) for axes in generators for size in range(len(axes) + 1))
    effects = sorted(set(chain.from_iterable(subsets)), key=lambda axes: (len(axes), axes))
    check_design_size(sum(prod(shape[axis] - 1 for axis in axes) for axes in effects), prod(shape))
    return effects


def _check_hierarchical_model(shape: Any, margins: Any) -> None:
    if not (_is_integer_sequence(shape, 1, MAX_DESIGN_CELLS) and 0 < len(shape) <= _MAX_TABLE_AXES):
        raise InputError(
            "A table's shape must be a tuple of positive integers, such as (2, 3, 2), "
            f"got {format_label(shape)}."
        )
    last_axis = len(shape) - 1
    if not isinstance(margins, Sequence) or not all(
        _is_integer_sequence(margin, 0, last_axis) for margin in margins
    ):
        raise InputError(
            f"Each margin must be a tuple of axes from 0 to {last_axis}, as in [(0, 1), (2,)], "
            f"got {format_label(margins)}."
        )


def _is_integer_sequence(values: Any, minimum: int, maximum: int) -> bool:
    return isinstance(values, Sequence) and all(
        isinstance(value, Integral) and minimum <= int(value) <= maximum for value in values
    )
