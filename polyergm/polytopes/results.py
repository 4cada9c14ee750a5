"""The census of a polytope, and the symmetry classes of its facets."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from polyergm.geometry.constraints import Constraint
from polyergm.geometry.face import Face
from polyergm.polytopes.size_estimate import SizeEstimate
from polyergm.polytopes.symmetry import SymmetryGroup
from polyergm.utils.html import HTMLReprMixin

# The package's lazy loader can export only names that one of its own modules exports.
__all__ = ["Census", "Constraint", "Face", "FacetClass"]


@dataclass(frozen=True)
class Census(HTMLReprMixin):
    """The numbers of statistics and of networks for which a model's MLE exists.

    This is the result of `Polytope.census`. The MLE exists if and only if the statistic is in the
    relative interior of the polytope [1]_.

    Attributes
    ----------
    points : int
        The number of realizable points, which are the statistics that some network has.
    interior_points : int
        The number of realizable points in the relative interior.
    networks : int
        The number of networks. With ``trials=``, each table of counts is one network.
    interior_networks : int
        The number of networks whose statistic is in the relative interior.

    References
    ----------
    .. [1] A. Rinaldo, S. E. Fienberg and Y. Zhou, "On the geometry of discrete exponential
       families with application to exponential random graph models", Electronic Journal of
       Statistics 3, 446-484, 2009.

    Examples
    --------
    >>> import polyergm as pe
    >>> pe.Polytope(pe.Beta(), 4).census()
    Census(points=54, interior_points=2, networks=64, interior_networks=6)
    """

    points: int
    interior_points: int
    networks: int
    interior_networks: int

    def summary(self) -> str:
        """Describe the census in text.

        Returns
        -------
        str

        Examples
        --------
        >>> import polyergm as pe
        >>> print(pe.Polytope(pe.Beta(), 4).census().summary())
        54 realizable points, of which 2 are interior. So are those of 6 of the 64 networks (9.4%).
        """
        interior_networks = SizeEstimate.from_count(self.interior_networks)
        networks = SizeEstimate.from_count(self.networks)
        return (
            f"{self.points:,} realizable points, of which {self.interior_points:,} are interior. "
            f"So are those of {interior_networks} of the {networks} networks "
            f"({self.interior_networks / self.networks:.1%})."
        )

    def to_dict(self) -> dict[str, Any]:
        """Convert the census to JSON-compatible values.

        Returns
        -------
        dict
            The four attributes, by name.

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.Polytope(pe.Beta(), 4).census().to_dict()
        {'points': 54, 'interior_points': 2, 'networks': 64, 'interior_networks': 6}
        """
        return asdict(self)


@dataclass(frozen=True, repr=False)
class FacetClass:
    """An orbit of facets under the permutations of nodes that the model does not distinguish.

    `Polytope.facet_classes` returns these. Iterating over a class gives each of its facets as a
    `Constraint`, or raises `LimitError` if there are too many.

    Attributes
    ----------
    facet : Constraint
        One facet of the class.
    count : int
        The number of facets in the class.

    References
    ----------
    .. [1] D. Bremner, M. Dutour Sikirić and A. Schürmann, "Polyhedral representation conversion up
       to symmetries", CRM Proceedings and Lecture Notes 48, 45-72, 2009.

    Examples
    --------
    >>> import polyergm as pe
    >>> lower_bounds = pe.Polytope(pe.Beta(), 4).facet_classes()[0]
    >>> sorted(map(str, lower_bounds))
    ['degree(0) ≥ 0', 'degree(1) ≥ 0', 'degree(2) ≥ 0', 'degree(3) ≥ 0']
    """

    facet: Constraint
    count: int
    _symmetry: SymmetryGroup = field(compare=False)

    def __iter__(self) -> Iterator[Constraint]:
        facet = self.facet
        estimate = SizeEstimate.from_count(self.count)
        estimate.check_limit("facets in this class", entries_per_item=len(facet.a))
        normals = self._symmetry.enumerate_orbit(np.array(facet.a, object)).tolist()
        return (Constraint(tuple(normal), facet.b, facet.coordinates) for normal in normals)

    def __len__(self) -> int:
        return self.count

    def summary(self) -> str:
        """Describe the class by its size and one of its facets.

        Returns
        -------
        str

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.Polytope(pe.Beta(), 4).facet_classes()[0].summary()
        '4 like degree(3) ≥ 0'
        """
        if self.count == 1:
            return str(self.facet)
        return f"{SizeEstimate.from_count(self.count)} like {self.facet}"

    def to_dict(self) -> dict[str, Any]:
        """Convert the class to JSON-compatible values.

        Returns
        -------
        dict
            The entries of ``facet.to_dict()``, and ``"count"``.

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.Polytope(pe.Beta(), 4).facet_classes()[0].to_dict()
        {'a': [0, 0, 0, -1], 'b': 0, 'text': 'degree(3) ≥ 0', 'count': 4}
        """
        return {**self.facet.to_dict(), "count": self.count}

    def __repr__(self) -> str:
        return f"<{self.summary()}>"
