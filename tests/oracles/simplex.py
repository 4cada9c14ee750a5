"""The simplex method in integers of any size, for what a solver's tolerance cannot judge."""

from fractions import Fraction
from math import lcm

import numpy as np


def to_exact_array(values):
    """As Python's integers and Fractions, with nothing rounded."""
    values = np.asarray(values)
    if values.dtype != object and (values % 1 == 0).all() and (np.abs(values) < 2**53).all():
        return values.astype(np.int64).astype(object)
    items = [x if type(x) is int else Fraction(x) for x in values.ravel().tolist()]
    items = [int(x) if x.denominator == 1 else x for x in items]
    return np.array(items, object).reshape(values.shape)


def _scale_to_integers(values):
    values = to_exact_array(values)
    return values * lcm(*(x.denominator for x in values.ravel())) // 1


class _Tableau:
    """Fraction-free: each entry stands for itself over `scale`. A basis below 0 is artificial."""

    def __init__(self, rows):
        self.rows, self.scale, self.basis = rows, 1, -1 - np.arange(len(rows))

    def apply_pivot(self, row, column):
        pivot_row = self.rows[row] * (1 if self.rows[row, column] > 0 else -1)
        self.rows = (
            self.rows * pivot_row[column] - np.outer(self.rows[:, column], pivot_row)
        ) // self.scale
        self.rows[row], self.scale, self.basis[row] = pivot_row, pivot_row[column], column

    def enter_basis(self, column):
        """By Bland's rule, which cannot cycle. False if the column can rise for ever."""
        rows = np.flatnonzero(self.rows[:, column] > 0)
        if len(rows):
            ratios = [Fraction(self.rows[k, -1], self.rows[k, column]) for k in rows]
            self.apply_pivot(min(zip(ratios, self.basis[rows], rows, strict=True))[2], column)
        return bool(len(rows))

    def eliminate_artificials(self):
        """Pivot on each artificial row that is not zero."""
        for row in np.flatnonzero(self.basis < 0):
            if len(columns := np.flatnonzero(self.rows[row])):
                self.apply_pivot(row, columns[0])


def compute_exact_rank(matrix):
    tableau = _Tableau(_scale_to_integers(matrix))
    tableau.eliminate_artificials()
    return int((tableau.basis >= 0).sum())


def _find_feasible_tableau(matrix, target):
    rows = np.column_stack([_scale_to_integers(matrix), _scale_to_integers(target)])
    tableau = _Tableau(np.where(rows[:, -1:] < 0, -rows, rows))
    while (residuals := tableau.rows[tableau.basis < 0].sum(axis=0))[-1]:
        if not (residuals[:-1] > 0).any():
            return None
        tableau.enter_basis((residuals[:-1] > 0).argmax())
    return tableau


def is_feasible(matrix, target):
    """Return whether some x ≥ 0 has matrix · x = target."""
    return _find_feasible_tableau(matrix, target) is not None


def find_exact_support(matrix, target):
    """Where some x ≥ 0 with matrix · x = target is positive, or None if there is no such x."""
    if (tableau := _find_feasible_tableau(matrix, target)) is None:
        return None
    tableau.eliminate_artificials()
    is_basic, is_positive = tableau.basis >= 0, np.zeros(tableau.rows.shape[1] - 1, bool)
    tableau.rows, tableau.basis = tableau.rows[is_basic], tableau.basis[is_basic]
    while True:
        # Raise the sum of the entries that have not been positive yet.
        is_positive[tableau.basis[tableau.rows[:, -1] > 0]] = True
        losses = tableau.rows[~is_positive[tableau.basis], :-1].sum(axis=0)
        improving = np.flatnonzero((~is_positive).astype(object) * tableau.scale > losses)
        if not len(improving):
            return is_positive
        if not tableau.enter_basis(improving[0]):
            is_positive[[improving[0], *tableau.basis[tableau.rows[:, improving[0]] < 0]]] = True
