"""The compiled Metropolis chain that may leave the fiber, under a penalty on the residuals.

A step is one excursion, which ends when the chain returns to the fiber. An excursion that exceeds
its random maximum length is rolled back. Importing this module loads numba.

A row of `ties` holds a tie's size and then its nodes, and a count of x is x rows. The array has
`capacity` rows for the current ties, as many for a checkpoint of the last member of the fiber, and
MAX_EDITS_PER_MOVE rows for a proposal.
"""

# mypy: disable-error-code="no-untyped-def, no-untyped-call"

import math

import numpy as np

from polyergm.fibers.samplers.proposals import MAX_EDITS_PER_MOVE, propose_move
from polyergm.fibers.samplers.residual_tracker import (
    NONZERO_COUNT,
    USED_SLOT_COUNT,
    WEIGHTED_NORM,
    build_residual_tracker,
    compute_zobrist_hash,
    rebuild_hash_table,
    try_move,
)
from polyergm.kernels.jit import jit_cached

# Each excursion draws a log-uniform penalty and a Pareto-distributed maximum length. The length has
# no upper bound, so every member can be reached in one step.
_MIN_PENALTY, _PENALTY_RANGE = 0.25, 64
_LENGTH_SCALE, _LENGTH_EXPONENT = 6, -0.7


@jit_cached
def _compact_ties(ties, tie_count, edited_rows, edit_count):
    """Move the last ties into the rows that a move has emptied, and return the new tie count."""
    for edit in range(edit_count):
        tie_count = max(tie_count, edited_rows[edit] + 1)
    for edit in range(edit_count + 1):
        while tie_count and ties[tie_count - 1, 0] == 0:
            tie_count -= 1
        if edit < edit_count and edited_rows[edit] < tie_count and ties[edited_rows[edit], 0] == 0:
            for column in range(ties.shape[1]):
                ties[edited_rows[edit], column] = ties[tie_count - 1, column]
            ties[tie_count - 1, 0] = 0
    return tie_count


@jit_cached
def run_penalized_chain(spec, member, tie_count, step_count, can_leave_fiber, rng):
    """Run steps on `member` in place. Return its tie count, and how many steps changed it.

    Unless `can_leave_fiber`, a step is a single degree-preserving move.
    """
    capacity, width = member.shape
    ties = np.concatenate((member, member, np.zeros((MAX_EDITS_PER_MOVE, width), member.dtype)))
    checkpoint_start, proposal_start = capacity, 2 * capacity
    tracker = build_residual_tracker(spec, ties, tie_count, capacity)
    totals, zobrist_keys = tracker.running_totals, spec.zobrist_keys
    max_used_slots = len(tracker.hash_table) // 2
    # The rows that a move removes, followed by the rows that replace them.
    move_rows = np.empty(2 * (capacity + MAX_EDITS_PER_MOVE), np.int64)
    # The rows that may differ from the checkpoint, and the last step at which each was listed.
    dirty_rows = np.empty(capacity, np.int64)
    dirty_steps = np.full(capacity, -1)

    def copy_row(source, destination):
        for column in range(width):
            ties[destination, column] = ties[source, column]

    accepted_count = 0
    for step in range(step_count):
        checkpoint_tie_count = tie_count
        dirty_count = 0
        penalty = remaining_moves = 0.0
        if can_leave_fiber:
            penalty = _MIN_PENALTY * _PENALTY_RANGE ** rng.random()
            remaining_moves = _LENGTH_SCALE * (1 - rng.random()) ** _LENGTH_EXPONENT
        while True:
            if totals[USED_SLOT_COUNT] > max_used_slots:
                rebuild_hash_table(spec, tracker, ties, tie_count)
            edit_count, log_hastings_ratio = propose_move(
                spec, ties, tie_count, capacity, move_rows, can_leave_fiber, rng
            )
            for edit in range(edit_count):
                move_rows[edit_count + edit] = proposal_start + edit
            log_threshold = math.log(1 - rng.random()) - log_hastings_ratio
            if edit_count and try_move(
                spec, tracker, ties, move_rows, edit_count, 2 * edit_count, log_threshold, penalty
            ):
                for edit in range(edit_count):
                    copy_row(proposal_start + edit, move_rows[edit])
                # Compaction can also change the rows near the end of the list.
                tail_start = tie_count - MAX_EDITS_PER_MOVE
                tie_count = _compact_ties(ties, tie_count, move_rows, edit_count)
                for index in range(edit_count + 2 * MAX_EDITS_PER_MOVE):
                    row = (
                        move_rows[index] if index < edit_count else tail_start + index - edit_count
                    )
                    if 0 <= row < capacity and dirty_steps[row] != step:
                        dirty_steps[row] = step
                        dirty_rows[dirty_count] = row
                        dirty_count += 1
            remaining_moves -= 1
            if not totals[NONZERO_COUNT] or remaining_moves <= 0:
                break

        if totals[NONZERO_COUNT]:
            # The excursion has not returned, so the checkpoint is restored.
            if totals[USED_SLOT_COUNT] + 2 * dirty_count > max_used_slots:
                rebuild_hash_table(spec, tracker, ties, tie_count)
            for index in range(dirty_count):
                move_rows[index] = dirty_rows[index]
                move_rows[dirty_count + index] = checkpoint_start + dirty_rows[index]
            try_move(spec, tracker, ties, move_rows, dirty_count, 2 * dirty_count, -np.inf, 0.0)
            for index in range(dirty_count):
                copy_row(checkpoint_start + dirty_rows[index], dirty_rows[index])
            tie_count = checkpoint_tie_count
        else:
            # The sum of the hashes ignores the order of the rows.
            hash_difference = 0
            for index in range(dirty_count):
                row = dirty_rows[index]
                saved_row = checkpoint_start + row
                new_hash = compute_zobrist_hash(zobrist_keys, spec.is_directed, ties, row)
                old_hash = compute_zobrist_hash(zobrist_keys, spec.is_directed, ties, saved_row)
                hash_difference += new_hash - old_hash
                copy_row(row, saved_row)
            accepted_count += hash_difference != 0
        totals[WEIGHTED_NORM] = 0.0  # This discards the accumulated rounding error.

    for row in range(capacity):
        for column in range(width):
            member[row, column] = ties[row, column]
    return tie_count, accepted_count
