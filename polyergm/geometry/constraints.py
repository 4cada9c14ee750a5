"""Linear inequalities and equations on the entries of a statistic, and their text form."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import gcd, inf, lcm
from typing import Any

from polyergm.geometry.exact_linalg.null_space import NullSpace
from polyergm.models.binding.bound_model import BoundModel
from polyergm.utils.formatting import format_label, format_list, format_number, format_signed_sum

# A constraint with a larger coefficient is printed after division by that coefficient.
_MAX_PRINTED_COEFFICIENT = 10**6
_MAX_PRINTED_LABELS = 12


@dataclass(frozen=True)
class Coordinate:
    """One entry of a statistic. `label` is None in a block that is a single number."""

    block: str
    label: Hashable = None
    is_node_entry: bool = False

    def __str__(self) -> str:
        if self.label is None:
            return format_label(self.block)
        if self.is_node_entry:
            return f"{self.block}({format_label(self.label)})"
        return format_label(f"{self.block}.{self.label}")


def build_coordinates(bound_model: BoundModel) -> tuple[Coordinate, ...]:
    """Return the entries of the model's statistic, block by block."""
    return tuple(
        Coordinate(name, label, block.node_layer_indices is not None or bound_model.kind is None)
        for name, block in bound_model.blocks.items()
        for label in ([None] if block.labels is None else block.labels)
    )


def format_linear_form(coordinates: Sequence[Coordinate], coefficients: Sequence[Any]) -> str:
    """Format a linear form, with one term for the nodes of a block that share a coefficient."""
    labels_by_term = defaultdict(list)
    for coordinate, value in zip(coordinates, coefficients, strict=True):
        if value:
            name = coordinate.block if coordinate.is_node_entry else str(coordinate)
            labels_by_term[value, name, coordinate.is_node_entry].append(coordinate.label)
    return format_signed_sum(
        (value, f"{name}({_format_labels(labels)})" if is_node_entry else name)
        for (value, name, is_node_entry), labels in labels_by_term.items()
    )


def _format_labels(labels: Sequence[Hashable]) -> str:
    if len(labels) > _MAX_PRINTED_LABELS:
        return format_list(labels)
    return ", ".join(map(format_label, labels))


@dataclass(frozen=True, repr=False)
class Constraint:
    """A linear inequality a · x ≤ b, or an equation a · x = b, on a statistic x.

    The entries of `a` and `b` are integers with no common factor. A constraint unpacks as
    ``(a, b)``. In its text, ``degree(0, 1)`` is the sum of the degrees of nodes 0 and 1.

    Attributes
    ----------
    a : tuple of int
        The normal vector, with one entry for each coordinate.
    b : int
        The right-hand side.
    coordinates : tuple
        The entries of the statistic, in the order of `a`. `str` gives the name of each.
    is_equation : bool
        Whether the relation is = rather than ≤.

    See Also
    --------
    Polytope.facets, Polytope.equations

    References
    ----------
    .. [1] G. M. Ziegler, "Lectures on Polytopes", Graduate Texts in Mathematics 152, Springer,
       1995.

    Examples
    --------
    >>> import polyergm as pe
    >>> facet = pe.Polytope(pe.Beta(), 4).facet_classes()[3].facet
    >>> print(facet)
    degree(0, 1) - degree(2, 3) ≤ 2
    >>> a, b = facet
    >>> a, b
    ((1, 1, -1, -1), 2)
    """

    a: tuple[int, ...]
    b: int
    coordinates: tuple[Coordinate, ...]
    is_equation: bool = False

    @classmethod
    def from_rationals(
        cls,
        a: Any,
        b: Fraction | int,
        coordinates: tuple[Coordinate, ...],
        is_equation: bool = False,
    ) -> Constraint:
        """Build a constraint by scaling rational coefficients to coprime integers.

        Parameters
        ----------
        a : sequence of int or Fraction
            The normal vector.
        b : int or Fraction
            The right-hand side.
        coordinates : tuple
            The `coordinates` of any constraint on the same statistic.
        is_equation : bool, default False
            Whether the relation is = rather than ≤.

        Returns
        -------
        Constraint

        Examples
        --------
        >>> import polyergm as pe
        >>> coordinates = pe.Polytope(pe.EdgeTriangle(), 4).facets()[0].coordinates
        >>> pe.Constraint.from_rationals([-4, 6], 0, coordinates).a
        (-2, 3)
        """
        *a, b = scale_to_integers([*a, b])
        return cls(tuple(a), b, coordinates, is_equation)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.a, self.b))

    def __getitem__(self, index: int) -> Any:
        return (self.a, self.b)[index]

    def slack(self, point: Sequence[Any]) -> Fraction:
        """Compute b - a · x exactly.

        Parameters
        ----------
        point : sequence of numbers
            The point x, with one entry for each coordinate.

        Returns
        -------
        Fraction
            0 on the hyperplane, and negative where an inequality is violated.

        Examples
        --------
        >>> import polyergm as pe
        >>> facet = pe.Polytope(pe.Beta(), 4).facet_classes()[3].facet
        >>> facet.slack([3, 3, 1, 1])
        Fraction(-2, 1)
        """
        terms = zip(self.a, point, strict=True)
        products = (coefficient * Fraction(value) for coefficient, value in terms if coefficient)
        return self.b - sum(products, Fraction())

    def to_dict(self) -> dict[str, Any]:
        """Convert the constraint to JSON-compatible values.

        Returns
        -------
        dict
            The keys are ``"a"``, ``"b"`` and ``"text"``.

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.Polytope(pe.Beta(), 4).facets()[0].to_dict()
        {'a': [0, 0, 0, -1], 'b': 0, 'text': 'degree(3) ≥ 0'}
        """
        return {"a": list(self.a), "b": self.b, "text": str(self)}

    def __str__(self) -> str:
        max_abs = max(map(abs, self.a), default=1)
        scale = max_abs if max_abs > _MAX_PRINTED_COEFFICIENT else 1
        a = [Fraction(value, scale) for value in self.a]
        b = Fraction(self.b, scale)
        if self.is_equation:
            return _format_equation(self.coordinates, a, b)
        if max(a, default=0) <= 0:
            negated = [-value for value in a]
            return f"{format_linear_form(self.coordinates, negated)} ≥ {format_number(-b)}"
        return f"{format_linear_form(self.coordinates, a)} ≤ {format_number(b)}"

    def __repr__(self) -> str:
        return f"<{self}>"


def _format_equation(coordinates: Sequence[Coordinate], a: list[Fraction], b: Fraction) -> str:
    """Format a · x = b with positive coefficients on both sides, and its last term on the left."""
    if next((value for value in reversed(a) if value), 1) < 0:
        a, b = [-value for value in a], -b
    left = format_linear_form(coordinates, [max(value, 0) for value in a])
    if all(value >= 0 for value in a):
        return f"{left} = {format_number(b)}"
    right = format_linear_form(coordinates, [max(-value, 0) for value in a])
    if b:
        right += f" {'+' if b > 0 else '-'} {format_number(abs(b))}"
    return f"{left} = {right}"


def compute_echelon_form(
    equations: Iterable[tuple[Sequence[int], Fraction | int]], variable_count: int
) -> list[tuple[list[int], Fraction]]:
    """Return a basis of the equations a · x = b in which each last variable occurs only once."""
    # The constant is one more variable, which is eliminated last.
    space = NullSpace([*range(variable_count, 0, -1), inf])
    for a, b in equations:
        space.add_equation((variable, value) for variable, value in enumerate([*a, -b]) if value)
    basis = []
    for pivot, form in enumerate(space.forms[:-1]):
        if pivot not in form:
            row = [-form.get(variable, 0) for variable in range(variable_count + 1)]
            row[pivot] = 1
            *normal, constant = scale_to_integers(row)
            basis.append((normal, Fraction(-constant)))
    return basis


def scale_to_integers(values: Sequence[Any]) -> list[int]:
    """Return the primitive integer vector that is a positive multiple of the rational `values`."""
    scale = lcm(*(value.denominator for value in values))
    integers = [int(value * scale) for value in values]
    divisor = gcd(*integers) or 1
    return [value // divisor for value in integers]
