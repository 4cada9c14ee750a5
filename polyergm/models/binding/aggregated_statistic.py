"""A statistic aggregated over classes of nodes that have equal values.

By symmetry, the nodes of a class share their estimates and their role in the statistic's face.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import gcd
from typing import Any

import numpy as np

from polyergm.data.nodes import NodeSet
from polyergm.data.statistic import Statistic
from polyergm.models.base import Model
from polyergm.models.binding.bound_model import BoundModel, IndependentBoundModel
from polyergm.models.binding.partition import NodePartition
from polyergm.utils.arrays import (
    Array,
    divide_to_float,
    get_max_abs,
    group_rows,
    promote_dtype,
    set_read_only,
)
from polyergm.utils.formatting import format_list


@dataclass(frozen=True, eq=False)
class AggregatedStatistic(NodePartition):
    """A partition into node classes, with the statistic at one node of each and its scalars.

    `numerators / common_denominator` is the mean over `replicate_count` replicates, which is the
    number of networks times the number of trials that all units have.
    """

    numerators: Array
    common_denominator: int
    replicate_count: int

    @classmethod
    def from_statistic(
        cls, bound_model: IndependentBoundModel, statistic: Statistic
    ) -> AggregatedStatistic:
        """Group the nodes that neither `statistic` nor `bound_model` distinguishes."""
        columns = build_node_columns(bound_model, statistic.numerators)
        node_to_class, class_count = _group_nodes(bound_model, columns)
        representatives = np.empty(class_count, np.int64)
        representatives[node_to_class] = np.arange(len(node_to_class))

        class_columns = np.array(
            [column[representatives] for column in columns], None if columns else np.int64
        )
        scalars = concatenate_scalars(bound_model, statistic.numerators)
        numerators = np.concatenate([class_columns.T.ravel(), scalars])
        denominator = statistic.denominator
        if max(bound_model.denominators, default=1) > 1:
            factors = np.array([1] * class_columns.size + list(bound_model.denominators), object)
            numerators = numerators.astype(object) * factors
            common_factor = gcd(denominator, *numerators.tolist())
            numerators = numerators // common_factor
            denominator //= common_factor

        replicate_count = statistic.network_count * bound_model.trials
        denominator *= replicate_count
        # This bounds every sum of numerators over nodes, and of scaled tie counts over dyads.
        term_count = len(bound_model.nodes) + 1
        magnitude_bound = 8 * term_count * (get_max_abs(numerators) + term_count * denominator)
        return cls(
            bound_model,
            node_counts=np.bincount(node_to_class, minlength=class_count),
            representatives=representatives,
            node_to_class=node_to_class,
            class_to_part=np.arange(class_count),
            numerators=promote_dtype(numerators, magnitude_bound),
            common_denominator=denominator,
            replicate_count=replicate_count,
        )

    @property
    def model(self) -> Model:
        return self.bound_model.model

    @property
    def nodes(self) -> NodeSet:
        return self.bound_model.nodes

    @cached_property
    def total_numerators(self) -> Array:
        """The numerators summed over the nodes of each class."""
        return self.numerators * self.multiplicities

    def to_floats(self, numerators: Array) -> Array:
        """Convert numerators over `common_denominator` to the internal floating-point scale."""
        if self.float_scales is None:
            return divide_to_float(numerators, self.common_denominator)
        return np.asarray(
            numerators.astype(object) / (self.float_scales * self.common_denominator), float
        )

    @cached_property
    def float_values(self) -> Array:
        return self.to_floats(self.numerators)

    def to_numerators(self, counts: Any) -> Array:
        """Convert integer counts to numerators over `common_denominator`."""
        counts = np.asarray(counts)
        magnitude_bound = 4 * max(get_max_abs(counts), 1) * self.common_denominator
        return promote_dtype(counts, magnitude_bound) * self.common_denominator

    def get_entry_coordinates(self, name: str) -> Array:
        """Return the coordinate of each entry of the named block."""
        block = self.bound_model.blocks[name]
        if block.node_layer_indices is None:
            return self.get_block_coordinates(name)
        return self.node_to_class[block.node_layer_indices] * self.node_column_count + block.column

    def extract_block(self, vector: Array, name: str) -> Any:
        """Return the named block of `vector`: a number, or an array with a value for each label."""
        block = self.bound_model.blocks[name]
        if block.node_layer_indices is None:
            values = vector[self.get_block_coordinates(name)]
        else:
            class_values = self.split_vector(vector)[0][:, block.column]
            values = class_values.take(self.node_to_class[block.node_layer_indices])
        return values.tolist()[0] if block.labels is None else set_read_only(values)

    def extract_blocks(self, vector: Array) -> dict[str, Any]:
        return {name: self.extract_block(vector, name) for name in self.bound_model.blocks}

    def get_members(self, class_mask: Array) -> Array:
        """Return the node-layer indices in the classes that `class_mask` marks."""
        return np.flatnonzero(class_mask[self.node_to_class])

    def format_members(self, class_mask: Array) -> str:
        members = self.get_members(class_mask)
        return format_list(map(self.bound_model.format_node, members), len(members))


def build_node_columns(bound_model: BoundModel, blocks: Mapping[str, Array]) -> list[Array]:
    """Return each per-node column over all node-layer indices, with 0 where no block has one."""
    columns = []
    for column_index in range(bound_model.node_column_count):
        names = [
            name
            for name, block in bound_model.blocks.items()
            if block.is_per_node and block.column == column_index
        ]
        column = blocks[names[0]]
        if len(column) < bound_model.mode_offsets[-1]:
            dtype = np.result_type(*(blocks[name] for name in names))
            column = np.zeros(bound_model.mode_offsets[-1], dtype)
            for name in names:
                column[bound_model.blocks[name].node_layer_indices] = blocks[name]
        columns.append(column)
    return columns


def concatenate_scalars(bound_model: BoundModel, blocks: Mapping[str, Array]) -> Array:
    """Concatenate the blocks that are not per-node, in block order."""
    scalars = [blocks[name] for name, block in bound_model.blocks.items() if not block.is_per_node]
    return np.concatenate([np.empty(0, np.int64), *scalars])


def _group_nodes(bound_model: IndependentBoundModel, columns: list[Array]) -> tuple[Array, int]:
    """Return each node-layer index's class, and the number of classes. No class spans modes."""
    keys = [*columns, *_build_model_keys(bound_model)]
    if not keys:
        keys = [np.zeros(bound_model.mode_offsets[-1], np.int64)]
    classes_by_mode = []
    class_count = 0
    for start, stop in pairwise(bound_model.mode_offsets):
        distinct_rows, class_indices = group_rows([key[start:stop] for key in keys])
        classes_by_mode.append(class_indices + class_count if class_count else class_indices)
        class_count += len(distinct_rows)
    if len(classes_by_mode) == 1:
        return classes_by_mode[0], class_count
    return np.concatenate(classes_by_mode), class_count


def _build_model_keys(bound_model: IndependentBoundModel) -> list[Array]:
    """Return the keys by which the model distinguishes nodes: their types and their overrides."""
    keys = [] if bound_model.node_types is None else [bound_model.node_types]
    override_endpoints = [
        unit_set.overrides.endpoints.ravel()
        for unit_set in bound_model.unit_sets
        if unit_set.overrides is not None
    ]
    if override_endpoints and bound_model.node_column_count:
        singleton_keys = np.zeros(bound_model.mode_offsets[-1], np.int64)
        for indices in override_endpoints:
            singleton_keys[indices] = indices + 1
        keys.append(singleton_keys)
    return keys
