"""Exact Gaussian elimination of sparse homogeneous equations."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction
from math import gcd, lcm
from typing import Any

import numpy as np

from polyergm.utils.arrays import Array

# A map from each variable to its nonzero coefficient.
type LinearForm = dict[int, int | Fraction]
# Pairs of a variable and a coefficient, in which a variable may repeat.
type LinearTerms = Iterable[tuple[int, int | Fraction]]

# Once a form has more fractions than this, sums are taken over a common denominator.
_MAX_FRACTIONS_PER_FORM = 4


def to_sparse_matrix(
    forms: Sequence[LinearForm], variable_count: int, float_scales: Array | None = None
) -> Any:
    """Return `forms` as the rows of a float CSR matrix, with columns divided by `float_scales`."""
    from scipy.sparse import csr_array

    columns = np.array([variable for form in forms for variable in form], np.int64)
    values = [
        float(coefficient if float_scales is None else coefficient / float_scales[variable])
        for form in forms
        for variable, coefficient in form.items()
    ]
    row_offsets = np.cumsum([0, *map(len, forms)])
    return csr_array((values, columns, row_offsets), (len(forms), variable_count))


def divide_exact(numerator: Any, denominator: Any) -> int | Fraction:
    """Return the quotient as an int if it is an integer, and as a Fraction otherwise."""
    return Fraction(numerator, denominator) if numerator % denominator else numerator // denominator


class NullSpace:
    """The solution space of a growing system of homogeneous linear equations.

    `forms[k]` expresses variable k in the free variables. `priority` has one entry for each
    variable. Variables of low priority are eliminated first, so those of high priority stay free.
    """

    def __init__(self, priority: Sequence[float]) -> None:
        self.priority = priority
        self.forms: list[LinearForm] = [{variable: 1} for variable in range(len(priority))]
        # For each free variable, a superset of the eliminated variables whose forms contain it.
        self._dependents: defaultdict[int, set[int]] = defaultdict(set)
        self._uses_common_denominator = False

    def copy(self) -> NullSpace:
        duplicate = NullSpace(self.priority)
        duplicate.forms = list(self.forms)
        duplicate._uses_common_denominator = self._uses_common_denominator
        duplicate._dependents.update(
            (free, set(dependents)) for free, dependents in self._dependents.items()
        )
        return duplicate

    def build_basis_matrix(self, float_scales: Array | None) -> Any:
        """Return the sparse float matrix that maps the free variables to all variables."""
        forms = self.forms
        if float_scales is not None:
            forms = [
                {free: coefficient * scale for free, coefficient in form.items()}
                for form, scale in zip(forms, float_scales, strict=True)
            ]
        return to_sparse_matrix(forms, len(forms), float_scales)

    @property
    def free_variables(self) -> list[int]:
        return [variable for variable, form in enumerate(self.forms) if variable in form]

    def has_dependents(self, free: int) -> bool:
        """Return whether an eliminated variable may depend on the variable `free`."""
        return bool(self._dependents.get(free))

    def reduce_form(self, terms: LinearTerms) -> LinearForm:
        """Express a linear form in the free variables. It is empty if it vanishes on the space."""
        total: LinearForm = {}
        if not self._uses_common_denominator:
            for variable, coefficient in terms:
                for free, factor in self.forms[variable].items():
                    total[free] = total.get(free, 0) + coefficient * factor
            return {free: value for free, value in total.items() if value}
        # Each sum or product of Fractions costs a gcd or two, which integers avoid.
        products = [
            (
                free,
                coefficient.numerator * factor.numerator,
                coefficient.denominator * factor.denominator,
            )
            for variable, coefficient in terms
            for free, factor in self.forms[variable].items()
        ]
        denominators = {denominator for _, _, denominator in products}
        scale = lcm(*denominators)
        multipliers = {denominator: scale // denominator for denominator in denominators}
        for free, numerator, denominator in products:
            total[free] = total.get(free, 0) + numerator * multipliers[denominator]
        return {free: divide_exact(value, scale) for free, value in total.items() if value}

    def add_equation(self, terms: LinearTerms) -> None:
        """Restrict the space to the points at which the linear form `terms` is 0."""
        equation = self.reduce_form(terms)
        if not equation:
            return
        pivot = min(equation, key=self.priority.__getitem__)
        pivot_value = equation.pop(pivot)
        self.assign_variable(
            pivot, {free: divide_exact(-value, pivot_value) for free, value in equation.items()}
        )

    def assign_variable(self, pivot: int, form: LinearForm) -> None:
        """Eliminate the free variable `pivot` by setting it to a `form` in the other free ones."""
        self.forms[pivot] = form
        fraction_count = sum(type(coefficient) is not int for coefficient in form.values())
        self._uses_common_denominator |= fraction_count > _MAX_FRACTIONS_PER_FORM
        dependents = {
            variable
            for variable in self._dependents.pop(pivot, ())
            if pivot in self.forms[variable]
        }
        for variable in dependents:
            self.forms[variable] = self.reduce_form(self.forms[variable].items())
        dependents.add(pivot)
        for free in form:
            self._dependents[free] |= dependents

    def compute_solution(self, free_values: dict[int, int]) -> Array:
        """Return the solution with `free_values`, times the least factor that makes it integral.

        A free variable that is absent from `free_values` is 0.
        """
        rows = [
            [(factor, free_values[free]) for free, factor in form.items() if free in free_values]
            for form in self.forms
        ]
        scale = lcm(*{factor.denominator for row in rows for factor, _ in row})
        integers = [
            sum(factor.numerator * (scale // factor.denominator) * value for factor, value in row)
            for row in rows
        ]
        return np.array(integers, object) // gcd(scale, *integers)
