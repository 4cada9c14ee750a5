"""The penalized chain's proposals, which connect any two networks. Importing this loads numba.

A row of `ties` holds a tie's size and then its nodes, and a row of size 0 is empty. A proposal is
up to MAX_EDITS_PER_MOVE edits: it writes the new ties to the last rows of `ties`, and the rows that
they replace to `edited_rows`. It returns the number of edits, which is 0 for an invalid move, and
the log of the Hastings ratio.
"""

# mypy: disable-error-code="no-untyped-def, no-untyped-call"

import math

import numpy as np

from polyergm.kernels.jit import jit_cached, jit_inline

MAX_EDITS_PER_MOVE = 3
# A uniform draw selects the last move whose threshold it reaches. Below the first threshold, one
# endpoint of a tie is moved.
_MOVE_TIE = 0.2
_SWAP_ENDPOINTS = 0.3
_ADD_OR_REMOVE = 0.6
_REGROUP_NODES = 0.8


@jit_cached
def _propose_regrouping(tie_sizes, ties, tie_count, capacity, edited_rows, rng):
    """Pool the nodes of up to three ties, and partition them into up to three ties of any sizes."""
    old_count = 1 + int(rng.random() * MAX_EDITS_PER_MOVE)
    new_count = 1 + int(rng.random() * MAX_EDITS_PER_MOVE)
    if old_count > tie_count or tie_count + new_count - old_count > capacity:
        return 0, 0.0
    pool = np.empty(MAX_EDITS_PER_MOVE * ties.shape[1], ties.dtype)
    pool_size = 0
    log_ratio = (new_count - old_count) * math.log(len(tie_sizes))
    for edit in range(old_count):
        edited_rows[edit] = row = int(rng.random() * tie_count)
        if edit and (row == edited_rows[0] or row == edited_rows[edit - 1]):
            return 0, 0.0
        size = ties[row, 0]
        for endpoint in range(size):
            pool[pool_size + endpoint] = ties[row, 1 + endpoint]
        pool_size += size
        log_ratio = log_ratio + math.log(tie_count) + math.lgamma(size + 1)
    for edit in range(new_count):
        ties[edit - MAX_EDITS_PER_MOVE, 0] = size = tie_sizes[int(rng.random() * len(tie_sizes))]
        if size > pool_size:
            return 0, 0.0
        for endpoint in range(size):
            index = int(rng.random() * pool_size)
            ties[edit - MAX_EDITS_PER_MOVE, 1 + endpoint] = pool[index]
            pool_size -= 1
            pool[index] = pool[pool_size]
        log_ratio -= math.log(tie_count + new_count - old_count) + math.lgamma(size + 1)
    for edit in range(old_count, new_count):
        edited_rows[edit] = tie_count + edit - old_count
    for edit in range(new_count, old_count):
        ties[edit - MAX_EDITS_PER_MOVE, 0] = 0
    return (0 if pool_size else max(old_count, new_count)), log_ratio


@jit_inline
def _has_repeated_node(ties, edit_count):
    """Return whether any proposed tie contains a node twice."""
    has_repeat = False
    for row in range(len(ties) - MAX_EDITS_PER_MOVE, len(ties) - MAX_EDITS_PER_MOVE + edit_count):
        for endpoint in range(1, ties[row, 0]):
            for earlier_endpoint in range(endpoint):
                has_repeat |= ties[row, 1 + endpoint] == ties[row, 1 + earlier_endpoint]
    return has_repeat


@jit_cached
def propose_move(spec, ties, tie_count, capacity, edited_rows, can_leave_fiber, rng):
    """Propose to move an endpoint or a tie, or to swap two ties' endpoints.

    If the tie count is not fixed, a tie may also be added or removed, or some ties regrouped.
    Unless `can_leave_fiber`, only swaps and regroupings, which preserve the degrees, are proposed.
    """
    ranges, tie_sizes = spec.endpoint_ranges, spec.tie_sizes
    new_row = len(ties) - MAX_EDITS_PER_MOVE

    def draw_nodes(start, stop):
        for position in range(start, stop):
            offset = int(rng.random() * ranges[position, 1])
            ties[new_row, 1 + position] = ranges[position, 0] + offset

    def compute_log_choice_count(size):
        """Return minus the log of the probability of drawing a given new tie of this size."""
        total = math.log(len(tie_sizes))
        for position in range(size):
            is_unordered = not spec.is_directed and ranges[position, 0] == ranges[0, 0]
            total += math.log(ranges[position, 1] / (position + 1 if is_unordered else 1))
        return total

    def draw_tie_endpoint(edit):
        """Copy a random tie to the proposal, and return one of its endpoints at random."""
        edited_rows[edit] = int(rng.random() * tie_count)
        for column in range(ties.shape[1]):
            ties[new_row + edit, column] = ties[edited_rows[edit], column]
        return int(rng.random() * ties[new_row + edit, 0])

    move = rng.random() * (_ADD_OR_REMOVE if spec.has_fixed_tie_count else 1.0)
    if not can_leave_fiber:
        move = _REGROUP_NODES if move >= _ADD_OR_REMOVE and len(tie_sizes) > 1 else _SWAP_ENDPOINTS
    edit_count, log_ratio = 0, 0.0
    if move >= _REGROUP_NODES and len(tie_sizes) > 1:
        edit_count, log_ratio = _propose_regrouping(
            tie_sizes, ties, tie_count, capacity, edited_rows, rng
        )
    elif move >= _ADD_OR_REMOVE and rng.random() < 0.5:
        edited_rows[0] = tie_count
        ties[new_row, 0] = tie_sizes[int(rng.random() * len(tie_sizes))]
        draw_nodes(0, ties[new_row, 0])
        edit_count = int(tie_count < capacity)
        log_ratio = compute_log_choice_count(ties[new_row, 0]) - math.log(tie_count + 1)
    elif tie_count:
        endpoint = draw_tie_endpoint(0)
        edit_count = 1
        if move >= _ADD_OR_REMOVE:
            log_ratio = math.log(tie_count) - compute_log_choice_count(ties[new_row, 0])
            ties[new_row, 0] = 0
        elif move >= _SWAP_ENDPOINTS:
            other_endpoint = draw_tie_endpoint(1)
            if spec.is_directed or ranges[0, 0] != ranges[-1, 0]:
                other_endpoint = endpoint
            first, second = (new_row, 1 + endpoint), (new_row + 1, 1 + other_endpoint)
            ties[first], ties[second] = ties[second], ties[first]
            edit_count = 2 if edited_rows[1] != edited_rows[0] else 0
        elif move >= _MOVE_TIE:
            draw_nodes(0, ties[new_row, 0])
        else:
            draw_nodes(endpoint, endpoint + 1)
    return (0 if _has_repeated_node(ties, edit_count) else edit_count), log_ratio
