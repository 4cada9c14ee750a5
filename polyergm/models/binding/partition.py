"""A partition of the nodes into interchangeable parts, and vectors that are constant on each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from polyergm.models.binding.bound_model import IndependentBoundModel
from polyergm.utils.arrays import Array, group_rows


@dataclass(frozen=True, eq=False)
class NodePartition:
    """A partition of a bound model's node-layer indices.

    The *coordinates* of a vector are each part's per-node columns, followed by the scalars.
    `representatives` has one member of each part. Index i is in the part
    `class_to_part[node_to_class[i]]`, so that merging parts does not visit every node.
    """

    bound_model: IndependentBoundModel
    node_counts: Array
    representatives: Array
    node_to_class: Array
    class_to_part: Array

    @classmethod
    def from_singletons(cls, bound_model: IndependentBoundModel) -> NodePartition:
        """Return the partition with one part for each node-layer index."""
        indices = np.arange(bound_model.mode_offsets[-1])
        return NodePartition(
            bound_model,
            node_counts=np.ones(len(indices), np.int64),
            representatives=indices,
            node_to_class=indices,
            class_to_part=indices,
        )

    def __len__(self) -> int:
        return len(self.node_counts)

    @property
    def node_column_count(self) -> int:
        return self.bound_model.node_column_count

    @property
    def scalar_offset(self) -> int:
        """The coordinate of the first scalar."""
        return len(self.node_counts) * self.bound_model.node_column_count

    @property
    def coordinate_count(self) -> int:
        return self.scalar_offset + self.bound_model.scalar_count

    @cached_property
    def modes(self) -> Array:
        """The mode of each part."""
        return np.searchsorted(self.bound_model.mode_offsets, self.representatives, "right") - 1

    @cached_property
    def type_keys(self) -> list[Array]:
        """The keys on which two parts must agree to be merged: the mode and the node type."""
        node_types = self.bound_model.node_types
        if node_types is None:
            return [self.modes]
        return [self.modes, node_types[self.representatives]]

    def get_part_indices(self, node_indices: Array) -> Array:
        return self.class_to_part[self.node_to_class[node_indices]]

    def merge_parts(self, new_indices: Array) -> NodePartition:
        """Return the coarser partition in which part k has become part `new_indices[k]`."""
        node_counts = np.bincount(new_indices, self.node_counts).astype(np.int64)
        representatives = np.empty(len(node_counts), np.int64)
        representatives[new_indices] = self.representatives
        class_to_part = new_indices[self.class_to_part]
        return NodePartition(
            self.bound_model, node_counts, representatives, self.node_to_class, class_to_part
        )

    def group_parts(self, columns: Any) -> tuple[NodePartition, Array]:
        """Merge the parts that agree in all `columns`, and return each part's new index too."""
        distinct_rows, new_indices = group_rows([*self.type_keys, *columns])
        if len(distinct_rows) == len(self):
            return self, np.arange(len(self))
        return self.merge_parts(new_indices), new_indices

    def split_vector(self, vector: Array) -> tuple[Array, Array]:
        """Return views of a vector's per-node columns, with a row for each part, and scalars."""
        shape = len(self), self.node_column_count, *vector.shape[1:]
        return vector[: self.scalar_offset].reshape(shape), vector[self.scalar_offset :]

    def join_vector(self, per_part: Array, scalars: Any = None) -> Array:
        """Invert `split_vector`. The scalars default to 0."""
        if scalars is None:
            scalars = np.zeros(self.bound_model.scalar_count, per_part.dtype)
        scalars = np.asarray(scalars, per_part.dtype)
        return np.concatenate([per_part.reshape(self.scalar_offset, *scalars.shape[1:]), scalars])

    def take_parts(self, vector: Array, part_indices: Array) -> Array:
        """Return the rows of `vector` at `part_indices`, followed by its scalars."""
        per_part, scalars = self.split_vector(vector)
        return np.concatenate([per_part[part_indices].ravel(), scalars])

    def get_block_coordinates(self, name: str) -> Array:
        """Return the coordinates that belong to the named block."""
        block = self.bound_model.blocks[name]
        indices = block.node_layer_indices
        if indices is None:
            return self.scalar_offset + block.column + np.arange(len(block))
        if isinstance(indices, slice):
            is_member = (indices.start <= self.representatives) & (
                self.representatives < indices.stop
            )
        else:
            is_member = np.isin(self.representatives, indices, kind="table")
        return np.flatnonzero(is_member) * self.node_column_count + block.column

    @cached_property
    def multiplicities(self) -> Array:
        """The number of the statistic's entries that each coordinate represents."""
        return self.join_vector(
            np.repeat(self.node_counts, self.node_column_count),
            np.ones(self.bound_model.scalar_count),
        )

    @cached_property
    def float_scales(self) -> Array | None:
        """The divisor of each coordinate's integers in floating point, or None if all are 1."""
        scales = self.bound_model.float_scales
        if max(scales, default=1) == 1:
            return None
        return np.array([1] * self.scalar_offset + list(scales), object)

    @cached_property
    def denominators(self) -> Array:
        """The factor that converts each coordinate from the user's scale to an integer."""
        denominators = self.bound_model.denominators
        if max(denominators, default=1) == 1:
            return np.ones(self.coordinate_count, np.int64)
        return np.array([1] * self.scalar_offset + list(denominators), object)

    @cached_property
    def reported_coordinates(self) -> Array:
        """The coordinates of all blocks, in block order."""
        return np.concatenate(
            [self.get_block_coordinates(name) for name in self.bound_model.blocks]
        )

    @cached_property
    def is_reported(self) -> Array:
        """A mask of the coordinates that belong to a block, which a base node's do not."""
        mask = np.zeros(self.coordinate_count, bool)
        for name in self.bound_model.blocks:
            mask[self.get_block_coordinates(name)] = True
        return mask

    @cached_property
    def parameter_scales(self) -> Array:
        """The factors that convert internal parameters to the user's, and statistics back."""
        bound_model = self.bound_model
        pairs = zip(bound_model.denominators, bound_model.float_scales, strict=True)
        ratios = [denominator / float_scale for denominator, float_scale in pairs]
        return self.join_vector(
            np.ones(self.scalar_offset), ratios or np.ones(bound_model.scalar_count)
        )

    @cached_property
    def cache(self) -> dict[Any, Any]:
        """A store for expensive results on this partition, such as its design rows."""
        return {}
