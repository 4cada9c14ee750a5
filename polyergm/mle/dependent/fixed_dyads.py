"""The number of dyads that have one state in all graphs of a face."""

import numpy as np

from polyergm.mle.dependent.count_relaxation import RelaxedFace
from polyergm.mle.dependent.dyad_classes import DyadClasses, count_class_pairs
from polyergm.mle.dependent.witness_pool import WitnessPool, contains_graph
from polyergm.mle.dependent.witness_proof import LocationResult, TargetPoint
from polyergm.mle.dependent.witness_search import WitnessSearch
from polyergm.models.binding.dependent_bound_model import DependentBoundModel
from polyergm.utils.arrays import compute_offsets

_MAX_CLASS_PAIRS = 50_000
_TRIALS_PER_CLASS = 12


def count_fixed_dyads(
    bound_model: DependentBoundModel, target: TargetPoint, result: LocationResult, face: RelaxedFace
) -> int | None:
    """Return the number of dyads that `face` fixes, if all others provably vary on the true face.

    A permutation of interchangeable nodes maps the face to itself. So a class of dyads varies if
    one graph of the face has two states in it, or if toggling one of its ties stays on the face.
    """
    space = bound_model.sample_space
    if count_class_pairs(space, bound_model.node_classes) > _MAX_CLASS_PAIRS:
        return None
    classes = DyadClasses.from_node_classes(space, bound_model.node_classes)
    is_fixed = face.find_dyad_states(classes.representatives).sum(axis=0) == 1
    rng = np.random.default_rng(0)
    search = WitnessSearch(WitnessPool(bound_model), rng)
    state = search.start_from_edges(result.witnesses[1])
    # A certificate supplies the witness, and the graphs from which `face` was found.
    ray = state.statistic.subtract_point(target)
    face_value = np.array(face.to_statistic_normal(face.direction), object) @ np.array(
        target, object
    )
    if (
        face_value != face.bound
        or ray.compute_scores(result.direction)[0].any()
        or not contains_graph(space, state.graph)
    ):
        return None
    is_unproven = ~is_fixed & (np.count_nonzero(classes.count_states(state.graph), axis=0) == 1)
    members = np.argsort(classes.node_classes, kind="stable")
    offsets = compute_offsets(np.bincount(classes.node_classes))
    for _ in range(_TRIALS_PER_CLASS):
        indices = np.flatnonzero(is_unproven)
        if not len(indices):
            break
        node_classes = classes.node_classes[classes.representatives[:, indices]]
        pairs = members[rng.integers(offsets[node_classes], offsets[node_classes + 1])]
        pairs = np.where(rng.random(len(indices)) < 0.5, pairs, pairs[::-1])
        is_free = space.is_free(*pairs)
        toggles = pairs[:, is_free] if space.is_directed else np.sort(pairs[:, is_free], axis=0)
        neighborhood = search.evaluate_toggles(state, toggles)
        slacks = neighborhood.statistics.subtract_point(target).compute_scores(result.direction)[0]
        is_on_face = np.asarray(slacks == 0, bool) & (neighborhood.violations == 0)
        is_unproven[indices[is_free][np.flatnonzero(is_on_face)]] = False
    if is_unproven.any():
        return None
    return int(classes.sizes[is_fixed & (classes.is_allowed.sum(axis=0) > 1)].sum())
