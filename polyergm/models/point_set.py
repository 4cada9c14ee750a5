"""Finite sets of rational points, and the log-linear model that has a cell for each point."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from math import lcm
from typing import Any

import numpy as np

from polyergm.data.nodes import NodeSet
from polyergm.models.base import AuxiliaryModel
from polyergm.models.binding.aggregated_statistic import AggregatedStatistic
from polyergm.models.binding.bound_model import (
    TIE_INDICATOR,
    DesignEntry,
    IndependentBoundModel,
    StatisticBlock,
    UnitSet,
)
from polyergm.models.families import Poisson
from polyergm.utils.arrays import (
    Array,
    ceil_to_power_of_two,
    divide_to_float,
    get_max_abs,
    group_rows,
    promote_dtype,
)


@dataclass(frozen=True, eq=False)
class RationalPointSet:
    """Points with a row of integer `numerators` each, over one denominator for each coordinate."""

    numerators: Array
    denominators: tuple[int, ...]

    @classmethod
    def from_rows(cls, rows: Any) -> RationalPointSet:
        """Build the set from rows of integers or Fractions."""
        values = np.array(rows, object)
        denominators = tuple(lcm(*(value.denominator for value in column)) for column in values.T)
        numerators = values * np.array(denominators, object) // 1
        return cls(promote_dtype(numerators, get_max_abs(numerators)), denominators)

    @classmethod
    def from_integers(cls, rows: Array) -> RationalPointSet:
        return cls(promote_dtype(rows, 4 * get_max_abs(rows)), (1,) * rows.shape[1])

    def __len__(self) -> int:
        return len(self.numerators)

    def concatenate(self, other: RationalPointSet) -> RationalPointSet:
        """Return these points followed by those of `other`."""
        if self.denominators == other.denominators:
            return RationalPointSet(
                np.vstack([self.numerators, other.numerators]), self.denominators
            )
        return RationalPointSet.from_rows(
            np.vstack([self.to_exact_array(), other.to_exact_array()])
        )

    def subtract_point(self, point: Sequence[Fraction | int]) -> RationalPointSet:
        """Return each point minus `point`."""
        point_denominators = (value.denominator for value in point)
        denominators = tuple(map(lcm, self.denominators, point_denominators, strict=True))
        factors = np.array(denominators, object) // np.array(self.denominators, object)
        origin = np.array(point, object) * np.array(denominators, object) // 1
        bound = 2 * max(*(factors * self._column_bounds), get_max_abs(origin))
        scaled = promote_dtype(self.numerators, bound) * promote_dtype(factors, bound)
        differences = scaled - promote_dtype(origin, bound)
        return RationalPointSet(
            promote_dtype(differences, 4 * get_max_abs(differences)), denominators
        )

    @property
    def coordinate_count(self) -> int:
        return len(self.denominators)

    def take_rows(self, selection: Any) -> RationalPointSet:
        return RationalPointSet(self.numerators[selection], self.denominators)

    def find_unique_points(self) -> tuple[RationalPointSet, Array]:
        """Return the distinct points in lexicographic order, and each point's index among them."""
        # The constant first column allows for points with no coordinates.
        rows, indices = group_rows([np.zeros(len(self), np.int64), *self.numerators.T])
        return RationalPointSet(rows[:, 1:], self.denominators), indices

    @cached_property
    def float_values(self) -> Array:
        columns = list(map(divide_to_float, self.numerators.T, self.denominators, strict=True))
        return np.array(columns).T.reshape(self.numerators.shape)

    def to_exact_array(self) -> Array:
        """Return the points as integers if all coordinates are integers, and else as Fractions."""
        denominators = np.array(self.denominators, object)
        if not (self.numerators % denominators).any():
            return promote_dtype(self.numerators // denominators, get_max_abs(self.numerators))
        reciprocals = [Fraction(1, denominator) for denominator in self.denominators]
        return self.numerators * np.array(reciprocals, object)

    def compute_scores(self, direction: Sequence[int] | Array) -> tuple[Array, int]:
        """Return `direction` · x for each point x, as numerators and their denominator."""
        components = list(zip(direction, self.denominators, strict=True))
        common_denominator = lcm(*(denominator for value, denominator in components if value))
        weights = [
            int(value) * common_denominator // denominator for value, denominator in components
        ]
        magnitude_bound = 4 * sum(
            abs(weight) * bound for weight, bound in zip(weights, self._column_bounds, strict=True)
        )
        support = np.flatnonzero(np.array(weights, bool))
        support_weights = promote_dtype(np.array(weights, object)[support], magnitude_bound)
        scores = promote_dtype(self.numerators[:, support], magnitude_bound) @ support_weights
        return scores, common_denominator

    @cached_property
    def _column_bounds(self) -> list[int]:
        """A strict upper bound on the magnitude of each coordinate's numerators."""
        return [get_max_abs(column) + 1 for column in self.numerators.T]

    def find_exposed_face(self, direction: Sequence[int] | Array) -> tuple[Array, Fraction]:
        """Return a mask of the points x that maximize `direction` · x, and the maximum."""
        scores, denominator = self.compute_scores(direction)
        max_score = scores.max()
        return np.asarray(scores == max_score, bool), Fraction(int(max_score), denominator)


@dataclass(frozen=True, eq=False, repr=False)
class PointSetModel(AuxiliaryModel):
    """The Poisson model whose cell for the point x has the design column (1, x - the first point).

    The faces of its cone correspond to those of the points' convex hull, so the algorithms for
    independent units apply to any finite set.
    """

    points: RationalPointSet

    def bind(
        self, nodes: NodeSet | None = None, directed: bool | None = None
    ) -> IndependentBoundModel:
        numerators = self.points.numerators
        point_count = len(self.points)
        differences = promote_dtype(numerators, 4 * get_max_abs(numerators)) - numerators[0]
        columns = [
            np.ones(point_count, np.int64),
            *(promote_dtype(column, 4 * get_max_abs(column)) for column in differences.T),
        ]
        float_scales = tuple(ceil_to_power_of_two(get_max_abs(column)) for column in columns)
        entries = []
        for index, (column, scale) in enumerate(zip(columns, float_scales, strict=True)):
            accessor = partial(_get_point_values, column, divide_to_float(column, scale))
            entries.append(DesignEntry(TIE_INDICATOR, index, accessor=accessor))
        return IndependentBoundModel(
            self,
            NodeSet((range(point_count),)),
            kind=None,
            mode_sizes=(point_count,),
            blocks={"margins": StatisticBlock(0, range(len(columns)))},
            unit_sets=(UnitSet((0,), tuple(entries)),),
            node_types=np.arange(point_count),
            denominators=(1, *self.points.denominators),
            float_scales=float_scales,
            family=Poisson(),
        )

    def get_start_params(self, aggregated: AggregatedStatistic) -> Array:
        """Return the parameters of the uniform distribution on the points."""
        return np.append(-np.log(len(self.points)), np.zeros(self.points.coordinate_count))


def _get_point_values(
    numerators: Array, float_values: Array, endpoints: Sequence[Array], exact: bool
) -> tuple[int, Array]:
    return 0, (numerators if exact else float_values)[endpoints[0]]
