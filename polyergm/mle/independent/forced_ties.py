"""Sentences that describe the ties that a face forces between sets of nodes.

A set of dyad states is a bit mask here, with bit s for the bound model's state s.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from polyergm.geometry.face import Face
from polyergm.models.binding.aggregated_statistic import AggregatedStatistic
from polyergm.models.binding.bound_model import UnitState
from polyergm.models.binding.design_rows import DesignRows
from polyergm.models.binding.partition import NodePartition
from polyergm.models.binding.row_builders import build_effective_rows
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_list

_MAX_GROUP_COUNT = 300


def describe_forced_ties(face: Face, explained_direction: Array) -> Iterator[str]:
    """Yield a predicate for each restriction that `face` adds to that of `explained_direction`.

    Nodes are grouped by their entries in both directions. The restricted pairs of the largest
    groups are then covered greedily by rectangles, each with one pattern of states.
    """
    aggregated = face.aggregated_statistic
    groups, class_to_group = aggregated.group_parts(
        [face.class_groups[1], *aggregated.split_vector(explained_direction)[0].T]
    )
    largest_groups = np.sort(np.argsort(-groups.node_counts, kind="stable")[:_MAX_GROUP_COUNT])
    classes = aggregated.get_part_indices(groups.representatives[largest_groups])
    face_bits, explained_bits = _compute_state_bits(
        aggregated, classes, [face.direction, explained_direction]
    )
    uncovered_counts = _count_dyads(groups, largest_groups) * (face_bits != explained_bits)
    # Dyads within a group are worded differently, so they get patterns of their own.
    patterns = face_bits << 8 | explained_bits
    patterns[np.diag_indices(len(patterns))] |= 1 << 16
    while uncovered_counts.any():
        is_uncovered = uncovered_counts > 0
        row_totals = {
            pattern: (uncovered_counts * (patterns == pattern)).sum(axis=1)
            for pattern in np.unique(patterns[is_uncovered])
        }
        best_pattern = max(row_totals, key=lambda pattern: (row_totals[pattern].max(), pattern))
        best_row = int(row_totals[best_pattern].argmax())
        is_match = (patterns == best_pattern) & is_uncovered
        columns = np.flatnonzero(is_match[best_row])
        rows = np.flatnonzero(is_match[:, columns].all(axis=1))
        uncovered_counts[np.ix_(rows, columns)] = uncovered_counts[np.ix_(columns, rows)] = 0
        yield _describe_restriction(
            aggregated,
            first_mask=np.isin(class_to_group, largest_groups[rows]),
            second_mask=np.isin(class_to_group, largest_groups[columns]),
            face_bits=int(face_bits[best_row, columns[0]]),
            explained_bits=int(explained_bits[best_row, columns[0]]),
        )


def _compute_state_bits(
    aggregated: AggregatedStatistic, classes: Array, directions: Sequence[Array]
) -> list[Array]:
    """Return, for each direction, the matrix of the states on its face for pairs of `classes`."""
    count = len(classes)
    endpoints = np.array([np.repeat(classes, count), np.tile(classes, count)])
    if aggregated.nodes.is_two_mode:
        endpoints.sort(axis=0)
    unit_set = aggregated.bound_model.unit_sets[0]
    rows = DesignRows(aggregated, unit_set, endpoints, np.ones(count**2, np.int64))
    bits = 1 << np.arange(rows.state_count)
    return [(bits @ rows.get_face_states(direction)).reshape(count, -1) for direction in directions]


def _count_dyads(groups: NodePartition, group_indices: Array) -> Array:
    """Return the symmetric matrix of the numbers of dyads between the sorted `group_indices`."""
    group_mask = np.isin(np.arange(len(groups)), group_indices)
    rows = build_effective_rows(groups, groups.bound_model.unit_sets[0], part_mask=group_mask)
    counts = np.zeros((len(group_indices), len(group_indices)))
    upper_indices = np.sort(np.searchsorted(group_indices, rows.endpoints), axis=0)
    np.add.at(counts, tuple(upper_indices), rows.unit_counts)
    return counts + np.triu(counts, 1).T


def _describe_restriction(
    aggregated: AggregatedStatistic,
    first_mask: Array,
    second_mask: Array,
    face_bits: int,
    explained_bits: int,
) -> str:
    """Describe the states that are excluded for the dyads between two masks of classes."""
    members = aggregated.get_members(first_mask | second_mask)
    is_single_pair = len(members) == 2
    is_same_set = bool((first_mask == second_mask).all())
    if is_same_set and is_single_pair:
        first, second = (format_list([aggregated.nodes.format_node(node)]) for node in members)
    else:
        first, second = (_format_node_set(aggregated, mask) for mask in (first_mask, second_mask))
    if is_same_set and not is_single_pair:
        pair_phrase = f"among {first}"
        arc_phrases = {"forward": pair_phrase, "backward": pair_phrase}
    else:
        pair_phrase = f"between {first} and {second}"
        arc_phrases = {
            "forward": f"from {first} to {second}",
            "backward": f"from {second} to {first}",
        }

    if aggregated.bound_model.kind == "directed":
        states = aggregated.bound_model.states
        return _describe_directed_restriction(
            face_states=_select_states(states, face_bits),
            excluded_states=_select_states(states, explained_bits & ~face_bits),
            arc_phrases=arc_phrases,
            pair_phrase=pair_phrase,
            quantifier="the" if is_single_pair else "every",
        )
    is_present = bool(face_bits >> 1)
    if is_single_pair:
        return f"{'has' if is_present else 'lacks'} the tie {first}-{second}"
    return f"has {'every' if is_present else 'no'} tie {pair_phrase}"


def _describe_directed_restriction(
    face_states: list[UnitState],
    excluded_states: list[UnitState],
    arc_phrases: dict[str, str],
    pair_phrase: str,
    quantifier: str,
) -> str:
    """Describe the arcs that are forced, and then the excluded states that those do not explain."""
    clauses = []
    for arc, phrase in arc_phrases.items():
        is_present = getattr(face_states[0], arc)
        is_forced = all(getattr(state, arc) == is_present for state in face_states)
        if is_forced and any(getattr(state, arc) != is_present for state in excluded_states):
            clauses.append(f"has {quantifier if is_present else 'no'} tie {phrase}")
            excluded_states = [
                state for state in excluded_states if getattr(state, arc) == is_present
            ]
    state_clauses = {
        "null": f"has no untied pair {pair_phrase}",
        "forward": f"has no unreturned tie {arc_phrases['forward']}",
        "backward": f"has no unreturned tie {arc_phrases['backward']}",
        "mutual": f"has no mutual tie {pair_phrase}",
    }
    clauses += [state_clauses[state.name] for state in excluded_states]
    return " and ".join(dict.fromkeys(clauses))


def _select_states(states: Sequence[UnitState], bits: int) -> list[UnitState]:
    return [state for index, state in enumerate(states) if bits >> index & 1]


def _format_node_set(aggregated: AggregatedStatistic, class_mask: Array) -> str:
    """Return the labels of the nodes in some classes, in braces unless there is only one."""
    labels = aggregated.format_members(class_mask)
    return labels if aggregated.node_counts[class_mask].sum() == 1 else f"{{{labels}}}"
