"""Exact geometry: the faces of a model's polytope, and the directions that expose them.

A *unit* is a dyad, a candidate hyperedge or a table cell, and each of its *states* adds a vector to
the statistic. The polytope is the Minkowski sum of the convex hulls of the units' vectors. The
*score* of a state is the inner product of its vector with a direction u. The face that u exposes
keeps each unit's states of maximum score, its *face states*, and *excludes* the others.

The *normal cone* of a face is the set of directions that are maximized on all of it. Its
*lineality space* consists of the directions whose inner product is constant on the face, which are
the normals of the face's equations.
"""
