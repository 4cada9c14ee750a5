"""Enumeration of the faces of a polytope up to symmetry, from the facets down."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from polyergm.polytopes.minkowski_sum import MinkowskiSum
from polyergm.polytopes.symmetry import SymmetryGroup
from polyergm.utils.arrays import Array, get_max_abs, promote_dtype
from polyergm.utils.progress import ProgressBar


@dataclass(frozen=True, eq=False)
class FaceLatticeLevel:
    """The number of faces of one dimension, and the state mask of one face from each class."""

    face_count: int
    representative_masks: list[Array]


class _FaceBitsets:
    """The encoding of faces as integers with one bit for each state.

    The bits of each summand are followed by a guard bit. Adding `all_states` to a bitset carries
    into a guard bit if and only if the bitset has a state of that summand.
    """

    def __init__(self, polytope: MinkowskiSum, facet_normals: Array) -> None:
        state_count = len(polytope.state_to_summand)
        self._positions = np.arange(state_count) + polytope.state_to_summand
        self._bit_count = int(self._positions[-1]) + 2
        self.all_states = self.encode_mask(np.ones(state_count, bool))
        self._guard_bits = (1 << self._bit_count) - 1 - self.all_states
        self._facets = [
            self.encode_mask(polytope.get_face_states(normal)) for normal in facet_normals.tolist()
        ]

    def encode_mask(self, mask: Array) -> int:
        bits = np.zeros(self._bit_count, bool)
        bits[self._positions] = mask
        return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")

    def decode_mask(self, face: int) -> Array:
        packed = np.frombuffer(face.to_bytes(self._bit_count // 8 + 1, "little"), np.uint8)
        return np.unpackbits(packed, bitorder="little")[self._positions] > 0

    def iter_subfaces(self, face: int) -> Iterator[tuple[int, list[int]]]:
        """Yield each maximal proper face of `face`, and the indices of the facets that give it."""
        all_states, guard_bits = self.all_states, self._guard_bits
        facets_by_subface = defaultdict(list)
        for index, facet in enumerate(self._facets):
            subface = face & facet
            if subface != face and (subface + all_states) & guard_bits == guard_bits:
                facets_by_subface[subface].append(index)
        maximal: list[int] = []
        # A superset is a larger integer, so it precedes its subsets.
        for subface in sorted(facets_by_subface, reverse=True):
            if all(subface & other != subface for other in maximal):
                maximal.append(subface)
                yield subface, facets_by_subface[subface]


def enumerate_face_lattice(
    polytope: MinkowskiSum,
    facet_normals: Array,
    symmetry: SymmetryGroup,
    dimension: int,
    progress: ProgressBar,
) -> list[FaceLatticeLevel]:
    """Return the levels of the face lattice, from the polytope down to its minimal faces.

    A face is identified with the sum of the normals of the facets that contain it, and its class
    with the orbit of that sum. Only the last two levels have `representative_masks`.
    """
    bitsets = _FaceBitsets(polytope, facet_normals)
    normals = promote_dtype(facet_normals, get_max_abs(facet_normals) * len(facet_normals))
    faces = [bitsets.all_states]
    normal_sums = np.zeros((1, normals.shape[1]), normals.dtype)
    levels = [(1, faces)]
    for subface_dimension in reversed(range(dimension)):
        sums_by_subface: dict[int, Array] = {}
        tracked_faces = progress(f"Faces of dimension {subface_dimension}", faces)
        for face, normal_sum in zip(tracked_faces, normal_sums, strict=True):
            for subface, facet_indices in bitsets.iter_subfaces(face):
                if subface not in sums_by_subface:
                    sums_by_subface[subface] = normal_sum + normals[facet_indices].sum(axis=0)
        if not sums_by_subface:
            break
        subfaces = list(sums_by_subface)
        subface_sums = np.array(list(sums_by_subface.values()))
        _, orbit_indices = symmetry.find_orbit_representatives(subface_sums)
        _, representatives = np.unique(orbit_indices, return_index=True)
        faces = [subfaces[index] for index in representatives]
        normal_sums = subface_sums[representatives]
        levels.append((sum(map(symmetry.compute_orbit_size, normal_sums)), faces))
    return [
        *(FaceLatticeLevel(count, []) for count, _ in levels[:-2]),
        *(
            FaceLatticeLevel(count, list(map(bitsets.decode_mask, level_faces)))
            for count, level_faces in levels[-2:]
        ),
    ]
