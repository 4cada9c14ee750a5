"""Valid inequalities that a model knows in closed form, and that explain a boundary in words."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from polyergm.models.binding.aggregated_statistic import AggregatedStatistic
from polyergm.utils.arrays import Array, dot_exact


@dataclass(frozen=True, eq=False)
class ModelInequality:
    """The inequality `direction` · T ≤ `bound`, which the statistic T of every network satisfies.

    `cause` describes equality. If `class_mask` marks the node classes that it is about, `cause`
    is a predicate in the singular and in the plural. Otherwise it is a sentence.
    """

    cause: str | tuple[str, str]
    direction: Array
    bound: int = 0
    class_mask: Array | None = None

    def compute_violation(self, aggregated: AggregatedStatistic) -> int:
        """Return `direction` · T - `bound`, times the statistic's common denominator."""
        score = dot_exact(self.direction, aggregated.total_numerators)
        return score - self.bound * aggregated.common_denominator

    def describe_cause(self, aggregated: AggregatedStatistic) -> str:
        """Return the sentence that says what equality means for the observed nodes."""
        if self.class_mask is None:
            return f"{self.cause}."
        is_plural = aggregated.node_counts[self.class_mask].sum() > 1
        predicate = self.cause[1] if is_plural else self.cause[0]
        return f"{aggregated.format_members(self.class_mask)} {predicate}."


def build_zero_count_direction(aggregated: AggregatedStatistic, coordinates: Array) -> Array:
    """Return the direction that is -1 at the negative `coordinates`, or else at the zero ones.

    The coordinates must be non-negative on every network. The direction then separates the
    statistic from the polytope in the first case, and exposes a face in the second.
    """
    values = aggregated.numerators[coordinates]
    is_selected = values < 0 if (values < 0).any() else values == 0
    direction = np.zeros(aggregated.coordinate_count, np.int64)
    direction[coordinates[is_selected]] = -1
    return direction


def iter_zero_degree_inequalities(
    aggregated: AggregatedStatistic, block_name: str, cause: tuple[str, str]
) -> Iterator[ModelInequality]:
    """Yield the non-negativity of a per-node block, if it is tight or violated at any node."""
    coordinates = aggregated.get_block_coordinates(block_name)
    direction = build_zero_count_direction(aggregated, coordinates)
    if direction.any():
        class_mask = aggregated.split_vector(direction)[0].sum(axis=1) < 0
        yield ModelInequality(cause, direction, class_mask=class_mask)
