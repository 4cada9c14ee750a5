"""The part of the log-likelihood that the offsets add, and that has no parameter."""

from collections.abc import Sequence

import numpy as np

from polyergm.data.network import Network
from polyergm.geometry.face import Face
from polyergm.models.binding.design_rows import DesignRows
from polyergm.models.binding.row_builders import build_observed_rows
from polyergm.models.binding.row_tiles import tile_all_rows
from polyergm.models.binding.validation import validate_edges
from polyergm.utils.arrays import Array


def compute_observed_offset(face: Face, networks: Sequence[Network]) -> float:
    """Return the total offset of the observed dyads of `networks` that `face` does not fix.

    A fixed dyad has probability 1, and the log-partition function on the face omits it too.
    """
    (unit_set,) = face.bound_model.unit_sets
    total = 0.0
    for network in validate_edges(face.bound_model, networks)[0]:
        rows, states = build_observed_rows(face.aggregated_statistic, unit_set, network)
        total += _sum_offsets(rows, states)
    if face.fixed:
        for rows in tile_all_rows(face.aggregated_statistic):
            face_states = rows.get_face_states(face.direction)
            fixed_states = face_states.argmax(axis=0) * (face_states.sum(axis=0) == 1)
            total -= face.aggregated_statistic.replicate_count * _sum_offsets(rows, fixed_states)
    return total


def _sum_offsets(rows: DesignRows, states: Array) -> float:
    """Return the total offset of the units of `rows`, with each row in its entry of `states`."""
    scores = rows.compute_offset_scores()
    assert scores is not None
    return float(np.take_along_axis(scores, states[None], 0)[0] @ rows.weights.astype(float))
