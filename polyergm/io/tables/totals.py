"""Detection of rows and columns of totals in a labeled matrix."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from polyergm.io.tables.columns import normalize_column_name
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_label

_TOTAL_NAMES = {
    *("all", "total", "totals", "sum", "sums", "grandtotal", "overall"),
    *("rowtotal", "columntotal", "rowsum", "rowsums", "colsum", "colsums"),
    *("summe", "gesamt", "insgesamt", "somme", "suma", "soma", "somma", "totale", "totaal"),
}
_RELATIVE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class MatrixLine:
    """A row (`axis` 0) or a column (`axis` 1), and the sum of the others."""

    axis: int
    index: int
    label: Hashable
    values: Array
    other_sums: Array
    # Whether two other lines are nonzero, so that a sum is not just a copy of one line.
    has_summands: bool
    is_matrix_binary: bool

    @property
    def has_total_name(self) -> bool:
        return is_total_name(self.label)

    @property
    def mismatches(self) -> Array:
        tolerance = _RELATIVE_TOLERANCE * np.abs(self.values).max(initial=0)
        return np.flatnonzero(np.abs(self.values - self.other_sums) > tolerance)

    @property
    def is_sum(self) -> bool:
        return bool(self.values.any()) and not len(self.mismatches)

    @property
    def is_evident_sum(self) -> bool:
        """Whether the values alone show a total. In a 0/1 matrix, a sum is often coincidence."""
        is_nontrivial = self.has_summands and np.count_nonzero(self.values) > 1
        return bool(is_nontrivial and not self.is_matrix_binary and self.is_sum)

    def describe_total(self) -> str:
        noun = ("row", "column")[self.axis]
        evidence = f": it is the sum of the other {noun}s" if self.is_sum else ""
        return f"The {noun} {format_label(self.label)} looks like totals{evidence}."


def is_total_name(label: Hashable) -> bool:
    return isinstance(label, str) and normalize_column_name(label) in _TOTAL_NAMES


def iter_candidate_lines(
    axes: Sequence[Sequence[Hashable]], coordinates: tuple[Array, Array], values: Array
) -> Iterator[MatrixLine]:
    """Yield the first and last line of each axis, and the first two that are named as totals.

    `coordinates` has the row and the column of each of `values`. Non-finite values count as 0.
    """
    values = np.nan_to_num(values.astype(float), posinf=0, neginf=0)
    is_binary = bool(((values == 0) | (values == 1)).all())
    for axis, labels in enumerate(axes):
        line_indices = coordinates[axis]
        offsets = coordinates[1 - axis]
        length = len(axes[1 - axis])
        named_indices = [index for index, label in enumerate(labels) if is_total_name(label)][:2]
        border_indices = [len(labels) - 1, 0] if len(labels) and not is_binary else []
        for index in dict.fromkeys([*named_indices, *border_indices]):
            is_in_line = line_indices == index
            line = np.bincount(offsets[is_in_line], values[is_in_line], length)
            other_sums = np.bincount(offsets[~is_in_line], values[~is_in_line], length)
            summand_indices = line_indices[~is_in_line & (values != 0)]
            has_summands = bool((summand_indices != summand_indices[:1]).any())
            yield MatrixLine(axis, index, labels[index], line, other_sums, has_summands, is_binary)


def iter_total_lines(
    axes: Sequence[Sequence[Hashable]], coordinates: tuple[Array, Array], values: Array
) -> Iterator[MatrixLine]:
    """Yield the totals in a matrix of ties or of counts."""
    lines = list(iter_candidate_lines(axes, coordinates, values))
    for line in lines:
        if line.is_evident_sum or (line.has_total_name and _is_unlike_data(line)):
            yield line
    for row in (line for line in lines if line.axis == 0):
        for column in (line for line in lines if line.axis == 1):
            if _is_sum_except_corner(row, column) and _is_sum_except_corner(column, row):
                yield row


def _is_unlike_data(line: MatrixLine) -> bool:
    """Return whether a line that is named as a total resembles one, even if rounded or stale."""
    if line.is_sum:
        return True
    if normalize_column_name(str(line.label)) == "all":
        return line.has_summands and bool((2 * line.values >= line.other_sums).all())
    return not line.values.any() or bool(line.values.max() > 1)


def _is_sum_except_corner(line: MatrixLine, crossing: MatrixLine) -> bool:
    """Return whether `line` is a total that omits the grand total."""
    is_corner_empty = line.mismatches.tolist() == [crossing.index] and (
        not line.values[crossing.index]
    )
    return is_corner_empty and bool(np.count_nonzero(line.values) > 2 and line.values.max() > 1)
