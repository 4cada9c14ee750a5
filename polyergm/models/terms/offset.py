"""A term whose coefficient is fixed."""

from dataclasses import dataclass

from polyergm.models.terms.base import Term


@dataclass(frozen=True, eq=False)
class Offset:
    """`offset(term)` in a formula. Its coefficients are the next values of `offset_coef`."""

    term: Term
