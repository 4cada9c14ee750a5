"""The two axes of a polytope plot: named by the user, or chosen to show the verdict."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from polyergm.data.statistic import Statistic
from polyergm.errors import InputError
from polyergm.geometry.constraints import build_coordinates
from polyergm.models.binding.bound_model import BoundModel
from polyergm.utils.arrays import Array, dot_exact, get_max_abs, multiply_exact
from polyergm.utils.formatting import format_label, format_list, format_signed_sum

_MAX_UNSCALED_WEIGHT = 10**6
_MAX_USER_WEIGHT = 2**31
_MAX_LABEL_TERMS = 3
_MAX_LABEL_ENTRIES = 3


@dataclass(frozen=True, eq=False)
class ProjectionAxis:
    """A linear combination of the statistic's entries, with integer weights."""

    bound_model: BoundModel
    weights: Array

    @cached_property
    def display_scale(self) -> int:
        """The number that the weights are divided by on the plot, if they are large."""
        max_weight = get_max_abs(self.weights)
        return max_weight if max_weight > _MAX_UNSCALED_WEIGHT else 1

    def evaluate_statistic(self, statistic: Statistic) -> Fraction:
        """Return the statistic's coordinate on this axis; for a sample, that of its mean."""
        denominator = statistic.denominator * statistic.network_count * self.display_scale
        return Fraction(dot_exact(self.weights, statistic.flat_numerators), denominator)

    def __str__(self) -> str:
        terms: list[tuple[Fraction, str]] = []
        for name, weights in self.bound_model.split_blocks(self.weights).items():
            distinct_weights = sorted(set(weights.tolist()) - {0}, key=abs, reverse=True)
            for weight in distinct_weights[: _MAX_LABEL_TERMS + 1]:
                entries = self._format_entries(name, np.flatnonzero(weights == weight))
                if self.display_scale > 1:
                    weight = Fraction(f"{weight / self.display_scale:.3g}")
                terms.append((weight, entries))
        if len(terms) > _MAX_LABEL_TERMS:
            return f"a weighted sum of {np.count_nonzero(self.weights):,} entries"
        return format_signed_sum(terms)

    def _format_entries(self, name: str, indices: Array) -> str:
        """Return the name of the sum of some entries of a block."""
        block = self.bound_model.blocks[name]
        is_per_node = block.node_layer_indices is not None
        if block.labels is None:
            return name
        if len(indices) == len(block) > 1:
            return f"{name}(all)"
        if len(indices) > _MAX_LABEL_ENTRIES:
            return f"{name}({len(indices):,} {'nodes' if is_per_node else 'entries'})"
        labels = ", ".join(format_label(block.labels[index], 20) for index in indices.tolist())
        is_coefficient = not is_per_node and self.bound_model.kind and len(indices) == 1
        return f"{name}.{labels}" if is_coefficient else f"{name}({labels})"


def parse_axis(statistic: Statistic, bound_model: BoundModel, argument: Any) -> ProjectionAxis:
    """Return the axis that the argument `x` or `y` of the polytope plot describes."""
    if not isinstance(argument, Mapping):
        return _build_sum_axis(bound_model, _resolve_indices(statistic, bound_model, argument))
    if not argument or not all(
        isinstance(weight, Integral) and abs(int(weight)) < _MAX_USER_WEIGHT
        for weight in argument.values()
    ):
        raise InputError(
            "A mapping for x or y must give each statistic an integer weight below 2^31 in size, "
            f"got {format_label(repr(argument))}."
        )
    terms = [
        parse_axis(statistic, bound_model, name).weights * int(weight)
        for name, weight in argument.items()
    ]
    return ProjectionAxis(bound_model, np.sum(terms, axis=0))


def _count_entries(bound_model: BoundModel) -> int:
    return sum(map(len, bound_model.blocks.values()))


def _get_block_indices(bound_model: BoundModel) -> dict[str, Array]:
    return bound_model.split_blocks(np.arange(_count_entries(bound_model)))


def _build_sum_axis(bound_model: BoundModel, indices: Any) -> ProjectionAxis:
    weights = np.zeros(_count_entries(bound_model), np.int64)
    weights[indices] = 1
    return ProjectionAxis(bound_model, weights)


def _resolve_indices(statistic: Statistic, bound_model: BoundModel, name: Any) -> Array:
    """Return the indices of the entries that an index, a name or (block, labels) refers to."""
    block_indices = _get_block_indices(bound_model)
    entry_count = _count_entries(bound_model)
    if isinstance(name, Integral) and -entry_count <= int(name) < entry_count:
        return np.array([int(name)])
    if isinstance(name, tuple) and len(name) == 2 and isinstance(name[0], str):
        block_name, labels = name
        if not isinstance(labels, list | set | range | np.ndarray):
            labels = [labels]
        all_labels = bound_model.blocks[block_name].labels if block_name in block_indices else None
        label_indices = {str(label): index for index, label in enumerate(all_labels or ())}
        if len(labels) and all(str(label) in label_indices for label in labels):
            return block_indices[block_name][[label_indices[str(label)] for label in labels]]
    if isinstance(name, str):
        try:
            block_name, entry = statistic.resolve_name(name)
            return block_indices[block_name][slice(None) if entry is None else [entry]]
        except KeyError:
            for index, coordinate in enumerate(build_coordinates(bound_model)):
                if str(coordinate) == name:
                    return np.array([index])
    raise InputError(
        f"x and y must each be a block ({format_list(block_indices)}), a coefficient, "
        f"(block, label), (block, [labels]) or an index, got {format_label(repr(name))}."
    )


def select_default_plane(
    statistic: Statistic, bound_model: BoundModel, direction: Array
) -> tuple[ProjectionAxis, ProjectionAxis]:
    """Return a plane that contains `direction`: its positive part against its negative part."""
    if len(direction) < 2:
        raise InputError(f"The {bound_model.model.title} has no two statistics to draw.")
    support = np.flatnonzero(direction)
    if len(direction) == 2 or len(support) == 2:
        first, second = support if len(support) == 2 else (0, 1)
        return _build_sum_axis(bound_model, first), _build_sum_axis(bound_model, second)
    if not len(support):
        first, second = _select_interior_indices(statistic, bound_model)
        return _build_sum_axis(bound_model, first), _build_sum_axis(bound_model, second)
    signed_parts = (np.maximum(direction, 0), np.maximum(-direction, 0))
    axes = [
        ProjectionAxis(bound_model, part // np.gcd.reduce(part))
        for part in signed_parts
        if part.any()
    ]
    if len(axes) == 2:
        return axes[0], axes[1]
    # The direction has one sign. The other axis sums entries outside it, from its block if it can.
    blocks = sorted(
        _get_block_indices(bound_model).values(), key=lambda block: support[0] not in block
    )
    complements = (block[direction[block] == 0] for block in blocks)
    indices = next((indices for indices in complements if len(indices)), support[:1])
    return _build_sum_axis(bound_model, indices), axes[0]


def _select_interior_indices(statistic: Statistic, bound_model: BoundModel) -> tuple[Any, Any]:
    """Return the entries of two terms; or in a degree model, the nodes above and below the mean."""
    block_indices = _get_block_indices(bound_model)
    first = "edges" if "edges" in block_indices else next(iter(block_indices))
    candidates = [
        name
        for name, block in bound_model.blocks.items()
        if name != first and (block.node_layer_indices is None or name == "mutual")
    ]
    if candidates:
        second = "triangles" if "triangles" in candidates else candidates[0]
        return block_indices[first], block_indices[second]
    longest = max(block_indices, key=lambda name: len(block_indices[name]))
    values = statistic.numerators[longest]
    if len(values) < 2:
        return 0, 1
    total = dot_exact(values, np.ones(len(values), np.int64))
    is_high = np.asarray(multiply_exact(values, len(values)) > total, bool)
    if not is_high.any():
        is_high = np.arange(len(values)) < len(values) // 2
    return block_indices[longest][is_high], block_indices[longest][~is_high]


def compute_plane_coordinates(
    direction: Array, x: ProjectionAxis, y: ProjectionAxis
) -> tuple[Fraction, Fraction] | None:
    """Return a and b, not both 0, such that direction = a x + b y, or None if there are none."""
    xx, xy = dot_exact(x.weights, x.weights), dot_exact(x.weights, y.weights)
    yy = dot_exact(y.weights, y.weights)
    dx, dy = dot_exact(direction, x.weights), dot_exact(direction, y.weights)
    # Cramer's rule on the normal equations gives a and b times the Gram determinant.
    determinant = xx * yy - xy * xy
    a, b = dx * yy - dy * xy, dy * xx - dx * xy
    # The direction is in the plane exactly if its orthogonal projection has its full length.
    is_in_plane = a * dx + b * dy == determinant * dot_exact(direction, direction)
    if not (determinant and (a or b) and is_in_plane):
        return None
    return Fraction(a * x.display_scale, determinant), Fraction(b * y.display_scale, determinant)
