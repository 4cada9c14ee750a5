"""The normal fan of a polygon, which gives the limits of a model as its parameters diverge."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from polyergm.data.rationals import to_fraction, to_real_array
from polyergm.errors import InputError
from polyergm.geometry.constraints import Coordinate
from polyergm.geometry.polygons import find_hull_vertices
from polyergm.polytopes.backends.base import PolytopeBackend
from polyergm.utils.formatting import format_label, format_list, format_number, to_json_rational
from polyergm.utils.html import HTMLReprMixin

type Vertex = tuple[Fraction | int, ...]


@dataclass(frozen=True)
class Cone:
    """The normal cone of a vertex or of a side of a polygon.

    As the parameters diverge in the relative interior of the cone, the distribution of the
    statistic concentrates on that vertex or side.

    Attributes
    ----------
    rays : tuple of tuple of int
        The generators of the cone: two for a vertex, and one for a side.
    vertices : tuple of tuple
        The vertex, or the two endpoints of the side.

    Examples
    --------
    >>> import polyergm as pe
    >>> pe.Polytope(pe.EdgeTriangle(), 9).normal_fan().cones[2]
    Cone(rays=((27, -7), (17, -3)), vertices=((27, 27),))
    """

    rays: tuple[tuple[int, ...], ...]
    vertices: tuple[Vertex, ...]

    def summary(self) -> str:
        """Describe the cone and its face in one line.

        Returns
        -------
        str

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.Polytope(pe.EdgeTriangle(), 9).normal_fan().sides[0].summary()
        'along (0, -1): the side from (0, 0) to (20, 0)'
        """
        rays = list(map(_format_vector, self.rays))
        vertices = list(map(_format_vector, self.vertices))
        if len(vertices) == 1:
            return f"between {' and '.join(rays)}: the vertex {vertices[0]}"
        return f"along {rays[0]}: the side from {vertices[0]} to {vertices[1]}"

    def to_dict(self) -> dict[str, Any]:
        """Convert the cone to JSON-compatible values.

        Returns
        -------
        dict
            The keys are ``"rays"`` and ``"vertices"``. A fraction is a string such as ``"2/5"``.

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.Polytope(pe.EdgeTriangle(), 9).normal_fan().sides[0].to_dict()
        {'rays': [[0, -1]], 'vertices': [[0, 0], [20, 0]]}
        """
        vertices = [list(map(to_json_rational, vertex)) for vertex in self.vertices]
        return {"rays": list(map(list, self.rays)), "vertices": vertices}


@dataclass(frozen=True, repr=False)
class NormalFan(HTMLReprMixin):
    """The normal fan of a two-dimensional polytope.

    This is the result of `Polytope.normal_fan`. As the parameters diverge along a direction, the
    distribution of the statistic concentrates on the face that the direction exposes [1]_. The fan
    partitions the directions by that face [2]_. Iterating over it gives its `cones`.

    Attributes
    ----------
    coordinates : tuple
        The entries of the statistic. `str` gives the name of each.
    vertices : tuple of tuple
        The vertices, in anticlockwise order.
    rays : tuple of tuple of int
        ``rays[k]`` is the outer normal of the side from ``vertices[k]`` to the next vertex.
    cones : list of Cone
        The normal cone of each vertex.
    sides : list of Cone
        The normal cone of each side.

    References
    ----------
    .. [1] A. Rinaldo, S. E. Fienberg and Y. Zhou, "On the geometry of discrete exponential
       families with application to exponential random graph models", Electronic Journal of
       Statistics 3, 446-484, 2009.
    .. [2] G. M. Ziegler, "Lectures on Polytopes", Graduate Texts in Mathematics 152, Springer,
       1995.

    Examples
    --------
    >>> import polyergm as pe
    >>> pe.Polytope(pe.EdgeTriangle(), 9).normal_fan().vertices
    ((0, 0), (20, 0), (27, 27), (30, 44), (32, 56), (36, 84))
    """

    coordinates: tuple[Coordinate, ...]
    vertices: tuple[Vertex, ...]
    rays: tuple[tuple[int, ...], ...]

    @property
    def cones(self) -> list[Cone]:
        """The normal cone of each vertex."""
        return [
            Cone((self.rays[index - 1], self.rays[index]), (vertex,))
            for index, vertex in enumerate(self.vertices)
        ]

    @property
    def sides(self) -> list[Cone]:
        """The normal cone of each side."""
        sides = zip(self.vertices, [*self.vertices[1:], self.vertices[0]], strict=True)
        return [Cone((ray,), endpoints) for ray, endpoints in zip(self.rays, sides, strict=True)]

    def __iter__(self) -> Iterator[Cone]:
        return iter(self.cones)

    def __len__(self) -> int:
        return len(self.vertices)

    def limit(self, direction: Any) -> tuple[Vertex, ...]:
        """Find the face on which the model concentrates as its parameters diverge.

        Parameters
        ----------
        direction : sequence of numbers or mapping
            One number for each coordinate, or a mapping from the names of coordinates to numbers,
            in which a missing name has the value 0.

        Returns
        -------
        tuple of tuple
            The vertices of the face that `direction` exposes.

        Raises
        ------
        InputError
            If `direction` has the wrong length or an unknown name.

        Examples
        --------
        >>> import polyergm as pe
        >>> fan = pe.Polytope(pe.EdgeTriangle(), 9).normal_fan()
        >>> fan.limit({"triangles": -1})
        ((0, 0), (20, 0))
        """
        names = list(map(str, self.coordinates))
        if isinstance(direction, Mapping) and set(direction) <= set(names):
            direction = [direction.get(name, 0) for name in names]
        if isinstance(direction, Mapping) or len(direction) != len(names):
            raise InputError(
                f"direction must have one number for each of {format_list(names)}, "
                f"got {format_label(repr(direction))}."
            )
        values = to_real_array(direction, "direction").tolist()
        weights = [to_fraction(value, "direction") for value in values]
        scores = [
            sum(weight * value for weight, value in zip(weights, vertex, strict=True))
            for vertex in self.vertices
        ]
        max_score = max(scores)
        pairs = zip(self.vertices, scores, strict=True)
        return tuple(vertex for vertex, score in pairs if score == max_score)

    def summary(self) -> str:
        """Describe the limit of the model in each cone.

        Returns
        -------
        str

        Examples
        --------
        >>> import polyergm as pe
        >>> print(pe.Polytope(pe.EdgeTriangle(), 3).normal_fan().summary())
        As the parameters (edges, triangles) diverge, the model concentrates on:
          between (-1, 3) and (0, -1): the vertex (0, 0)
          along (0, -1): the side from (0, 0) to (2, 0)
          ...
        """
        names = ", ".join(map(str, self.coordinates))
        lines = [f"As the parameters ({names}) diverge, the model concentrates on:"]
        for cone, side in zip(self.cones, self.sides, strict=True):
            lines += [cone.summary(), side.summary()]
        return "\n  ".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """Convert the fan to JSON-compatible values.

        Returns
        -------
        dict
            ``"cones"`` and ``"sides"``, each a list of the results of `Cone.to_dict`.

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.Polytope(pe.EdgeTriangle(), 3).normal_fan().to_dict()["cones"][0]
        {'rays': [[-1, 3], [0, -1]], 'vertices': [[0, 0]]}
        """
        return {
            "cones": [cone.to_dict() for cone in self.cones],
            "sides": [side.to_dict() for side in self.sides],
        }

    def __repr__(self) -> str:
        return f"<NormalFan: {len(self)} cones>"


def build_normal_fan(backend: PolytopeBackend) -> NormalFan:
    """Return the normal fan of a polygon, or raise InputError for any other polytope."""
    if backend.bound_model.family.is_unbounded:
        raise InputError("The normal fan needs a polygon, got an unbounded polytope.")
    if backend.dimension != 2:
        raise InputError(
            f"The normal fan needs a polygon, got a polytope of dimension {backend.dimension:,}."
        )
    planar_points = backend.vertices.numerators[:, backend.free_coordinates].tolist()
    vertices = backend.vertices.take_rows(find_hull_vertices(planar_points))
    rays_by_side = {}
    for normal in backend.facets[0].tolist():
        first, second = vertices.find_exposed_face(normal)[0].nonzero()[0].tolist()
        # The last side runs from the last vertex back to vertex 0.
        rays_by_side[first if second == first + 1 else second] = tuple(normal)
    return NormalFan(
        coordinates=backend.coordinates,
        vertices=tuple(map(tuple, vertices.to_exact_array().tolist())),
        rays=tuple(rays_by_side[side] for side in range(len(rays_by_side))),
    )


def _format_vector(values: Sequence[Fraction | int]) -> str:
    """Format a vector in parentheses, with no thousands separators in its entries."""
    return f"({', '.join(format_number(Fraction(value)).replace(',', '') for value in values)})"
