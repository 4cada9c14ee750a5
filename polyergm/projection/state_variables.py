"""The decision variables that the integer and the continuous programs share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from polyergm.models.binding.design_rows import DesignRows
from polyergm.models.binding.partition import NodePartition
from polyergm.models.binding.row_builders import build_all_rows
from polyergm.utils.arrays import Array, compute_offsets


class ColumnGroup(NamedTuple):
    """The variables of one state: one for each of the design rows that allow it."""

    design_rows: DesignRows
    state: int
    row_indices: Array


@dataclass(frozen=True, eq=False)
class StateVariables:
    """One variable for each non-empty state of each class of units: the fraction in that state."""

    partition: NodePartition
    max_endpoint_count: int

    @cached_property
    def column_groups(self) -> list[ColumnGroup]:
        groups = []
        for design_rows in build_all_rows(self.partition, self.max_endpoint_count):
            for state in range(1, design_rows.state_count):
                is_allowed = np.broadcast_to(design_rows.is_allowed[state], len(design_rows))
                groups.append(ColumnGroup(design_rows, state, np.flatnonzero(is_allowed)))
        return groups

    def __len__(self) -> int:
        return sum(len(group.row_indices) for group in self.column_groups)

    @cached_property
    def design_matrix(self) -> Any:
        """The sparse map from the variables to each coordinate's class mean, in user units."""
        from scipy.sparse import csr_array, vstack

        matrices = [
            design_rows.build_matrix(state)[indices]
            * design_rows.weights[indices, None].astype(float)
            for design_rows, state, indices in self.column_groups
        ]
        scales = self.partition.parameter_scales * self.partition.multiplicities
        return csr_array(vstack(matrices).T / scales[:, None])

    @cached_property
    def unit_incidence(self) -> Any:
        """The sparse 0/1 matrix with a row for each class of units, which marks its variables."""
        from scipy.sparse import csr_array

        groups = self.column_groups
        # The groups of one set of design rows are consecutive, and start with state 1.
        row_offsets = compute_offsets(
            np.array([len(group.design_rows) for group in groups if group.state == 1])
        )
        set_indices = np.cumsum([group.state == 1 for group in groups]) - 1
        rows = np.concatenate(
            [
                row_offsets[index] + group.row_indices
                for index, group in zip(set_indices, groups, strict=True)
            ]
        )
        columns = np.arange(len(rows))
        return csr_array((np.ones(len(rows)), (rows, columns)), (row_offsets[-1], len(rows)))

    def pair_with_groups(self, values: Array) -> list[tuple[ColumnGroup, Array]]:
        """Return each column group with its slice of `values`, which has one for each variable."""
        group_ends = np.cumsum([len(group.row_indices) for group in self.column_groups])
        return list(zip(self.column_groups, np.split(values, group_ends[:-1]), strict=True))
